#!/usr/bin/env python3
"""Peak memory of `policy-trt replay` on a bag, and on one ten times as long. Linux only."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag2

from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.recordings import ros_messages as make
from policy_trt.recordings.ros_messages import Message, nanoseconds, standard_types

ODOMETRY_PER_FRAME = 3
ALLOWED_GROWTH = 1.05
STORAGES = {"mcap": rosbag2.StoragePlugin.MCAP, "sqlite": rosbag2.StoragePlugin.SQLITE3}


def write_bag(path: Path, storage: str, seconds: float, rate: float, size: list[int]) -> None:
    """A vehicle that flies straight at 2 m/s, with a noisy wall 15 m ahead."""
    store, noise = standard_types("This benchmark"), np.random.default_rng(0)
    velocity = np.array([2.0, 0, 0])
    with rosbag2.Writer(path, version=9, storage_plugin=STORAGES[storage]) as writer:
        odom = writer.add_connection("/odom", "nav_msgs/msg/Odometry", typestore=store)
        depth = writer.add_connection("/depth", "sensor_msgs/msg/Image", typestore=store)

        def write(connection: Any, time: float, message: Message) -> None:
            writer.write(connection, nanoseconds(time), bytes(message.data))

        for step in range(round(seconds * rate) * ODOMETRY_PER_FRAME):
            time = step / (rate * ODOMETRY_PER_FRAME)
            position = velocity * time + (0, 0, 2)
            write(
                odom, time, make.odometry(Odometry(time, position, np.eye(4)[3], velocity), "odom")
            )
            if step % ODOMETRY_PER_FRAME == 0:
                pixels = noise.integers(15000, 15100, size[::-1], np.uint16)
                write(depth, time, make.image(DepthFrame(time, pixels)))


def replay(path: Path) -> tuple[dict[str, Any], float]:
    """The command's result, and its peak resident memory in MiB."""
    command = [sys.executable, "-m", "policy_trt", "replay", "demo", str(path), "--json"]
    with subprocess.Popen(
        [*command, "--backend", "onnx"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if "error" in result:
        sys.exit(result["error"])
    return result, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # A shorter flight would not cross the map, whose memory is taken as it fills.
    parser.add_argument("--seconds", type=float, default=30, help="of the shorter bag")
    parser.add_argument("--rate", type=float, default=15, help="frames a second")
    parser.add_argument("--size", type=int, nargs=2, default=[320, 180], metavar=("W", "H"))
    parser.add_argument("--storage", choices=STORAGES, default="mcap")
    arguments = parser.parse_args()
    peaks = []
    for seconds in (arguments.seconds, 10 * arguments.seconds):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "bag")
            write_bag(path, arguments.storage, seconds, arguments.rate, arguments.size)
            size_mb = sum(file.stat().st_size for file in path.iterdir()) / 1e6
            result, peak = replay(path)
        peaks.append(peak)
        print(
            f"{seconds:g} s, {size_mb:.0f} MB, {result['frames']} frames, "
            f"{result['plans']} plans: peak {peak:.1f} MiB"
        )
    return int(peaks[1] > ALLOWED_GROWTH * peaks[0])


if __name__ == "__main__":
    sys.exit(main())
