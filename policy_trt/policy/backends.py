"""What can run a policy, and what `auto` may take for a given bundle."""

from typing import Literal

from policy_trt.policy.bundle import ENGINE, TFLITE, Bundle

Backend = Literal[
    "auto", "tensorrt", "torch2trt", "onnx-cuda", "onnx", "litert", "torch-cuda", "torch"
]


def auto_choices(bundle: Bundle, cpu_fallback: bool) -> tuple[list[Backend], str]:
    """In order, and why the first is first. A bundle made for a CPU has nothing to fall back on."""
    manifest = bundle.manifest
    if manifest.precision == "int8":
        return ["onnx"], "The bundle was converted to INT8"
    if TFLITE not in manifest.files:
        gpu: list[Backend] = ["tensorrt", "onnx-cuda"]
        return [*gpu, "onnx"] if cpu_fallback else gpu, "It is the fastest"
    if any(verdict.subject == ENGINE for verdict in manifest.verification):
        return ["tensorrt", "litert"] if cpu_fallback else ["tensorrt"], "It is the fastest"
    return ["litert"], "The bundle was converted for it"
