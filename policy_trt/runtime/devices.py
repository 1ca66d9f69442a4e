"""Devices, named as PyTorch names them."""

import re

from policy_trt.errors import InputError


def gpu_index(device: str) -> int | None:
    """Which GPU `device` is, or None for the CPU."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,3}))?", str(device))
    if not match:
        raise InputError(f"There is no device {device!r}. Choose cpu, cuda or cuda:N.")
    return None if match[0] == "cpu" else int(match[1] or 0)
