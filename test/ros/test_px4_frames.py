"""PX4's pose for RViz, and the relay into its estimator."""

import math
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from support.flying import world
from support.world_bench import WorldBench

from policy_trt.flight.messages import Setpoint
from policy_trt.ros import messages, qos
from policy_trt.ros.tools.processes import running_node
from policy_trt.vehicle import inputs

pytestmark = pytest.mark.ros


def test_the_transform_is_published_until_someone_else_places_the_body(fly):
    from tf2_msgs.msg import TFMessage

    px4, links, poses = fly("px4", publish_tf=True), [], []
    node = px4.node
    node.create_subscription(TFMessage, "/tf", lambda m: links.extend(m.transforms), qos.TF)
    node.create_subscription(Odometry, "policy_trt/odom", poses.append, 10)
    px4.until(lambda: links and poses)
    assert (links[-1].header.frame_id, links[-1].child_frame_id) == ("odom", "base_link")
    for shown in (links[-1].transform.translation, poses[-1].pose.pose.position):
        np.testing.assert_allclose(inputs.xyz(shown), px4.vehicle.position, atol=0.05)

    rival = node.create_publisher(TFMessage, "/tf", 10)
    theirs = TransformStamped(header=messages.header(1, "world"), child_frame_id="base_link")
    px4.until(lambda: rival.publish(TFMessage(transforms=[theirs])) or "Another node" in px4.log())
    px4.wait(0.5)
    del links[:]
    px4.wait(1)
    assert all(link.header.frame_id == "world" for link in links)


def test_the_relay_gives_px4_what_reads_back_as_the_same_odometry(sourced):
    from px4_msgs.msg import VehicleOdometry

    class Source(WorldBench):
        setpoint = Setpoint(np.array([3.0, -4, 2]), np.array([0.02, 0, 0]), np.zeros(3), 1.2, 0)

        def pose(self):
            message = super().pose()
            message.header.stamp = self.node.get_clock().now().to_msg()
            message.pose.covariance[[0, 7, 14]] = 0.1, 0.2, 0.3
            return message

    with closing(Source(world())) as source:
        source.sends_depth, namespace = False, f"__ns:={source.node.get_namespace()}"
        heard = source.listen(VehicleOdometry, "fmu/in/vehicle_visual_odometry", qos.EVERY)
        with running_node("px4_relay", {"max_stamp_offset": 5}, "-r", namespace):
            source.until(lambda: heard)
            told, read_back = heard[-1], inputs.odometry_from_px4(heard[-1])
            source.setpoint = Setpoint(np.zeros(3), np.zeros(3), np.zeros(3), 0, 0)
            source.until(lambda: not heard[-1].position.any())
    assert (told.pose_frame, told.velocity_frame) == (2, told.VELOCITY_FRAME_BODY_FRD)
    np.testing.assert_allclose(told.position, (-4, 3, -2))
    np.testing.assert_allclose(told.position_variance, (0.2, 0.1, 0.3), rtol=1e-6)
    assert np.isnan(told.velocity_variance).all()
    assert 0 <= told.timestamp - told.timestamp_sample < 5e6 and told.timestamp_sample > 1e15
    np.testing.assert_allclose(read_back.velocity_world, (0.02, 0, 0), atol=1e-6)
    turn = (0, 0, math.sin(0.6), math.cos(0.6))
    np.testing.assert_allclose(read_back.orientation_xyzw, turn, atol=1e-6)
    assert heard[-1].reset_counter > told.reset_counter
