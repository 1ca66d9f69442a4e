"""The policies of an experiment: bundles, checkpoints, or folders of either."""

import logging
import re
from pathlib import Path

from policy_trt.errors import InputError, PolicyTrtError
from policy_trt.file_kinds import Kind, kind_of, refuse_other_kinds
from policy_trt.policy.bundle import A_BUNDLE, DEMO, MANIFEST
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.workflows.bundle.conversion import convert_policy
from policy_trt.workflows.fly.run import Contender, Run

log = logging.getLogger(__name__)

_MODELS = (Kind.CHECKPOINT, Kind.SAFETENSORS, Kind.ONNX, Kind.ZIP)
_SUFFIXES = (".pth", ".pt", ".ckpt", ".safetensors", ".onnx", ".zip")


def expanded(names: list[str]) -> list[str]:
    """A folder that is no bundle stands for those in it, or for its checkpoints, by epoch."""
    found = []
    for name in names:
        path = Path(name).expanduser()
        members = []
        if name != DEMO and path.is_dir() and not _is_a_bundle(path):
            visible = (each for each in path.iterdir() if not each.name.startswith("."))
            members = [m for m in visible if _is_a_bundle(m) or m.suffix.lower() in _SUFFIXES]
        found += [str(Path(name, each.name)) for each in sorted(members, key=_by_epoch)] or [name]
    return list(dict.fromkeys(found))


def _is_a_bundle(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _by_epoch(path: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", path.name)]


def contenders(run: Run, trust: bool, scratch: Path) -> list[Contender]:
    """Each checkpoint becomes a bundle in `scratch`, verified as `convert` would."""
    config, found = Path(run.config) if run.config else None, []
    files = [name for name in run.policies if name != DEMO and Path(name).expanduser().is_file()]
    if not files and (run.model or run.weights_key or run.leave_out):
        raise InputError("--model, --weights-key and --leave-out are for checkpoints. Give none.")
    for index, name in enumerate(run.policies):
        path = Path(name).expanduser()
        if name not in files:
            found.append(Contender(name, name, *(() if files else (config, run.generation))))
        elif _is_an_engine(path):
            found.append(Contender(name, name, config, run.generation))
        else:
            _convert(run, path, trust, scratch / str(index))
            found.append(Contender(name, str(scratch / str(index))))
    return found


def _is_an_engine(path: Path) -> bool:
    refuse_other_kinds(path, f"a checkpoint or {A_BUNDLE}", *_MODELS)
    try:
        return kind_of(path) is Kind.CHECKPOINT and bool(Torch2trtFile.read(path))
    except InputError:
        return False


def _convert(run: Run, path: Path, trust: bool, output: Path) -> None:
    try:
        convert_policy(
            Path(run.model) if run.model else path,
            output,
            config=Path(run.config) if run.config else None,
            generation=run.generation,
            weights=path if run.model else None,
            weights_key=run.weights_key,
            leave_out=run.leave_out,
            trust=trust,
            precision="fp32",
            targets=["onnx"],
        )
    except PolicyTrtError:
        log.warning("%s cannot be flown.", path)
        raise
