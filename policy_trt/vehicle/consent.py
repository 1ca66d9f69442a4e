"""Loading the node's policy. The demo, the CPU or an unverified engine drives only if named."""

import logging
from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.policy.bundle import DEMO
from policy_trt.policy.loading import is_torch2trt_file, load_policy
from policy_trt.policy.model import Policy
from policy_trt.vehicle.node_settings import NodeSettings

log = logging.getLogger(__name__)


def load_for_flight(settings: NodeSettings) -> Policy:
    drives = settings.vehicle != "generic" and not settings.shadow
    if not settings.policy:
        if drives:
            raise InputError(
                f"No policy was given, and vehicle is {settings.vehicle}. "
                f"Set policy to your bundle, or to {DEMO} if you mean it."
            )
        log.warning("No policy was given, so the built-in demo is loaded. It is for simulation.")
    location = settings.policy or DEMO
    if drives and is_torch2trt_file(location) and not settings.allow_unverified_engine:
        raise InputError(
            f"{location} is not a bundle, so it cannot be verified. "
            "Convert its checkpoint, or set allow_unverified_engine to true."
        )
    return load_policy(
        location,
        settings.backend,
        config=Path(settings.policy_config).expanduser() if settings.policy_config else None,
        generation=settings.generation or None,
        threads=settings.threads,
        cpu_fallback=not drives,
    )
