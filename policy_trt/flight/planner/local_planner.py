"""One frame, from the raw image to a decision. kernel/frame.c shows the native part."""

import math

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.flight.planner.arbiter import Arbiter
from policy_trt.flight.planner.jobs import Findings, PlanRequest
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import WRONG_UNIT, rescaled
from policy_trt.geometry.path import Path
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.ground import inspect
from policy_trt.navigation.guard import Response
from policy_trt.navigation.perception import DepthReader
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


class LocalPlanner:
    """Turns requests into findings. It shares no state with the Pilot that hands out its jobs."""

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        self._policy, self._settings, self._in_place = policy, settings, policy.runner.in_place
        self._proposer, self._engine = proposer_for(policy.spec), policy.engine()
        self._network = kernel.new_network(self._proposer.native, *self._engine)
        self._arbiter = Arbiter(settings, policy.spec.training.reach_m)
        self.uses_rates = self._proposer.uses_rates
        # It is that of the real camera from the first frame on.
        self.field_of_view = settings.field_of_view()
        self.reader: DepthReader | None = None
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
        if self.reader is None or (frame.pixels.shape, frame.camera) != self._reader_is_for:
            self.reader = self._reader_for(frame)
        if request.room is not None:
            around.vouch(request.room, self.field_of_view.room)
        if request.column and guard:
            room = self.field_of_view.room + Response(*guard.response).stray
            steps = round(2 * math.dist(*request.column) / room) + 2
            for place in np.linspace(*request.column, steps):
                around.vouch(around.map_from_world.place(place), room)
        if guard and around.tracker.moving:
            guard.movers = around.tracker.movers(request.time).tobytes()
        findings = self._ask_the_policy(request, self.reader)
        if findings.view is not None and request.own_limits:
            findings.decision = self._arbiter.choose(request, findings.plan, self.field_of_view)
        if findings.view is not None and request.site:
            findings.inspection = inspect(request.site, findings.view, around.map_from_world)
        return findings

    def _ask_the_policy(self, request: PlanRequest, reader: DepthReader) -> Findings:
        proposer, pixels = self._proposer, request.frame.pixels
        if self._policy.runner.in_place is not self._in_place:
            raise InputError("The policy is closed. Load it again, and make a new Pilot.")
        if self._settings.depth_scale or not pixels.flags.aligned:
            pixels = np.require(rescaled(pixels, self._settings.depth_scale), None, "A")
        if reader.wants_it_turned:
            pixels = pixels[::-1, ::-1]

        coefficients = np.empty((proposer.pieces, 3, 6))
        outcome, view, outlook, situation, clock, answer = kernel.plan_frame(
            reader.native, self._network, pixels, request, coefficients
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
