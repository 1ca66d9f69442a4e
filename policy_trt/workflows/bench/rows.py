"""Which rows a benchmark has, and how each is set up, here or in a process of its own."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from policy_trt.errors import UnavailableError
from policy_trt.policy.kinds import proposer_for
from policy_trt.policy.loading import Backend, load_policy
from policy_trt.policy.model import Cases, Policy
from policy_trt.policy.proposal import Situation
from policy_trt.runtime.comparison import sample_feeds
from policy_trt.runtime.loading import load
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.shapes import complete_shapes, resolve_shapes
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.settings import PilotSettings
from policy_trt.workflows.bench.course import Course
from policy_trt.workflows.bench.scene import Scene, thicket
from policy_trt.workflows.bench.subjects import Call, Subject, WholeFrame

FLOOR, FRAME, BASELINE = "graph-replay", "frame", "frame-upstream-torch"
WORST_CASE = "frame-blocked"
_VARIED_INPUTS = 8


@dataclass
class PolicyRows:
    location: str
    backend: Backend
    config: Path | None
    generation: int | None
    threads: int
    settings: PilotSettings
    scene: Scene
    _loaded: dict[Backend, Policy] = field(default_factory=dict)
    _course: Course | None = None

    names = (
        *("torch", "torch2trt", "onnx", "onnx-cuda", "litert", "tensorrt", FLOOR),
        *(FRAME, WORST_CASE, "frame-upstream", BASELINE, "frame-upstream-torch2trt"),
    )

    def subject(self, name: str, closing: ExitStack) -> Subject:
        """Raises UnavailableError where this machine or this bundle cannot run the row."""
        if name == FLOOR:
            policy = self._policy("tensorrt", closing)
            policy.infer(*self._network_inputs(policy)[0])
            return _floor(policy.runner)
        if not name.startswith(FRAME):
            policy = self._policy(name, closing)
            return Call(name, policy.runner.description, policy.infer, self._network_inputs(policy))
        _, *variant = name.split("-")
        policy = self._policy(variant[1] if len(variant) > 1 else self.backend, closing)
        if name == WORST_CASE:
            blocked = Course.flown(policy, self.settings, thicket(self.scene, self.settings))
            return WholeFrame(name, policy, blocked)
        # Every row is given the same inputs.
        self._course = self._course or Course.flown(policy, self.settings, self.scene)
        return WholeFrame(name, policy, self._course, "upstream" if variant else "default")

    def portable(self) -> "PolicyRows":
        """For another process, whose memory the frames must not swell."""
        scene = Scene(self.scene.frames[:2], camera=self.scene.camera)
        return replace(self, scene=scene, _loaded={}, _course=None)

    def _policy(self, name: str, closing: ExitStack) -> Policy:
        backend: Backend = name  # type: ignore[assignment]
        if name == "torch" and self.backend in ("auto", "tensorrt", "torch2trt", "onnx-cuda"):
            # Upstream would use the GPU too.
            try:
                return self._policy("torch-cuda", closing)
            except UnavailableError:
                pass
        if backend not in self._loaded:
            policy = load_policy(
                self.location,
                backend,
                config=self.config,
                generation=self.generation,
                threads=self.threads,
            )
            self._loaded[backend] = closing.enter_context(policy)
        return self._loaded[backend]

    def _network_inputs(self, policy: Policy) -> list[tuple[np.ndarray, np.ndarray]]:
        proposer, speed, frames = (
            proposer_for(policy.spec),
            policy.spec.training.speed,
            self.scene.frames,
        )
        rng, cases = np.random.default_rng(0), []
        for frame in frames[:: max(1, len(frames) // _VARIED_INPUTS)]:
            start = rng.normal([(0, 0, 0), (speed / 2, 0, 0), (0, 0, 0)])
            cases.append(
                proposer.case(frame, Situation.level(start, rng.normal((20, 0, 0)), speed))
            )
        return Cases.of(cases).inputs()


@dataclass
class ModelRows:
    """For a model file of any kind, on seeded random inputs."""

    path: Path
    device: str | None
    threads: int
    plugins: Sequence[Path]
    shapes: Sequence[str]
    _runner: Runner | None = None

    names = ("run", FLOOR)

    def subject(self, name: str, closing: ExitStack) -> Subject:
        if self._runner is None:
            runner = load(self.path, self.device, threads=self.threads, plugins=self.plugins)
            self._runner = closing.enter_context(runner)
        runner = self._runner
        declared = {spec.name: spec.shape for spec in runner.inputs}
        built_for = {spec.name: spec.profile for spec in runner.inputs if spec.profile}
        ranges = complete_shapes({**built_for, **resolve_shapes(self.shapes, declared)}, declared)
        shapes = {input_name: sizes.opt for input_name, sizes in ranges.items()}
        feeds = [(sample_feeds(runner.inputs, shapes, seed),) for seed in range(_VARIED_INPUTS)]
        runner.run(*feeds[0])
        if name == FLOOR:
            return _floor(runner)
        sizes = ", ".join("x".join(map(str, shape)) for shape in shapes.values())
        return Call(name, f"{runner.description}, at {sizes}", runner.run, feeds)

    def portable(self) -> "ModelRows":
        return replace(self, _runner=None)


Rows = PolicyRows | ModelRows


def _floor(runner: Runner) -> Subject:
    if not isinstance(runner, TensorRtRunner):
        raise UnavailableError("Only an engine has a graph to replay.")
    # An engine that has no graph is refused here, and not in the middle of the timing.
    runner.replay()
    return Call(FLOOR, runner.description, runner.replay, [()])
