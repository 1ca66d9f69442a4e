"""Finding the sensors' mountings in TF, before there is a Pilot."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry

from policy_trt.errors import InputError
from policy_trt.flight.messages import State, Status
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.node_thread import start_steady_timer
from policy_trt.ros.other_sensors import message_of
from policy_trt.ros.reports.topic_problems import why_silent
from policy_trt.ros.sensors import depth_topic
from policy_trt.ros.tf.listener import TfListener
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.tf_tree import TfTree, mounted_by_tf, odometry_by_tf, sensor_by_tf

_PERIOD_S = 0.1
_Mount = Callable[[NodeSettings, TfTree, str], NodeSettings]


class MountingSearch:
    """It ends in plain settings, so the flight and its log are those of the same values typed."""

    def __init__(
        self,
        node: Any,
        settings: NodeSettings,
        tf: TfListener,
        report: Callable[[Status], None],
        on_found: Callable[[NodeSettings], None],
        closing: ExitStack,
    ) -> None:
        self._node, self._settings, self._tf = node, settings, tf
        self._report, self._on_found = report, on_found
        self._handles = closing.enter_context(ExitStack())
        # For each sensor that is sought: its topic, and how its frame gives the settings.
        self._sought: dict[str, tuple[Feed, _Mount]] = {}
        self._frames: dict[str, str] = {}
        if settings.camera_from_tf:
            kind, topic, profile = depth_topic(settings)
            self._sought["depth"] = (
                Feed(kind, topic, partial(self._on_message, "depth"), profile),
                mounted_by_tf,
            )
        for name, sensor in settings.sensors.items():
            if sensor.from_tf:
                hear = partial(self._on_message, name)
                feed = Feed(message_of(sensor), sensor.topic_for(name), hear, qos.NEWEST)
                self._sought[name] = feed, partial(sensor_by_tf, name)
        if settings.odometry_from_tf:
            feed = Feed(Odometry, "odom", self._on_odometry, qos.NEWEST)
            self._sought["odometry"] = feed, odometry_by_tf
        tf.listen()
        for feed, _ in self._sought.values():
            taken = node.create_subscription(feed.message_type, feed.topic, feed.callback, feed.qos)
            self._handles.callback(node.destroy_subscription, taken)
        start_steady_timer(node, _PERIOD_S, self._look, self._handles)

    def _on_message(self, name: str, message: Any) -> None:
        self._frames[name] = message.header.frame_id

    def _on_odometry(self, odometry: Any) -> None:
        self._frames["odometry"] = odometry.child_frame_id

    def _look(self) -> None:
        settings = self._settings
        try:
            for name, (feed, mount) in self._sought.items():
                if name not in self._frames:
                    why = why_silent(self._node, feed.topic, feed.message_type, feed.qos)
                    raise InputError(f"no {name} yet. {why}")
                settings = mount(settings, self._tf.tree, self._frames[name])
        except InputError as error:
            reason = str(error) if self._tf.has_heard_all else "looking for the mounting in TF"
            self._report(Status(State.WAITING, reason))
        else:
            self._handles.close()
            self._on_found(settings)
