import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rosbags", reason="needs the bags extra")
pytest.importorskip("mcap", reason="needs the bags extra")

from mcap.reader import make_reader
from recordings.bags import logged_trip
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.flying import Trip, world

from policy_trt.errors import InputError, UnavailableError
from policy_trt.policy.loading import policy_checksum
from policy_trt.recordings import black_box, log_thread
from policy_trt.vehicle import inputs
from policy_trt.vehicle.camera_info import CameraDescription
from policy_trt.workflows.replay.run import Replay

_CHILD = """
import resource, signal, sys, time
from pathlib import Path
from recordings.bags import logged_trip
from policy_trt.policy.loading import load_policy
trip = logged_trip(load_policy("demo", "onnx", threads=1), Path(sys.argv[1])).go()
"""


def start_child(code, folder):
    paths = [Path(__file__).parents[1], Path(__file__).parents[2], os.getenv("PYTHONPATH", "")]
    return subprocess.Popen(
        [sys.executable, "-c", _CHILD + code, str(folder)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def messages_by_topic(path):
    """Read through the file's index, and decoded by the definitions in it."""
    found, store = {}, get_typestore(Stores.EMPTY)
    with path.open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        for schema in reader.get_summary().schemas.values():
            store.register(get_types_from_msg(schema.data.decode(), schema.name))
        for schema, channel, message in reader.iter_messages():
            decoded = store.deserialize_cdr(message.data, schema.name)
            found.setdefault(channel.topic, []).append(decoded)
    return found


def test_recording_changes_nothing_and_other_readers_see_standard_messages(demo_policy, tmp_path):
    trip = logged_trip(demo_policy, tmp_path / "new folder").go().fly(0.5)
    last_image = trip.flight.observation["depth"]
    trip.fly(0.02).pilot.close()
    assert np.array_equal(trip.commands, Trip(demo_policy).go().fly(0.52).commands)

    found = messages_by_topic(trip.pilot.path)
    sent = [
        inputs.xyz(m.points[0].transforms[0].translation) for m in found["/policy_trt/setpoint"]
    ]
    assert np.array_equal(sent, np.array(trip.commands)[:, :3])
    assert np.array_equal(inputs.pixels_from(found["/depth/image"][-1]), last_image)
    description = CameraDescription("/depth/image")
    description.hear(found["/depth/camera_info"][0])
    assert description.camera == trip.env.camera
    assert len(found["/odom"]) == 26
    assert found["/goal_pose"][0].pose.position.x == 30
    assert found["/policy_trt/path"][-1].poses[-1].pose.position.x > 1
    assert found["/policy_trt/state"][-1].data == str(trip.pilot.status)
    with trip.pilot.path.open("rb") as stream:
        opening, closing = (record.metadata for record in make_reader(stream).iter_metadata())
    assert (opening["format_version"], closing["ending"]) == ("3", "closed")
    assert opening["policy_checksum"] == policy_checksum("demo")
    assert json.loads(opening["parameters"]).items() >= {"vehicle": "px4", "speed": 4.0}.items()


def test_an_independent_reader_decodes_every_display(demo_policy, tmp_path):
    decoder = pytest.importorskip("mcap_ros2.decoder", reason="needs the test extra")
    trip = logged_trip(demo_policy, tmp_path, place=world(trees=[(3, 0, 0.3)])).go().fly(1.2)
    trip.pilot.close()
    with trip.pilot.path.open("rb") as stream:
        reader = make_reader(stream, decoder_factories=[decoder.DecoderFactory()])
        last = {channel.topic: m for _, channel, _, m in reader.iter_decoded_messages()}
    assert [each.child_frame_id for each in last["/tf"].transforms] == [
        last["/odom"].child_frame_id,
        last["/depth/image"].header.frame_id,
    ]
    cloud = last["/policy_trt/obstacles"]
    points = np.frombuffer(bytes(cloud.data), "<f4").reshape(cloud.width, 3)
    trunk = points[points[:, 2] > 0.5]
    assert len(trunk) > 20 and np.abs(np.hypot(*(trunk[:, :2] - (3, 0)).T) - 0.3).max() < 0.15
    assert last["/policy_trt/route"].poses[-1].pose.position.x > 20
    lines = last["/policy_trt/candidates"].markers[0]
    assert len(lines.points) == len(lines.colors) == 15 * 14


def test_each_activation_has_its_own_file(demo_policy, tmp_path):
    for _ in range(2):
        pilot = logged_trip(demo_policy, tmp_path).pilot
        pilot.close()
        pilot.close()
    assert len(list(tmp_path.glob("flight_*.mcap"))) == 2


def test_an_unusable_folder_or_a_missing_extra_is_refused(demo_policy, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Set log_folder"):
        logged_trip(demo_policy, tmp_path / "file" / "logs")
    monkeypatch.setitem(sys.modules, "mcap.writer", None)
    with pytest.raises(UnavailableError, match=r"\[bags\]"):
        logged_trip(demo_policy, tmp_path)


def test_a_disk_that_hangs_costs_images_then_calls_but_no_setpoint(
    demo_policy, tmp_path, monkeypatch
):
    disk_works, write = threading.Event(), black_box.BlackBox.write
    monkeypatch.setattr(
        black_box.BlackBox, "write", lambda *call: disk_works.wait() and write(*call)
    )
    monkeypatch.setattr(log_thread, "MAX_QUEUED_PIXEL_BYTES", 200_000)
    monkeypatch.setattr(log_thread, "MAX_QUEUED_CALLS", 60)
    trip = logged_trip(demo_policy, tmp_path).go().fly(0.6)
    lost = trip.pilot.measurements()
    disk_works.set()
    trip.pilot.close()
    assert len(trip.commands) == 29
    assert lost["log_lost_frames"] > 0 and lost["log_lost_calls"] > 0
    replay = Replay(trip.pilot.path)
    summary = replay.run(demo_policy)
    assert summary.flown.plans > summary.recomputed.plans
    expected = f"lacks {lost['log_lost_frames']} images and {lost['log_lost_calls']} calls"
    assert expected in replay.warnings[0]


def test_a_full_disk_pauses_the_log_and_not_the_flight(tmp_path):
    code = """
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
while trip.pilot.measurements()["log_recording"]:
    trip.fly(0.02)
    time.sleep(0.02)
trip.commands.clear()
trip.fly(0.2).pilot.close()
print(len(trip.commands), trip.state.value, *{"rclpy", "matplotlib", "torch"} & set(sys.modules))
"""
    child = start_child(code, tmp_path)
    printed, errors = child.communicate(timeout=120)
    assert (child.returncode, printed.split()) == (0, ["10", "flying"]), errors
    assert errors.count("has paused") == 1 and "Traceback" not in errors


def test_a_killed_process_leaves_a_log_that_replays(demo_policy, tmp_path, cli):
    code = """
from policy_trt.recordings.bag import Bag
def setpoints_on_disk():
    bag = Bag(trip.pilot.path, lambda warning: None)
    return len(list(bag.records({"/policy_trt/setpoint"})))
trip.fly(0.5)
while setpoints_on_disk() < 24:
    time.sleep(0.1)
print(trip.pilot.path, flush=True)
trip.fly(600)
"""
    with start_child(code, tmp_path) as child:
        path = Path(child.stdout.readline().strip())
        child.kill()
    assert child.returncode == -signal.SIGKILL
    replay = Replay(path)
    summary = replay.run(demo_policy)
    assert summary.flown.setpoints >= 24 and summary.recomputed.plans > 10
    assert summary.difference.differing_setpoints == 0
    assert "cut off" in replay.warnings[0]
    before, whole = path.read_bytes(), tmp_path / "kept" / "crash.mcap"
    cli("recover", tmp_path, "-o", whole)
    assert len(messages_by_topic(whole)["/policy_trt/setpoint"]) == summary.flown.setpoints
    assert not cli("replay", "demo", whole, "--backend", "onnx")["warnings"]
    assert "exists" in cli("recover", path, "-o", whole, status=2)["error"]
    assert path.read_bytes() == before


@pytest.mark.ros
def test_ros_itself_reads_every_message(demo_policy, tmp_path):
    serialization = pytest.importorskip("rclpy.serialization", reason="needs ROS 2")
    from importlib import import_module

    trip = logged_trip(demo_policy, tmp_path).go().fly(0.2)
    trip.pilot.close()
    last = {}
    with trip.pilot.path.open("rb") as stream:
        for schema, channel, message in make_reader(stream).iter_messages():
            package, _, name = schema.name.split("/")
            # ROS's wheels have no tf2_msgs.
            if package != "tf2_msgs":
                kind = getattr(import_module(f"{package}.msg"), name)
                last[channel.topic] = serialization.deserialize_message(message.data, kind)
    assert len(last) == 11
    assert last["/policy_trt/setpoint"].points[0].velocities[0].linear.x == trip.commands[-1][3]
    assert inputs.pixels_from(last["/depth/image"]).shape == (90, 160)
