"""What the black box keeps, and what it leaves alone."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rosbags", reason="needs the bags extra")
pytest.importorskip("mcap", reason="needs the bags extra")

from recordings.bags import logged_trip
from support.flying import world

from policy_trt import Odometry
from policy_trt.recordings import black_box
from policy_trt.recordings.black_box import BlackBox
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_parts import all_parts
from policy_trt.recordings.ros_messages import Message
from policy_trt.sim.layouts import generate_world
from policy_trt.workflows.replay.run import Replay

NOISE = np.random.default_rng(0)


def record(folder, megabytes, speed=1.0, name="", box=None):
    """Noise, into a black box of 1 MB."""
    box = box or BlackBox(folder, 1, {"vehicle_name": name})
    odometry = Odometry(0, np.zeros(3), np.eye(4)[3], np.array([speed, 0, 0]))
    for _ in range(round(megabytes * 100)):
        noise = Message("std_msgs/msg/String", NOISE.bytes(10_000))
        box.write(Call("receive_odometry", 0, (odometry,)), [("/noise", noise)])
        assert taken(folder, name) <= 10**6
    return box


def taken(folder, name=""):
    own = (part for part in all_parts(folder) if part.is_as_written and part.vehicle_name == name)
    return sum(part.path.stat().st_size for part in own)


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def test_a_long_flight_keeps_its_end_and_each_part_replays_alone(demo_policy, tmp_path):
    place = generate_world("dense", np.random.default_rng(1))
    trip = logged_trip(demo_policy, tmp_path / "logs", 4, place, vehicle="realistic").go().fly(14)
    trip.pilot.close()
    parts = all_parts(tmp_path / "logs")
    assert parts[0].number > 2 * len(parts) and 3e6 < taken(tmp_path / "logs") <= 4e6
    summary = Replay(tmp_path / "logs").run(demo_policy)
    assert summary.flown.status == trip.pilot.status and 3 < summary.duration < 5
    assert summary.samples.items[-1].flown[:3] == tuple(trip.commands[-1][:3])
    assert summary.plan_comparison.same == summary.plan_comparison.frames > 30
    assert summary.difference.differing_setpoints == 0
    alone = Replay(Path(shutil.copy(parts[3].path, tmp_path))).run(demo_policy)
    assert alone.recomputed.plans >= alone.flown.plans - 2 > 3


def test_the_first_part_brings_those_that_follow(demo_policy, tmp_path):
    trip = logged_trip(demo_policy, tmp_path, 8, world(trees=[(5, 0, 0.3)]), vehicle="realistic")
    trip.go().fly(3).pilot.close()
    summary = Replay(trip.pilot.path).run(demo_policy)
    assert len(all_parts(tmp_path)) > 2 and not summary.is_frame_by_frame
    assert summary.recomputed.setpoints == len(trip.commands)
    assert summary.difference.differing_setpoints == 0


def test_it_drops_nothing_but_what_it_wrote(tmp_path):
    record(tmp_path, 0.3).finish({})
    first, second, *_ = all_parts(tmp_path)
    first.path.rename(tmp_path / "flight_that_crashed.mcap")
    shutil.copy(second.path, tmp_path / "flight_20260101_000000_abcdef.mcap")
    shutil.copy(Path(__file__).parents[1] / "data/logs/format_2.mcap", tmp_path / "flight_2.mcap")
    (tmp_path / "flight_notes.mcap").write_text("mine")
    record(tmp_path, 0.2, name="uav2").finish({})
    own = {
        part.path for part in all_parts(tmp_path) if part.is_as_written and not part.vehicle_name
    }
    others = {path: data for path, data in contents(tmp_path).items() if path not in own}
    running = record(tmp_path, 0.03)
    record(tmp_path, 2).finish({})
    assert contents(tmp_path).items() >= others.items() and running.path.exists()
    assert not any(path.exists() for path in own)


def test_the_order_does_not_depend_on_the_clock(tmp_path, monkeypatch):
    flights = []
    for year in (2030, 1970, 2000):
        monkeypatch.setattr(time, "strftime", lambda *_, year=year: f"{year}0101_000000")
        flights.append(record(tmp_path, 0.4))
        flights[-1].finish({})
    assert [flight.path.exists() for flight in flights] == [False, True, True]


def test_idling_on_a_bench_does_not_push_out_the_flight_before(tmp_path):
    record(tmp_path, 0.25).finish({})
    flight = contents(tmp_path)
    record(tmp_path, 3, speed=0).finish({})
    assert contents(tmp_path).items() >= flight.items()
    assert taken(tmp_path) > 0.75e6


def test_a_full_disk_costs_no_earlier_log_and_recording_goes_on_after_it(tmp_path, monkeypatch):
    record(tmp_path, 0.3).finish({})
    earlier, usage, size = contents(tmp_path), shutil.disk_usage(tmp_path), [0.7e6]

    def disk_usage(_):
        return usage._replace(total=1e6, free=size[0] - taken(tmp_path))

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    monkeypatch.setattr(black_box, "RETRY_S", 0)
    box = record(tmp_path, 2)
    assert box.is_recording and taken(tmp_path) < size[0]
    size[0] = 0
    assert not record(tmp_path, 0.2, box=box).is_recording
    size[0] = 0.9e6
    assert record(tmp_path, 0.01, box=box).is_recording
    assert not all_parts(tmp_path)[-1].follows_on
    assert contents(tmp_path).items() >= earlier.items()
