"""An ONNX model as a TensorRT network, in the precision asked for and a form that it can read."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from policy_trt.errors import CheckError, InputError
from policy_trt.runtime.precision.half_plan import Fp16Plan
from policy_trt.runtime.precision.onnx_graph import read_outline, serialised
from policy_trt.runtime.precision.opset import lowered, opset_of
from policy_trt.runtime.tensorrt.builder import EngineBuilder, EnginePrecision
from policy_trt.runtime.tensorrt.library import Typing, tensorrt

log = logging.getLogger(__name__)


@contextmanager
def network_of(
    model: bytes | Path,
    precision: EnginePrecision,
    keep_fp32: Collection[str] = (),
    typing: Typing | None = None,
    workspace_gib: float | None = None,
) -> Iterator[EngineBuilder]:
    """A builder that holds the model. An error in the block gains a too new opset as its cause."""
    builder = EngineBuilder(precision, typing, workspace_gib)
    model, caution = _in_a_known_opset(model)
    try:
        if precision != "fp16":
            builder.parse_onnx(model)
        elif builder.typing is Typing.GRAPH:
            builder.parse_onnx(serialised(Fp16Plan(model, keep_fp32).convert()))
        else:
            plan = Fp16Plan(model, keep_fp32)
            builder.parse_onnx(serialised(plan.source))
            builder.hold_in_fp32(plan.stays_fp32)
        yield builder
    except (CheckError, InputError) as error:
        if not caution:
            raise
        raise type(error)(f"{caution} What failed: {error}") from error


def _in_a_known_opset(model: bytes | Path) -> tuple[bytes | Path, str]:
    """The model to parse, and what to tell the user if its opset is still too new.

    TensorRT does not check the opset. It reads a newer operation by the older rules, so that 8.6
    takes opset 18's average over an image for one over the whole batch.
    """
    library = tensorrt()
    newest = library.newest_opset
    if newest is None or (opset := opset_of(read_outline(model))) <= newest:
        return model, ""
    problem = f"The model is in opset {opset}, and {library.name} knows up to {newest}."
    try:
        model = lowered(model, newest)
    except CheckError as error:
        caution = (
            f"{problem} {error} Export it with opset {newest} and without that operation, "
            "or use a newer TensorRT."
        )
        log.warning("%s It is tried as it is, and may be misread: verify the engine.", caution)
        return model, caution
    log.warning(
        "%s A copy in opset %d is built. To avoid that, export with --opset %d.",
        *(problem, newest, newest),
    )
    return model, ""
