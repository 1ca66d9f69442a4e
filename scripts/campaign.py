#!/usr/bin/env python3
"""Flies cases in which everything is drawn at random, and prints each that went wrong.

It exits with 1 after a collision or a blind flight, or if under 97 % arrive where a way exists.
"""

import argparse
import logging
import multiprocessing
import sys
from collections import Counter
from functools import cache, partial

from policy_trt import Policy, load_policy
from policy_trt.runtime.devices import use_one_thread
from policy_trt.workflows.fly.campaign import draw_case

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--flights", type=int, default=100)
    parser.add_argument("--jobs", type=int, help="processes; default: one a core")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.flights)
    total: Counter[str] = Counter()
    with multiprocessing.Pool(arguments.jobs) as pool:
        for counts in pool.imap_unordered(partial(flown, arguments.bundle), seeds):
            total.update(counts)
    print(f"{len(seeds)} flights:", ", ".join(f"{n} {name}" for name, n in sorted(total.items())))
    too_few = total["arrived"] < LEAST_ARRIVED * total["with a way"]
    sys.exit(int(bool(total["collided"] or total["blind"] or too_few)))


if __name__ == "__main__":
    main()
