"""Clouds that rclpy has serialised, read in place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("rclpy", reason="needs ROS 2")

from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from support.clouds import DRIVERS, STAMP, packed

from policy_trt import InputError
from policy_trt.flight.messages import MOST_POINTS
from policy_trt.ros import messages
from policy_trt.vehicle import clouds, wire

POINTS = np.random.default_rng(0).uniform(-20, 20, (256, 3)).astype(np.float32)
TIMES = np.linspace(0, 0.1, 256)


def cloud(driver="livox", frame_id="lidar", rows=1, order="<", **changes):
    values = packed(driver, POINTS, TIMES, rows, order) | changes
    values["fields"] = [
        PointField(name=name, offset=offset, datatype=kind, count=1)
        for name, offset, kind in values["fields"]
    ]
    return PointCloud2(header=messages.header(int(STAMP * 4) * 250_000_000, frame_id), **values)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize(("rows", "order"), [(1, "<"), (16, "<"), (4, ">")])
def test_each_drivers_points_and_times_are_read(driver, rows, order):
    message = cloud(driver, "a" * rows, rows, order)
    for scan in wire.read_cloud(serialize_message(message), "map"), clouds.scan_of(message, "map"):
        assert scan.stamp == STAMP and not scan.is_placed
        np.testing.assert_array_equal(scan.points, POINTS)
        if DRIVERS[driver][2]:
            np.testing.assert_allclose(scan.times, TIMES, atol=1e-5)
        else:
            assert scan.times is None


def test_a_cloud_in_odometrys_frame_is_placed_already():
    scan = wire.read_cloud(serialize_message(cloud(frame_id="camera_init")), "/camera_init")
    assert scan.is_placed and scan.times is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 300}, "does not fit"),
        ({"point_step": 8}, "does not fit"),
        ({"height": 2, "row_step": 4}, "does not fit"),
        ({"width": MOST_POINTS + 1}, f"limit of {MOST_POINTS}"),
        ({"fields": [("x", 0, 7), ("y", 4, 7)]}, "no `z`"),
        ({"fields": [("x", 0, 3), ("y", 4, 3), ("z", 8, 3)]}, "no `x` as a float"),
        ({"fields": [("x", 0, 7)] * 100}, "over 64 fields"),
    ],
)
def test_a_malformed_cloud_is_refused_by_name(changes, cause):
    with pytest.raises(InputError, match=cause):
        wire.read_cloud(serialize_message(cloud(**changes)), "")


@settings(max_examples=300)
@given(st.integers(0, 180), st.integers(0, 255), st.integers(1, 7000))
def test_damaged_bytes_give_a_scan_or_a_refusal(place, value, length):
    data = bytearray(serialize_message(cloud()))
    data[place] = value
    for read in (lambda given: wire.read_cloud(given, ""), wire.read_livox):
        try:
            with np.errstate(all="ignore"):
                assert read(bytes(data[:length])).points.shape[1] == 3
        except InputError as error:
            assert "driver" in str(error) or "it has" in str(error)


@pytest.mark.parametrize("frame_id", ["", "livox", "livox_frame"])
def test_livoxs_own_message_is_read(frame_id):
    typesys = pytest.importorskip("rosbags.typesys", reason="needs the bags extra")
    store, package = typesys.get_typestore(typesys.Stores.ROS2_JAZZY), "livox_ros_driver2/msg/"
    point = (
        "uint32 offset_time;float32 x;float32 y;float32 z;uint8 reflectivity;uint8 tag;uint8 line"
    )
    whole = "std_msgs/Header header;uint64 timebase;uint32 point_num;uint8 lidar_id;uint8[3] rsvd"
    for name, text in ("CustomPoint", point), ("CustomMsg", f"{whole};CustomPoint[] points"):
        store.register(typesys.get_types_from_msg(text.replace(";", "\n"), package + name))
    types = store.types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](7, 0), frame_id)
    points = [
        types[package + "CustomPoint"](round(time * 1e9), *xyz, 9, 0, 1)
        for xyz, time in zip(POINTS.tolist(), TIMES, strict=True)
    ]
    message = types[package + "CustomMsg"](header, 7 * 10**9, 256, 1, np.zeros(3, "u1"), points)
    data = bytes(store.serialize_cdr(message, package + "CustomMsg"))
    for scan in wire.read_livox(data), clouds.scan_of(message, ""):
        assert scan.stamp == 7
        np.testing.assert_array_equal(scan.points, POINTS)
        np.testing.assert_allclose(scan.times, TIMES, atol=1e-6)
