"""A Runner seen as a policy, whatever its tensors are called."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policy_trt.errors import InputError
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime.runner import Arrays, Runner

# Depth and state for each of several frames, as the network takes them.
Inputs = list[tuple[np.ndarray, np.ndarray]]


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


class Policy:
    """A loaded policy, ready to run. Close it when done."""

    def __init__(self, spec: PolicySpec, runner: Runner, source: str = "The model") -> None:
        self.spec = spec
        self.runner = runner
        try:
            self.input_names, self.output_names = spec.tensor_names(runner, source)
        except InputError:
            runner.close()
            raise
        self._state_shape, self._outputs_shape = spec.joined_shapes
        tensors = {tensor.name: tensor for tensor in runner.inputs}
        self._depth, *others = (tensors[name] for name in self.input_names)
        ends = np.cumsum([0, *(math.prod(tensor.shape) for tensor in others)]).tolist()
        self._state_parts = list(zip(others, map(slice, ends, ends[1:]), strict=True))

    def feeds(self, depth: np.ndarray, state: np.ndarray) -> Arrays:
        """The model's own inputs."""
        if state.shape != self._state_shape:
            raise InputError(
                f"The state has the shape {list(state.shape)}. Pass {list(self._state_shape)}."
            )
        feeds, flat = {self._depth.name: depth.astype(self._depth.dtype, copy=False)}, state.ravel()
        for tensor, part in self._state_parts:
            feeds[tensor.name] = flat[part].reshape(tensor.shape).astype(tensor.dtype, copy=False)
        return feeds

    def infer(
        self, depth: np.ndarray, state: np.ndarray, meanwhile: Callable[[], None] | None = None
    ) -> np.ndarray:
        """The model's outputs, joined. `depth` is a share of the range that it was trained for."""
        feeds = self.feeds(depth, state)
        results = self.runner.run_beside(feeds, meanwhile) if meanwhile else self.runner.run(feeds)
        parts = [results[name] for name in self.output_names]
        return np.concatenate(parts, axis=None, dtype=np.float32).reshape(self._outputs_shape)

    def infer_all(self, cases: Cases | Inputs) -> np.ndarray:
        inputs = cases.inputs() if isinstance(cases, Cases) else cases
        return np.stack([self.infer(depth, state) for depth, state in inputs])

    def close(self) -> None:
        self.runner.close()

    def __enter__(self) -> "Policy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
