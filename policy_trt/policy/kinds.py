"""The kinds of policy. A new one is a folder beside yopo/, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policy_trt.documents import nearest, read_yaml, validate
from policy_trt.errors import InputError
from policy_trt.policy.custom import source as custom_source
from policy_trt.policy.custom.proposer import CustomProposer
from policy_trt.policy.custom.spec import CustomSpec
from policy_trt.policy.proposal import Proposer
from policy_trt.policy.source import SourceModel, SourceRequest
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo import source as yopo_source
from policy_trt.policy.yopo.minco import yopo_proposer
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.runtime.runner import Runner


@dataclass(frozen=True)
class Kind:
    """Ties a spec to the code that flies it and to the code that converts it."""

    spec: type[PolicySpec]
    proposer: Callable[[Any], Proposer]
    open_source: Callable[[SourceRequest], SourceModel]
    # For a kind whose bundles keep a checkpoint. It takes the spec, the file and the device.
    checkpoint_runner: Callable[[Any, Path, str], Runner] | None = None


KINDS = {
    "yopo": Kind(YopoSpec, yopo_proposer, yopo_source.open_source, yopo_source.checkpoint_runner),
    "custom": Kind(CustomSpec, CustomProposer, custom_source.open_source),
}


def kind_named_in(values: Any, source: str) -> Kind:
    """By the key `policy`. YOPO's own configs, and bundles of format 1, have none."""
    name = str(values.get("policy", "yopo")) if isinstance(values, dict) else "yopo"
    if name not in KINDS:
        raise InputError(
            f"{source}: there is no `policy` {name[:40]!r}. Did you mean `{nearest(name, KINDS)}`?"
        )
    return KINDS[name]


def stored_spec(values: Any, source: str) -> PolicySpec:
    return validate(kind_named_in(values, source).spec, values, source)


def proposer_for(spec: PolicySpec) -> Proposer:
    return KINDS[spec.policy].proposer(spec)


def open_source(request: SourceRequest) -> SourceModel:
    """The model that `convert` was given."""
    values = read_yaml(request.config) if request.config else {}
    return kind_named_in(values, str(request.config)).open_source(request)
