"""The camera for a PX4 simulator, and the guards of the script that flies one."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from support.stage import new_namespace

from policy_trt.ros.tools.processes import running_node
from policy_trt.vehicle import inputs

pytestmark = pytest.mark.ros
TRIALS = Path(__file__).parents[2] / "scripts" / "autopilot_trials"


def test_the_camera_and_clock_follow_px4s_own_time_and_refuse_a_shifted_one(sourced, tmp_path):
    from support.autopilots.px4 import Px4

    namespace, log, frames, times = new_namespace(), tmp_path / "log", [], []
    parameters = {"autopilot": "px4", "publish_clock": True, "layout": "open"}
    arguments = ("-r", f"__ns:={namespace}", "-r", "/clock:=relayed")
    with (
        closing(Px4(namespace)) as px4,
        log.open("w") as output,
        running_node("sim_node", parameters, *arguments, output=output) as camera,
    ):
        px4.sends_depth, px4.clock_pace = False, 0.5
        px4.node.create_subscription(Image, "depth/image", frames.append, 50)
        px4.node.create_subscription(Clock, "relayed", times.append, 50)
        px4.until(lambda: len(frames) > 5 and len(times) > 20)
        px4s_time = px4.now_ns * 1e-9 + px4.stamp_offset
        assert 100 < inputs.seconds(times[-1].clock) <= px4s_time + 1e-6
        assert min(np.diff([inputs.seconds(each.clock) for each in times])) == pytest.approx(
            0.01, 0.01
        )
        assert 100 < inputs.seconds(frames[-1].header.stamp) <= px4s_time + 1e-6
        # From 2 m up, the lowest row of a level camera meets the ground 3.6 m ahead.
        assert inputs.pixels_from(frames[-1])[-1] == pytest.approx(3.6, abs=0.05)
        assert px4.messages_heard == 0

        px4.stamp_offset = 1.8e9
        px4.until(lambda: camera.poll() is not None)
    assert camera.returncode == 2
    assert "UXRCE_DDS_SYNCT 0" in log.read_text()


def run_trials(folder, config, **environment):
    """With a folder that looks like a build, but whose programs only leave a trace."""
    (folder / "bin").mkdir()
    for name in ("px4", "px4-simulator_sih", "arducopter", "agent"):
        (folder / "bin" / name).write_text(f"#!/bin/sh\ntouch {folder}/ran\n")
        (folder / "bin" / name).chmod(0o755)
    (folder / "CMakeCache.txt").write_text(f"# A cache.\nPX4_CONFIG:STRING={config}\n")
    command = [
        sys.executable,
        TRIALS,
        folder,
        "--vehicle",
        "px4",
        "--bridge",
        folder / "bin" / "agent",
    ]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert not (folder / "ran").exists()
    return done.stderr


def test_the_trials_refuse_a_build_for_a_real_flight_controller(tmp_path):
    assert "not a finished build of a simulator" in run_trials(tmp_path, "emlid_navio2_default")


def test_the_trials_refuse_to_run_without_a_network_of_their_own(tmp_path):
    (tmp_path / "unshare").symlink_to("/bin/false")
    assert "will not arm" in run_trials(tmp_path, "px4_sitl_default", PATH=str(tmp_path))
