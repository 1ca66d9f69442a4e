"""What the readers of each file format share."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

# No sound record comes near this size, and a damaged length must not be allocated.
MAX_RECORD_BYTES = 1 << 30


@dataclass(frozen=True)
class Topic:
    name: str
    kind: str  # as ROS 2 spells it: sensor_msgs/msg/Image
    encoding: Literal["cdr", "ros1"]
    definition: str = ""


# The topic, when it was received in nanoseconds, and the serialised message.
Record = tuple[Topic, int, bytes]


class BagFile(Protocol):
    """A reader that streams from the front, and raises its format's own error at any damage."""

    path: Path

    def topics(self) -> Iterator[Topic]:
        """The topics that have messages, some of them more than once."""

    def records(self, names: set[str]) -> Iterator[Record]:
        """The messages of the named topics, in the order they were written."""


class WholeReads(io.BufferedReader):
    """A file whose reads are never short, so that half a message is not taken for a whole one."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= min(self.size - self.tell(), MAX_RECORD_BYTES):
            raise EOFError("it ends in the middle of a record")
        return super().read(size)


def ros2_name(kind: str) -> str:
    package, _, name = kind.rpartition("/")
    return kind if "/" in package else f"{package}/msg/{name}"
