#!/usr/bin/env python3
"""Flies cases in which everything is drawn at random, and prints each that went wrong.

It exits with 1 after a collision or a blind flight, or if under 97 % arrive where a way exists.
The other kinds of campaign do so after a collision, or if over 5 % of the flights miss their aim:
to name a wrong mounting in time, to keep the height over hills, or to land on a place that is fit.
"""

import argparse
import logging
import multiprocessing
import re
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from policy_trt import Policy, State, load_policy
from policy_trt.runtime.devices import use_one_thread
from policy_trt.workflows.fly.campaign import Case, draw_askew_case, draw_case
from policy_trt.workflows.fly.ground_cases import (
    draw_hills_case,
    draw_landing_case,
    height_errors,
    is_plainly_fit_to_land_on,
)
from policy_trt.workflows.fly.sensor_cases import (
    draw_case_with_sensors,
    draw_surprise_case,
    with_sensors,
)

LEAST_ARRIVED, MOST_MISSED = 0.97, 0.05


@cache
def loaded(bundle: str) -> Policy:
    logging.disable(logging.WARNING)
    use_one_thread()
    return load_policy(bundle, "onnx", threads=1)


def flown(bundle: str, seed: int, draw: Callable[[int], Case] = draw_case) -> Counter[str]:
    case = draw(seed)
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


def flown_over_hills(bundle: str, seed: int) -> Counter[str]:
    case = draw_hills_case(seed)
    episode = case.fly(loaded(bundle))
    kept = float((height_errors(case.world, episode.path) <= 0.7).mean())
    if is_missed := episode.outcome != "arrived" or kept < 0.9:
        print(f"Seed {seed}: {episode.outcome}, and at its height for {kept:.0%} of the way")
        print(f"  {case}\n  {episode.statuses[-1][1]}", flush=True)
    return Counter({episode.outcome: 1, "missed": is_missed, "blind": bool(episode.blind_m)})


def landed(bundle: str, seed: int) -> Counter[str]:
    case = draw_landing_case(seed)
    episode = case.fly(loaded(bundle))
    status, is_fit = episode.statuses[-1][1], is_plainly_fit_to_land_on(case)
    outcome = "refused" if "no landing" in status.reason else status.state.value
    outcome = "collided" if episode.outcome == "collided" else outcome
    if is_missed := outcome != "landed" and (is_fit or outcome != "refused"):
        print(f"Seed {seed}: {outcome}\n  {case}\n  {status}", flush=True)
    return Counter({outcome: 1, "missed": is_missed, "fit": is_fit, "blind": bool(episode.blind_m)})


def surprised(bundle: str, seed: int) -> Counter[str]:
    case = draw_surprise_case(seed)
    episode = case.fly(loaded(bundle))
    alone = replace(case, settings=with_sensors(case.settings, sensors={})).fly(loaded(bundle))
    if episode.outcome != "arrived":
        print(f"Seed {seed}: {episode.outcome}\n  {episode.statuses[-1][1]}", flush=True)
    return Counter({episode.outcome: 1, "hit with the camera alone": alone.outcome == "collided"})


KINDS: dict[str, Callable[[str, int], Counter[str]]] = {
    "guard": flown,
    "sensors": partial(flown, draw=draw_case_with_sensors),
    "people": surprised,
    "askew": flown_askew,
    "hills": flown_over_hills,
    "landings": landed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--flights", type=int, default=100)
    parser.add_argument("--jobs", type=int, help="processes; default: one a core")
    parser.add_argument("--kind", choices=KINDS, default="guard")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.flights)
    total: Counter[str] = Counter()
    fly = KINDS[arguments.kind]
    with multiprocessing.Pool(arguments.jobs) as pool:
        for counts in pool.imap_unordered(partial(fly, arguments.bundle), seeds):
            total.update(counts)
    print(f"{len(seeds)} flights:", ", ".join(f"{n} {name}" for name, n in sorted(total.items())))
    too_few = total["arrived"] < LEAST_ARRIVED * total["with a way"]
    too_few |= total["missed"] > MOST_MISSED * len(seeds)
    sys.exit(int(bool(total["collided"] or total["blind"] or too_few)))


if __name__ == "__main__":
    main()
