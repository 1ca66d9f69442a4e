"""A flight log's MCAP file, which never grows past its limit."""

import os
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path

from policy_trt.errors import InputError, UnavailableError
from policy_trt.extras import require
from policy_trt.recordings import calls
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_topics import LogTopics
from policy_trt.recordings.ros_messages import nanoseconds, standard_types
from policy_trt.settings import PilotSettings

_PURPOSE = "The flight log"
_CHUNK_BYTES = 4 << 20
# Upper bounds on what MCAP adds: definitions and the summary; a chunk's index; a message's.
_FIXED_BYTES, _BYTES_PER_CHUNK, _BYTES_PER_MESSAGE = 64_000, 256, 64


class LogFile:
    def __init__(
        self, folder: Path, max_bytes: int, opening: dict[str, str], settings: PilotSettings
    ) -> None:
        writer = require("mcap.writer", _PURPOSE)
        if not hasattr(writer.Writer, "flush"):
            raise UnavailableError(
                f"{_PURPOSE} needs mcap 1.5 or later: run `pip install -U mcap`."
            )
        self._store = standard_types(_PURPOSE)
        self._topics = LogTopics(self._store, opening["vehicle_name"], settings)
        self._max_bytes = max_bytes
        self._channels: dict[str, int] = {}
        self._pending_bytes = self._chunks = 0
        # A drone without a clock battery starts at the same time every day, hence the suffix.
        stem = time.strftime("flight_%Y%m%d_%H%M%S", time.gmtime())
        name = re.findall(r"\w+", opening["vehicle_name"])
        self.path = folder.expanduser() / f"{'_'.join([stem, *name, uuid.uuid4().hex[:6]])}.mcap"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._stream = self.path.open("xb")
            # Chunks end only in `_end_chunk`, so that they can be counted.
            self._writer = writer.Writer(self._stream, chunk_size=1 << 40)
            self._writer.start(profile="ros2")
            self._writer.add_metadata(calls.OPENING, opening)
            self._stream.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write a flight log in {folder}: {error.strerror}. "
                "Set log_folder to a writable folder with free space."
            ) from error

    def write(self, call: Call) -> bool:
        """Write all of the call, or none of it if it does not fit."""
        records = [
            (topic, message.__msgtype__, self._store.serialize_cdr(message, message.__msgtype__))
            for topic, message in self._topics.messages_of(call)
        ]
        # Compression makes noise slightly longer.
        size = sum(len(data) * 129 // 128 + _BYTES_PER_MESSAGE for _, _, data in records)
        if self._pending_bytes > _CHUNK_BYTES or not self._has_room(size):
            self._end_chunk()
        if not self._has_room(size):
            return False
        stamp = nanoseconds(call.now)
        for topic, kind, data in records:
            self._writer.add_message(self._channel(topic, kind), stamp, data, stamp)
        self._pending_bytes += size
        return True

    def sync(self) -> None:
        self._end_chunk()
        # Drones are switched off by pulling the battery.
        os.fsync(self._stream.fileno())

    def finish(self, closing: dict[str, str]) -> None:
        self._end_chunk()
        self._writer.add_metadata(calls.CLOSING, closing)
        self._writer.finish()
        self._stream.flush()
        os.fsync(self._stream.fileno())

    def close(self) -> None:
        # On a full disk, closing fails again on the bytes that could not be written.
        with suppress(OSError):
            self._stream.close()

    def _has_room(self, size: int) -> bool:
        reserved = _FIXED_BYTES + self._chunks * _BYTES_PER_CHUNK + self._pending_bytes
        return self._stream.tell() + reserved + size <= self._max_bytes

    def _end_chunk(self) -> None:
        if self._pending_bytes:
            self._writer.flush()
            self._pending_bytes, self._chunks = 0, self._chunks + 1

    def _channel(self, topic: str, kind: str) -> int:
        if topic not in self._channels:
            definition, _ = self._store.generate_msgdef(kind, ros_version=2)
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            qos = {"offered_qos_profiles": ""}
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, qos)
        return self._channels[topic]
