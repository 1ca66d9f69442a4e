"""The Pilot's interface, which the ROS node and the simulator both drive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from policy_trt.flight.messages import (
    DepthFrame,
    Errand,
    FlightPlan,
    Footing,
    Odometry,
    Scan,
    Setpoint,
    Status,
    Task,
)
from policy_trt.flight.planner.jobs import Job
from policy_trt.geometry.frames import Triple
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.navigation.limits import VehicleLimits
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import Sight
from policy_trt.settings import PilotSettings

# Below this, a plan would last longer than any flight.
MIN_SPEED_M_S = 0.05


class Pilot(ABC):
    """Is told the time and the inputs, and is asked for setpoints.

    It owns no clock, thread or message type. `now` is the driver's time in seconds, on the
    clock that stamps the inputs. Only a Job's work may be done while another call is under way.
    """

    settings: PilotSettings

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    @abstractmethod
    def goal(self) -> np.ndarray | None: ...

    @property
    @abstractmethod
    def is_moving(self) -> bool:
        """Whether the last setpoint would be unsafe to leave in force."""

    @abstractmethod
    def receive_odometry(self, now: float, odometry: Odometry) -> None: ...

    @abstractmethod
    def receive_depth(self, now: float, frame: DepthFrame, sensor: str = "") -> None:
        """`sensor` names a camera in `sensors`. Without it, the frame is the policy's own."""

    @abstractmethod
    def receive_scan(self, now: float, sensor: str, scan: Scan) -> None: ...

    @abstractmethod
    def receive_bad_depth(self, now: float, reason: str, sensor: str = "") -> None:
        """An image or a scan came that could not be decoded."""

    @abstractmethod
    def set_goal(self, now: float, position: np.ndarray, frame_id: str = "") -> None: ...

    @abstractmethod
    def set_waypoints(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> None:
        """As `set_goal`, for several: a repeat changes nothing, and `blocked` waits for a way."""

    @abstractmethod
    def start_mission(
        self, now: float, positions: ArrayLike, frame_id: str = "", final_yaw: float | None = None
    ) -> Task:
        """Fly through the positions and stop at the last. Every task gets an outcome."""

    @abstractmethod
    def return_home(self, now: float) -> Task:
        """Fly back along the way that was flown, to where the Pilot took control."""

    @abstractmethod
    def take_off(self, now: float, height: float) -> Task:
        """Rise straight up by `height`. The caller vouches for that column."""

    @abstractmethod
    def land(self, now: float) -> Task:
        """Land here, once the place has been seen to be level and clear. It ends in `landed`."""

    @abstractmethod
    def fly_plan(self, now: float, plan: FlightPlan) -> Task:
        """Every step is checked against the limits before the first is taken."""

    @abstractmethod
    def set_frame(
        self, now: float, frame_id: str, position: np.ndarray, orientation_xyzw: np.ndarray
    ) -> None:
        """Where a frame of goals lies in odometry's. Call again whenever it is corrected."""

    @abstractmethod
    def set_speed(self, now: float, speed: float) -> None: ...

    @abstractmethod
    def set_bounds(self, now: float, bounds: Mapping[str, float]) -> None:
        """Change the height band or the fence, by their settings' names. Raises InputError."""

    @abstractmethod
    def stop(self, now: float) -> None:
        """Drop the goal, brake and hold."""

    @abstractmethod
    def set_control(self, now: float, granted: bool) -> None:
        """The autopilot has handed control over, or taken it back. Either drops the goal.

        A Pilot that is never told has control, and is silent until its first goal.
        """

    @abstractmethod
    def set_vehicle_limits(self, now: float, limits: VehicleLimits) -> None:
        """Call before handing control over, so that the first stop keeps them too."""

    @abstractmethod
    def distrust_odometry(self, now: float, reason: str) -> None:
        """Odometry is not in the autopilot's frame. Call again for as long as that lasts."""

    @abstractmethod
    def standby_setpoint(self) -> Setpoint | None:
        """Without control: where the vehicle is, if it would be safe to take over now."""

    @abstractmethod
    def take_job(self, now: float) -> Job | None:
        """The work for the newest frame, if there is any."""

    @abstractmethod
    def finish_job(self, now: float, job: Job) -> Plan | None:
        """Take back a job that has run. Returns its plan unless that came too late."""

    @abstractmethod
    def setpoint(self, now: float) -> Setpoint | None:
        """Call at the control rate. None means that nothing should be sent."""

    def set_footing(self, now: float, footing: Footing) -> None:  # noqa: B027
        """What the autopilot reports. Without that, the camera and the height have to tell."""

    def take_errand(self) -> Errand | None:
        """What the autopilot is to be asked for now. Each is given once."""
        return None

    @property
    def is_on_the_ground(self) -> bool:
        return False

    @property
    def is_busy(self) -> bool:
        """Whether a goal or any other task is under way."""
        return self.goal is not None

    @property
    def view_coverage(self) -> float | None:
        """The share of the policy's field of view that the camera covers."""
        return None

    def path_ahead(self) -> tuple[Trajectory, float] | None:
        """The plan with its stop, and the time on its own clock."""
        return None

    def vehicle_position(self) -> Triple | None:
        """At the time of the last setpoint, if odometry can be trusted."""
        return None

    def sight(self) -> Sight | None:
        """The map and the route. Call on the jobs' thread, while no job or follow-up runs."""
        return None

    def occupied_voxels(self) -> np.ndarray:
        """A row of x, y and z for each voxel near the vehicle in which a surface was measured."""
        return np.empty((0, 3))

    def moving_obstacles(self, now: float) -> np.ndarray:
        """A row of position and velocity for each thing that moves."""
        return np.empty((0, 6))

    def measurements(self) -> dict[str, float]:
        """Figures for diagnostics."""
        return {}
