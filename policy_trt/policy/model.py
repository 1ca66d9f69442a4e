"""A Runner seen as a policy, whatever its tensors are called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from policy_trt.errors import InputError
from policy_trt.policy.spec import PolicySpec
from policy_trt.runtime.runner import Runner, TensorSpec

# Depth and state for each of several frames, as the network takes them.
Inputs = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Cases:
    """Network inputs, one row a case: 8-bit depth [H, W] and state [9, rows, columns]."""

    depth_u8: np.ndarray
    state: np.ndarray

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
            self.input_names = _match(runner.inputs, spec.input_shapes, spec, f"{source} takes")
            self.output_names = _match(runner.outputs, spec.output_shapes, spec, f"{source} gives")
        except InputError:
            runner.close()
            raise
        dtypes = {tensor.name: tensor.dtype for tensor in runner.inputs}
        self._input_dtypes = [dtypes[name] for name in self.input_names]
        self._cells = spec.geometry.rows * spec.geometry.columns

    def infer(
        self, depth: np.ndarray, state: np.ndarray, meanwhile: Callable[[], None] | None = None
    ) -> np.ndarray:
        """[10, cell]: nine end-state channels, then the score, of which the lowest is best."""
        (depth_name, state_name), (depth_type, state_type) = self.input_names, self._input_dtypes
        feeds = {
            depth_name: depth.astype(depth_type, copy=False),
            state_name: state.astype(state_type, copy=False),
        }
        results = self.runner.run_beside(feeds, meanwhile) if meanwhile else self.runner.run(feeds)
        parts = [results[name].reshape(-1, self._cells) for name in self.output_names]
        return np.concatenate(parts, dtype=np.float32)

    def infer_all(self, cases: Cases | Inputs) -> np.ndarray:
        inputs = cases.inputs() if isinstance(cases, Cases) else cases
        return np.stack([self.infer(depth, state) for depth, state in inputs])

    def close(self) -> None:
        self.runner.close()

    def __enter__(self) -> "Policy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _match(
    tensors: Sequence[TensorSpec], shapes: dict[str, tuple[int, ...]], spec: PolicySpec, lead: str
) -> list[str]:
    """The name of the tensor with each shape. No two of a policy's shapes are alike."""
    names = {tensor.shape: tensor.name for tensor in tensors if tensor.dtype.kind == "f"}
    if len(tensors) != len(shapes) or set(names) != set(shapes.values()):
        wanted = ", ".join(f"{role} float{list(shape)}" for role, shape in shapes.items())
        raise InputError(
            f"{lead} {', '.join(map(str, tensors))}, but generation {spec.generation} with this "
            f"config has {wanted}. Check the generation and the config."
        )
    return [names[shape] for shape in shapes.values()]
