"""Any recording, as one stream of messages: ROS 2 (MCAP, SQLite) or ROS 1, whole or cut off."""

import errno
import math
import re
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.file_kinds import Kind, kind_of, refuse_other_kinds
from policy_trt.recordings.bag_file import MAX_RECORD_BYTES, BagFile, Record, Topic
from policy_trt.recordings.bag_parts import parts_in
from policy_trt.recordings.log_parts import parts_of_the_flight
from policy_trt.recordings.mcap_file import McapFile
from policy_trt.recordings.ros1_file import Ros1File
from policy_trt.recordings.ros_messages import standard_types
from policy_trt.recordings.sqlite_file import SqliteFile
from policy_trt.storage import scratch_in

_PURPOSE = "Replay"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_FORMATS: dict[Kind | None, Callable[[Path], BagFile]] = {
    Kind.MCAP: McapFile,
    Kind.SQLITE: SqliteFile,
    Kind.ROS1_BAG: Ros1File,
}
_MAX_UNPACKED_BYTES = 256 << 30
_IDL_HEADING = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)


class Bag:
    """The files of one recording. Damage goes to `warn`, and what can be read is still given."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        for module in ("rosbags", "mcap"):
            require(module, _PURPOSE)
        self.path, self.warn = path, warn
        self._decoders: dict[Topic, Callable[[bytes], Any]] = {}
        self._opened: dict[Path, BagFile] = {}
        self._scratch = ExitStack()
        weakref.finalize(self, self._scratch.close)
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a flight log, or a ROS 2 or ROS 1 bag.")
        if parts := parts_of_the_flight(path, warn):
            self.parts = parts
        elif path.is_dir():
            self.parts = parts_in(path, self._times, warn)
        else:
            self.parts = [path]
            self.open(path)

    def open(self, part: Path) -> BagFile:
        """The last part stays open, so at most one is kept unpacked."""
        if part not in self._opened:
            self._opened = {}
            self._scratch.close()
            refuse_other_kinds(part, "a recording", Kind.ZSTD, *filter(None, _FORMATS))
            content = self._unpacked(part) if kind_of(part) is Kind.ZSTD else part
            if kind_of(content) not in _FORMATS:
                raise InputError(
                    f"{part} is not MCAP, a ROS 2 SQLite bag or a ROS 1 bag", "Check the path."
                )
            self._opened = {part: _FORMATS[kind_of(content)](content)}
        return self._opened[part]

    def _unpacked(self, part: Path) -> Path:
        import zstandard

        copy = self._scratch.enter_context(scratch_in(Path(tempfile.gettempdir()))) / part.stem
        with part.open("rb") as packed, copy.open("wb") as unpacked:
            reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            # The format's own reader reports what is missing after any damage.
            with suppress(zstandard.ZstdError):
                while unpacked.tell() < _MAX_UNPACKED_BYTES and (block := reader.read1(1 << 17)):
                    unpacked.write(block)
        return copy

    @cached_property
    def topics(self) -> list[Topic]:
        found: dict[tuple[str, str], Topic] = {}
        for part in self.parts:
            # Reading the messages will report the damage.
            with _surviving_damage(part):
                for topic in self.open(part).topics():
                    found.setdefault((topic.name, topic.kind), topic)
        if not found:
            raise InputError(
                f"{self.path} holds no ROS message that can be read: it is empty, or cut off "
                "near its start. Copy or record it again."
            )
        return [found[key] for key in sorted(found)]

    def records(self, names: set[str]) -> Iterator[Record]:
        for part in self.parts:
            with _surviving_damage(part, self.warn):
                yield from self.open(part).records(names)

    def _times(self, part: Path) -> tuple[float, float] | None:
        """When a part begins and ends, in seconds; None if nothing in it can be read."""
        names: set[str] = set()
        first, last = math.inf, -math.inf
        with _surviving_damage(part):
            names.update(topic.name for topic in self.open(part).topics())
        with _surviving_damage(part):
            for _, time, _ in self.open(part).records(names):
                first, last = min(first, time * 1e-9), max(last, time * 1e-9)
        return (first, last) if first <= last else None

    def decoder(self, topic: Topic) -> Callable[[bytes], Any]:
        """What turns the topic's bytes into a message, or raises InputError."""
        if topic not in self._decoders:
            self._decoders[topic] = _decoder(topic)
        return self._decoders[topic]


@contextmanager
def _surviving_damage(part: Path, warn: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        warn(f"{error.cause}. It is left out, and the other parts are used.")
    except Exception as error:  # Each format and compressor has errors of its own.
        if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOSPC:
            raise
        warn(
            f"{part} is cut off or damaged ({one_line(error, 100)}). "
            "What comes before that is used."
        )


def _decoder(topic: Topic) -> Callable[[bytes], Any]:
    store = _types_for(topic)
    deserialise = store.deserialize_cdr if topic.encoding == "cdr" else store.deserialize_ros1

    def decode(data: bytes) -> Any:
        try:
            if topic.encoding == "cdr" and data.startswith(_ZSTD_MAGIC):
                import zstandard

                data = zstandard.decompress(data, MAX_RECORD_BYTES)
            return deserialise(data, topic.kind)
        except Exception as error:  # The generated parsers raise what their input provokes.
            raise InputError(
                f"A message on {topic.name} is not a sound {topic.kind}. Check its publisher."
            ) from error

    return decode


def _types_for(topic: Topic) -> Any:
    """A store for this topic alone: two topics may define one type differently."""
    typesys = require("rosbags.typesys", _PURPOSE)
    if topic.encoding == "cdr":
        standard = standard_types(_PURPOSE)
        # The standard types that replay reads have not changed since Foxy.
        if topic.kind in standard.types:
            return standard
    if not topic.definition.strip():
        raise InputError(
            f"The bag does not define {topic.kind}, the type of {topic.name}. "
            "Record with `ros2 bag record -s mcap`, which stores definitions."
        )
    store = typesys.get_typestore(typesys.Stores.EMPTY)
    try:
        if _IDL_HEADING.match(topic.definition):
            for part in _IDL_HEADING.split(topic.definition)[1:]:
                store.register(typesys.get_types_from_idl(part))
        else:
            store.register(typesys.get_types_from_msg(topic.definition, topic.kind))
    except Exception as error:
        raise InputError(
            f"The bag's definition of {topic.kind} cannot be read ({one_line(error, 100)}). "
            "Record it again, or choose another topic."
        ) from error
    return store
