"""Our reading and writing of serialised messages, against rclpy's own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("rclpy", reason="needs ROS 2")

from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt import InputError, Setpoint
from policy_trt.flight import messages as pilot_messages
from policy_trt.ros import messages
from policy_trt.vehicle import inputs, wire
from policy_trt.vehicle.twist import TwistReader

names = st.text("abcé/_", max_size=17)
seeds = st.integers(0, 10_000)


@settings(max_examples=40)
@given(names, names, seeds)
def test_odometry_is_read_as_rclpy_reads_it(frame_id, child, seed):
    rng = np.random.default_rng(seed)
    message = Odometry(header=messages.header(seed * 10**14 + 7, frame_id), child_frame_id=child)
    xyzw = rng.normal(size=4)
    pose = pilot_messages.Odometry(0, rng.normal(size=3), xyzw / np.linalg.norm(xyzw), np.zeros(3))
    messages.set_pose(message.pose.pose, pose)
    messages.set_xyz(message.twist.twist.linear, rng.normal(size=3))
    message.pose.covariance[:] = rng.normal(size=36)
    data = serialize_message(message)
    ours = wire.read_odometry(data, TwistReader("body"))
    np.testing.assert_equal(vars(ours), vars(inputs.odometry_from(message, TwistReader("body"))))
    assert wire.read_odometry(data[:100], TwistReader("body")) is None


@settings(max_examples=40)
@given(names, st.sampled_from([np.uint16, np.float32]), st.integers(8, 21))
def test_an_image_is_viewed_in_place(frame_id, dtype, width):
    pixels = np.arange(9 * width).reshape(9, width).astype(dtype)
    image = messages.depth_image(pixels)
    image.header = messages.header(2_500_000_000, frame_id)
    data = serialize_message(image)
    stamp, read, _ = wire.read_image(data)
    assert stamp == 2.5 and read.dtype == dtype and not read.flags.owndata
    np.testing.assert_array_equal(read, pixels)
    for size in (0, 14, len(data) // 2):
        with pytest.raises(InputError):
            wire.read_image(data[:size])


@settings(max_examples=40)
@given(names, seeds)
def test_a_setpoint_is_what_rclpy_would_send(frame_id, seed):
    setpoint = Setpoint.from_vector(np.random.default_rng(seed).normal(size=11))
    expected = messages.trajectory_message(1)
    expected.header = messages.header(1_800_000_000_000_000_123, frame_id)
    messages.fill_point(expected.points[0], setpoint)
    data = wire.SetpointWriter(frame_id, "base_link").write(1_800_000_000_000_000_123, setpoint)
    assert deserialize_message(data, MultiDOFJointTrajectory) == expected
