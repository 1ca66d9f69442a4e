"""The loops over pixels and path samples, in C. pip compiles them as it installs the package."""

from policy_trt.errors import UnavailableError

try:
    from policy_trt.kernel import _compiled as kernel
except ImportError as error:
    raise UnavailableError(
        f"The kernel in {__path__[0]} is not compiled for this Python. "
        "Run `pip install -e .` in the checkout, or `python -m colcon build` in its workspace."
    ) from error

__all__ = ["kernel"]
