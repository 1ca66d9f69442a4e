#!/usr/bin/env python3
"""Measures the flying node's memory over a long run on 848x480 frames at 30 Hz. Needs ROS 2."""

import argparse
import array
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose
from policy_trt.ros.tools.processes import keep_dds_on_this_host, running_node
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.world import World

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT = 848, 480
# Memory is the subject here, so a busy machine should not end the flight.
PATIENT = {"odometry_timeout": 3, "inference_timeout": 3, "clock_timeout": 3, "max_stamp_offset": 3}


def stereo_frames() -> list["array.array[int]"]:
    """Trunks on both sides of a clear lane."""
    rng, camera = np.random.default_rng(0), DepthCamera(Camera.from_fov(WIDTH, HEIGHT, 90))
    start, frames = np.array([0, 0, 2.0]), []
    for _ in range(8):
        trees = rng.uniform((2, 4, 0.1), (18, 12, 0.35), (20, 3))
        trees[::2, 1] *= -1
        depth = camera.render(World(start, start, trees), Pose(start, np.eye(3)))
        frames.append(array.array("B", camera.as_stereo(depth, rng).tobytes()))
    return frames


def resident_mib(pid: int) -> float:
    (kib,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    keep_dds_on_this_host()
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config" / "fastdds_localhost.xml")
    sys.path.insert(0, str(ROOT / "test"))
    from support.ros_bench import Bench

    bench, frames, sent = Bench("/"), stereo_frames(), 0
    small_image = bench.image

    def image() -> object:
        nonlocal sent
        sent += 1
        return small_image(width=WIDTH, height=HEIGHT, step=2 * WIDTH, data=frames[sent % 8])

    bench.image = image
    parameters = {**PATIENT, "policy": "demo", "max_odometry_jump": 9, "max_tracking_error": 9}
    with running_node("policy_node", parameters) as node:
        bench.until_state("ready")
        bench.take_off((9000, 0, 2))
        for minute in range(minutes + 1):
            began, sent_before = time.monotonic(), sent
            bench.wait(60 if minute else 2)
            figures = {
                pair.key: pair.value for pair in bench.heard["/diagnostics"][-1].status[0].values
            }
            print(
                f"minute {minute}: {resident_mib(node.pid):.1f} MiB, {bench.state}, sent "
                f"{(sent - sent_before) / (time.monotonic() - began):.1f} Hz, "
                f"{figures['depth_received']} frames received so far",
                flush=True,
            )
            del bench.setpoints[:-1]
    bench.close()


if __name__ == "__main__":
    main()
