"""`doctor --live` against a simulated walk, over DDS."""

import array
import json
import math
import threading
import time
import uuid
from contextlib import contextmanager

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

import cv2
import rclpy
from nav_msgs.msg import Odometry
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from support.autopilots import message_packages

from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.ros import qos
from policy_trt.sim.depth_camera import DEFAULT_CAMERA, DepthCamera
from policy_trt.sim.world import World

pytestmark = pytest.mark.ros

PITCH_DEG = 12
OPEN_FLOOR = DepthCamera().render(
    World(np.zeros(3), np.zeros(3)),
    Pose(np.array([0, 0, 1.0]), rotation_from_euler(pitch=math.radians(PITCH_DEG))),
)
PIXELS = (OPEN_FLOOR * 1000).astype(np.uint16)
# So that a busy test machine is no fault.
PATIENT = {"depth_timeout": 1, "odometry_timeout": 5, "max_stamp_offset": 5}


def raw_image(header):
    data = array.array("B", PIXELS.tobytes())
    return Image(header=header, height=90, width=160, step=320, encoding="16UC1", data=data)


def compressed_image(header):
    data = array.array("B", bytes(12) + cv2.imencode(".png", PIXELS)[1].tobytes())
    return CompressedImage(header=header, format="16UC1; compressedDepth png", data=data)


def camera_info(header):
    lens = DEFAULT_CAMERA
    intrinsics = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
    return CameraInfo(header=header, width=160, height=90, k=intrinsics)


def metres_north(header):
    return header.stamp.sec % 10_000 + header.stamp.nanosec * 1e-9


def ros_odometry(header):
    """Facing north, and walking forward at 1 m/s."""
    message = Odometry(header=header)
    pose = message.pose.pose
    pose.position.y, pose.position.z = metres_north(header), 1.0
    pose.orientation.z = pose.orientation.w = math.sqrt(0.5)
    message.twist.twist.linear.x = 1.0
    return message


def px4_odometry(header):
    from px4_msgs.msg import VehicleOdometry

    return VehicleOdometry(
        timestamp=Time.from_msg(header.stamp).nanoseconds // 1000,
        pose_frame=1,
        position=[metres_north(header), 0.0, -1.0],
        q=[1.0, 0.0, 0.0, 0.0],
        velocity_frame=1,
        velocity=[1.0, 0.0, 0.0],
    )


@contextmanager
def publishing(namespace, makers, profile):
    context, done = rclpy.Context(), threading.Event()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("walk", namespace=namespace, context=context)
    outlets = [
        (node.create_publisher(type(make(Header())), topic, profile), make)
        for topic, make in makers.items()
    ]

    def send():
        while not done.wait(1 / 30):
            header = Header(stamp=Time(nanoseconds=time.time_ns()).to_msg())
            for publisher, make in outlets:
                publisher.publish(make(header))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()
        node.destroy_node()
        context.try_shutdown()


@pytest.fixture
def live(cli, tmp_path):
    def run(makers, status, profile=qos.RELIABLE, seconds=4, **settings):
        space, params = f"/n{uuid.uuid4().hex}", tmp_path / "params.yaml"
        params.write_text(json.dumps({**PATIENT, "autopilot_namespace": space, **settings}))
        arguments = ["--params", params, "--seconds", seconds, "--depth-topic", f"{space}/depth"]
        arguments += ["--camera-info-topic", f"{space}/info"]
        arguments += ["--odom-topic", f"{space}/odom"] * ("odom" in makers)
        with publishing(space, {"info": camera_info, **makers}, profile):
            checks = cli("doctor", "--live", *arguments, status=status)["checks"]
        unmet = [check for check in checks if check["status"] not in ("ok", "note")]
        return {check["name"]: check["remedy"] for check in unmet}

    return run


def test_a_wrong_pitch_and_twist_frame_are_each_told_their_value(live):
    assert live({"depth": raw_image, "odom": ros_odometry}, 1, twist_frame="world") == {
        "twist frame": "Set twist_frame to body.",
        "camera pitch": "Set camera_pitch_deg to 12.0.",
    }


@pytest.fixture
def autopilot_messages():
    if reason := message_packages.why_not():
        pytest.skip(reason)
    message_packages.load(message_packages.build())


@pytest.mark.parametrize("connected", [True, False])
def test_mavros_with_compressed_reliable_depth_is_a_go_while_connected(
    live, autopilot_messages, connected
):
    from mavros_msgs.msg import State

    unmet = live(
        {
            "depth": compressed_image,
            "mavros/local_position/odom": ros_odometry,
            "mavros/state": lambda _: State(connected=connected, mode="POSCTL"),
        },
        int(not connected),
        vehicle="mavros",
        depth_transport="compressedDepth",
        depth_qos="reliable",
        camera_pitch_deg=PITCH_DEG,
    )
    assert list(unmet) == ["mode reports"] * (not connected)
    assert connected or "MAVROS is connected" in unmet["mode reports"]


@pytest.mark.parametrize("suffix", ["", "_v7"], ids=["its own release", "another release"])
def test_px4_is_a_go_only_if_its_status_arrives(live, autopilot_messages, suffix):
    from px4_msgs.msg import VehicleStatus

    from policy_trt.ros.vehicles.px4 import px4_topic

    makers = {
        "depth": raw_image,
        "fmu/out/vehicle_odometry": px4_odometry,
        px4_topic("VehicleStatus", "out/vehicle_status")[1] + suffix: lambda _: VehicleStatus(),
    }
    unmet = live(makers, int(bool(suffix)), qos.EVERY, vehicle="px4", camera_pitch_deg=PITCH_DEG)
    assert list(unmet) == ["mode reports"] * bool(suffix)
    assert not suffix or "matches the firmware" in unmet["mode reports"]


def test_a_topic_name_that_ros_refuses_is_unusable_input(cli):
    assert "'a b'" in cli("doctor", "--live", "--odom-topic", "a b", status=2)["error"]
