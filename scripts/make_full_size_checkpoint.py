#!/usr/bin/env python3
"""Writes a ResNet-18 checkpoint for timing: right in size, but unfit to fly.

Its weights are seeded. A few in its head are set so that it cruises and prefers the cell that faces
the goal, since a benchmark should time paths that can be flown.
"""

import argparse
import sys
from pathlib import Path

import torch

_HEAD = "yopo_head.model"
# The state's channel for how far ahead of a cell the goal lies.
_GOAL_AHEAD = 6
# For each generation: the output that ranks the cells, its sign, and the outputs that are set high.
# Those are the path's length and forward velocity, and in generation 3 the predicted clearances.
_WIRING = {2: (9, -1, [2, 3]), 3: (14, 1, [5, 6, *range(15, 25)])}


def make_it_cruise(tensors: dict[str, torch.Tensor], generation: int) -> None:
    for layer, source in ((0, _GOAL_AHEAD), (2, 0)):
        tensors[f"{_HEAD}.{layer}.weight"][0] = tensors[f"{_HEAD}.{layer}.bias"][0] = 0
        tensors[f"{_HEAD}.{layer}.weight"][0, source] = 1
    weight, bias = tensors[f"{_HEAD}.4.weight"], tensors[f"{_HEAD}.4.bias"]
    score, sign, high = _WIRING[generation]
    weight *= 0.05
    weight[:, 0] = bias[:] = 0
    weight[score, 0], bias[score], bias[high] = 10 * sign, -10 * sign, 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--generation", type=int, choices=_WIRING, default=2)
    arguments = parser.parse_args()
    output, generation = arguments.output, arguments.generation
    if output.exists():
        sys.exit(f"error: {output} exists. Give a new name.")
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
    from support.golden import write_checkpoint

    tensors = torch.load(write_checkpoint(f"gen{generation}", output), weights_only=True)
    make_it_cruise(tensors, generation)
    torch.save(tensors, output)
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
