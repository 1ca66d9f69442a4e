"""Where work runs: devices, named as PyTorch names them, and the CPU's threads."""

import re

from threadpoolctl import threadpool_limits

from policy_trt.errors import InputError


def gpu_index(device: str) -> int | None:
    """Which GPU `device` is, or None for the CPU."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,3}))?", str(device))
    if not match:
        raise InputError(f"There is no device {device!r}. Choose cpu, cuda or cuda:N.")
    return None if match[0] == "cpu" else int(match[1] or 0)


def use_one_thread() -> None:
    """For the whole process. On arrays this small, thread pools only spin on others' cores."""
    threadpool_limits(1, user_api="blas")
