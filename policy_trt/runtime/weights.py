"""Finding a network's weights among whatever else a trainer saved with them.

Trainers nest and prefix weights in endless ways, so no list of them is kept. A set of weights is
any place in the file where the names that the network wants occur under one prefix.
"""

import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.file_kinds import Kind, kind_of
from policy_trt.runtime.left_out import LeftOut
from policy_trt.runtime.shapes import Shape
from policy_trt.runtime.stable_baselines import is_stable_baselines, read_agent
from policy_trt.runtime.torch_archive import (
    MAX_ARCHIVE_BYTES,
    Inert,
    as_array,
    from_bfloat16,
    read_archive,
)
from policy_trt.storage import read_bytes

log = logging.getLogger(__name__)

_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
_TRAINED = re.compile(r"(^|\.)(state_dict|model_state_dict|model)(\.|$)")
_DERIVED = re.compile(
    r"(?<![a-z])(ema|swa|avg|averaged?|shadow|target|teacher|optim[a-z]*)(?![a-z])", re.IGNORECASE
)
_COUNTERS = ("n_averaged",)
_MAX_PLACES = 200_000
_MAX_NAME_LENGTH = 1000
_TOP = "."
_SAFETENSORS_DTYPES = {"BOOL": "?", "BF16": "<u2", "C64": "<c8"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "FIU" for bits in (8, 16, 32, 64)
}


def plain_name(name: str) -> str:
    """Without the parts that DataParallel and torch.compile add, at any depth."""
    return _WRAPPERS.sub("", name)


def read_saved(path: Path) -> Any:
    if kind_of(path) is Kind.ZIP and is_stable_baselines(path):
        return read_agent(path)
    if kind_of(path) is not Kind.SAFETENSORS:
        return read_archive(path)
    library = require("safetensors", f"Reading {path}")
    try:
        tensors = {}
        for name, stored in library.deserialize(read_bytes(path, MAX_ARCHIVE_BYTES)):
            values = np.frombuffer(stored["data"], _SAFETENSORS_DTYPES[stored["dtype"]])
            values = from_bfloat16(values) if stored["dtype"] == "BF16" else values
            tensors[name] = values.reshape(stored["shape"])
    except (library.SafetensorError, KeyError) as error:
        raise InputError(
            f"{path} is truncated or damaged ({one_line(error, 100)}). Copy or download it again."
        ) from error
    return dict(sorted(tensors.items()))


@dataclass(frozen=True)
class WeightsChoice:
    """The user's word on a file: which set to take, and what to do without."""

    key: str | None = None
    leave_out: tuple[str, ...] = ()


ANY_WEIGHTS = WeightsChoice()


def find_weights(
    path: Path,
    saved: Any,
    wanted: Mapping[str, Shape | None],
    choice: WeightsChoice = ANY_WEIGHTS,
    belongs: Callable[[str], bool] | None = None,
) -> dict[str, Any]:
    """The set that best fits the `wanted` names and shapes, or the one that was chosen.

    All else in the file is named or refused. `belongs` tells the names that are wanted, where
    `wanted` has only some. If no set fits, the largest is given, and so is any name in a set that
    nothing explains, so that the caller can say what is wrong.
    """
    walked, key = list(_places(path, saved)), choice.key
    places = {place: entries for place, entries, _ in walked if entries}
    if not places:
        raise InputError(
            f"{path} holds no tensors. Save the weights with torch.save(model.state_dict(), path)."
        )
    names = {plain_name(name): shape for name, shape in wanted.items()}
    fits, wrapper = _fits(places, names)
    best = max(fits.values(), default=0)
    sets = [found for found, count in fits.items() if count == best]
    sets = sets or [(max(places, key=lambda place: len(places[place])), "")]
    by_key = {_key(*found): found for found in sorted(sets, key=lambda f: _rank(_key(*f)))}
    listed = ", ".join(f"`{one_line(name, 80)}`" for name in list(by_key)[:10])

    chosen = next(iter(by_key))
    if key is not None:
        within = [name for name in by_key if f"{name}.".startswith(f"{key}.")]
        if not within:
            raise InputError(
                f"{path} has no fitting weights at `{one_line(key, 80)}`. "
                f"Give --weights-key one of {listed}."
            )
        chosen = key if key in within else within[0]
    if len(by_key) > 1 and chosen != key:
        log.warning(
            "%s holds %d sets of weights: %s. `%s` is taken; choose with --weights-key.",
            *(path, len(by_key), listed, one_line(chosen, 80)),
        )
    elif chosen != _TOP:
        log.info("The weights are those at `%s`", one_line(chosen, 80))

    place, prefix = by_key[chosen]
    others = tuple(p for at, p in sets if at == place and not prefix.startswith(p))
    entries = {
        name.removeprefix(prefix): value
        for name, value in places[place].items()
        if name.startswith(prefix) and not name.startswith(others)
    }
    found = {wrapper + name: value for name, value in entries.items() if name not in _COUNTERS}
    if not best:
        return found
    taken = {n: v for n, v in found.items() if (belongs or names.__contains__)(plain_name(n))}
    # The other sets have been named, and so has all that lies within them.
    named = tuple(at + p for at, p in sets if not f"{place}{prefix}".startswith(at + p))
    used = {place + prefix + name.removeprefix(wrapper) for name in (*taken, *_COUNTERS)}
    rest = {
        at + name: array
        for at, tensors, arrays in walked
        for name, array in (tensors | arrays).items()
        if isinstance(array, np.ndarray) and at + name not in used
        if not (at + name).startswith(named) or (at + name).startswith(place + prefix or "\0")
        if not (at == place and name.startswith(others))
    }
    left_out, held = LeftOut(path, rest, choice.leave_out), set(map(plain_name, taken))
    taken |= left_out.take_statistics({n: shape for n, shape in names.items() if n not in held})
    beside = {place + prefix + name.removeprefix(wrapper): name for name in found}
    foreign = left_out.account_for(beside, is_users_choice=key is not None)
    return taken | {beside[name]: found[beside[name]] for name in foreign}


def _key(place: str, prefix: str) -> str:
    return f"{place}{prefix}".removesuffix(".") or _TOP


def _rank(key: str) -> tuple[bool, bool]:
    """The weights as trained come before an average or a copy of them."""
    return bool(_DERIVED.search(key)), key != _TOP and not _TRAINED.search(key)


def _fits(
    places: dict[str, dict[str, Any]], wanted: Mapping[str, Shape | None]
) -> tuple[Counter[tuple[str, str]], str]:
    """How many wanted tensors each set has, and the prefix that a wrapper added after training."""
    wrapper = ""
    while True:
        names = {name.removeprefix(wrapper): shape for name, shape in wanted.items()}
        fits = Counter(found for place in places for found in _matches(place, places[place], names))
        outer = {name[: name.find(".") + 1] for name in names}
        if fits or len(names) < 2 or len(outer) > 1 or outer == {""}:
            return fits, wrapper if fits else ""
        wrapper += outer.pop()


def _matches(
    place: str, entries: dict[str, Any], wanted: Mapping[str, Shape | None]
) -> Iterator[tuple[str, str]]:
    """The place and prefix of each wanted tensor that is there."""
    for name, value in entries.items():
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
            if name[start:] in wanted and wanted[name[start:]] in (
                None,
                getattr(value, "shape", 0),
            ):
                yield place, name[:start]


def _places(path: Path, saved: Any) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The keys that lead to a collection, each followed by a dot; its tensors; its other arrays."""
    ahead, seen = deque([("", saved)]), {id(saved)}
    for _ in range(_MAX_PLACES):
        place, node = ahead.popleft()
        children = _module_state(node) if _is_module(node) else _children(node)
        entries = {
            name: value
            for name, value in children.items()
            if isinstance(value, np.ndarray) or name.endswith("_extra_state")
        }
        others = {name: as_array(value) for name, value in children.items() if name not in entries}
        others = {name: array for name, array in others.items() if array is not None}
        if entries or others:
            uses = Counter(map(plain_name, entries))
            tensors = {plain_name(n) if uses[plain_name(n)] < 2 else n: entries[n] for n in entries}
            yield place, tensors, others
        for name, child in children.items():
            is_nested = isinstance(child, dict | list | tuple | Inert) and name not in others
            if is_nested and id(child) not in seen:
                seen.add(id(child))
                ahead.append((f"{place}{name}."[-_MAX_NAME_LENGTH:], child))
        if not ahead:
            return
    raise InputError(
        f"{path} has over {_MAX_PLACES} entries. "
        "Save only the weights, with torch.save(model.state_dict(), path)."
    )


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, Inert):
        node = node.entries or node.state
    if isinstance(node, list | tuple):
        # A longer list is a history, and not a model beside its optimiser.
        node = dict(enumerate(node[:16]))
    if not isinstance(node, dict):
        return {}
    return {str(name)[:_MAX_NAME_LENGTH]: child for name, child in node.items()}


def _is_module(node: Any) -> bool:
    return (
        isinstance(node, Inert)
        and isinstance(node.state, dict)
        and ("_modules" in node.state or node.module.startswith("__torch__"))
    )


def _module_state(module: Inert) -> dict[str, Any]:
    """What `state_dict` would give for a module that was pickled whole, or for TorchScript."""
    state: dict[str, Any] = {}
    ahead = [("", module)]
    for _ in range(_MAX_PLACES):
        prefix, node = ahead.pop()
        members = _children(node.state)
        if "_modules" in members:
            unsaved = members.get("_non_persistent_buffers_set", ())
            unsaved = [*chain(*unsaved.arguments)] if isinstance(unsaved, Inert) else unsaved
            groups = (_children(members.get(g)) for g in ("_parameters", "_buffers", "_modules"))
            members = {n: m for group in groups for n, m in group.items() if n not in unsaved}
        state |= {prefix + n: m for n, m in members.items() if isinstance(m, np.ndarray)}
        if len(prefix) < _MAX_NAME_LENGTH:
            ahead += [(f"{prefix}{n}.", m) for n, m in members.items() if _is_module(m)]
        if not ahead:
            break
    return state
