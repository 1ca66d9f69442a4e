"""The loops over pixels and path samples, in C. pip compiles them as it installs the package."""

from policy_trt.errors import UnavailableError

try:
    from policy_trt.kernel import _compiled as kernel
except ImportError as error:
    raise UnavailableError(
        f"policy_trt's kernel is not compiled for this Python ({error}). "
        "Run `pip install -e .` in the checkout, or `colcon build` in its workspace."
    ) from error

__all__ = ["kernel"]
