"""Listening to the node's inputs for `doctor --live`, without commanding anything."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import rclpy
from nav_msgs.msg import Odometry
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo

from policy_trt.errors import InputError, UnavailableError, one_line
from policy_trt.extras import require
from policy_trt.flight import messages as pilot_messages
from policy_trt.flight.messages import DepthFrame
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.reports.topic_problems import why_silent
from policy_trt.ros.sensors import depth_topic, odometry_feed
from policy_trt.ros.tf.listener import TfListener
from policy_trt.ros.vehicles.choice import make_link
from policy_trt.ros.vehicles.link import Link, autopilot_topic
from policy_trt.ros.vehicles.px4 import VISION, px4_topic
from policy_trt.vehicle import inputs
from policy_trt.vehicle.frame_check import FrameCheck
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader
from policy_trt.workflows.doctor.survey import Arrival, Stream, Survey, uses_autopilot_odometry

log = logging.getLogger(__name__)

_DISCOVERY_S = 4.0


@dataclass(frozen=True)
class Topics:
    depth: str
    camera_info: str
    odometry: str | None  # None takes the one that the settings imply
    external: str = "odom"  # compared with the autopilot's, where that is planned on


class _Listener:
    def __init__(self, node: Any, settings: NodeSettings, topics: Topics, seconds: float) -> None:
        self._node, self._settings, self._seconds = node, settings, seconds
        # The node's own link names the topics and their types. Here it is never asked to send.
        link = make_link(node, settings) if settings.has_autopilot else Link(node, settings)
        self._mode_period = link.report_period or math.inf
        self._mode = Stream("mode")
        self._feeds = (
            self._depth_feed(topics.depth),
            Feed(CameraInfo, topics.camera_info, self._on_camera_info, qos.NEWEST),
            self._odometry_feed(link, topics.odometry),
            *link.mode_feeds(lambda _: self._mode.times.append(time.monotonic()))[:1],
        )
        self.survey = self._new_survey()
        for feed in self._feeds:
            self._subscribe(feed)
        self._frame_check, self._tf = FrameCheck(settings), TfListener(node)
        self._listen_to_both(link, topics)
        try:
            self._tf.listen()
        except UnavailableError:
            if settings.camera_from_tf:
                raise

    def _depth_feed(self, topic: str) -> Feed:
        if self._settings.depth_transport != "raw":
            require("cv2", "compressedDepth")
        kind, _, profile = depth_topic(self._settings)
        return Feed(kind, topic, self._on_depth, profile)

    def _listen_to_both(self, link: Link, topics: Topics) -> None:
        """To whichever of `odom` and the autopilot's odometry is not planned on."""
        if not uses_autopilot_odometry(self._settings):
            other = link.odometry_feed(self._hear_autopilot)
        elif topics.external != self._feeds[2].topic:
            twist = TwistReader(self._settings.twist_frame)
            other = odometry_feed(topics.external, twist, self._hear_external)
        else:
            other = None
        if other:
            self._subscribe(other)

    def _hear_autopilot(self, odometry: pilot_messages.Odometry) -> None:
        self._frame_check.hear_autopilot(self._arrival().now, odometry)

    def _hear_external(self, odometry: pilot_messages.Odometry) -> None:
        now = self._arrival().now
        if not why_unusable(odometry) and (offset := self._frame_check.difference(now, odometry)):
            self.survey.offsets.append(offset)

    def _odometry_feed(self, link: Link, topic: str | None) -> Feed:
        feed = uses_autopilot_odometry(self._settings) and link.odometry_feed(lambda _: None)
        kind, usual_topic = (feed.message_type, feed.topic) if feed else (Odometry, "odom")
        return Feed(kind, topic or usual_topic, self._on_odometry, qos.EVERY)

    def _subscribe(self, feed: Feed) -> None:
        try:
            validate_topic_name(feed.topic)
            self._node.create_subscription(
                feed.message_type, feed.topic, feed.callback, feed.qos, raw=feed.is_raw
            )
        except (InvalidTopicNameException, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot listen to {feed.topic!r} ({one_line(error, 150)}). "
                "Give each input its own topic from `ros2 topic list`."
            ) from error

    def _new_survey(self) -> Survey:
        survey = Survey(self._settings, time.monotonic(), self._seconds)
        if self._settings.has_autopilot:
            # Reports are rare, so those from before the walk are kept.
            survey.mode, survey.mode_period = self._mode, self._mode_period
        return survey

    def hears_all(self) -> bool:
        streams = filter(None, (self.survey.depth, self.survey.odometry, self.survey.mode))
        return all(stream.times or stream.refusals for stream in streams)

    def restart(self) -> None:
        camera, self.survey = self.survey.camera, self._new_survey()
        self.survey.camera = camera

    def finish(self) -> Survey:
        survey = self.survey
        survey.ended, survey.tf = time.monotonic(), self._tf.tree
        if self._settings.vehicle == "px4":
            topic = autopilot_topic(self._settings, px4_topic(*VISION)[1])
            survey.is_relayed = self._node.count_publishers(topic) > 0
        streams = filter(None, (survey.depth, survey.camera_info, survey.odometry, survey.mode))
        for stream, feed in zip(streams, self._feeds, strict=True):
            if not stream.times:
                stream.why_silent = why_silent(self._node, feed.topic, feed.message_type, feed.qos)
        return survey

    def _arrival(self) -> Arrival:
        return Arrival(time.monotonic(), self._node.get_clock().now().nanoseconds * 1e-9)

    def _on_depth(self, message: Any) -> None:
        arrival, self.survey.image_frame = self._arrival(), message.header.frame_id
        try:
            frame = DepthFrame(inputs.seconds(message.header.stamp), inputs.pixels_from(message))
        except InputError as error:
            self.survey.depth.refusals.append(str(error))
        else:
            self.survey.add_depth(arrival, frame)

    def _on_camera_info(self, message: CameraInfo) -> None:
        stamp = inputs.seconds(message.header.stamp)
        self.survey.add_camera_info(self._arrival(), stamp, inputs.camera_from(message))

    def _on_odometry(self, message: Any) -> None:
        arrival, twist = self._arrival(), self.survey.twist
        if isinstance(message, Odometry):
            odometry = inputs.odometry_from(message, twist)
        else:
            odometry = inputs.odometry_from_px4(message)
            # Only so that the velocity is compared with the motion.
            twist.velocity_world(
                odometry.stamp,
                odometry.position,
                odometry.orientation_xyzw,
                odometry.velocity_world,
            )
        self.survey.add_odometry(arrival, odometry)
        (self._hear_autopilot if self.survey.from_autopilot else self._hear_external)(odometry)


def listen(settings: NodeSettings, topics: Topics, seconds: float, use_sim_time: bool) -> Survey:
    """Ctrl-C ends it early, with what was heard until then."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node(
        "policy_trt_doctor",
        context=context,
        enable_rosout=False,
        start_parameter_services=False,
        parameter_overrides=[Parameter("use_sim_time", value=use_sim_time)],
    )
    try:
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        listener = _Listener(node, settings, topics, seconds)
        with suppress(KeyboardInterrupt):
            # The time that discovery takes is no gap in a stream.
            deadline = time.monotonic() + _DISCOVERY_S
            while time.monotonic() < deadline and not listener.hears_all():
                executor.spin_once(timeout_sec=0.05)
            log.info("Listening for %g s. Walk, and turn, with the floor in view.", seconds)
            listener.restart()
            while time.monotonic() < listener.survey.ended:
                executor.spin_once(timeout_sec=0.05)
        return listener.finish()
    finally:
        node.destroy_node()
        context.try_shutdown()
