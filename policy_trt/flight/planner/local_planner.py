"""One frame, from the raw image to a decision. kernel/frame.c shows the native part."""

import math
from dataclasses import replace

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.flight.planner.arbiter import Arbiter
from policy_trt.flight.planner.fusion import Viewer
from policy_trt.flight.planner.jobs import Findings, PlanRequest
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import WRONG_UNIT, rescaled
from policy_trt.geometry.frames import UNMOVED, Pose, rotation_from_euler
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.ground import inspect
from policy_trt.navigation.guard import Response
from policy_trt.navigation.lidar import DrawnCamera
from policy_trt.navigation.observation import MapFrom
from policy_trt.navigation.perception import DepthReader, View, pose_at
from policy_trt.navigation.selection import Author, Plan, Selector
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import DeferredProposal, Situation
from policy_trt.settings import PilotSettings

# As Outcome in kernel/frame.h.
_PLANNED, _NOT_ASKED, _WRONG_UNIT, _BLANK, _NOT_FINITE = range(5)

NOT_FINITE = Status(
    State.INFERENCE_NAN, "the network returned a non-finite number; run `policy-trt verify`"
)
_NO_RETURNS = Status(
    State.DEPTH_INVALID,
    "the lidar's scan has no returns; it may be covered, or too high (see open_air_height)",
)


class LocalPlanner:
    """Turns requests into findings. It shares no state with the Pilot that hands out its jobs."""

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        self._policy, self._settings, self._in_place = policy, settings, policy.runner.in_place
        self._proposer, self._engine = proposer_for(policy.spec), policy.engine()
        self._network = kernel.new_network(self._proposer.native, *self._engine)
        self._arbiter = Arbiter(settings, policy.spec.training.reach_m)
        if self._proposer.observe and not settings.guard:
            raise InputError("This policy reads the map, which the guard keeps. Set guard to true.")
        self.uses_rates = self._proposer.uses_rates
        # It is that of the real camera from the first frame on.
        self.field_of_view = settings.field_of_view()
        self.reader: DepthReader | None = None
        self._drawn: DrawnCamera | None = None
        self._reader_is_for: tuple[object, ...] = ()
        self._rules = settings.depth_rules()
        self._too_few_readings = Status(
            State.DEPTH_INVALID,
            f"under {settings.min_valid_fraction:.0%} of the depth image has a reading; "
            "the camera may be covered, too near something, or too high (see open_air_height)",
        )

    def plan(self, request: PlanRequest) -> Findings:
        frame, around, guard = request.frame, request.surroundings, request.guard
        # A driver that does no follow-up has left the last frame out of the map.
        if around.deferred_updates:
            around.flush()
        view = None
        if request.scan:
            if (drawn := self._draw(request, *request.scan)) is None:
                return Findings(_NO_RETURNS)
            pixels, view = drawn
        else:
            if (frame.pixels.shape, frame.camera) != self._reader_is_for:
                self.reader = self._reader_for(frame)
            pixels = self._as_the_kernel_reads(frame.pixels)
        if request.room is not None:
            around.vouch(request.room, self.field_of_view.room)
        if request.column and guard:
            room = self.field_of_view.room + Response(*guard.response).stray
            steps = round(2 * math.dist(*request.column) / room) + 2
            for place in np.linspace(*request.column, steps):
                around.vouch(around.map_from_world.place(place), room)
        if guard and around.tracker.moving:
            guard.movers = around.tracker.movers(request.time).tobytes()
        findings = self._ask_the_policy(request, pixels, view)
        if findings.view is not None and request.own_limits:
            findings.decision = self._arbiter.choose(request, findings.plan, self.field_of_view)
        if findings.view is not None and request.site:
            findings.inspection = inspect(request.site, findings.view, around.map_from_world)
        return findings

    def _draw(
        self, request: PlanRequest, viewer: Viewer, captured_at: float
    ) -> tuple[np.ndarray, View] | None:
        """The policy's image and the guard's view, once the scan is in the map."""
        around, settings, views = request.surroundings, self._settings, list[View]()
        if self._drawn is None:
            lidar = settings.sensors[settings.first_lidar]
            turn = rotation_from_euler(
                0, *np.radians([settings.camera_pitch_deg, settings.camera_yaw_deg])
            )
            mounting = Pose(lidar.mounting.position, turn)
            rules = replace(self._rules, mounting=mounting, mask=None, min_range=lidar.min_range)
            self._drawn = DrawnCamera(self._policy.spec, rules)
        if self.reader is not self._drawn.reader:
            self.reader, self._reader_is_for = self._drawn.reader, ()
            self.field_of_view = settings.lidars_field_of_view()
        around.update_from(0, viewer, captured_at, request.trajectory, views.extend)
        around.flush()
        if not views:
            return None
        into_map = around.map_from_world
        pixels = self._drawn.image(tuple(views), around.voxels, request.poses, into_map)
        request.frame = DepthFrame(request.frame.stamp, pixels, self.reader.camera)
        return pixels, views[0]

    def _as_the_kernel_reads(self, pixels: np.ndarray) -> np.ndarray:
        if self._settings.depth_scale or not pixels.flags.aligned:
            pixels = np.require(rescaled(pixels, self._settings.depth_scale), None, "A")
        return pixels[::-1, ::-1] if self.reader and self.reader.wants_it_turned else pixels

    def _ask_the_policy(
        self, request: PlanRequest, pixels: np.ndarray, view: View | None
    ) -> Findings:
        proposer, reader = self._proposer, self.reader
        assert reader
        if self._policy.runner.in_place is not self._in_place:
            raise InputError("The policy is closed. Load it again, and make a new Pilot.")
        if request.aim is None:
            request.memory = None
        elif proposer.observe:
            attitude = pose_at(request.poses, UNMOVED).rotation
            scene = MapFrom(request.surroundings, request.start[0], attitude, request.time)
            memory = request.memory or bytes(4 * self._policy.spec.memory_size)
            request.memory = proposer.observe(scene) + memory
        coefficients = np.empty((proposer.pieces, 3, 6))
        outcome, view, outlook, situation, clock, answer = kernel.plan_frame(
            reader.native, self._network, pixels, request, coefficients, view
        )
        if outcome == _WRONG_UNIT:
            return Findings(Status(State.DEPTH_INVALID, WRONG_UNIT[pixels.itemsize]))
        if outcome == _NOT_FINITE:
            return Findings(NOT_FINITE)
        if request.guard:
            request.guard.view = view
        if answer is None:
            findings = Findings(
                self._too_few_readings if outcome == _BLANK else None, view, outlook
            )
            is_left_to_python = outcome == _NOT_ASKED and request.aim is not None
            return (
                self._ask_in_python(request, situation, findings) if is_left_to_python else findings
            )

        outputs, memory, yaw_rate, rulings, rank, candidate, timing = answer
        proposal = DeferredProposal(proposer, situation, outputs, memory, yaw_rate)
        plan = Plan(None, None, proposal, Author.GUARD if rank > 0 else Author.POLICY, rulings)
        if timing:
            path, plan.candidate = Path(coefficients, timing[0]), candidate
            plan.trajectory = Trajectory(path, request.time, *timing[1:])
        return Findings(None, view, outlook, plan, None, clock)

    def _ask_in_python(self, request: PlanRequest, packed: bytes, findings: Findings) -> Findings:
        """For a proposer that the kernel does not have: the second half of a frame."""
        situation = Situation.unpacked(packed, request.memory)
        outputs = self._policy.infer(
            self._engine.depth / self._engine.depth_scale, self._proposer.state(situation)
        )
        if not np.isfinite(outputs).all():
            return Findings(NOT_FINITE)
        selector, proposal = (
            Selector(request.limits, request.guard),
            self._proposer.proposal(outputs, situation),
        )
        findings.plan = selector.best_clear(proposal, situation.start, request.time)
        return findings

    def _reader_for(self, frame: DepthFrame) -> DepthReader:
        camera = camera_of(frame.pixels.shape, frame.camera, self._settings.camera_fov_deg)
        self.field_of_view = self._settings.field_of_view(camera)
        reader = DepthReader(self._policy.spec, camera, self._rules)
        self._reader_is_for = (frame.pixels.shape, frame.camera)
        return reader
