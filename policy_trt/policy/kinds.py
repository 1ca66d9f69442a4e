"""The kinds of policy. A new one is a folder beside yopo/, and a line here."""

from typing import Any

from policy_trt.documents import nearest, validate
from policy_trt.errors import InputError
from policy_trt.policy.custom.spec import CustomSpec
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo.spec import YopoSpec

KINDS: dict[str, type[PolicySpec]] = {
    "yopo": YopoSpec,
    "custom": CustomSpec,
}


def kind_named_in(values: Any, source: str) -> type[PolicySpec]:
    """By the key `policy`. YOPO's own configs, and bundles of format 1, have none."""
    name = str(values.get("policy", "yopo")) if isinstance(values, dict) else "yopo"
    if name not in KINDS:
        raise InputError(
            f"{source}: there is no `policy` {name[:40]!r}. Did you mean `{nearest(name, KINDS)}`?"
        )
    return KINDS[name]


def stored_spec(values: Any, source: str) -> PolicySpec:
    return validate(kind_named_in(values, source), values, source)
