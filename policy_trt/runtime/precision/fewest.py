"""How few of a model's suspect layers must stay FP32, found with few tries."""

from collections.abc import Callable, Sequence
from typing import TypeVar

# The names of the nodes that make up one layer.
Layer = Sequence[str]
Suspect = TypeVar("Suspect")


def fewest(suspects: Sequence[Suspect], mends: Callable[[list[Suspect]], bool]) -> list[Suspect]:
    """The shortest head of `suspects` that mends the model, by doubling and then halving."""
    failing, count = 0, 1
    while suspects and not mends(list(suspects[:count])):
        if count >= len(suspects):
            return []
        failing, count = count, min(2 * count, len(suspects))
    while count - failing > 1:
        middle = (failing + count) // 2
        failing, count = (failing, middle) if mends(list(suspects[:middle])) else (middle, count)
    return list(suspects[:count])
