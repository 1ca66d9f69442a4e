"""The map's obstacles and the route, for those who listen."""

import math
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from policy_trt.navigation.sight import Sight
from policy_trt.ros.messages import cloud, set_xyz
from policy_trt.ros.qos import RELIABLE

# The route is searched no more often than this.
_PERIOD_S = 0.25


class SightDisplay:
    def __init__(self, node: Any) -> None:
        self._obstacles = node.create_publisher(PointCloud2, "~/obstacles", RELIABLE)
        self._route = node.create_publisher(Path, "~/route", RELIABLE)
        self._shown_at = -math.inf

    def is_due(self, now: float) -> bool:
        if 0 <= now - self._shown_at < _PERIOD_S:
            return False
        self._shown_at = now
        return any(each.get_subscription_count() for each in (self._obstacles, self._route))

    def show(self, sight: Sight, header: Header) -> None:
        if self._route.get_subscription_count():
            route = Path(header=header, poses=[PoseStamped(header=header) for _ in sight.route])
            for pose, corner in zip(route.poses, sight.route, strict=True):
                set_xyz(pose.pose.position, corner)
            self._route.publish(route)
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(cloud(header, sight.obstacles))
