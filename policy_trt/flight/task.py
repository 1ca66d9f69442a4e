"""What a Pilot is asked to fly, and the answer that a caller can wait for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.errors import InputError
from policy_trt.flight.states import Status


@dataclass(eq=False)
class Task:
    """One mission as its caller sees it. The Pilot keeps it up to date with each setpoint."""

    outcome: Status | None = None  # None while it is under way; the state is ARRIVED on success
    waypoints_left: int = 0
    distance_left: float = 0.0  # in metres, along the route as far as that is known


@dataclass(frozen=True, eq=False)
class Request:
    """With a `task`, someone waits for the outcome, so being blocked ends the mission."""

    points: np.ndarray  # [waypoint, xyz]
    frame_id: str = ""
    final_yaw: float | None = None
    task: Task | None = None
    is_way_home: bool = False


def as_points(positions: ArrayLike) -> np.ndarray:
    """A copy, with one row for each of one or more positions."""
    try:
        points = np.array(positions, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError("The waypoints are not all numbers. Give each as x, y, z.") from error
    if points.size and points.shape[1:] != (3,):
        raise InputError(f"The waypoints have the shape {points.shape}. Give each as x, y, z.")
    return points.reshape(-1, 3)
