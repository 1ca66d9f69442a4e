"""Any recording, as one stream of messages: ROS 2 (MCAP, SQLite) or ROS 1, whole or cut off."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from policy_trt.errors import InputError, one_line
from policy_trt.extras import require
from policy_trt.recordings import mcap_file, ros1_file, sqlite_file
from policy_trt.recordings.bag_file import MAX_RECORD_BYTES, BagFile, Record, Topic
from policy_trt.recordings.ros_messages import standard_types

_PURPOSE = "Replay"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_FORMATS: dict[bytes, Callable[[Path], BagFile]] = {
    mcap_file.MAGIC: mcap_file.McapFile,
    sqlite_file.MAGIC: sqlite_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}
_SUFFIXES = (".mcap", ".db3", ".bag")
_IDL_HEADING = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)


class Bag:
    """The files of one recording. Damage goes to `warn`, and what can be read is still given."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        for module in ("rosbags", "mcap"):
            require(module, _PURPOSE)
        self.path, self.warn = path, warn
        paths = _files_of(path)
        # A recorder that is killed just after starting a new file leaves it empty.
        self.files = [_open(file) for file in [p for p in paths if p.stat().st_size] or paths]
        self._decoders: dict[Topic, Callable[[bytes], Any]] = {}

    @cached_property
    def topics(self) -> list[Topic]:
        found: dict[tuple[str, str], Topic] = {}
        for file in self.files:
            # Reading the messages will report the damage.
            with suppress(Exception):
                for topic in file.topics():
                    found.setdefault((topic.name, topic.kind), topic)
        if not found:
            raise InputError(
                f"{self.path} holds no ROS message that can be read: it is empty, or cut off "
                "near its start. Copy or record it again."
            )
        return [found[key] for key in sorted(found)]

    def records(self, names: set[str]) -> Iterator[Record]:
        for file in self.files:
            try:
                yield from file.records(names)
            except Exception as error:  # Each format and compressor has errors of its own.
                self.warn(
                    f"{file.path} is cut off or damaged ({one_line(error, 100)}). "
                    "What comes before that is replayed."
                )

    def decoder(self, topic: Topic) -> Callable[[bytes], Any]:
        """What turns the topic's bytes into a message, or raises InputError."""
        if topic not in self._decoders:
            self._decoders[topic] = _decoder(topic)
        return self._decoders[topic]


def _files_of(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a flight log, a ROS 2 bag or a ROS 1 bag.")
    if not path.is_dir():
        return [path]
    # metadata.yaml is not read: a recorder that is killed leaves none.
    files = [file for file in path.iterdir() if file.suffix in _SUFFIXES and file.is_file()]
    files = files or sorted(path.glob("*.zstd"))[:1]
    if not files:
        raise InputError(f"{path} holds no .mcap, .db3 or .bag file. Give the bag's own folder.")
    parts = [re.fullmatch(r"(.*?)(?:_(\d+))?", file.stem, re.DOTALL) for file in files]
    if len({part[1] for part in parts if part}) > 1:
        raise InputError(
            f"{path} holds several recordings, such as {max(files).name}. Give one of them."
        )
    # Parts are numbered without leading zeros.
    return sorted(files, key=lambda file: (len(file.stem), file.stem))


def _open(path: Path) -> BagFile:
    start = b""
    if path.is_file():
        with path.open("rb") as stream:
            start = stream.read(16)
    for magic, open_file in _FORMATS.items():
        if start.startswith(magic):
            return open_file(path)
    if start.startswith(_ZSTD_MAGIC):
        raise InputError(f"{path} is compressed as a whole. Unpack it first with `zstd -d`.")
    raise InputError(f"{path} is not MCAP, a ROS 2 SQLite bag or a ROS 1 bag. Check the path.")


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
