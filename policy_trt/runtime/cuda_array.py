"""Another library's tensor on the GPU, seen through the CUDA Array Interface."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line


@dataclass(frozen=True)
class CudaArray:
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, name: str, tensor: Any) -> "CudaArray":
        try:
            interface = tensor.__cuda_array_interface__
        except AttributeError:
            raise InputError(
                f"{name} is a {type(tensor).__name__} that is not on a GPU. Inputs are NumPy "
                "arrays or CUDA tensors, and `out` holds CUDA tensors."
            ) from None
        except (RuntimeError, TypeError, KeyError) as error:
            raise InputError(
                f"{name} cannot be shared ({one_line(error, 200)}). Pass a plain, detached tensor."
            ) from error
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        for axis, stride in enumerate(interface.get("strides") or ()):
            if shape[axis] > 1 and stride != math.prod(shape[axis + 1 :]) * dtype.itemsize:
                raise InputError(f"{name} is not contiguous. Pass {name}.contiguous().")
        return cls(interface["data"][0], shape, dtype)
