"""One activation of the node: carries messages and time to a Pilot, and setpoints away."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from rosgraph_msgs.msg import Clock

from policy_trt.errors import InputError
from policy_trt.flight.control.offboard import Mode, Purpose, Terms, make_handover
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import (
    TAKE_OFF_FIRST,
    DepthFrame,
    Footing,
    Odometry,
    Scan,
    State,
    Status,
)
from policy_trt.flight.mission.take_off import NOT_ARMED
from policy_trt.flight.monitors.odometry_frames import OdometryFrames
from policy_trt.flight.planner.jobs import Job
from policy_trt.geometry.frames import norm
from policy_trt.navigation.selection import Plan
from policy_trt.recordings import ros_messages
from policy_trt.recordings.flight_log import RecordingPilot
from policy_trt.ros import messages, qos
from policy_trt.ros.inbox import Feed, start_inbox
from policy_trt.ros.missions.plan_starter import PlanStarter
from policy_trt.ros.missions.server import MissionServer
from policy_trt.ros.node_thread import NodeThread
from policy_trt.ros.other_sensors import feeds_of_the_others
from policy_trt.ros.pace import Pace, SimulatedPace, SystemPace
from policy_trt.ros.planning_thread import PlanningThread
from policy_trt.ros.reports.advice import Advice
from policy_trt.ros.reports.reporter import Outlets, Reporter
from policy_trt.ros.sensors import DepthSource, odometry_feed
from policy_trt.ros.tf.body_pose import BodyPose
from policy_trt.ros.tf.listener import TfListener
from policy_trt.ros.vehicles.link import Link, Receiver
from policy_trt.vehicle.frame_check import FrameCheck
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.status_text import StatusTexts
from policy_trt.vehicle.twist import TwistReader
from policy_trt.vehicle.wire import SetpointWriter

log = logging.getLogger(__name__)

_PLAN_WAIT_S, _JOINT_NAME = 0.1, "base_link"
_ENDING = Status(State.STOPPED, "the node is ending")
_BEFORE_HANDOVER = Status(
    State.STANDBY, "a goal before handover does not count; send it afterwards"
)


class Driver:
    """Five threads around one Pilot: for messages, planning, the route, setpoints and reports.

    One lock guards the Pilot and the handover, and nothing slow is done under it. The setpoints'
    thread waits for nothing else.
    """

    def __init__(
        self,
        node: Any,
        pilot: Pilot,
        settings: NodeSettings,
        outlets: Outlets,
        link: Link,
        tf: TfListener,
    ) -> None:
        self._node, self._pilot, self._settings = node, pilot, settings
        self._outlets, self._link = outlets, link
        self._lock = threading.Lock()
        self._depth = DepthSource.of_the_policy(node, settings)
        self._frames = OdometryFrames(pilot.settings)
        self._twist = TwistReader(settings.twist_frame)
        self._frame_check: FrameCheck | None = None
        self._takes_goals, self._texts = True, StatusTexts()
        self._writer, self._yaw = SetpointWriter("odom", _JOINT_NAME), 0.0
        self._unflown_stamp: float | None = None
        self._pose: BodyPose | None = None
        self._policy_is_free, self._terms = True, Terms()

        with ExitStack() as handles:
            self._pace, clock_feeds = self._choose_pace(handles)
            at = self._pace.instant()
            # In shadow mode nothing is commanded, so there is nothing to hand over.
            period = None if settings.shadow else link.report_period
            begin = (
                pilot.handover
                if isinstance(pilot, RecordingPilot)
                else partial(make_handover, pilot)
            )
            self._handover, self._has_an_autopilot = begin(period, at), bool(period)
            is_unpublished = settings.vehicle in ("px4", "mavlink")
            if is_unpublished or self._frames.changes_anything:
                sends_tf = settings.publish_tf and is_unpublished
                self._pose = BodyPose(node, settings.body_frame, tf if sends_tf else None)
                handles.callback(self._pose.close)
            status = self._handover.status(at)
            self._reporter = Reporter(
                node,
                outlets,
                status,
                self._measure,
                self._advise,
                self._why_silent,
                self._record,
                handles,
            )
            self.missions = MissionServer(
                node, settings, tf, self.pilot, self._why_no_goals, self._reporter.post, link
            )
            handles.callback(self.missions.close)
            self.plans = PlanStarter(node, settings, self.missions, link, handles)
            # The clock comes last, so that a simulator's step is taken in before its tick.
            self._feeds = self._choose_feeds(handles) | clock_feeds
            self._planning = PlanningThread(node, pilot, self._lock, self._now, self._on_plan)
            handles.callback(self._stop_planning)
            handles.callback(self._leave_a_stop_in_force)
            self._start_setpoints(handles)
            start_inbox(node, self._feeds.values(), self._pace.before_message, handles)
            self._handles = handles.pop_all()

    def _choose_pace(self, closing: ExitStack) -> tuple[Pace, dict[str, Feed]]:
        if not self._node.get_parameter("use_sim_time").value:
            return SystemPace(self._settings), {}
        publisher = self._node.create_publisher(Clock, "~/caught_up", qos.NEWEST)
        closing.callback(self._node.destroy_publisher, publisher)

        def announce(time_ns: int) -> None:
            if publisher.get_subscription_count() and self._planning.wait_until_idle(_PLAN_WAIT_S):
                publisher.publish(Clock(clock=messages.stamp(time_ns)))

        pace = SimulatedPace(self._settings, lambda time_ns: self._reporter.post(announce, time_ns))
        return pace, {"clock": pace.feed()}

    def _start_setpoints(self, closing: ExitStack) -> None:
        thread = NodeThread(self._node, "control", lambda: self._pace.wait_and_tick(self._tick))
        thread.start()
        closing.callback(thread.stop)
        if priority := self._settings.control_priority:
            try:
                thread.run_in_real_time(priority)
            except OSError:
                log.info(
                    "Setpoints go out at normal priority, so other work can delay them by some "
                    "milliseconds. Give this user an rtprio limit of %d or more.",
                    priority,
                )

    def _choose_feeds(self, closing: ExitStack) -> dict[str, Feed]:
        settings = self._settings
        others = feeds_of_the_others(
            self._node, settings, lambda: self._writer.frame_id, self._on_reading
        )
        feeds = {
            **self._depth.feeds(settings, self._on_depth),
            **{f"sensor {name}": feed for name, feed in others.items()},
            "odometry": odometry_feed("odom", self._twist, self._on_odometry),
            **self.missions.feeds(),
        }
        if settings.plans_on_the_autopilots_odometry:
            del feeds["odometry"]
        elif settings.has_autopilot:
            self._frame_check = FrameCheck(settings)
        receiver = Receiver(self._on_autopilot_odometry, self._on_mode, self._now)
        links = self._link.connect(receiver, closing)
        return feeds | {f"autopilot {name}": feed for name, feed in links.items()}

    def close(self) -> bool:
        """Stop every thread. Returns whether planning has let go of the policy, so it can close."""
        self._handles.close()
        return self._policy_is_free

    def _leave_a_stop_in_force(self) -> None:
        with self._lock:
            command = self._handover.last_command(self._pace.instant())
        if command is not None:
            self._link.send(self._pace.now_ns(), self._writer.frame_id, command)

    def _stop_planning(self) -> None:
        self._policy_is_free = self._planning.stop()

    def brake(self) -> bool:
        """Drop the goal. Returns whether the vehicle is still being brought to rest."""
        with self._lock:
            try:
                return self._handover.brake(self._pace.instant())
            except Exception:
                self._handover.abandon_pilot()
                self._reporter.post(log.error, "The Pilot failed.\n%s", traceback.format_exc())
                return True

    def wind_down(self) -> bool:
        """Brake, and take no more goals."""
        self._takes_goals = False
        self._pace.expect_no_more_time()
        return self.brake()

    @contextmanager
    def pilot(self) -> Iterator[tuple[Pilot, float]]:
        """The Pilot under its lock, and the present time for its calls."""
        with self._lock:
            yield self._pilot, self._now()

    def _now(self) -> float:
        return self._pace.now_ns() * 1e-9

    def _on_depth(self, image: Any) -> None:
        if not self._pace.has_begun:
            return
        try:
            frame = self._depth.frame_of(image)
        except InputError as error:
            with self._lock:
                self._pilot.receive_bad_depth(self._now(), str(error))
            return
        with self._lock:
            self._pilot.receive_depth(self._now(), frame)
        self._planning.wake()

    def _on_reading(self, name: str, reading: DepthFrame | Scan | str) -> None:
        if not self._pace.has_begun:
            return
        with self._lock:
            if isinstance(reading, str):
                self._pilot.receive_bad_depth(self._now(), reading, name)
            elif isinstance(reading, Scan):
                self._pilot.receive_scan(self._now(), name, reading)
            else:
                self._pilot.receive_depth(self._now(), reading, name)
        if name == self._settings.first_lidar:
            self._planning.wake()

    @property
    def _awaits_the_autopilot(self) -> bool:
        """Until its streams have started, `odom` cannot be checked, which is no fault yet."""
        return self._frame_check is not None and not self._frame_check.has_heard_the_autopilot

    def _on_odometry(self, reported: Odometry) -> None:
        if not self._pace.has_begun or self._awaits_the_autopilot:
            return
        odometry = reported
        if self._frames.changes_anything:
            odometry = self._frames.converted(reported)
            self._show_pose(odometry)
        if (frame_id := odometry.frame_id or "odom") != self._writer.frame_id:
            self._writer = SetpointWriter(frame_id, _JOINT_NAME)
        self._pace.hear_odometry()
        with self._lock:
            pilot, now, self.missions.odometry = self._pilot, self._now(), odometry
            pilot.receive_odometry(now, reported)
            disagreement = self._frame_check and self._frame_check.disagreement(now, odometry)
            if disagreement:
                pilot.distrust_odometry(now, disagreement)

    def _on_autopilot_odometry(self, odometry: Odometry) -> None:
        if self._has_an_autopilot:
            with self._lock:
                self._handover.hear_odometry(self._pace.instant(), norm(odometry.velocity_world))
        if not self._frames.changes_anything:
            self._show_pose(odometry)
        if self._frame_check is None:
            self._on_odometry(odometry)
        else:
            self._frame_check.hear_autopilot(self._now(), odometry)

    def _show_pose(self, odometry: Odometry) -> None:
        if self._pose and self._pose.is_due(time_ns := self._pace.now_ns()):
            self._reporter.post(self._pose.show, odometry, time_ns)

    def _on_mode(self, mode: Mode) -> None:
        if not self._has_an_autopilot:
            return
        terms = self._link.terms() or self._terms
        with self._lock:
            if terms != self._terms:
                self._terms = terms
                self._handover.hear_terms(self._pace.instant(), terms)
            self._handover.hear_mode(self._pace.instant(), mode)

    def _why_no_goals(self, is_from_the_ground: bool = False) -> Status | None:
        if not self._takes_goals:
            return _ENDING
        if self._handover.has_control or (is_from_the_ground and self._awaits_its_take_off):
            return None
        if self._pilot.is_on_the_ground:
            return NOT_ARMED if is_from_the_ground else TAKE_OFF_FIRST
        return _BEFORE_HANDOVER

    @property
    def _awaits_its_take_off(self) -> bool:
        return self._terms.footing is Footing.AWAITS_ITS_TAKE_OFF and not self._terms.objection

    def _on_plan(self, job: Job, plan: Plan | None) -> None:
        outlets, post = self._outlets, self._reporter.post
        if plan and plan.trajectory:
            self._unflown_stamp = job.frame.stamp
        if plan and outlets.display.has_listeners:
            post(outlets.display.show, plan, self._pilot.goal, self._yaw, self._header())
        if outlets.sight.is_due(self._now()) and (sight := self._pilot.sight()):
            post(outlets.sight.show, sight, self._header())

    def _header(self) -> Any:
        return messages.header(self._pace.now_ns(), self._writer.frame_id)

    def _tick(self) -> None:
        try:
            self._send_setpoint()
        except Exception:
            # The error ends the node, and the ticks until then fly the last plan's stop.
            with self._lock:
                self._handover.abandon_pilot()
            raise

    def _send_setpoint(self) -> None:
        with self._lock:
            at = self._pace.instant()
            command, status = self._handover.tick(at), self._handover.status(at)
            stamp, self._unflown_stamp = self._unflown_stamp, None
            errand = self._pilot.take_errand() if self._terms.footing else None
        if errand:
            self._link.ask(errand)
        if command is not None:
            time_ns, writer = self._pace.now_ns(), self._writer
            self._link.send(time_ns, writer.frame_id, command)
            if command.purpose is Purpose.FLY:
                self._yaw = command.setpoint.yaw
                self._outlets.setpoint.publish(writer.write(time_ns, command.setpoint))
                self._outlets.diagnostics.count_setpoint(None if stamp is None else at.now - stamp)
        self._reporter.note_status(status)
        if self._has_an_autopilot:
            self._texts.note(status)
            if text := self._texts.take(at.steady):
                self._reporter.post(self._link.tell, text)

    def _measure(self) -> dict[str, float]:
        with self._lock:
            return self._pilot.measurements()

    def _record(self, status: Status, values: dict[str, str]) -> None:
        if isinstance(self._pilot, RecordingPilot):
            now, name = self._now(), self._node.get_fully_qualified_name()
            message = ros_messages.diagnostics(now, name, status, values)
            with self._lock:
                self._pilot.show(now, "/diagnostics", message)

    def _advise(self, advice: Advice) -> None:
        with self._lock:
            coverage = self._pilot.view_coverage
        advice.warn("twist", self._twist.warning())
        if (firmware := self._link.firmware) and firmware.is_read:
            advice.on_autopilot(firmware, self._settings.control_period)
        if coverage is not None and self._measure().get("depth_received"):
            advice.on_camera(
                coverage, None if self._depth.description.camera else self._settings.camera_fov_deg
            )

    def _why_silent(self, status: Status, advice: Advice) -> str:
        name = self._silent_input(status)
        is_the_autopilots = (
            self._settings.plans_on_the_autopilots_odometry or self._awaits_the_autopilot
        )
        if name == "odometry" and is_the_autopilots:
            name = "autopilot odometry"
        if name == "depth" and not self._settings.use_camera:
            name = f"sensor {self._settings.first_lidar}"
        if name.startswith("autopilot") and (reason := self._link.why_silent()):
            return reason
        return advice.cause_of_silence(self._feeds[name]) if name in self._feeds else ""

    def _silent_input(self, status: Status) -> str:
        if status.state is State.MODE_UNKNOWN:
            return "autopilot mode"
        if status.state is State.ODOMETRY_LATE and self._settings.vehicle == "mavlink":
            return "odometry"
        if status.state is not State.WAITING:
            return ""
        if not self._pace.has_begun:
            return "clock"
        counts = self._measure()
        names = (name for name in ("odometry", "depth") if not counts.get(f"{name}_received"))
        return next(names, "")
