"""One MCAP file of a flight log."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from policy_trt.errors import UnavailableError
from policy_trt.extras import require
from policy_trt.recordings import calls
from policy_trt.recordings.ros_messages import Message, standard_types

_PURPOSE = "The flight log"
_CHUNK_BYTES = 1 << 20


def mcap_writer() -> Any:
    """Raises UnavailableError unless all that a log needs is installed."""
    writer = require("mcap.writer", _PURPOSE)
    if not hasattr(writer.Writer, "flush"):
        raise UnavailableError(f"{_PURPOSE} needs mcap 1.5 or later: run `pip install -U mcap`.")
    standard_types(_PURPOSE)
    return writer


@cache
def _definition(kind: str) -> bytes:
    return str(standard_types(_PURPOSE).generate_msgdef(kind, ros_version=2)[0]).encode()


class LogFile:
    """It is locked while it is written, and never replaces another file. Raises OSError."""

    def __init__(
        self, path: Path, opening: dict[str, str], chunk_bytes: int = _CHUNK_BYTES
    ) -> None:
        self.path, writer, self._channels = path, mcap_writer(), dict[str, int]()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = path.open("xb")
        try:
            # Some network file systems have no locks.
            with suppress(OSError):
                fcntl.flock(self._stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # LZ4 takes the least time of what every reader knows.
            chunks = min(chunk_bytes, _CHUNK_BYTES), writer.CompressionType.LZ4
            self._writer = writer.Writer(self._stream, *chunks)
            self._writer.start(profile="ros2")
            self._writer.add_metadata(calls.OPENING, opening)
            self.sync()
        except OSError:
            self.close()
            path.unlink()
            raise

    @property
    def size(self) -> int:
        return self._stream.tell()

    def write(self, time_ns: int, messages: Iterable[tuple[str, Message]]) -> None:
        for topic, (kind, data) in messages:
            channel = self._channels.get(topic) or self._add_channel(topic, kind)
            self._writer.add_message(channel, time_ns, data, time_ns)

    def sync(self) -> None:
        self._writer.flush()
        self._stream.flush()
        # Drones are switched off by pulling the battery.
        os.fsync(self._stream.fileno())

    def finish(self, closing: dict[str, str]) -> None:
        self._writer.flush()
        self._writer.add_metadata(calls.CLOSING, closing)
        self._writer.finish()
        self._stream.flush()
        os.fsync(self._stream.fileno())
        self.close()

    def close(self) -> None:
        # On a full disk, closing fails again on the bytes that could not be written.
        with suppress(OSError):
            self._stream.close()

    def _add_channel(self, topic: str, kind: str) -> int:
        schema = self._writer.register_schema(kind, "ros2msg", _definition(kind))
        qos = {"offered_qos_profiles": ""}
        self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, qos)
        return self._channels[topic]
