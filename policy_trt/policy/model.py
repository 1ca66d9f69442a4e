"""A Runner seen as a policy, whatever its tensors are called."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policy_trt.errors import InputError
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime.runner import Arrays, Runner, TensorSpec

# Depth and state for each of several frames, as the network takes them.
Inputs = list[tuple[np.ndarray, np.ndarray]]
# For a policy with memory, so many cases in a row are one flight. Stored bundles depend on it.
FLIGHT_FRAMES = 50


@dataclass(frozen=True)
class Cases:
    """Network inputs, one row a case: 8-bit depth [H, W] and the state."""

    depth_u8: np.ndarray
    state: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[np.ndarray, np.ndarray]]) -> "Cases":
        return cls(*map(np.stack, zip(*rows, strict=True)))

    def __getitem__(self, rows: slice) -> "Cases":
        return Cases(self.depth_u8[rows], self.state[rows])

    def inputs(self) -> Inputs:
        depth = self.depth_u8.astype(np.float32) / np.float32(255)
        return list(zip(depth[:, None, None], self.state[:, None], strict=True))


class Feeder:
    """Cuts depth and state into a model's own inputs, given in the order of `input_shapes`."""

    def __init__(self, spec: PolicySpec, tensors: Sequence[TensorSpec]) -> None:
        self._state_shape, self._depth_scale = spec.joined_shapes[0], spec.training.depth_scale
        self._depth = tensors[0] if "depth" in spec.input_shapes else None
        others = tensors[bool(self._depth) :]
        ends = np.cumsum([0, *(math.prod(tensor.shape) for tensor in others)]).tolist()
        self._state_parts = list(zip(others, map(slice, ends, ends[1:]), strict=True))

    def feeds(self, depth: np.ndarray, state: np.ndarray) -> Arrays:
        if state.shape != self._state_shape:
            raise InputError(
                f"The state has the shape {list(state.shape)}. Pass {list(self._state_shape)}."
            )
        if self._depth_scale != 1:
            depth = depth * self._depth_scale
        own, flat = self._depth, state.ravel()
        feeds = {own.name: depth.astype(own.dtype, copy=False)} if own else {}
        for tensor, part in self._state_parts:
            feeds[tensor.name] = flat[part].reshape(tensor.shape).astype(tensor.dtype, copy=False)
        return feeds


class Engine(NamedTuple):
    """How the kernel runs a policy: the arrays that it fills and reads, and what it launches."""

    depth: np.ndarray
    states: tuple[np.ndarray, ...]
    outputs: tuple[np.ndarray, ...]
    depth_scale: float  # what `depth` is at the end of the range
    runs: Callable[[], object] | tuple[int, int, int]


class Policy:
    """A loaded policy, ready to run. Close it when done."""

    _may_bypass_infer = True

    def __init__(self, spec: PolicySpec, runner: Runner, source: str = "The model") -> None:
        self.spec = spec
        self.runner = runner
        try:
            self.input_names, self.output_names = spec.tensor_names(runner, source)
        except InputError:
            runner.close()
            raise
        self._outputs_shape = spec.joined_shapes[1]
        tensors = {tensor.name: tensor for tensor in runner.inputs}
        inputs = [tensors[name] for name in self.input_names]
        self._feeds = Feeder(spec, inputs).feeds

    def infer(self, depth: np.ndarray, state: np.ndarray) -> np.ndarray:
        """The model's outputs, joined. `depth` is a share of the range that it was trained for."""
        results = self.runner.run(self._feeds(depth, state))
        parts = tuple(map(results.__getitem__, self.output_names))
        return np.concatenate(parts, axis=None, dtype=np.float32).reshape(self._outputs_shape)

    def engine(self) -> Engine:
        """The runner's own arrays where it offers them, and else arrays that `infer` is given."""
        if self._may_bypass_infer and (own := self.runner.in_place):
            states = [own.inputs[name] for name in self.input_names]
            is_read = "depth" in self.spec.input_shapes
            depth = states.pop(0) if is_read else np.zeros(self.spec.depth_shape, np.float32)
            outputs = tuple(own.outputs[name] for name in self.output_names)
            if all(array.dtype == np.float32 for array in (depth, *states, *outputs)):
                return Engine(
                    depth, tuple(states), outputs, self.spec.training.depth_scale, own.runs
                )
        size = sum(map(math.prod, self.spec.output_shapes.values()))
        shapes = self.spec.depth_shape, self.spec.joined_shapes[0], (size,)
        depth, state, joined = (np.zeros(shape, np.float32) for shape in shapes)
        return Engine(
            depth,
            (state,),
            (joined,),
            1,
            lambda: np.copyto(joined, self.infer(depth, state).ravel()),
        )

    def infer_all(self, cases: Cases | Inputs) -> np.ndarray:
        """The outputs for each case. Memory is left out, as its errors show in what follows."""
        inputs = cases.inputs() if isinstance(cases, Cases) else cases
        return np.stack([outputs for _, _, outputs in self._in_flights(inputs)])

    def feeds_of(self, inputs: Inputs) -> list[Arrays]:
        """The model's own inputs for each case, with the memory that it has by then."""
        if self.spec.memory_size:
            inputs = [(depth, state) for depth, state, _ in self._in_flights(inputs)]
        return [self._feeds(depth, state) for depth, state in inputs]

    def _in_flights(self, inputs: Inputs) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each run keeps its own memory, so that rounding can build up as it would in flight."""
        size, memory = self.spec.memory_size, np.empty(0)
        for index, (depth, state) in enumerate(inputs):
            if size and index % FLIGHT_FRAMES:
                state = np.hstack([state[:, :-size], memory[None]])
            outputs = self.infer(depth, state)
            if size:
                outputs, memory = outputs[:-size].copy(), outputs[-size:]
            yield depth, state, outputs

    def close(self) -> None:
        self.runner.close()

    def __enter__(self) -> "Policy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
