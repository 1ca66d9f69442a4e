"""Finding whichever TensorRT is installed, and what sets its releases apart."""

import ctypes
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from policy_trt.errors import InputError, UnavailableError, one_line, sentence
from policy_trt.extras import is_jetpack_7, remedy_for

log = logging.getLogger(__name__)

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (8, 6)
# TensorRT links to this library, which some of JetPack 6's images leave out.
_DLA_COMPILER = "libnvdla_compiler.so"
_DLA_REMEDY = (
    "run `sudo apt install nvidia-l4t-dla-compiler` on the Jetson itself, "
    "and start a container with --runtime nvidia"
)
# JetPack 7 has no such package, so the TensorRT that asks for it was made for JetPack 6.
_JETPACK_7_REMEDY = "use JetPack 7's own TensorRT, and not an image or a wheel for JetPack 6"


class Typing(Enum):
    """How the builder learns each layer's precision."""

    GRAPH = "the typed graph"
    FLAG = "the builder's flag"


@dataclass(frozen=True)
class TensorRt:
    """The installed library, with the ways in which its release differs from the others."""

    api: Any
    logger: Any
    is_rtx: bool
    version: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"TensorRT{'-RTX' if self.is_rtx else ''} {self.api.__version__}"

    @property
    def typings(self) -> tuple[Typing, ...]:
        """The ways to tell this release a precision, in the order to try them."""
        if self.is_rtx or self.version >= (11, 0):
            return (Typing.GRAPH,)
        return (Typing.GRAPH, Typing.FLAG) if self.version >= (10, 0) else (Typing.FLAG,)

    @property
    def newest_opset(self) -> int | None:
        """What NVIDIA documents for JetPack 6's releases. Later ones keep up with exporters."""
        if self.is_rtx or self.version > (10, 3):
            return None
        return 20 if self.version >= (10, 0) else 17

    def take_errors(self) -> str:
        """What TensorRT reported since the last call; its functions only return None or False."""
        errors = "; ".join(dict.fromkeys(self.logger.errors))
        self.logger.errors.clear()
        return one_line(errors or "it gave no reason")


@cache
def tensorrt() -> TensorRt:
    name = next((name for name in _MODULES if find_spec(name)), None)
    if name is None:
        raise UnavailableError("TensorRT is not installed", sentence(remedy_for("tensorrt")))
    try:
        api = import_module(name)
    except (ImportError, OSError) as error:
        remedy = remedy_for("tensorrt")
        if _DLA_COMPILER in str(error):
            remedy = _JETPACK_7_REMEDY if is_jetpack_7() else _DLA_REMEDY
        raise UnavailableError(
            f"{name} does not import ({one_line(error)})", f"To mend it, {remedy}."
        ) from error
    version = tuple(int(part) for part in api.__version__.split(".")[:2])
    is_rtx = name != "tensorrt"
    if not is_rtx and version < _OLDEST:
        raise UnavailableError(
            f"TensorRT {api.__version__} is too old", "Use 8.6 or later, as in JetPack 6."
        )
    logger = _collecting_logger(api)
    # Operations such as RoiAlign are plugins, which an engine needs again when it is loaded.
    api.init_libnvinfer_plugins(logger, "")
    return TensorRt(api, logger, is_rtx, version)


def known_shape(dims: Any) -> tuple[int, ...] | None:
    """None where shapes contradict each other, which TensorRT shows by a rank of -1."""
    return None if dims.__len__() < 0 else tuple(dims)


def load_plugins(paths: Sequence[str | Path]) -> None:
    """Load plugin libraries, which runs their code: only ever those that the user names."""
    library = tensorrt()
    for path in paths:
        _load_plugin(library.api, Path(path).expanduser().resolve())
    library.take_errors()


@cache
def _load_plugin(api: Any, path: Path) -> None:
    try:
        # Older plugins register themselves as they are loaded.
        loaded = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise InputError(
            f"The plugin library does not load: {one_line(error)}. "
            "Check the path, and that it was compiled for this machine and this TensorRT."
        ) from error
    if hasattr(loaded, "getCreators") or hasattr(loaded, "getPluginCreators"):
        # This fails, harmlessly, for a library that has also registered itself.
        api.get_plugin_registry().load_library(str(path))


def _reason(message: str) -> str:
    """A message without its places in TensorRT's source. Some consist of nothing else."""
    message = re.sub(r"\.? ?In \S+ at /\S+:\d+", "", message)
    message = re.sub(r"^.*?Error Code \d+: ", "", message)
    return "" if message.endswith("()") else message


def _collecting_logger(api: Any) -> Any:
    class Logger(api.ILogger):
        def __init__(self) -> None:
            api.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(api.ILogger.ERROR):
                if reason := _reason(message):
                    self.errors[:] = [*self.errors[-9:], reason]
            elif severity == api.ILogger.WARNING:
                log.debug("TensorRT: %s", message)

    return Logger()
