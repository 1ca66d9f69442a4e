"""A ROS 1 bag, read from front to back.

`rosbags` would refuse a bag that a crash left without its index, and holds an entry in memory for
every message.
"""

import bz2
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from policy_trt.recordings.bag_file import MAX_RECORD_BYTES, Record, Topic, WholeReads, ros2_name

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"

Fields = dict[bytes, bytes]


class Ros1File:
    def __init__(self, path: Path) -> None:
        self.path = path

    def topics(self) -> Iterator[Topic]:
        yield from self._indexed_topics() or (topic for topic, _, _ in self._messages())

    def records(self, names: set[str]) -> Iterator[Record]:
        return (record for record in self._messages() if record[0].name in names)

    def _indexed_topics(self) -> list[Topic]:
        with suppress(EOFError, KeyError, ValueError), WholeReads(self.path) as stream:
            index_position = _index_position(stream)
            if index_position:
                stream.seek(index_position)
                entries = _entries(stream, stream.size)
                return [_topic(*entry) for entry in entries if entry[0][b"op"] == _CONNECTION]
        return []

    def _messages(self) -> Iterator[Record]:
        topics: dict[bytes, Topic] = {}
        with WholeReads(self.path) as stream:
            index_position = _index_position(stream)
            for header, data in _entries(stream, index_position or stream.size):
                if header[b"op"] == _CONNECTION:
                    topics[header[b"conn"]] = _topic(header, data)
                elif header[b"op"] == _MESSAGE:
                    time = _number(header[b"time"][:4]) * 10**9 + _number(header[b"time"][4:])
                    yield topics[header[b"conn"]], time, data
        if not index_position:
            raise EOFError("its recorder never closed it")


def _number(content: bytes) -> int:
    return int.from_bytes(content, "little")


def _block(stream: BinaryIO) -> bytes:
    return stream.read(_number(stream.read(4)))


def _fields(content: bytes) -> Fields:
    stream, fields = io.BytesIO(content), {}
    while stream.tell() < len(content):
        name, _, value = _block(stream).partition(b"=")
        fields[name] = value
    return fields


def _index_position(stream: BinaryIO) -> int:
    """Where the bag's header says that the index starts, or zero if the bag was not closed."""
    stream.seek(len(MAGIC))
    header, _ = _fields(_block(stream)), _block(stream)
    return _number(header[b"index_pos"])


def _entries(stream: BinaryIO, end: int) -> Iterator[tuple[Fields, bytes]]:
    while stream.tell() < end:
        header = _fields(_block(stream))
        if header[b"op"] != _CHUNK:
            yield header, _block(stream)
        elif header[b"compression"] == b"none":
            # Step inside the chunk. Its length is no guide: a killed bag's last chunk gives zero.
            stream.read(4)
        else:
            content = _inflate(header[b"compression"], _block(stream), _number(header[b"size"]))
            yield from _entries(io.BytesIO(content), len(content))


def _inflate(compression: bytes, content: bytes, size: int) -> bytes:
    import lz4.frame

    inflaters = {b"bz2": bz2.BZ2Decompressor, b"lz4": lz4.frame.LZ4FrameDecompressor}
    inflated: bytes = inflaters[compression]().decompress(content, min(size, MAX_RECORD_BYTES))
    if len(inflated) != size:
        raise EOFError("a chunk is shorter than it says")
    return inflated


def _topic(header: Fields, data: bytes) -> Topic:
    fields = _fields(data)
    kind, definition = fields[b"type"].decode(), fields[b"message_definition"]
    return Topic(
        header[b"topic"].decode(), ros2_name(kind), "ros1", definition.decode(errors="replace")
    )
