"""Each new plan, for those who listen: whole, as a path, and among its candidates."""

import itertools
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA, Header
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.frames import bearing, norm
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import LEGEND, judged_candidates
from policy_trt.ros.messages import fill_point, set_xyz, trajectory_message
from policy_trt.ros.qos import RELIABLE

_PATH_POINTS, _CANDIDATE_POINTS = 20, 8


class PlanDisplay:
    def __init__(self, node: Any) -> None:
        self._trajectory = node.create_publisher(MultiDOFJointTrajectory, "~/trajectory", RELIABLE)
        self._path = node.create_publisher(Path, "~/path", RELIABLE)
        self._candidates = node.create_publisher(MarkerArray, "~/candidates", RELIABLE)
        self._trajectory_message = trajectory_message(_PATH_POINTS)
        self._path_message = Path(poses=[PoseStamped() for _ in range(_PATH_POINTS)])

    @property
    def has_listeners(self) -> bool:
        publishers = self._candidates, self._path, self._trajectory
        return any(publisher.get_subscription_count() for publisher in publishers)

    def show(self, plan: Plan, goal: np.ndarray | None, yaw: float, header: Header) -> None:
        if self._candidates.get_subscription_count():
            markers = [_candidate_lines(plan, header), _goal_marker(goal, header)]
            self._candidates.publish(MarkerArray(markers=markers))
        wants_trajectory = self._trajectory.get_subscription_count()
        wants_path = self._path.get_subscription_count()
        if plan.trajectory is None or not (wants_trajectory or wants_path):
            return
        times = np.linspace(0, plan.trajectory.path.duration, _PATH_POINTS)
        states = plan.trajectory.path.states(times)
        if wants_trajectory:
            message = self._trajectory_message
            message.header = header
            for point, time, state in zip(message.points, times, states, strict=True):
                if time and norm(state[1, :2]) > 0.1:
                    yaw = bearing(state[1])
                fill_point(point, Setpoint(state[0], state[1], state[2], yaw, 0.0), float(time))
            self._trajectory.publish(message)
        if wants_path:
            self._path_message.header = header
            for pose, state in zip(self._path_message.poses, states, strict=True):
                pose.header = header
                set_xyz(pose.pose.position, state[0])
            self._path.publish(self._path_message)


def _candidate_lines(plan: Plan, header: Header) -> Marker:
    marker = Marker(header=header, ns="candidates", type=Marker.LINE_LIST)
    marker.scale.x, marker.color.a = 0.03, 1.0
    for verdict, line in judged_candidates(plan, _CANDIDATE_POINTS):
        points = [Point(x=x, y=y, z=z) for x, y, z in line.tolist()]
        ends = [point for pair in itertools.pairwise(points) for point in pair]
        red, green, blue = LEGEND[verdict][1]
        marker.points.extend(ends)
        marker.colors.extend([ColorRGBA(r=red, g=green, b=blue, a=0.9)] * len(ends))
    marker.action = Marker.ADD if marker.points else Marker.DELETE
    return marker


def _goal_marker(goal: np.ndarray | None, header: Header) -> Marker:
    marker = Marker(header=header, ns="goal", type=Marker.SPHERE)
    if goal is None:
        marker.action = Marker.DELETE
    else:
        set_xyz(marker.pose.position, goal)
        set_xyz(marker.scale, (0.6, 0.6, 0.6))
        marker.color = ColorRGBA(r=1.0, g=0.8, b=0.0, a=1.0)
    return marker
