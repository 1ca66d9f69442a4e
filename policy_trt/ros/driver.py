"""One activation of the node: carries messages and time to a Pilot, and setpoints away."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry as OdometryMessage
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from policy_trt.errors import InputError
from policy_trt.flight import inputs
from policy_trt.flight.frame_check import FrameCheck
from policy_trt.flight.jobs import Job
from policy_trt.flight.node_settings import NodeSettings
from policy_trt.flight.pilot import Pilot
from policy_trt.flight.signals import DepthFrame, Odometry
from policy_trt.flight.states import State, Status
from policy_trt.flight.twist import TwistReader
from policy_trt.planning.camera import Camera
from policy_trt.planning.selection import Plan
from policy_trt.ros import messages, qos
from policy_trt.ros.advice import Advice
from policy_trt.ros.diagnostics import Diagnostics
from policy_trt.ros.inbox import start_inbox
from policy_trt.ros.plan_display import PlanDisplay
from policy_trt.ros.planning_thread import PlanningThread
from policy_trt.ros.state_report import StateReport
from policy_trt.ros.ticker import Ticker, start_steady_timer
from policy_trt.ros.vehicles.link import Feed, Link


@dataclass(frozen=True)
class Outlets:
    """The publishers, which outlive an activation so that listeners stay connected."""

    setpoint: Any
    state: StateReport
    display: PlanDisplay
    diagnostics: Diagnostics


class Driver:
    def __init__(
        self, node: Any, pilot: Pilot, settings: NodeSettings, outlets: Outlets, link: Link
    ) -> None:
        self._node, self._pilot, self._settings = node, pilot, settings
        self._outlets, self._link = outlets, link
        # One for the Pilot, and one for the outlets and the link, which is taken first.
        self._lock, self._outlet_lock = threading.Lock(), threading.RLock()
        # Unless it is simulated, ROS's time is the system's, which is much cheaper to read.
        clock, simulated = node.get_clock(), node.get_parameter("use_sim_time").value
        self._now_ns = (lambda: clock.now().nanoseconds) if simulated else time.time_ns
        self._camera: Camera | None = None
        self._twist = TwistReader(settings.twist_frame)
        self._frame_check: FrameCheck | None = None
        self._advice = Advice(node)
        self._has_control = self._takes_goals = True
        self._frame_id, self._yaw = "odom", 0.0
        self._unflown_stamp: float | None = None
        self._explained: dict[Status, Status] = {}
        self._setpoint_message, self._plan_header = messages.trajectory_message(1), Header()
        self._follow_mode()

        self._feeds = self._choose_feeds()
        self._planning = PlanningThread(node, pilot, self._lock, self._now, self._on_plan)
        with ExitStack() as handles:
            start_steady_timer(node, 1.0, self._review, handles)
            ticker = Ticker(node, settings, self._tick, handles)
            start_inbox(node, self._feeds.values(), ticker.give_way, handles)
            self._handles = handles.pop_all()

    def _choose_feeds(self) -> dict[str, Feed]:
        settings, link = self._settings, self._link
        image_type = Image if settings.depth_transport == "raw" else CompressedImage
        image_qos = qos.NEWEST if settings.depth_qos == "best_effort" else qos.NEWEST_RELIABLE
        feeds = {
            "depth": Feed(image_type, "depth/image", self._on_depth, image_qos),
            "camera": Feed(CameraInfo, "depth/camera_info", self._on_camera_info, qos.NEWEST),
            "odometry": Feed(OdometryMessage, "odom", self._on_odom_topic, qos.EVERY),
            "goal": Feed(PoseStamped, "goal_pose", self._on_goal, qos.RELIABLE),
        }
        feeds.update(zip(("mode", "quick mode"), link.mode_feeds(self._follow_mode), strict=False))
        plans_on_it = settings.odometry_source == "autopilot"
        autopilots = link.odometry_feed(
            self._on_odometry if plans_on_it else self._on_second_opinion
        )
        if autopilots is not None:
            feeds["odometry" if plans_on_it else "autopilot odometry"] = autopilots
            self._frame_check = None if plans_on_it else FrameCheck(settings)
        return feeds

    def close(self) -> bool:
        """Whether the policy is free to be closed."""
        self._handles.close()
        return self._planning.stop()

    def refuse_goals(self) -> None:
        self._takes_goals = False

    @contextmanager
    def pilot(self) -> Iterator[tuple[Pilot, float]]:
        """The Pilot to oneself, and the time to tell it."""
        with self._lock:
            yield self._pilot, self._now()

    def _now(self) -> float:
        return float(self._now_ns() * 1e-9)

    def _on_camera_info(self, message: CameraInfo) -> None:
        self._camera = inputs.camera_from(message)

    def _on_depth(self, image: Any) -> None:
        try:
            frame = DepthFrame(
                inputs.seconds(image.header.stamp), inputs.pixels_from(image), self._camera
            )
        except InputError as error:
            with self.pilot() as (pilot, now):
                pilot.receive_bad_depth(now, str(error))
            return
        with self.pilot() as (pilot, now):
            pilot.receive_depth(now, frame)
        self._planning.wake()

    def _on_odom_topic(self, message: OdometryMessage) -> None:
        self._on_odometry(inputs.odometry_from(message, self._twist))

    def _on_odometry(self, odometry: Odometry) -> None:
        self._frame_id = odometry.frame_id or "odom"
        with self.pilot() as (pilot, now):
            pilot.receive_odometry(now, odometry)
            disagreement = self._frame_check and self._frame_check.disagreement(now, odometry)
            if disagreement:
                pilot.distrust_odometry(now, disagreement)

    def _on_second_opinion(self, odometry: Odometry) -> None:
        if self._frame_check is not None:
            self._frame_check.hear_autopilot(self._now(), odometry)

    def _follow_mode(self) -> None:
        with self._outlet_lock:
            # In shadow mode nothing is commanded, so there is nothing to hand over.
            granted = self._settings.shadow or self._link.has_control
            if granted != self._has_control:
                with self.pilot() as (pilot, now):
                    pilot.set_control(now, granted)
                self._has_control = granted

    def _on_goal(self, message: PoseStamped) -> None:
        if not self._has_control:
            self._node.get_logger().warning(
                "A goal before handover is ignored. Send it afterwards."
            )
        with self.pilot() as (pilot, now):
            if self._takes_goals:
                pilot.set_goal(now, inputs.xyz(message.pose.position), message.header.frame_id)

    def _stamp(self, header: Header) -> Header:
        header.stamp.sec, header.stamp.nanosec = divmod(self._now_ns(), 10**9)
        header.frame_id = self._frame_id
        return header

    def _on_plan(self, job: Job, plan: Plan) -> None:
        if plan.trajectory is not None:
            self._unflown_stamp = job.frame.stamp
        self._outlets.display.show(
            plan, self._pilot.goal, self._yaw, self._stamp(self._plan_header)
        )

    def _tick(self) -> None:
        with self._outlet_lock:
            self._follow_mode()
            self._send_setpoint()

    def _send_setpoint(self) -> None:
        with self.pilot() as (pilot, now):
            setpoint, status = pilot.setpoint(now), pilot.status
            standby = None if self._has_control else pilot.standby_setpoint()
        message = self._setpoint_message
        self._link.send(self._stamp(message.header), setpoint, standby)
        if setpoint is not None:
            messages.fill_point(message.points[0], setpoint)
            self._outlets.setpoint.publish(message)
            stamp, self._unflown_stamp, self._yaw = self._unflown_stamp, None, setpoint.yaw
            self._outlets.diagnostics.count_setpoint(None if stamp is None else now - stamp)
        if self._outlets.state.report(self._explained.get(status, status)):
            self._publish_diagnostics()

    def _publish_diagnostics(self) -> None:
        with self._outlet_lock:
            with self._lock:
                status, measurements = self._pilot.status, self._pilot.measurements()
            self._outlets.diagnostics.publish(self._explained.get(status, status), measurements)

    def _review(self) -> None:
        self._publish_diagnostics()
        advice, coverage = self._advice, self._pilot.worker.view_coverage
        if not advice.discovery_is_done:
            return
        advice.warn("twist", self._twist.warning())
        if coverage is not None:
            advice.on_camera(coverage, None if self._camera else self._settings.camera_fov_deg)
        status = self._pilot.status
        silent = self._silent_feed(status)
        if silent is None:
            self._explained = {}
        else:
            reason = f"{status.reason}. {advice.cause_of_silence(silent)}"
            self._explained = {status: Status(status.state, reason)}

    def _silent_feed(self, status: Status) -> Feed | None:
        if status.state is State.WAITING:
            return self._feeds["depth" if "depth" in status.reason else "odometry"]
        if status.state is State.STANDBY and not self._link.mode.is_fresh:
            return self._feeds["mode"]
        return None
