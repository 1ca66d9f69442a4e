"""Starting the plan that the `mission` parameter names."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from policy_trt.errors import InputError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import State, Status, Task
from policy_trt.ros.missions.server import NO_HOME, MissionServer
from policy_trt.ros.node_thread import start_steady_timer
from policy_trt.ros.vehicles.link import Link
from policy_trt.vehicle.geodesy import Home
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.plan_file import PlanFile

log = logging.getLogger(__name__)

_PERIOD_S = 0.2
_NO_PLAN = Status(State.GOAL_REJECTED, "no plan is loaded; set the parameter mission")


def read_plan(settings: NodeSettings) -> PlanFile | None:
    """Raises InputError."""
    if not settings.mission:
        return None
    file = PlanFile(Path(settings.mission).expanduser())
    if settings.mission_origin == "start":
        file.home_at((0, 0, 0))
    elif not settings.has_autopilot:
        raise InputError(
            f"With vehicle {settings.vehicle}, nothing says where the plan's places are. If the "
            "vehicle starts at the plan's home and x is east, set mission_origin to start."
        )
    elif settings.vehicle == "mavros" and (items := file.items_above_the_sea):
        raise InputError(
            f"Item {items[0]} of the plan has an altitude above the sea, and MAVROS gives home's "
            "above the ellipsoid. Make the altitudes relative to launch, or use vehicle mavlink."
        )
    return file


class PlanStarter:
    """It starts once by itself. After that, as after a takeover, it must be asked."""

    def __init__(
        self,
        node: Any,
        settings: NodeSettings,
        missions: MissionServer,
        link: Link,
        closing: ExitStack,
    ) -> None:
        self._file, self._missions, self._link = read_plan(settings), missions, link
        self._begins_at_home = settings.mission_origin == "start"
        self._home: Home | None = None
        self._is_due, self._told = not settings.shadow, ""
        if self._file:
            start_steady_timer(node, _PERIOD_S, self._start_if_due, closing)

    def start(self) -> Task:
        file, odometry = self._file, self._missions.odometry
        if file is None:
            return Task(_NO_PLAN)
        if self._begins_at_home and self._home is None and odometry:
            self._home = file.home_at(tuple(odometry.position.tolist()))
        if (home := self._home if self._begins_at_home else self._link.home) is None:
            return Task(Status(State.WAITING, NO_HOME if odometry else "no odometry yet"))
        plan = file.placed(home)

        def begin(pilot: Pilot, now: float) -> Task:
            is_ready = pilot.status.state is not State.WAITING
            return pilot.fly_plan(now, plan) if is_ready else Task(pilot.status)

        task = self._missions.begin(begin, file.begins_on_the_ground)
        self._is_due &= task.outcome is not None
        return task

    def _start_if_due(self) -> None:
        outcome = self.start().outcome if self._is_due else None
        if outcome and outcome.reason != self._told:
            self._told = outcome.reason
            log.info("The plan waits: %s.", outcome.reason)
