"""A user's PyTorch model: from a factory and its weights, or from a file that is trusted."""

import importlib
import importlib.util
import logging
import re
import sys
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from policy_trt.convert.exported_program import ProgramModule
from policy_trt.convert.named_module import failure_of
from policy_trt.errors import InputError, one_line
from policy_trt.file_kinds import Kind, refuse_other_kinds
from policy_trt.runtime.stable_baselines import is_stable_baselines
from policy_trt.runtime.weights import (
    ANY_WEIGHTS,
    WeightsChoice,
    find_weights,
    plain_name,
    read_saved,
)

log = logging.getLogger(__name__)

# ONNX and TFLite files both end at 2 GiB.
MAX_WEIGHT_BYTES = 2 << 30

_FACTORY = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_USE_A_FACTORY = "give package.module:factory, with --weights for a state dict"


def load_module(
    model: str, weights: Path | None, trust: bool, choice: WeightsChoice = ANY_WEIGHTS
) -> torch.nn.Module:
    """The model, on the CPU. Only a factory's code is run unless `trust` is set."""
    path, factory = Path(model).expanduser(), _FACTORY.fullmatch(model)
    if path.is_file():
        module = _from_file(path, trust)
    elif factory:
        module = _from_factory(factory["module"], factory["name"])
        if not weights:
            log.warning("There is no --weights, so the weights are those that %s gives it.", model)
    else:
        raise InputError(f"{model} is not a file. Check the path, or {_USE_A_FACTORY}.")
    if any(tensor.dtype == torch.bfloat16 for tensor in (*module.parameters(), *module.buffers())):
        log.info("It is in bfloat16, and is widened to float32, which holds the same values")
        module.float()
    if weights:
        _load_weights(module, weights, choice)
    elif choice != ANY_WEIGHTS:
        raise InputError("--weights-key and --leave-out choose within --weights. Give that too.")
    if sum(tensor.nbytes for tensor in module.parameters()) > MAX_WEIGHT_BYTES:
        raise InputError(
            f"{model} has over {MAX_WEIGHT_BYTES >> 30} GiB of weights. Export it in parts."
        )
    return module.cpu()


def _from_factory(module_name: str, name: str) -> torch.nn.Module:
    try:
        found: Any = _import(module_name)
        for part in name.split("."):
            found = getattr(found, part)
        module = found if isinstance(found, torch.nn.Module) else found()
    except (Exception, SystemExit) as error:  # The user's code can raise anything.
        raise InputError(
            f"{module_name}:{name} raised {type(error).__name__}: {one_line(error)}. Name a "
            "function or class that needs no arguments, importable from the current folder."
        ) from error
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{module_name}:{name} gave a {type(module).__name__}. Return a torch.nn.Module."
        )
    return module


def _import(name: str) -> ModuleType:
    if not name.endswith(".py"):
        _look_in(Path.cwd())
        return importlib.import_module(name)
    path = Path(name).expanduser().resolve()
    _look_in(path.parent)
    # The module gets a name of its own, since the file may be called model.py or test.py.
    spec = importlib.util.spec_from_file_location(f"_exported_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _from_file(path: Path, trust: bool) -> torch.nn.Module:
    if path.suffix == ".py":
        raise InputError(f"Name the function in {path} that makes the model: {path}:factory.")
    if path.suffix in (".onnx", ".tflite", ".safetensors"):
        raise InputError(f"{path} holds no PyTorch module. Instead, {_USE_A_FACTORY}.")
    refuse_other_kinds(path, "a PyTorch model", Kind.CHECKPOINT, Kind.ZIP)
    if is_stable_baselines(path):
        raise InputError(
            f"{path} is Stable-Baselines3's, which holds weights and no model. Name a factory for "
            "its actor, as examples/sb3_actor.py does, and give this file as --weights."
        )
    if not trust:
        raise InputError(
            f"Loading {path} as a model could run code that is in it. Pass --trust if you trust "
            f"its author, or {_USE_A_FACTORY}."
        )
    # A pickled module names its classes, which are usually in the user's own project.
    _look_in(Path.cwd())
    try:
        module = _load_trusted(path)
    except Exception as error:  # A pickle can raise anything.
        remedy = "Check that it is whole, and run from the folder that holds the model's code."
        raise InputError(f"{path} cannot be loaded {failure_of(error, remedy)}") from error
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{path} holds a {type(module).__name__}, not a model. Instead, {_USE_A_FACTORY}."
        )
    return module


def _load_trusted(path: Path) -> Any:
    members = set()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name.rpartition("/")[2] for name in archive.namelist()}
    if "constants.pkl" in members:
        return _on_the_cpu(torch.jit.load(path, map_location="cpu"))
    if members & {"archive_format", "serialized_exported_program.json"}:
        return ProgramModule(path)
    return torch.load(path, map_location="cpu", weights_only=False)


def _on_the_cpu(scripted: Any) -> Any:
    """Loading moves the weights, but a trace also names its device in its code."""
    for module in scripted.modules():
        for method in module._c._method_names():
            for node in module._c._get_method(method).graph.findAllNodes("prim::Constant"):
                if str(node.output().type()) == "Device" and node.hasAttribute("value"):
                    node.s_("value", "cpu")
    return scripted


def _load_weights(module: torch.nn.Module, path: Path, choice: WeightsChoice) -> None:
    own = module.state_dict(keep_vars=True)
    wanted = {name: tuple(t.shape) if _has_shape(t) else None for name, t in own.items()}
    own_names = {plain_name(name): name for name in own} | {name: name for name in own}
    state = {
        own_names.get(name, name): torch.tensor(value) if isinstance(value, np.ndarray) else value
        for name, value in find_weights(path, read_saved(path), wanted, choice).items()
    }
    try:
        missing, extra = module.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise InputError(
            f"{path} does not fit the model: {one_line(error)} Check the factory and the file."
        ) from error
    # safetensors stores a tied weight under only one of its names.
    loaded = {id(own[name]) for name in state if name in own}
    missing = [name for name in missing if id(own[name]) not in loaded]
    if missing or extra:
        problems = [
            f"{len(names)} {kind}, such as {one_line(names[0], 80)}"
            for kind, names in (("missing", missing), ("unexpected", extra))
            if names
        ]
        raise InputError(
            f"{path} does not fit the model: {'; '.join(problems)}. Check that it was trained as "
            "this class, and register any constant that you added with persistent=False."
            + " If the rest served only for training, name it with --leave-out."
            * bool(extra)
        )


def _has_shape(entry: Any) -> bool:
    return torch.is_tensor(entry) and not torch.nn.parameter.is_lazy(entry)
