"""Upstream's conversion step: a trial's checkpoint to the torch2trt file its node loads."""

import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.policy.bundle import ENGINE, TORCH2TRT_FILE, Bundle
from policy_trt.policy.loading import checkpoint_runner
from policy_trt.policy.model import Policy
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.tensorrt.builder import Precision
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.storage import scratch_in, write_atomically
from policy_trt.workflows.bundle.conversion import Route, convert_policy

_TIMED_ROUNDS = 25


@dataclass(frozen=True)
class Timing:
    description: str
    median_ms: float


@dataclass(frozen=True)
class Transfer:
    engine: Verdict
    pytorch: Timing
    tensorrt: Timing | None


def find_checkpoint(root: Path, trial: int, epoch: int | None, iteration: int) -> Path:
    """Look under upstream's repository root, or the folder that its scripts are run from."""
    first = f"saved/YOPO_{trial}/Policy/epoch{epoch or 0}_iter{iteration}.pth"
    second = f"saved/YOPO_{trial}/epoch{50 if epoch is None else epoch}.pth"
    places = [root / first, root / "run" / first, root / second, root / "YOPO" / second]
    found = [place for place in places if place.is_file()]
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1]} exist. Choose one with --checkpoint.")
    if not found:
        raise InputError(
            f"There is no {first} or {second} under {root.absolute()}, its run/ or its YOPO/. "
            "Check --trial, --epoch and --iter, or pass --root."
        )
    return found[0]


def transfer(
    checkpoint: Path, output: Path, config: Path | None, precision: Precision, via: Route
) -> Transfer:
    if output.resolve() == checkpoint.resolve():
        raise InputError(f"{output} is the checkpoint itself. Choose another --filename.")
    with scratch_in(Path(tempfile.gettempdir())) as scratch:
        bundle = convert_policy(
            checkpoint,
            scratch / "bundle",
            config=config,
            precision=precision,
            targets=["torch2trt"],
            via=via,
        ).bundle
        write_atomically(output, bundle.read(TORCH2TRT_FILE))
        verdict = next(v for v in bundle.manifest.verification if v.subject == ENGINE)
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        pytorch = _time(bundle, Policy(bundle.spec, checkpoint_runner(bundle, device)))
        if verdict.status == "unverified":
            return Transfer(verdict, pytorch, None)
        engine = Policy(bundle.spec, TensorRtRunner(Torch2trtFile.read(output).plan))
        return Transfer(verdict, pytorch, _time(bundle, engine))


def _time(bundle: Bundle, policy: Policy) -> Timing:
    durations = []
    with policy:
        for depth, state in bundle.reference()[0].inputs() * _TIMED_ROUNDS:
            began = time.perf_counter()
            policy.infer(depth, state)
            durations.append(time.perf_counter() - began)
    return Timing(policy.runner.description, 1000 * statistics.median(durations))
