"""Nav2's two navigation actions, so that its clients and behaviour trees can fly the vehicle."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.duration import Duration
from rclpy.task import Future

from policy_trt.flight.messages import State, Status
from policy_trt.flight.monitors.odometry import why_unusable
from policy_trt.geometry.frames import norm
from policy_trt.ros import messages
from policy_trt.ros.missions.server import INACTIVE, MissionServer, Order
from policy_trt.ros.node_thread import start_steady_timer

log = logging.getLogger(__name__)

_FEEDBACK_PERIOD_S = 0.1
# Each action's type, and the code by which Nav2 reports a failure that has no code of its own.
_ACTIONS = {
    "navigate_to_pose": ("NavigateToPose", 9000),
    "navigate_through_poses": ("NavigateThroughPoses", 9100),
}
# As Nav2 does, it estimates no time for a vehicle that hardly moves.
_MOVING_M_S = 0.1


@dataclass(eq=False)
class _Flight:
    handle: Any
    feedback: Any
    missions: MissionServer
    order: Order
    began: Any
    is_over: Any


class Nav2Actions:
    """Fields are filled by name, because each release of Nav2 has added some.

    All of it runs on the node's executor. A goal is always accepted, so that its result can say
    why it was not flown.
    """

    def __init__(self, node: Any, missions: Callable[[], MissionServer | None]) -> None:
        self._node, self._missions = node, missions
        self._flights: list[_Flight] = []
        self._timer, self._servers = ExitStack(), []
        try:
            package = import_module("nav2_msgs.action")
        except ImportError:
            log.info("Nav2's actions are not offered, because nav2_msgs is not installed.")
            return
        for name, (type_name, failure_code) in _ACTIONS.items():
            kind = getattr(package, type_name)
            execute = partial(self._execute, kind, failure_code)
            self._servers.append(
                ActionServer(
                    node, kind, name, execute, cancel_callback=lambda _: CancelResponse.ACCEPT
                )
            )

    @property
    def is_busy(self) -> bool:
        return bool(self._flights)

    async def _execute(self, kind: Any, failure_code: int, handle: Any) -> Any:
        missions = self._missions()
        outcome = await self._fly(kind, handle, missions) if missions else INACTIVE
        result = kind.Result()
        if outcome.state is State.ARRIVED:
            handle.succeed()
            return result
        if handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
            _fill(result, error_code=failure_code)
            # Humble's result has no field for the reason.
            log.warning("The action has failed (%s).", outcome)
        _fill(result, error_msg=str(outcome))
        return result

    async def _fly(self, kind: Any, handle: Any, missions: MissionServer) -> Status:
        request, node = handle.request, self._node
        poses = request.poses if hasattr(request, "poses") else [request.pose]
        # From Kilted on, the poses come in a message with a header of its own.
        order = missions.order(getattr(poses, "goals", poses), getattr(poses, "header", None), True)
        is_over = Future(executor=node.executor)
        flight = _Flight(handle, kind.Feedback(), missions, order, node.get_clock().now(), is_over)
        if not self._flights:
            start_steady_timer(node, _FEEDBACK_PERIOD_S, self._watch, self._timer)
        self._flights.append(flight)
        outcome: Status = await is_over
        self._flights.remove(flight)
        if not self._flights:
            self._timer.close()
        return outcome

    def _watch(self) -> None:
        for flight in self._flights:
            if flight.handle.is_cancel_requested:
                flight.missions.stop(only=flight.order)
            if flight.order.task.outcome is None:
                self._give_feedback(flight)
            elif not flight.is_over.done():
                flight.is_over.set_result(flight.order.task.outcome)

    def _give_feedback(self, flight: _Flight) -> None:
        feedback, task, odometry = flight.feedback, flight.order.task, flight.missions.odometry
        if odometry is None or why_unusable(odometry) or not task.waypoints_left:
            return
        now, speed = self._node.get_clock().now(), norm(odometry.velocity_world)
        feedback.current_pose.header = messages.header(now.nanoseconds, odometry.frame_id or "odom")
        messages.set_pose(feedback.current_pose.pose, odometry)
        remaining_s = task.distance_left / speed if speed > _MOVING_M_S else 0.0
        _fill(
            feedback,
            navigation_time=(now - flight.began).to_msg(),
            estimated_time_remaining=Duration(seconds=remaining_s).to_msg(),
            distance_remaining=float(task.distance_left),
            number_of_poses_remaining=task.waypoints_left,
        )
        flight.handle.publish_feedback(feedback)


def _fill(message: Any, **values: Any) -> None:
    for name, value in values.items():
        if hasattr(message, name):
            setattr(message, name, value)
