"""The slow part of planning, packed so that a driver can run it on any thread."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from policy_trt.errors import one_line
from policy_trt.flight.messages import DepthFrame, State, Status
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import rescaled, wrong_unit
from policy_trt.geometry.frames import Pose
from policy_trt.kernel import kernel
from policy_trt.navigation.perception import DepthReader, Outlook, View
from policy_trt.policy.model import Policy
from policy_trt.policy.proposal import Airframe, Proposal, Proposer, Situation
from policy_trt.settings import PilotSettings

# Turns a camera's frame half a turn about its axis.
_HALF_ROLL = (1, -1, -1)


@dataclass(slots=True)
class Findings:
    """What came of one frame. Without a goal there is a view but no proposal.

    A frame with too few readings has both a view and a failure.
    """

    view: View | None = None
    proposal: Proposal | None = None
    failure: Status | None = None
    camera: Pose | None = None  # where the frame was taken from
    valid_fraction: float = 1.0
    outlook: Outlook | None = None

    def moved(self, shift: Pose) -> "Findings":
        """In a frame that has moved. The view is changed in place."""
        if self.view is not None:
            kernel.move_view(self.view, shift)
        if self.proposal is None or self.camera is None:
            return self
        proposal = self.proposal.moved(shift.rotation, shift.position)
        return replace(self, proposal=proposal, camera=shift.compose(self.camera))


@dataclass(eq=False, slots=True)
class Job:
    """Take it from the Pilot, `run` it, and give it back. Run one at a time."""

    frame: DepthFrame
    work: Callable[[], Findings]
    captured_at: float
    arrived_at: float
    taken_at: float
    findings: Findings = field(default_factory=Findings)
    # Work that no plan waits for. A driver may do it after giving the job back, on the thread that
    # runs jobs. Otherwise the next job begins with it.
    follow_up: Callable[[], None] = field(default=lambda: None)

    def run(self) -> None:
        try:
            self.findings = self.work()
        except Exception as error:  # Whatever a backend raises must end in a stop, not a crash.
            reason = f"planning raised {type(error).__name__}: {one_line(error, 200)}"
            self.findings = Findings(failure=Status(State.INFERENCE_ERROR, reason))


class FrameWorker:
    """Turns frames into findings. It shares no state with the Pilot that hands out its jobs."""

    def __init__(self, policy: Policy, settings: PilotSettings) -> None:
        self.airframe = Airframe(settings.body_from_camera().rotation, settings.vehicle_radius)
        self._policy, self._settings = policy, settings
        self._proposer = policy.spec.proposer()
        self.uses_rates = self._proposer.uses_rates
        self._rules = settings.depth_rules()
        self._upside_down = abs(settings.camera_roll_deg) > 90
        if self._upside_down:
            mask = None if self._rules.mask is None else self._rules.mask[::-1, ::-1]
            centre = self._rules.body_centre * _HALF_ROLL
            self._rules = replace(self._rules, mask=mask, body_centre=centre)
        # It is that of the real camera from the first frame on.
        self.field_of_view = settings.field_of_view()
        self._reader: DepthReader | None = None
        self._reader_is_for: tuple[object, ...] = ()
        self._too_few_readings = Status(
            State.DEPTH_INVALID,
            f"under {settings.min_valid_fraction:.0%} of the depth image has a reading; "
            "the camera may be covered, too near something, or too high (see open_air_height)",
        )

    @property
    def view_coverage(self) -> float | None:
        """The share of the policy's field of view that the camera covers."""
        return self._reader.coverage if self._reader else None

    def _reader_for(self, frame: DepthFrame) -> DepthReader:
        kind = (frame.pixels.shape, frame.camera)
        if self._reader is not None and kind == self._reader_is_for:
            return self._reader
        height, width = frame.pixels.shape
        camera = frame.camera or Camera.from_fov(width, height, self._settings.camera_fov_deg)
        if (camera.width, camera.height) != (width, height):
            camera = camera.resized(width, height)
        self.field_of_view = self._settings.field_of_view(camera)
        if self._upside_down:
            camera = replace(camera, cx=width - 1 - camera.cx, cy=height - 1 - camera.cy)
        self._reader = DepthReader(self._policy.spec, camera, self._rules)
        self._reader_is_for = kind
        return self._reader

    def examine(self, frame: DepthFrame, camera: Pose, situation: Situation | None) -> Findings:
        """The network waits only for its own input. All else is read while a GPU is at work."""
        pixels = rescaled(frame.pixels, self._settings.depth_scale)
        if self._upside_down:
            # The network and the rules for holes expect the ground at the bottom.
            pixels, camera = pixels[::-1, ::-1], Pose(camera.position, camera.rotation * _HALF_ROLL)
            situation = situation and _with_camera_upright(situation)
        reader, findings = self._reader_for(frame), Findings(camera=camera)
        network_input, findings.valid_fraction = reader.read(pixels)
        look = partial(self._look, reader, pixels, camera, findings)
        if situation is None:
            look()
            return findings
        outputs = self._policy.infer(network_input, self._proposer.state(situation), look)
        if findings.failure:
            return findings
        return with_proposal(findings, outputs, self._proposer, situation)

    def _look(
        self, reader: DepthReader, pixels: np.ndarray, camera: Pose, findings: Findings
    ) -> None:
        if reason := wrong_unit(pixels):
            findings.failure, findings.camera = Status(State.DEPTH_INVALID, reason), None
            return
        findings.view = view = reader.view(pixels, camera)
        findings.outlook = Outlook(*kernel.outlook(view))
        has_few_readings = findings.valid_fraction < self._settings.min_valid_fraction
        # A few readings of far ground can show most of the view to be open.
        if has_few_readings and findings.outlook.open_share < 0.5:
            findings.failure = self._too_few_readings


def with_proposal(
    findings: Findings, outputs: np.ndarray, proposer: Proposer, situation: Situation
) -> Findings:
    if kernel.are_finite(outputs):
        findings.proposal = proposer.proposal(outputs, situation)
        return findings
    reason = "the network returned a non-finite number; run `policy-trt verify`"
    return Findings(failure=Status(State.INFERENCE_NAN, reason))


def _with_camera_upright(situation: Situation) -> Situation:
    airframe = situation.airframe
    return replace(
        situation,
        world_from_camera=situation.world_from_camera * _HALF_ROLL,
        earlier_world_from_camera=situation.earlier_world_from_camera * _HALF_ROLL,
        airframe=replace(airframe, body_from_camera=airframe.body_from_camera * _HALF_ROLL),
    )
