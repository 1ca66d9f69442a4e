"""Finding a network's weights among whatever else a trainer saved with them.

Trainers nest and prefix weights in endless ways, so no list of them is kept. A set of weights is
any place in the file where the names that the network wants occur under one prefix.
"""

import logging
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.file_kinds import Kind, kind_of
from policy_trt.runtime.shapes import Shape
from policy_trt.runtime.torch_archive import MAX_ARCHIVE_BYTES, Inert, from_bfloat16, read_archive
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


def find_weights(
    path: Path, saved: Any, wanted: Mapping[str, Shape | None], key: str | None = None
) -> dict[str, Any]:
    """The set that best fits the `wanted` names and shapes, or the one at `key`.

    If none fits, the largest is given, so that the caller can say what is wrong with it.
    """
    places = dict(_places(path, saved))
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
    return {wrapper + name: value for name, value in entries.items() if name not in _COUNTERS}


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


def _places(path: Path, saved: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each collection of named tensors, and the keys that lead to it, each followed by a dot."""
    ahead, seen = deque([("", saved)]), {id(saved)}
    for _ in range(_MAX_PLACES):
        place, node = ahead.popleft()
        children = _module_state(node) if _is_module(node) else _children(node)
        entries = {
            name: value
            for name, value in children.items()
            if isinstance(value, np.ndarray) or name.endswith("_extra_state")
        }
        if entries:
            uses = Counter(map(plain_name, entries))
            yield (
                place,
                {plain_name(n) if uses[plain_name(n)] < 2 else n: entries[n] for n in entries},
            )
        for name, child in children.items():
            if isinstance(child, dict | list | tuple | Inert) and id(child) not in seen:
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
        node = node.entries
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
