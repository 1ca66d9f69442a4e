"""Listening to the node's inputs for `doctor --live`, without commanding anything."""

import logging
import math
import sys
import time
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass, replace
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
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.other_sensors import feeds_of_the_others
from policy_trt.ros.reports.topic_problems import why_silent
from policy_trt.ros.sensors import depth_topic, odometry_feed
from policy_trt.ros.tf.listener import TfListener
from policy_trt.ros.vehicles.choice import make_link
from policy_trt.ros.vehicles.link import Link, Receiver, autopilot_topic
from policy_trt.ros.vehicles.px4 import VISION, px4_topic
from policy_trt.vehicle import inputs
from policy_trt.vehicle.camera_info import CameraDescription
from policy_trt.vehicle.frame_check import FrameCheck
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.tf_tree import odometry_by_tf
from policy_trt.vehicle.twist import TwistReader
from policy_trt.workflows.doctor.survey import Arrival, Stream, Survey

log = logging.getLogger(__name__)

_DISCOVERY_S = 4.0


@dataclass(frozen=True)
class Topics:
    depth: str
    camera_info: str
    odometry: str | None  # None takes the one that the settings imply
    external: str = "odom"  # compared with the autopilot's, where that is planned on


class _Listener:
    def __init__(
        self, node: Any, settings: NodeSettings, topics: Topics, seconds: float, closing: ExitStack
    ) -> None:
        self._node, self._settings, self._seconds = node, settings, seconds
        # The node's own link does the listening. Here it is never given a setpoint to send.
        self._link = link = (make_link if settings.has_autopilot else Link)(node, settings)
        closing.callback(link.close)
        self._mode_period = link.report_period or math.inf
        self._mode = Stream("mode")
        self.survey = self._new_survey()
        self._frame_check, self._tf = FrameCheck(settings), TfListener(node)
        self._description = CameraDescription(topics.depth, settings.depth_lens)
        self._frames = None if settings.odometry_from_tf else OdometryFrames(settings)
        receiver = Receiver(self._on_autopilot_odometry, self._on_mode, lambda: self._arrival().now)
        self._feeds = {
            "depth": self._depth_feed(topics.depth),
            "CameraInfo": Feed(CameraInfo, topics.camera_info, self._on_camera_info, qos.NEWEST),
            **link.connect(receiver, closing),
            **feeds_of_the_others(node, settings, self._frame_id, self._on_reading),
        }
        if not settings.use_camera:
            del self._feeds["depth"]
        self._choose_odometry(topics)
        for feed in self._feeds.values():
            self._subscribe(feed)
        try:
            self._tf.listen()
        except UnavailableError:
            if settings.camera_from_tf or settings.odometry_from_tf:
                raise

    def _depth_feed(self, topic: str) -> Feed:
        if self._settings.depth_transport != "raw":
            require("cv2", "compressedDepth")
        kind, _, profile = depth_topic(self._settings)
        return Feed(kind, topic, self._on_depth, profile)

    def _choose_odometry(self, topics: Topics) -> None:
        """Of `odom` and the autopilot's odometry, one is planned on and the other is compared."""
        feeds = self._feeds
        if not self.survey.from_autopilot:
            if "odometry" in feeds:
                feeds["autopilot odometry"] = feeds["odometry"]
            feeds["odometry"] = Feed(Odometry, topics.odometry or "odom", self._on_odom, qos.EVERY)
            return
        if topics.odometry and "odometry" in feeds:
            feeds["odometry"] = replace(feeds["odometry"], topic=topics.odometry)
        if topics.external != topics.odometry:
            twist = TwistReader(self._settings.twist_frame)
            feeds["external"] = odometry_feed(topics.external, twist, self._hear_external)

    def _frame_id(self) -> str:
        return self.survey.poses[-1][1].frame_id if self.survey.poses else ""

    def _on_reading(self, name: str, reading: Any) -> None:
        self.survey.add_other(self._arrival(), name, reading)

    def _on_mode(self, mode: object) -> None:
        self._mode.times.append(time.monotonic())

    def _hear_external(self, reported: pilot_messages.Odometry) -> pilot_messages.Odometry:
        now, odometry = (
            self._arrival().now,
            self._frames.converted(reported) if self._frames else reported,
        )
        if not why_unusable(odometry) and (offset := self._frame_check.difference(now, odometry)):
            self.survey.offsets.append(offset)
        return odometry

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
        streams = (each for each in self._streams() if each is not self.survey.camera_info)
        return all(stream.times or stream.refusals for stream in streams)

    def _streams(self) -> list[Stream]:
        survey = self.survey
        camera = [survey.depth, survey.camera_info] * self._settings.use_camera
        return list(filter(None, (*camera, survey.odometry, survey.mode, *survey.others.values())))

    def restart(self) -> None:
        self.survey = self._new_survey()

    def finish(self) -> Survey:
        survey = self.survey
        survey.ended, survey.tf = time.monotonic(), self._tf.tree
        if self._settings.vehicle == "px4":
            topic = autopilot_topic(self._settings, px4_topic(*VISION)[1])
            survey.is_relayed = self._node.count_publishers(topic) > 0
        for stream in self._streams():
            if not stream.times:
                stream.why_silent = self._why_silent(stream)
        survey.firmware = self._link.firmware
        return survey

    def _why_silent(self, stream: Stream) -> str:
        survey = self.survey
        is_the_links = stream is survey.mode or (
            stream is survey.odometry and survey.from_autopilot
        )
        if is_the_links and (reason := self._link.why_silent()):
            return reason
        feed = self._feeds[stream.name]
        return why_silent(self._node, feed.topic, feed.message_type, feed.qos)

    def _arrival(self) -> Arrival:
        return Arrival(time.monotonic(), self._node.get_clock().now().nanoseconds * 1e-9)

    def _on_depth(self, message: Any) -> None:
        self.survey.image_frame = message.header.frame_id
        try:
            self.survey.add_depth(self._arrival(), self._description.frame_of(message))
        except InputError as error:
            self.survey.depth.refusals.append(str(error))

    def _on_camera_info(self, message: CameraInfo) -> None:
        self.survey.camera_info.add(self._arrival(), inputs.seconds(message.header.stamp))
        self._description.hear(message)

    def _on_odom(self, message: Any) -> None:
        if self._frames is None:
            try:
                found = odometry_by_tf(self._settings, self._tf.tree, message.child_frame_id)
            except InputError as error:
                self.survey.odometry.refusals += [str(error)] * self._tf.has_heard_all
                return
            self._frames = OdometryFrames(found)
        self.survey.add_odometry(
            self._arrival(), self._hear_external(inputs.odometry_from(message, self.survey.twist))
        )

    def _on_autopilot_odometry(self, odometry: pilot_messages.Odometry) -> None:
        arrival, survey = self._arrival(), self.survey
        self._frame_check.hear_autopilot(arrival.now, odometry)
        if survey.from_autopilot:
            # Only so that the velocity is compared with the motion.
            motion = odometry.position, odometry.orientation_xyzw, odometry.velocity_world
            survey.twist.velocity_world(odometry.stamp, *motion)
            survey.add_odometry(arrival, odometry)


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
    with ExitStack() as closing:
        # pymavlink prints when a port breaks, and standard output is for the report alone.
        closing.enter_context(redirect_stdout(sys.stderr))
        closing.callback(context.try_shutdown)
        closing.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        listener = _Listener(node, settings, topics, seconds, closing)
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
