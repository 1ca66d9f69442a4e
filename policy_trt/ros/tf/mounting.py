"""Finding the camera's mounting in TF, before there is a Pilot."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from policy_trt.errors import InputError
from policy_trt.flight.messages import State, Status
from policy_trt.ros.node_thread import start_steady_timer
from policy_trt.ros.reports.topic_problems import why_silent
from policy_trt.ros.sensors import depth_topic
from policy_trt.ros.tf.listener import TfListener
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.tf_tree import mounted_by_tf

_PERIOD_S = 0.1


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
        self._frame_id: str | None = None
        self._handles = closing.enter_context(ExitStack())
        tf.listen()
        kind, topic, profile = depth_topic(settings)
        subscription = node.create_subscription(kind, topic, self._on_image, profile)
        self._handles.callback(node.destroy_subscription, subscription)
        start_steady_timer(node, _PERIOD_S, self._look, self._handles)

    def _on_image(self, image: Any) -> None:
        self._frame_id = image.header.frame_id

    def _look(self) -> None:
        try:
            if self._frame_id is None:
                kind, topic, profile = depth_topic(self._settings)
                raise InputError(f"no depth yet. {why_silent(self._node, topic, kind, profile)}")
            settings = mounted_by_tf(self._settings, self._tf.tree, self._frame_id)
        except InputError as error:
            reason = str(error) if self._tf.has_heard_all else "looking for the camera in TF"
            self._report(Status(State.WAITING, reason))
        else:
            self._handles.close()
            self._on_found(settings)
