"""Running a recording through the Pilot."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import Odometry, State
from policy_trt.geometry.frames import heading, rotation_from_quaternion
from policy_trt.policy.loading import policy_checksum
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.bag_reader import BagReader
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_reader import FlightLog
from policy_trt.recordings.topic_choice import PX4_ODOMETRY, TopicChoice, choose_topics
from policy_trt.settings import BOUNDS, PilotSettings
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.replay.player import FramePlayer, Player, Watch
from policy_trt.workflows.replay.summary import Summary
from policy_trt.workflows.replay.understudy import Understudy

log = logging.getLogger(__name__)

AHEAD_M = 20.0
_GOAL_PERIOD_S = 1.0
_PROGRESS_PERIOD_S = 30.0
_IN_EVERY_BRIEF = (
    *("speed", "max_acceleration", "max_jerk", "vehicle_radius"),
    *("clearance_margin", "comfort_margin", *BOUNDS),
)


class Replay:
    """Opens the recording and settles topics and settings, which needs no policy.

    `overrides` are parameters. `named_topics` and `goal` are for bags that are not flight logs.
    """

    def __init__(
        self,
        path: Path,
        overrides: dict[str, Any] | None = None,
        named_topics: dict[str, str] | None = None,
        goal: np.ndarray | None = None,
    ) -> None:
        self.warnings: list[str] = []
        self._overrides, self._goal, self._is_the_same_policy = overrides or {}, goal, True
        self._bag = Bag(path.expanduser(), self.warn)
        self.flight_log = FlightLog.in_bag(self._bag)
        self.topics: TopicChoice | None = None
        self._calls: Callable[[], Iterable[Call]]
        if self.flight_log:
            if named_topics or goal is not None:
                raise InputError(
                    f"{path} is a flight log, which holds its own inputs and goals. "
                    "Leave out --goal and the topics."
                )
            self.settings = self._settings(self._flown_parameters(self.flight_log))
            self._calls = self.flight_log.calls
        else:
            # That vehicle did not follow our setpoints, so each plan starts from its odometry.
            self.settings = self._settings({}).model_copy(update={"shadow": True})
            self.topics = choose_topics(self._bag, named_topics or {}, goal is None, self.settings)
            if self.topics.odom.kind == PX4_ODOMETRY or "mavros/local" in self.topics.odom.name:
                self.settings = self.settings.without_odometry_frames()
            self._calls = BagReader(self._bag, self.topics, self.settings).calls

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            log.warning("%s", text)

    def check_policy(self, location: str) -> bool | None:
        """Whether it is the one that was flown; None if the recording does not say."""
        checksum = self.flight_log.policy_checksum if self.flight_log else ""
        if not checksum:
            return None
        is_same = checksum == policy_checksum(location)
        if not is_same:
            self.warn(
                f"{location} is not the policy that was flown (checksum {checksum[:12]}), so the "
                "two are compared frame by frame."
            )
        self._is_the_same_policy = is_same
        return is_same

    def run(self, policy: Policy, watch: Watch | None = None) -> Summary:
        """`watch` is shown every frame."""
        player, calls = self._player(policy, watch), self._calls()
        if not self.flight_log:
            calls = self._with_goals(calls, player)
        elif not self.flight_log.has_its_beginning:
            calls = self.flight_log.with_context()
        reported_at = 0.0
        for call in calls:
            player.play(call)
            if player.summary.duration > reported_at + _PROGRESS_PERIOD_S:
                reported_at = player.summary.duration
                log.info("Replayed %.0f s.", reported_at)
        summary = player.finish()
        if not (status := summary.recomputed.status or (summary.flown and summary.flown.status)):
            raise InputError(
                f"{self._bag.path} ends before its first usable message. Copy or record it again."
            )
        for advice in summary.advice.values():
            self.warn(f"The depth images disagree with the camera's settings. {advice}")
        if not summary.recomputed.plans:
            self.warn(f"No plan was made. The last state was {status}.")
        return summary

    def _flown_parameters(self, flight_log: FlightLog) -> dict[str, Any]:
        """Only the Pilot's: the backend and the paths were the vehicle's own."""
        flown = flight_log.parameters
        unknown = sorted(set(flown) - set(NodeSettings.model_fields) - {"use_sim_time"})
        if unknown:
            self.warn(f"This release ignores the log's parameters {', '.join(unknown[:10])}.")
        return {name: flown[name] for name in PilotSettings.model_fields if name in flown}

    def _settings(self, recorded: dict[str, Any]) -> NodeSettings:
        values = {**recorded, **self._overrides}
        settings = validate(NodeSettings, values, f"The parameters for {self._bag.path}")
        if not recorded and settings.uses_tf:
            self.warn("A bag's TF is not read, so the typed positions and angles are used.")
        is_the_autopilots = self.flight_log and settings.plans_on_the_autopilots_odometry
        return settings.without_odometry_frames() if is_the_autopilots else settings

    def _player(self, policy: Policy, watch: Watch | None) -> Player:
        flown, settings = self.flight_log, self.settings
        with tempfile.TemporaryDirectory() as folder:
            if flown and "" != settings.depth_mask == flown.parameters.get("depth_mask"):
                (path := Path(folder, "mask.png")).write_bytes(flown.depth_mask_png)
                settings = settings.model_copy(update={"depth_mask": str(path)})
            if flown is None or (flown.has_its_beginning and self._is_the_same_policy):
                return Player(make_pilot(policy, settings), flown is not None, watch)
            if flown.has_briefs and settings.profile == "default":
                self._refuse_idle_overrides(flown)
                pilot = Understudy(policy, settings, self._is_the_same_policy)
                return FramePlayer(pilot, flown.has_its_beginning, watch)
            # The vehicle did not follow these plans, so each starts from its odometry.
            shadow = {"shadow": settings.profile == "default", "plan_from": "odometry"}
            return Player(make_pilot(policy, settings.model_copy(update=shadow)), True, watch)

    def _refuse_idle_overrides(self, flown: FlightLog) -> None:
        for name in _IN_EVERY_BRIEF:
            if name in self._overrides and self._overrides[name] != flown.parameters.get(name):
                raise InputError(
                    f"Frame by frame, each plan has the `{name}` that was flown. Leave it out, or "
                    "replay the flight from its beginning with its own policy."
                )

    def _with_goals(self, calls: Iterable[Call], player: Player) -> Iterator[Call]:
        """Adds --goal, and sends a goal again after a fault, so that the rest is examined too."""
        goal = None if self._goal is None else (self._goal, "")
        looks_ahead = goal is None and not (self.topics and self.topics.goal)
        if looks_ahead:
            self.warn(
                f"The bag has no goal, so one is kept {AHEAD_M:g} m ahead of the vehicle. "
                "Give --goal X Y Z or --goal-topic for another."
            )
        sent_at = -math.inf
        for call in calls:
            yield call
            if call.method == "set_goal":
                goal, sent_at = call.arguments, call.now
            is_due = call.method == "receive_odometry" and abs(call.now - sent_at) >= _GOAL_PERIOD_S
            if not is_due or player.odometry is None:
                continue
            if looks_ahead:
                goal = (self._ahead_of(player.odometry), "")
            if goal and (looks_ahead or sent_at == -math.inf or _lost_its_goal(player.pilot)):
                sent_at = call.now
                yield Call("set_goal", call.now, goal)

    def _ahead_of(self, odometry: Odometry) -> np.ndarray:
        yaw = heading(rotation_from_quaternion(odometry.orientation_xyzw))
        ahead = odometry.position + AHEAD_M * np.array([math.cos(yaw), math.sin(yaw), 0])
        limits = self.settings.limits(self.settings.speed)
        inside: np.ndarray = limits.inside(ahead, 0.05)
        return inside


def _lost_its_goal(pilot: Pilot) -> bool:
    state = pilot.status.state
    return pilot.goal is None and state.is_fault and state is not State.GOAL_REJECTED
