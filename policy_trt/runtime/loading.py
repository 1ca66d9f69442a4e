"""From a model file of any kind to a Runner."""

from collections.abc import Sequence
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.runtime.devices import gpu_index
from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt.library import load_plugins
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile
from policy_trt.storage import read_bytes, require_file

MAX_MODEL_BYTES = 16 << 30
ENGINE_SUFFIXES = (".engine", ".trt", ".plan")
_TORCH2TRT_SUFFIXES = (".pth", ".pt")
SUFFIXES = (".onnx", *ENGINE_SUFFIXES, *_TORCH2TRT_SUFFIXES, ".tflite")


def load(
    path: str | Path,
    device: str | None = None,
    *,
    threads: int = 0,
    plugins: Sequence[str | Path] = (),
) -> Runner:
    """Load an ONNX model, a TensorRT engine, a torch2trt file or a TFLite model.

    `device` is cpu, cuda or cuda:N; engines default to cuda and the rest to cpu. `threads` caps
    the CPU backends. `plugins` are TensorRT plugin libraries, whose code is run.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    require_file(path)
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is no known kind of model. Give one of {', '.join(SUFFIXES)}.")
    is_engine = suffix not in (".onnx", ".tflite")
    if device is None:
        device = "cuda" if is_engine else "cpu"
    gpu = gpu_index(device)
    if not isinstance(threads, int) or threads < 0:
        raise InputError(f"threads is {threads!r}. Give a whole number, or 0 for every core.")
    if plugins and not is_engine:
        raise InputError(f"{path} is not an engine, so it takes no plugins. Leave them out.")

    if suffix == ".onnx":
        from policy_trt.runtime.onnx_runner import OnnxRunner

        return OnnxRunner(path, device, threads)
    if suffix == ".tflite":
        if gpu is not None:
            raise InputError(f"{path} runs only on the CPU. Leave out the device.")
        from policy_trt.runtime.litert_runner import LiteRtRunner

        return LiteRtRunner(read_bytes(path, MAX_MODEL_BYTES), threads)
    if gpu is None:
        raise InputError(
            f"{path} is an engine, which needs a GPU. For the CPU, load its ONNX file."
        )
    is_plain = suffix in ENGINE_SUFFIXES
    plan = read_bytes(path, MAX_MODEL_BYTES) if is_plain else Torch2trtFile.read(path).plan
    load_plugins([plugins] if isinstance(plugins, str | Path) else plugins)
    return TensorRtRunner(plan, gpu)
