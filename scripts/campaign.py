#!/usr/bin/env python3
"""Flies cases in which everything is drawn at random, and prints each that went wrong.

It exits with 1 after a collision or a blind flight, or if under 97 % arrive where a way exists.
With --askew it does so if over 5 % of the wrong mountings are not named in time.
"""

import argparse
import logging
import multiprocessing
import re
import sys
from collections import Counter
from functools import cache, partial

import numpy as np

from policy_trt import Policy, State, load_policy
from policy_trt.runtime.devices import use_one_thread
from policy_trt.workflows.fly.campaign import draw_askew_case, draw_case

LEAST_ARRIVED = 0.97


@cache
def loaded(bundle: str) -> Policy:
    logging.disable(logging.WARNING)
    use_one_thread()
    return load_policy(bundle, "onnx", threads=1)


def flown(bundle: str, seed: int) -> Counter[str]:
    case = draw_case(seed)
    episode = case.fly(loaded(bundle))
    has_a_way = episode.outcome == "arrived" or case.has_a_way
    if (
        episode.blind_m
        or episode.outcome == "collided"
        or (has_a_way and episode.outcome != "arrived")
    ):
        print(
            f"Seed {seed}: {episode.outcome} after {episode.time:.1f} s, blind for "
            f"{episode.blind_m:.2f} m\n  {case}\n  {episode.statuses[-1][1]}",
            flush=True,
        )
    return Counter({episode.outcome: 1, "blind": bool(episode.blind_m), "with a way": has_a_way})


def flown_askew(bundle: str, seed: int) -> Counter[str]:
    case, name, true_value = draw_askew_case(seed)
    episode = case.fly(loaded(bundle))
    faults = [time for time, each in episode.statuses if each.state is State.WRONG_MOUNTING]
    steps = round(min(faults, default=episode.time) * case.settings.control_rate)
    way = float(np.linalg.norm(np.diff(episode.path[:steps], axis=0), axis=1).sum())
    advice = re.search(rf"set {name} to (-?[\d.]+\d)", str(episode.statuses[-1][1]))
    is_named = bool(advice and abs(float(advice[1]) - true_value) <= 2 and way < 10)
    outcome = "collided" if episode.outcome == "collided" else "named" if is_named else "missed"
    # A camera that looks too far up or down shows no way, and then nothing moves to be measured.
    outcome = "stayed" if outcome == "missed" and way < 2 and not faults else outcome
    if outcome != "named":
        print(f"Seed {seed}: {outcome} after {way:.1f} m\n  {case}\n  {episode.statuses[-1][1]}")
    return Counter([outcome])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--flights", type=int, default=100)
    parser.add_argument("--jobs", type=int, help="processes; default: one a core")
    parser.add_argument("--askew", action="store_true", help="fly cameras that are mounted wrong")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.flights)
    total: Counter[str] = Counter()
    fly = flown_askew if arguments.askew else flown
    with multiprocessing.Pool(arguments.jobs) as pool:
        for counts in pool.imap_unordered(partial(fly, arguments.bundle), seeds):
            total.update(counts)
    print(f"{len(seeds)} flights:", ", ".join(f"{n} {name}" for name, n in sorted(total.items())))
    too_few = total["arrived"] < LEAST_ARRIVED * total["with a way"] or total[
        "missed"
    ] > 0.05 * len(seeds)
    sys.exit(int(bool(total["collided"] or total["blind"] or too_few)))


if __name__ == "__main__":
    main()
