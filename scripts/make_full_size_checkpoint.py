#!/usr/bin/env python3
"""Writes a generation 2 ResNet-18 checkpoint with seeded weights: right in size, unfit to fly."""

import argparse
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    if output.exists():
        sys.exit(f"error: {output} exists. Give a new name.")
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
    from support.golden import write_checkpoint

    print(f"Wrote {write_checkpoint('gen2', output)}")


if __name__ == "__main__":
    main()
