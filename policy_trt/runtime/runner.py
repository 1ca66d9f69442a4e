"""The one interface behind which every backend runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from policy_trt.errors import InputError
from policy_trt.runtime.cuda_array import CudaArray
from policy_trt.runtime.shapes import FREE, Shape, ShapeRange

SomeRunner = TypeVar("SomeRunner", bound="Runner")
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output of a model. A size of -1 is chosen at run time, within any `profile`."""

    name: str
    shape: Shape
    dtype: np.dtype
    profile: ShapeRange | None = None

    def accepts(self, shape: Shape) -> bool:
        if self.profile:
            return self.profile.holds(shape)
        return len(shape) == len(self.shape) and all(
            own in (FREE, size) for own, size in zip(self.shape, shape, strict=True)
        )

    def __str__(self) -> str:
        sizes = [str(size) for size in self.shape]
        if self.profile:
            for axis in self.profile.free_axes:
                sizes[axis] = f"{self.profile.min[axis]} to {self.profile.max[axis]}"
        return f"{self.name} {self.dtype}[{', '.join(sizes)}]"


@dataclass(frozen=True)
class InPlace:
    """How native code runs a model on the runner's own arrays. It holds until the runner closes."""

    inputs: Arrays
    outputs: Arrays
    # A function, or the handles of a CUDA context, an executable graph and a stream.
    runs: Callable[[], object] | tuple[int, int, int]


class Runner(ABC):
    """A loaded model. Use it from one thread at a time, and close it when done."""

    description: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    in_place: InPlace | None = None

    def run(self, feeds: Mapping[str, Any], out: Mapping[str, Any] | None = None) -> Arrays:
        """Run once. The next call may overwrite the arrays returned: copy what you keep.

        An engine also takes CUDA tensors. It writes the outputs named in `out` straight into
        those CUDA tensors, and returns the rest.
        """
        # Flight comes this way, so the usual case is recognised with the least work.
        try:
            for spec in self.inputs:
                array = feeds[spec.name]
                if (
                    type(array) is not np.ndarray
                    or array.shape != spec.shape
                    or array.dtype != spec.dtype
                ):
                    break
            else:
                if out is None and len(feeds) == len(self.inputs):
                    return self._run(feeds)
        except (KeyError, IndexError, TypeError):
            self._checked(feeds)
            raise
        arrays = self._checked(feeds)
        if out or any(isinstance(array, CudaArray) for array in arrays.values()):
            targets = {name: CudaArray.of(name, tensor) for name, tensor in (out or {}).items()}
            return self._run_on_gpu(arrays, targets)
        return self._run(arrays)

    def _checked(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        expected = ", ".join(map(str, self.inputs))
        if not isinstance(feeds, Mapping):
            raise InputError(f"The model takes its inputs by name. Pass a dict of {expected}.")
        arrays = {
            name: np.asarray(value)
            if isinstance(value, np.ndarray | np.generic)
            else CudaArray.of(name, value)
            for name, value in feeds.items()
        }
        if set(arrays) != {spec.name for spec in self.inputs} or not all(
            spec.accepts(arrays[spec.name].shape) and spec.dtype == arrays[spec.name].dtype
            for spec in self.inputs
        ):
            given = [TensorSpec(name, array.shape, array.dtype) for name, array in arrays.items()]
            raise InputError(
                f"The model was given {', '.join(map(str, given)) or 'nothing'}. Pass {expected}."
            )
        return arrays

    @abstractmethod
    def _run(self, feeds: Arrays) -> Arrays: ...

    def _run_on_gpu(
        self, feeds: Mapping[str, np.ndarray | CudaArray], out: Mapping[str, CudaArray]
    ) -> Arrays:
        raise InputError(
            f"{self.description} takes no CUDA tensors. Pass NumPy arrays, or load an engine."
        )

    def close(self) -> None:  # noqa: B027
        """Release what the garbage collector cannot."""

    def __enter__(self: SomeRunner) -> SomeRunner:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
