"""Where goals and waypoints come in. It looks their frames up in TF, and hands them on."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import NavSatFix, NavSatStatus

from policy_trt.errors import UnavailableError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import (
    ABOVE_GROUND,
    AT_THIS_HEIGHT,
    REPLACED,
    STOPPED,
    Odometry,
    State,
    Status,
    Task,
)
from policy_trt.flight.mission.waypoints import is_geographic
from policy_trt.geometry.frames import (
    Pose,
    heading,
    is_rotation,
    quaternion_from_rotation,
    rotation_from_quaternion,
)
from policy_trt.ros import qos
from policy_trt.ros.inbox import Feed
from policy_trt.ros.node_thread import start_steady_timer
from policy_trt.ros.tf.listener import TfListener
from policy_trt.ros.vehicles.link import Link
from policy_trt.vehicle import inputs
from policy_trt.vehicle.geodesy import is_on_earth
from policy_trt.vehicle.node_settings import NodeSettings

log = logging.getLogger(__name__)

_FOLLOWING_PERIOD_S = 0.1
NO_HOME = "no autopilot has given an origin for latitudes and longitudes; wait for its GPS"
INACTIVE = Status(State.WAITING, "the node is not active")


@dataclass(eq=False)
class Order:
    """A request as it came. `task` is the Pilot's own once the Pilot has been asked."""

    points: np.ndarray
    frame_id: str
    final_yaw: float | None
    is_awaited: bool
    task: Task = field(default_factory=Task)


class MissionServer:
    """Any thread may call it: all that it keeps is guarded by the Pilot's lock.

    `refusal` says why no goal is taken at present, and `post` runs a call off the flight's threads.
    """

    def __init__(
        self,
        node: Any,
        settings: NodeSettings,
        tf: TfListener,
        pilot: Callable[[], AbstractContextManager[tuple[Pilot, float]]],
        refusal: Callable[..., Status | None],
        post: Callable[..., object],
        link: Link,
    ) -> None:
        self.odometry: Odometry | None = None
        self._node, self._settings, self._tf, self._link = node, settings, tf, link
        self._pilot, self._refusal, self._post = pilot, refusal, post
        self._waiting: Order | None = None
        self._last_task = Task()
        self._followed: dict[str, list[float]] = {}
        self._timer: ExitStack | None = None

    def feeds(self) -> dict[str, Feed]:
        return {
            "goal": Feed(PoseStamped, "goal_pose", lambda pose: self.order([pose]), qos.RELIABLE),
            "fix": Feed(NavSatFix, "goal_fix", self._on_fix, qos.RELIABLE),
            "waypoints": Feed(
                Path, "waypoints", lambda path: self.order(path.poses, path.header), qos.RELIABLE
            ),
        }

    def _on_fix(self, fix: Any) -> None:
        """Its altitude is not used: that is above the ellipsoid, and no autopilot's origin is."""
        home, is_sound = self._link.home, is_on_earth(fix.latitude, fix.longitude)
        if home is None or not is_sound or fix.status.status == NavSatStatus.STATUS_NO_FIX:
            why = NO_HOME if home is None else "it holds no latitude and longitude"
            self._post(log.warning, "A goal on goal_fix is ignored: %s.", why)
            return
        pose = PoseStamped()
        pose.header.frame_id = AT_THIS_HEIGHT
        pose.pose.position.x, pose.pose.position.y = home.place(fix.latitude, fix.longitude)
        pose.pose.orientation.w = 0.0
        self.order([pose])

    def order(self, poses: Sequence[Any], header: Any = None, is_awaited: bool = False) -> Order:
        """Of PoseStamped messages. One without a frame of its own is in that of `header`."""
        shared = header.frame_id if header else ""
        frames = {(pose.header.frame_id or shared).lstrip("/") for pose in poses} - {""}
        points = np.reshape([inputs.xyz(pose.pose.position) for pose in poses], (-1, 3))
        xyzw = inputs.xyzw(poses[-1].pose.orientation) if poses else np.zeros(4)
        has_heading = self._settings.final_heading and is_rotation(xyzw)
        yaw = heading(rotation_from_quaternion(xyzw)) if has_heading else None
        order = Order(points, min(frames, default=""), yaw, is_awaited)
        with self._pilot() as (pilot, now):
            refusal = self._refusal()
            if refusal is None and len(frames) > 1:
                refusal = Status(
                    State.GOAL_REJECTED, "the waypoints are in several frames; use one"
                )
            if refusal is None:
                self._drop_waiting(REPLACED)
                self._waiting = order
                self._hand_on(pilot, now)
            else:
                order.task.outcome = refusal
                self._post(log.warning, "A goal is ignored (%s).", refusal)
        return order

    def begin(self, task: Callable[[Pilot, float], Task], is_from_the_ground: bool = False) -> Task:
        with self._pilot() as (pilot, now):
            if refusal := self._refusal(is_from_the_ground):
                return Task(refusal)
            self._drop_waiting(REPLACED)
            return task(pilot, now)

    def stop(self, only: Order | None = None) -> None:
        with self._pilot() as (pilot, now):
            if only is None or only.task.outcome is None:
                self._drop_waiting(STOPPED)
                pilot.stop(now)

    def close(self) -> None:
        """No task may be left without an outcome."""
        if self._timer:
            self._timer.close()
        self._drop_waiting(INACTIVE)
        self._last_task.outcome = self._last_task.outcome or INACTIVE

    def _drop_waiting(self, why: Status) -> None:
        if self._waiting is not None:
            self._waiting.task.outcome, self._waiting = why, None

    def _hand_on(self, pilot: Pilot, now: float) -> None:
        order = self._waiting
        if order is None or not (placed := self._placed(order, pilot, now)):
            return
        self._waiting, asked = None, (placed.points, placed.frame_id, placed.final_yaw)
        if refusal := self._refusal():
            order.task.outcome = refusal
        elif order.is_awaited:
            order.task = self._last_task = pilot.start_mission(now, *asked)
        elif len(placed.points) == 1 and placed.final_yaw is None:
            pilot.set_goal(now, placed.points[0], placed.frame_id)
        else:
            pilot.set_waypoints(now, *asked)

    def _placed(self, order: Order, pilot: Pilot, now: float) -> Order | None:
        """The order as the Pilot is to get it, or None while its frame may yet be found."""
        odometry = self.odometry
        own = odometry.frame_id.lstrip("/") if odometry else None
        needs_no_tf = order.frame_id in ("", ABOVE_GROUND, AT_THIS_HEIGHT) or is_geographic(
            order.frame_id
        )
        if needs_no_tf or own in ("", order.frame_id):
            return order
        if self._timer is None:
            self._timer = ExitStack()
            start_steady_timer(self._node, _FOLLOWING_PERIOD_S, self._follow, self._timer)
        if own is None:
            return None
        try:
            self._tf.listen()
        except UnavailableError as error:
            self._post(log.warning, "A goal in another frame cannot be placed. %s", error)
            return order
        pose = self._tf.tree.pose_of(order.frame_id, own)
        if pose is None:
            return order if self._tf.has_heard_all else None
        if {own, self._settings.body_frame} & set(self._tf.tree.lineage(order.frame_id)):
            # Such a frame may ride on the vehicle, which would chase a goal in it for ever.
            return _placed_once(order, pose, own)
        self._tell(order.frame_id, pose, pilot, now)
        return order

    def _follow(self) -> None:
        with self._pilot() as (pilot, now):
            self._hand_on(pilot, now)
            own = self.odometry.frame_id if self.odometry else ""
            for frame_id in self._followed:
                if pose := self._tf.tree.pose_of(frame_id, own):
                    self._tell(frame_id, pose, pilot, now)

    def _tell(self, frame_id: str, pose: Pose, pilot: Pilot, now: float) -> None:
        xyzw = quaternion_from_rotation(pose.rotation)
        numbers = [*pose.position.tolist(), *xyzw.tolist()]
        if self._followed.get(frame_id) != numbers:
            self._followed[frame_id] = numbers
            pilot.set_frame(now, frame_id, pose.position, xyzw)


def _placed_once(order: Order, pose: Pose, frame_id: str) -> Order:
    yaw = None if order.final_yaw is None else order.final_yaw + heading(pose.rotation)
    points = order.points @ pose.rotation.T + pose.position
    return replace(order, points=points, frame_id=frame_id, final_yaw=yaw)
