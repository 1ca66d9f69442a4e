"""The lifecycle node. Configuring loads and checks the policy; activating starts the Pilot."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from policy_trt.documents import validate
from policy_trt.errors import CheckError, InputError, PolicyTrtError, one_line
from policy_trt.extras import require
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import Task
from policy_trt.policy.bundle import DEMO
from policy_trt.policy.loading import policy_checksum
from policy_trt.policy.model import Policy
from policy_trt.profiles import flight_warnings, make_pilot
from policy_trt.recordings.black_box import usual_folder
from policy_trt.recordings.flight_log import opening_of, with_a_black_box
from policy_trt.ros import parameters, qos
from policy_trt.ros.driver import Driver
from policy_trt.ros.missions.nav2_actions import Nav2Actions
from policy_trt.ros.missions.plan_starter import read_plan
from policy_trt.ros.missions.server import INACTIVE, MissionServer
from policy_trt.ros.node_thread import pin_to, start_steady_timer
from policy_trt.ros.other_sensors import message_of
from policy_trt.ros.reports.diagnostics import Diagnostics
from policy_trt.ros.reports.plan_display import PlanDisplay
from policy_trt.ros.reports.reporter import Outlets
from policy_trt.ros.reports.sight_display import SightDisplay
from policy_trt.ros.reports.state_report import StateReport
from policy_trt.ros.tf.listener import TfListener
from policy_trt.ros.tf.mounting import MountingSearch
from policy_trt.ros.vehicles.choice import make_link
from policy_trt.ros.vehicles.link import Link
from policy_trt.settings import AXES, BOUNDS
from policy_trt.vehicle.consent import load_for_flight
from policy_trt.vehicle.limits_in_force import (
    describe_limits,
    describe_mounting,
    refuse_idle_limits,
)
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings
from policy_trt.vehicle.parameter_files import is_for_ros_itself

log = logging.getLogger(__name__)

_REST_CHECK_S = 0.1
_CHANGED_IN_FLIGHT = ("speed", *BOUNDS, "take_off_height")


class PolicyNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__(NODE_NAME, **options)
        parameters.declare_settings(self, NodeSettings, parameters.typed_for(self))
        self.failure: PolicyTrtError | None = None
        self._settings = parameters.read_settings(self, NodeSettings)
        self._policy: Policy | None = None
        self._policy_is_busy = False
        self._link: Link | None = None
        self._driver: Driver | None = None
        self._activation = ExitStack()
        self._outlets = Outlets(
            self.create_publisher(MultiDOFJointTrajectory, "~/setpoint", qos.RELIABLE),
            StateReport(self),
            PlanDisplay(self),
            SightDisplay(self),
            Diagnostics(self),
        )
        self.create_service(Trigger, "~/stop", self._on_stop)
        tasks: dict[tuple[str, str], Callable[[Driver], Task]] = {
            ("return_home", "returning home, {:.0f} m"): lambda driver: driver.missions.begin(
                lambda pilot, now: pilot.return_home(now)
            ),
            ("take_off", "taking off"): lambda driver: driver.missions.begin(self._take_off, True),
            ("land", "landing"): lambda driver: driver.missions.begin(
                lambda pilot, now: pilot.land(now)
            ),
            ("start_mission", "flying the plan"): lambda driver: driver.plans.start(),
        }
        for names, begin in tasks.items():
            self._offer_task(*names, begin)
        self._tf = TfListener(self)
        self._actions: Nav2Actions | None = None
        self.add_on_set_parameters_callback(self._on_parameters)
        _refuse_impossible_transitions(self)

    def create_publisher(self, kind: Any, topic: str, profile: Any, **options: Any) -> Any:
        options |= qos.overridable(self, topic, "publisher")
        return super().create_publisher(kind, topic, copy(profile), **options)

    def create_subscription(
        self, kind: Any, topic: str, callback: Any, profile: Any, **options: Any
    ) -> Any:
        options |= qos.overridable(self, topic, "subscription")
        return super().create_subscription(kind, topic, callback, copy(profile), **options)

    def start(self) -> None:
        """Configure and activate, unless that is left to a lifecycle manager."""
        if self._settings.nav2_actions:
            self._actions = Nav2Actions(self, self._missions)
        if not self._settings.autostart:
            self._outlets.state.report(INACTIVE)
            return
        if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()
        if self.failure:
            raise self.failure

    def wind_down(self) -> bool:
        """Brake for good. Returns whether the vehicle is still being brought to rest."""
        return self._driver is not None and self._driver.wind_down()

    def owes_an_answer(self) -> bool:
        return self._actions is not None and self._actions.is_busy

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        try:
            self._settings = settings = parameters.read_settings(self, NodeSettings)
            refuse_idle_limits(settings)
            log.info("%s", describe_limits(settings))
            settings.depth_rules()
            read_plan(settings)
            for sensor in settings.sensors.values():
                message_of(sensor)
            if settings.profile == "upstream" or settings.depth_transport != "raw":
                # Now, because importing it would make the first frame late.
                require("cv2", "This profile or depth_transport")
            if settings.cpus:
                pin_to(settings.cpus)
            self._link = make_link(self, settings)
            self._policy = load_for_flight(settings)
        except Exception as error:
            self.release()
            return self._refuse(error)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        if self._policy is None or self._link is None or self._policy_is_busy:
            return self._refuse(InputError("Inference has hung. Restart the node."))
        try:
            if self._settings.uses_tf:
                found, report = self._start_with_mounting, self._outlets.state.report
                MountingSearch(self, self._settings, self._tf, report, found, self._activation)
            else:
                self._start_driver(self._settings)
        except Exception as error:
            self._activation.close()
            return self._refuse(error)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        if self._driver is not None and self._driver.brake():
            # Falling silent now would leave a setpoint at speed in force.
            log.warning("Braking first. Deactivate again once the vehicle has stopped.")
            return TransitionCallbackReturn.FAILURE
        self._close_driver()
        self._outlets.state.report(INACTIVE)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.release()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        # This transition cannot be refused, so the brake outlasts it.
        def release_once_at_rest() -> None:
            if not self.wind_down():
                self.release()

        release_once_at_rest()
        if self._driver is not None:
            start_steady_timer(self, _REST_CHECK_S, release_once_at_rest, self._activation)
        return TransitionCallbackReturn.SUCCESS

    on_error = on_cleanup

    def release(self) -> None:
        self._close_driver()
        if self._policy is not None and not self._policy_is_busy:
            self._policy.close()
        if self._link is not None:
            self._link.close()
        self._policy, self._policy_is_busy, self._link = None, False, None

    def _start_with_mounting(self, mounted: NodeSettings) -> None:
        settings = mounted.model_copy(
            update={n: getattr(self._settings, n) for n in _CHANGED_IN_FLIGHT}
        )
        for sensor in ("camera", "odometry"):
            if getattr(settings, f"{sensor}_from_tf"):
                log.info("%s", describe_mounting(settings, sensor))
        for name, each in settings.sensors.items():
            if each.from_tf:
                log.info("%s: %s.", name, each.model_dump(include=set(AXES)))
        self._start_driver(settings)

    def _start_driver(self, settings: NodeSettings) -> None:
        assert self._policy is not None and self._link is not None
        for warning in flight_warnings(self._policy, settings, settings.speed):
            log.warning("%s", warning)
        pilot = self._recorded(make_pilot(self._policy, settings.for_the_pilot()), settings)
        self._outlets.diagnostics.restart(self._policy.runner.description)
        self._driver = Driver(self, pilot, settings, self._outlets, self._link, self._tf)
        for name in qos.unused_overrides(self):
            log.warning("`%s` has no effect: the node has no such topic.", name)

    def _recorded(self, pilot: Pilot, settings: NodeSettings) -> Pilot:
        if not settings.record:
            return pilot
        folder = Path(settings.log_folder).expanduser() if settings.log_folder else usual_folder()
        checksum, name = policy_checksum(settings.policy or DEMO), self.get_namespace().strip("/")
        opening = opening_of(pilot.settings, settings.model_dump(), checksum, name)
        try:
            recorder = with_a_black_box(pilot, folder, settings.log_max_mb, opening)
        except PolicyTrtError as error:
            if settings.log_folder:
                raise
            log.warning("This flight is not recorded. %s", error)
            return pilot
        self._activation.callback(recorder.close)
        log.info("Recording to %s.", recorder.path)
        return recorder

    def _close_driver(self) -> None:
        if self._driver is not None:
            self._policy_is_busy = not self._driver.close()
            self._driver = None
        self._activation.close()

    def _refuse(self, error: Exception) -> TransitionCallbackReturn:
        # rclpy swallows whatever a transition raises, and the node would sit idle without a word.
        if not isinstance(error, PolicyTrtError):
            cause = f"{type(error).__name__}: {one_line(error)}"
            error = CheckError(f"The node could not start ({cause}). Run `policy-trt doctor`.")
        self.failure = error
        if not self._settings.autostart:
            log.error("%s", error)
        return TransitionCallbackReturn.FAILURE

    def _missions(self) -> MissionServer | None:
        return self._driver.missions if self._driver else None

    def _on_stop(self, request: Any, response: Any) -> Any:
        if missions := self._missions():
            missions.stop()
        response.success = missions is not None
        response.message = "the goal is dropped; braking to a hold" if missions else INACTIVE.reason
        return response

    def _offer_task(self, name: str, words: str, begin: Callable[[Driver], Task]) -> None:
        """A service that answers at once whether the task has begun."""

        def answer(request: Any, response: Any) -> Any:
            task = begin(self._driver) if self._driver else Task(INACTIVE)
            response.success = task.outcome is None
            response.message = str(task.outcome or words.format(task.distance_left))
            return response

        self.create_service(Trigger, f"~/{name}", answer)

    def _take_off(self, pilot: Pilot, now: float) -> Task:
        return pilot.take_off(now, self._settings.take_off_height)

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        values = {c.name: c.value for c in changes if not is_for_ros_itself(c.name)}
        # A topic's overrides are declared as it is made, and cannot be changed afterwards.
        names = {change.name for change in changes if not change.name.startswith(qos.OVERRIDES)}
        if (fixed := sorted(names - {*_CHANGED_IN_FLIGHT})) and self._policy is not None:
            reason = (
                f"`{fixed[0]}` is read when the node is configured; only `speed`, the height band, "
                "the fence and `take_off_height` change later"
            )
            return SetParametersResult(successful=False, reason=reason)
        try:
            current = parameters.current_values(self, NodeSettings)
            settings = validate(NodeSettings, {**current, **values}, "In the parameters")
            if self._driver is not None and self._policy is not None:
                self._change_in_flight(self._driver, self._policy, settings, names)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        return SetParametersResult(successful=True)

    def _change_in_flight(
        self, driver: Driver, policy: Policy, settings: NodeSettings, names: set[str]
    ) -> None:
        bounds = {name: getattr(settings, name) for name in BOUNDS if name in names}
        with driver.pilot() as (pilot, now):
            if bounds:
                pilot.set_bounds(now, bounds)
            if "speed" in names:
                pilot.set_speed(now, settings.speed)
        if bounds:
            log.info("%s", describe_limits(settings))
        for warning in flight_warnings(policy, pilot.settings, settings.speed) * ("speed" in names):
            log.warning("%s", warning)


def _refuse_impossible_transitions(node: Any) -> None:
    """rclpy raises instead, so a second request to activate would end the node in flight."""
    (service,) = (service for service in node.services if service.srv_type is ChangeState)
    change_state = service.callback

    def change_state_or_refuse(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError as error:
            log.warning("The transition was refused: %s", one_line(error))
            return ChangeState.Response(success=False)

    service.callback = change_state_or_refuse
