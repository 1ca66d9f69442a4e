"""The inputs of a model that is to be exported, from what the user said of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.comparison import sample_feeds
from policy_trt.runtime.runner import Arrays, TensorSpec
from policy_trt.runtime.shapes import Shape, ShapeRange, parse_shape

DTYPES = ("float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint8", "bool")
# Each input is made and run several times over, here on the CPU.
MAX_INPUT_VALUES = 1 << 28

# Makes one set of inputs from their shapes and a seed.
FeedMaker = Callable[[Mapping[str, Shape], int], Arrays]


def describe_inputs(
    parameters: Sequence[str],
    shapes: Sequence[str],
    dtypes: Sequence[str],
    channels_last: Sequence[str],
    real: Arrays,
    known: Sequence[TensorSpec] = (),
) -> list[TensorSpec]:
    """The inputs, each with a profile. One without a name takes that of forward's parameter.

    `known` is what the model itself says of its inputs, which the user may override.
    """
    if not shapes and not real and not known:
        raise InputError(
            f"The model takes {', '.join(parameters[:6]) or 'inputs'} of unknown size. Pass "
            "--shape for each input, such as --shape 224 224 or --shape NAME=1:8:70x3x224x224."
        )
    inputs: dict[str, TensorSpec] = {}
    default_names = list(real or parameters)
    for place, text in enumerate(shapes):
        name, profile = parse_shape(text)
        name = name or (default_names[place] if place < len(default_names) else f"input_{place}")
        if name in inputs:
            raise InputError(f"--shape is given twice for {name}. Give one for each input.")
        if np.prod(profile.max) > MAX_INPUT_VALUES:
            raise InputError(
                f"--shape {text} is over the limit of 2^28 values. Give a smaller largest size."
            )
        inputs[name] = _spec(name, profile, np.dtype(np.float32))

    if real:
        inputs = _with_real(inputs, real)
    elif known:
        own = {spec.name: spec for spec in known}
        for name, spec in inputs.items():
            own[name] = replace(spec, dtype=_named(own, name, "--shape").dtype)
        inputs = own

    for text in dtypes:
        name, _, dtype = text.rpartition("=")
        if dtype not in DTYPES:
            raise InputError(
                f"--dtype {one_line(text, 80)} names no type. Choose from {', '.join(DTYPES)}."
            )
        for spec in [_named(inputs, name, "--dtype")] if name else list(inputs.values()):
            inputs[spec.name] = replace(spec, dtype=np.dtype(dtype))

    for name in set(channels_last):
        spec = _named(inputs, name, "--channels-last")
        if len(spec.shape) != 4 or spec.profile is None:
            raise InputError(f"--channels-last needs four axes, and there is {spec}. Leave it out.")
        batch, channels, height, width = spec.profile.axes
        inputs[name] = _spec(name, ShapeRange.of_axes([batch, height, width, channels]), spec.dtype)
    return list(inputs.values())


def _with_real(given: Mapping[str, TensorSpec], real: Arrays) -> dict[str, TensorSpec]:
    inputs = {}
    for name, array in real.items():
        if array.dtype.name not in DTYPES or not array.size:
            raise InputError(f"{name} in --inputs is empty or not numbers. Save a real input.")
        inputs[name] = _spec(name, ShapeRange.fixed(array.shape), array.dtype)
    for name, spec in given.items():
        held = _named(inputs, name, "--shape")
        if len(spec.shape) != len(held.shape):
            raise InputError(f"--inputs holds {held}. Give its --shape as many axes.")
        inputs[name] = replace(spec, dtype=held.dtype)
    return inputs


def feed_maker(
    inputs: Sequence[TensorSpec], real: Arrays, channels_last: Sequence[str]
) -> FeedMaker:
    """Real inputs are cut or repeated to each shape. Without them, inputs are seeded."""

    def fitted(spec: TensorSpec, shape: Shape) -> np.ndarray:
        array = real[spec.name]
        if spec.name in channels_last:
            array = array.transpose(0, 2, 3, 1)
        for axis, size in enumerate(shape):
            array = array.take(np.arange(size), axis, mode="wrap")
        return np.array(array, spec.dtype, order="C")

    def make(shapes: Mapping[str, Shape], seed: int) -> Arrays:
        if not real:
            return sample_feeds(inputs, shapes, seed)
        return {spec.name: fitted(spec, shapes[spec.name]) for spec in inputs}

    return make


def _spec(name: str, profile: ShapeRange, dtype: np.dtype) -> TensorSpec:
    return TensorSpec(name, profile.declared, dtype, profile)


def _named(inputs: Mapping[str, TensorSpec], name: str, flag: str) -> TensorSpec:
    if name not in inputs:
        raise InputError(f"{flag} names no input: {name!r}. Name one of {', '.join(inputs)}.")
    return inputs[name]
