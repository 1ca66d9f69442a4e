"""The order in which engines are tried, until one reproduces a bundle's reference cases."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from policy_trt.errors import CheckError
from policy_trt.policy.agreement import Agreement, BundlePrecision
from policy_trt.runtime.precision.advice import Layer, fewest
from policy_trt.runtime.tensorrt.library import Typing


@dataclass(frozen=True)
class EngineRequest:
    """What the user asks of an engine, beyond what the bundle says."""

    precision: BundlePrecision | None = None
    keep_fp32: Collection[str] = ()
    workspace_gib: float | None = None


@dataclass(frozen=True)
class Attempt:
    precision: BundlePrecision
    typing: Typing
    # Those of the backbone's `layer_count` layers that the search has returned to FP32.
    mended: Sequence[Layer] = ()
    layer_count: int = 0

    def __str__(self) -> str:
        kept = f" with {len(self.mended)} of {self.layer_count} layers in FP32"
        return self.precision.upper() + (kept if self.mended else "")


@dataclass(frozen=True)
class Trial:
    """How an attempt ended. One with neither failure nor agreement was built but could not run."""

    attempt: Attempt
    plan: bytes = b""
    agreement: Agreement | None = None
    failure: str = ""


class CandidateBuilder(ABC):
    """Builds and checks the engines of one policy."""

    typings: Sequence[Typing]

    @abstractmethod
    def try_out(self, attempt: Attempt) -> Trial: ...

    @abstractmethod
    def most_fragile_first(self) -> Sequence[Layer]:
        """The layers that can be returned to FP32. Asked only after an FP16 engine was wrong."""


@dataclass(frozen=True)
class Choice:
    """The engine that was chosen, and one line that says why."""

    trial: Trial
    summary: str


class EngineSearch:
    """Tries FP16, then FP16 with the fewest layers in FP32, then FP32, and keeps the first to pass.

    Where TensorRT has two ways to be told a precision, each step tries both. A build takes minutes
    on a Jetson, so a CPU ranks the layers and only their number is searched, by halving.
    """

    def __init__(self, builder: CandidateBuilder) -> None:
        self._builder = builder
        self._setbacks: list[str] = []

    def run(self, precision: BundlePrecision, is_held: bool) -> Choice:
        """A precision that `is_held` never gives way to FP32."""
        trials = self._try_each_typing(precision)
        chosen = None if trials[-1].failure else trials[-1]
        if chosen is None and precision == "fp16":
            # An engine that could not even be built is not mended by more FP32.
            chosen = self._mend([trial.attempt for trial in trials if trial.agreement])
            if chosen is None and not is_held:
                last = self._try_each_typing("fp32")[-1]
                chosen = None if last.failure else last
        if chosen is None:
            remedy = "Convert the checkpoint again, or choose another backend."
            if precision != "fp32" and is_held:
                remedy = f"{precision.upper()} was asked for by name: try another --precision."
            raise CheckError(
                f"No engine passes the reference cases: {'; '.join(self._setbacks)}. {remedy}"
            )
        return Choice(chosen, self._summary(chosen))

    def _try_each_typing(self, precision: BundlePrecision) -> list[Trial]:
        trials = []
        for typing in self._builder.typings:
            trials.append(trial := self._builder.try_out(Attempt(precision, typing)))
            if not trial.failure:
                break
            self._setbacks.append(f"in {self._name(trial.attempt)}, {trial.failure}")
        return trials

    def _mend(self, wrong: list[Attempt]) -> Trial | None:
        layers = self._builder.most_fragile_first() if wrong else ()
        for attempt in wrong:
            if trial := self._fewest_layers(replace(attempt, layer_count=len(layers)), layers):
                return trial
        if len(layers) > 1:
            self._setbacks.append("keeping some layers in FP32 does not mend it")
        return None

    def _fewest_layers(self, attempt: Attempt, layers: Sequence[Layer]) -> Trial | None:
        passed: dict[int, Trial] = {}

        def mends(kept: Sequence[Layer]) -> bool:
            trial = self._builder.try_out(replace(attempt, mended=kept))
            if not trial.failure:
                # The last to pass is the fewest, and an engine is too large to keep for nothing.
                passed.clear()
                passed[len(kept)] = trial
            return not trial.failure

        # With every layer kept, the engine would be FP32 by another name.
        return passed.get(len(fewest(layers[:-1], mends)))

    def _name(self, attempt: Attempt) -> str:
        several = len(self._builder.typings) > 1
        return f"{attempt} by {attempt.typing.value}" if several else str(attempt)

    def _summary(self, trial: Trial) -> str:
        result = "It is still to be checked on a GPU"
        if figures := trial.agreement:
            result = (
                f"It passes {figures.frames} reference cases, "
                f"{figures.end_point_error_m:.2g} m off at worst"
            )
        why = f", because {'; '.join(self._setbacks)}" if self._setbacks else ""
        return f"The engine is {self._name(trial.attempt)}{why}. {result}."
