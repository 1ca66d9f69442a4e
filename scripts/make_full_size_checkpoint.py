#!/usr/bin/env python3
"""Writes a generation 2 ResNet-18 checkpoint for timing: right in size, but unfit to fly.

Its weights are seeded. A few in its head are set so that it cruises and prefers the cell that faces
the goal, since a benchmark should time paths that can be flown.
"""

import argparse
import sys
from pathlib import Path

import torch

_HEAD = "yopo_head.model"
# The state's channel for how far ahead of a cell the goal lies, and the outputs' for the path's
# length, its forward velocity and its cost.
_GOAL_AHEAD, _LENGTH, _FORWARD, _COST = 6, 2, 3, 9


def make_it_cruise(tensors: dict[str, torch.Tensor]) -> None:
    for layer, source in ((0, _GOAL_AHEAD), (2, 0)):
        tensors[f"{_HEAD}.{layer}.weight"][0] = tensors[f"{_HEAD}.{layer}.bias"][0] = 0
        tensors[f"{_HEAD}.{layer}.weight"][0, source] = 1
    weight, bias = tensors[f"{_HEAD}.4.weight"], tensors[f"{_HEAD}.4.bias"]
    weight *= 0.05
    weight[:, 0] = bias[:] = 0
    weight[_COST, 0], bias[_COST] = -10, 10
    bias[_LENGTH], bias[_FORWARD] = 1.5, 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    if output.exists():
        sys.exit(f"error: {output} exists. Give a new name.")
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
    from support.golden import write_checkpoint

    tensors = torch.load(write_checkpoint("gen2", output), weights_only=True)
    make_it_cruise(tensors)
    torch.save(tensors, output)
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
