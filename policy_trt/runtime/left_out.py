"""What a checkpoint holds besides a network's weights, and whether the network needs it.

Only names can tell, so these are the words that trainers use.
"""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.shapes import Shape

log = logging.getLogger(__name__)

_MOST_LISTED = 12


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words.split())})(?![a-z])", re.IGNORECASE)


_FOR_TRAINING = _any_of(
    "critics? values? v vf q qf qnet memory_c target optim[a-z]* ema swa teacher privileged "
    "rewards? returns? ret advantages? gae rnd discriminator amp loss(es)? criterion metrics? "
    "schedulers? rng random ent_coef log_alpha temperature"
)
# The spread of an actor's exploration. Its mean is what flies.
_EXPLORATION = re.compile(r"log_?(std|sigma)|(action|noise)_?std|distribution|sigma", re.IGNORECASE)
_STATISTICS = _any_of(
    "(vec|obs)?norm(ali[sz](e|er|ation))? rms means? vars? variance std stddev mu scaler? "
    "whiten[a-z]* stats statistics preprocessor"
)
_EARLY_LAYERS = _any_of(
    "encoders? extractor features? backbone trunk stem memory rnn lstm gru cnns?"
)


def _parent(name: str) -> str:
    return name.rpartition(".")[0]


class LeftOut:
    """`arrays` are by their full names. `leave_out` holds the user's names or patterns."""

    def __init__(
        self, path: Path, arrays: Mapping[str, np.ndarray], leave_out: Collection[str]
    ) -> None:
        self._path, self._arrays, self._drawn_on = path, dict(arrays), set[str]()
        self._waived = {name for name in arrays for given in leave_out if _is_within(name, given)}
        for given in (g for g in leave_out if not any(_is_within(name, g) for name in arrays)):
            raise InputError(
                f"{path} has nothing to leave out at `{given[:80]}`. Check --leave-out."
            )

    def _is_harmless(self, name: str) -> bool:
        parent, _, leaf = name.rpartition(".")
        has_a_mean = any(
            f"{parent}.{m}".lstrip(".") in self._arrays for m in ("mean", "_mean", "mu")
        )
        is_a_spread = _EXPLORATION.search(name) or (
            leaf == "std" and not (has_a_mean or _STATISTICS.search(parent))
        )
        is_chosen = name in self._waived or parent in self._drawn_on
        return bool(is_chosen or is_a_spread or _FOR_TRAINING.search(name))

    def _are_statistics(self, name: str) -> bool:
        """Those of a batch normalisation belong to its layer, which has weights."""
        is_of_a_layer = f"{_parent(name)}.weight" in self._arrays
        return bool(_STATISTICS.search(name)) and not is_of_a_layer and not self._is_harmless(name)

    def take_statistics(self, missing: Mapping[str, Shape | None]) -> dict[str, np.ndarray]:
        """Those that the network lacks, where just one has the same last name and shape."""
        known, taken = list(filter(self._are_statistics, self._arrays)), {}
        for wanted, shape in missing.items():
            leaf = wanted.rpartition(".")[2]
            fitting = [
                n for n in known if f".{n}".endswith(f".{leaf}") and self._arrays[n].shape == shape
            ]
            if len(fitting) == 1:
                log.info("`%s` is taken from `%s`", wanted, one_line(fitting[0], 80))
                taken[wanted] = self._arrays.pop(fitting[0])
                self._drawn_on.add(_parent(fitting[0]) or ".")
        return taken

    def account_for(self, in_the_set: Collection[str], is_users_choice: bool) -> list[str]:
        """Names all of it, and refuses what seems needed. Returns the names `in_the_set` of the
        network's own weights that nothing explains, since they show another design.
        """
        unexplained = [name for name in self._arrays if not self._is_harmless(name)]
        if found := list(filter(self._are_statistics, unexplained)):
            shapes = {name.rpartition(".")[2]: list(self._arrays[name].shape) for name in found[:4]}
            held = one_line(", ".join(f"`{name}` {shape}" for name, shape in shapes.items()), 200)
            remedy = f"Give the model buffers of the same names and shapes ({held}) and apply them"
            if not any(self._arrays[name].size for name in found):
                remedy = "They are in a file of their own: put it beside this one"
            raise InputError(
                f"{self._path} has {_listed(found)}: it seems that statistics normalised the "
                f"network's inputs, and without them it would act wrongly. {remedy}, or pass "
                f"--leave-out {_groups(found)[0]}."
            )
        foreign = [name for name in unexplained if name in in_the_set]
        early = [name for name in unexplained if _EARLY_LAYERS.search(name) and name not in foreign]
        if early and not is_users_choice:
            raise InputError(
                f"{self._path} holds {_listed(early)}, which may feed this network. Add those "
                f"layers to the model, or pass --leave-out {_groups(early)[0]}."
            )
        if rest := [name for name in self._arrays if name not in foreign]:
            log.info("Left out of %s: %s.", self._path.name, _listed(rest))
        return foreign


def _is_within(name: str, given: str) -> bool:
    return fnmatchcase(f".{name}.", f"*.{given.strip('.')}.*")


def _groups(names: Iterable[str]) -> list[str]:
    """Each name up to its layer's number, or to its module."""
    heads = (re.split(r"\.\d+(?=\.|$)|\.(?:weight|bias)$", name, maxsplit=1)[0] for name in names)
    return list(dict.fromkeys(_parent(h) if _STATISTICS.search(_parent(h)) else h for h in heads))


def _listed(names: Iterable[str]) -> str:
    groups = _groups(names)
    # A large model's layers are named by the modules that hold them.
    while len(groups) > _MOST_LISTED and (depth := max(name.count(".") for name in groups)):
        groups = list(dict.fromkeys(".".join(name.split(".")[:depth]) for name in groups))
    more = f" and {len(groups) - _MOST_LISTED} more" * (len(groups) > _MOST_LISTED)
    return ", ".join(f"`{one_line(name, 60)}`" for name in groups[:_MOST_LISTED]) + more
