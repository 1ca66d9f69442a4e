"""Depth frames for INT8, prepared by the code that prepares them in flight."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np

from policy_trt.errors import CheckError, InputError
from policy_trt.flight.messages import DepthFrame
from policy_trt.geometry.depth_image import depth_files_in, read_depth_file
from policy_trt.policy.model import Inputs, Policy
from policy_trt.policy.spec import PolicySpec
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.bag_parts import PART
from policy_trt.recordings.depth_frames import depth_frames
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec
from policy_trt.settings import PilotSettings
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.scenes import flight_cases, random_depths
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.fly.single_frame import plan_frame
from policy_trt.workflows.models.samples import hold_back, spread_evenly

log = logging.getLogger(__name__)

# Of each profile, since the default one and upstream's prepare a frame differently.
_SIMULATED = 200
# Conversion and verification draw theirs with 0 and 1.
_SEED = 2


@dataclass(frozen=True)
class FrameSource:
    """The user's own frames, if any, and the settings of the camera that took them."""

    path: Path | None = None
    depth_topic: str | None = None
    settings: NodeSettings = field(default_factory=NodeSettings)


@dataclass(frozen=True)
class Frames:
    calibration: Inputs
    held_back: Inputs


def calibration_frames(spec: PolicySpec, source: FrameSource) -> Frames:
    """The user's join the simulated ones, lest the policy be clipped where they did not go."""
    own = _own_depths(spec, source.path, source) if source.path else []
    if own:
        log.info("Using %d of your frames, beside simulated ones", len(own))
    simulated = _prepared(spec, PilotSettings(), _simulated_frames())
    as_upstream = flight_cases(spec, _SIMULATED, _SEED)
    calibration, held_back = (
        list(zip(theirs + ours, cycle(as_upstream.state[:, None])))
        for theirs, ours in zip(hold_back(own), hold_back(simulated), strict=True)
    )
    return Frames(calibration + as_upstream.inputs(), held_back)


def _simulated_frames() -> Iterator[DepthFrame]:
    rng, camera = np.random.default_rng([_SEED, 1]), DepthCamera()
    for depth in random_depths(camera, rng, _SIMULATED):
        yield DepthFrame(0.0, depth, camera.camera)


def _own_depths(spec: PolicySpec, path: Path, source: FrameSource) -> list[np.ndarray]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of depth images, or a bag.")
    log.info("Reading frames from %s", path)
    files = depth_files_in(path)
    if files:
        if source.depth_topic:
            raise InputError(f"{path} is a folder of images. Leave out --depth-topic.")
        frames = [DepthFrame(0.0, read_depth_file(f), None) for f in spread_evenly(files)]
    elif path.is_dir() and not any(PART.fullmatch(file.name) for file in path.iterdir()):
        raise InputError(f"{path} holds no .png, .npy or bag file. Give the frames' own folder.")
    else:
        bag = Bag(path, cache(lambda text: log.warning("%s", text)))
        frames = spread_evenly(depth_frames(bag, source.depth_topic, source.settings.depth_lens))
    depths = _prepared(spec, source.settings, frames)
    if not depths:
        raise InputError(
            f"{path} has no frame with enough readings to fly on. Check that its images are "
            "depth, in 16-bit millimetres or floating-point metres."
        )
    if len(depths) < len(frames):
        log.warning("%d frames have too few readings, and are left out.", len(frames) - len(depths))
    return depths


class _Recorder(Runner):
    """Stands where the network would, and keeps the depth that it is given."""

    description = "the calibration recorder"

    def __init__(self, spec: PolicySpec) -> None:
        self.inputs, self.outputs = (
            tuple(TensorSpec(name, shape, np.dtype(np.float32)) for name, shape in shapes.items())
            for shapes in (spec.input_shapes, spec.output_shapes)
        )
        self._depth_scale = spec.training.depth_scale
        self.depth = np.empty(0)

    def _run(self, feeds: Arrays) -> Arrays:
        self.depth = feeds["depth"] / np.float32(self._depth_scale)
        return {spec.name: np.zeros(spec.shape, spec.dtype) for spec in self.outputs}


def _prepared(
    spec: PolicySpec, settings: PilotSettings, frames: Iterable[DepthFrame]
) -> list[np.ndarray]:
    if "depth" not in spec.input_shapes:
        raise InputError(
            "This policy reads no image, so frames cannot calibrate it. Leave them out."
        )
    recorder, depths = _Recorder(spec), []
    policy, start = Policy(spec, recorder), np.array([[0.0, 0, 2], [0, 0, 0], [0, 0, 0]])
    for frame in frames:
        # A frame that is unfit to fly on gives no plan.
        with suppress(CheckError):
            plan_frame(policy, settings, frame, np.eye(3), start, np.array([20.0, 0, 2]))
            depths.append(recorder.depth)
    return depths
