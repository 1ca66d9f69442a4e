import time
import uuid

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

import rclpy
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage, Image, Range

from policy_trt.ros import qos
from policy_trt.ros.reports.topic_problems import why_silent

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def node():
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node(
        "listener",
        namespace=f"n{uuid.uuid4().hex}",
        context=context,
        cli_args=["--ros-args", "-r", "alias:=renamed"],
    )
    yield node
    node.destroy_node()
    context.try_shutdown()


def publish(node, kind, topic, profile):
    node.create_publisher(kind, topic, profile)
    deadline = time.monotonic() + 30
    while not node.count_publishers(topic):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_missing_publisher_is_named_as_remapped_and_published_topics_are_suggested(node):
    space = node.get_namespace()
    node.create_subscription(Range, "only_heard", print, 1)
    assert why_silent(node, "alias", Range, qos.NEWEST) == (
        f"nothing publishes {space}/renamed; start its source, with the same ROS_DOMAIN_ID"
    )
    publish(node, Range, "colour", 1)
    publish(node, Range, "depth", 1)
    assert why_silent(node, "alias", Range, qos.NEWEST).endswith(
        f"try {space}/depth or {space}/colour"
    )


@pytest.mark.parametrize(
    ("sent", "offered", "wanted", "requested", "words"),
    [
        (PoseStamped, qos.RELIABLE, Odometry, qos.EVERY, "PoseStamped, not nav_msgs/msg/Odometry"),
        (CompressedImage, qos.RELIABLE, Image, qos.NEWEST, "set depth_transport"),
        (Image, qos.NEWEST, Image, qos.RELIABLE, "set depth_qos to best_effort"),
        (PoseStamped, qos.NEWEST, PoseStamped, qos.RELIABLE, "publish it reliably"),
        (Odometry, qos.RELIABLE, Odometry, qos.LATCHED, "its publisher is volatile"),
        (
            Odometry,
            qos.RELIABLE,
            Odometry,
            QoSProfile(depth=1, deadline=Duration(seconds=1)),
            "deadline",
        ),
        (Image, qos.RELIABLE, Image, qos.NEWEST, "DDS profile"),
        (Odometry, qos.NEWEST, Odometry, qos.EVERY, "has a publisher, but nothing arrives"),
    ],
)
def test_the_cause_is_named(node, sent, offered, wanted, requested, words):
    topic = f"t{uuid.uuid4().hex}"
    publish(node, sent, topic, offered)
    sentence = why_silent(node, topic, wanted, requested)
    assert sentence.startswith(f"{node.get_namespace()}/{topic} ")
    assert words in sentence
