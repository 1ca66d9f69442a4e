"""An MCAP file, read from front to back, which needs no index and so survives a kill."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from policy_trt.extras import require
from policy_trt.recordings.bag_file import Record, Topic, WholeReads, ros2_name

_PURPOSE = "Reading MCAP"


class McapFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._kinds = require("mcap.records", _PURPOSE)
        self._stream_reader = require("mcap.stream_reader", _PURPOSE).StreamReader
        # Metadata is gathered as its records are passed.
        self.metadata: dict[str, dict[str, str]] = {}

    def leading_metadata(self) -> dict[str, dict[str, str]]:
        """The metadata that directly follows the header."""
        for _ in islice(self._all_records(), 2):
            pass
        return self.metadata

    def closing_metadata(self) -> dict[str, str]:
        """The last record, by the index. It is empty for a file that was left unfinished."""
        with suppress(Exception), WholeReads(self.path) as stream:
            *_, last = require("mcap.reader", _PURPOSE).SeekingReader(stream).iter_metadata()
            return dict(last.metadata)
        return {}

    def topics(self) -> Iterator[Topic]:
        yield from self._indexed_topics() or (topic for topic, _ in self._messages())

    def records(self, names: set[str]) -> Iterator[Record]:
        for topic, message in self._messages():
            if topic.name in names:
                yield topic, message.log_time, message.data

    def _indexed_topics(self) -> list[Topic]:
        # Whatever is wrong with the summary, a pass over the messages tells the same.
        with suppress(Exception), WholeReads(self.path) as stream:
            summary = require("mcap.reader", _PURPOSE).SeekingReader(stream).get_summary()
            counts = summary.statistics.channel_message_counts
            used = [summary.channels[number] for number, count in counts.items() if count]
            return [topic for channel in used if (topic := _topic(channel, summary.schemas))]
        return []

    def _all_records(self) -> Iterator[Any]:
        with WholeReads(self.path) as stream:
            for record in self._stream_reader(stream, validate_crcs=True).records:
                if isinstance(record, self._kinds.Metadata):
                    self.metadata[record.name] = record.metadata
                yield record

    def _messages(self) -> Iterator[tuple[Topic, Any]]:
        schemas: dict[int, Any] = {}
        topics: dict[int, Topic | None] = {}
        for record in self._all_records():
            if isinstance(record, self._kinds.Message):
                if topic := topics[record.channel_id]:
                    yield topic, record
            elif isinstance(record, self._kinds.Schema):
                schemas[record.id] = record
            elif isinstance(record, self._kinds.Channel):
                topics[record.id] = _topic(record, schemas)
            elif isinstance(record, self._kinds.DataEnd):
                return


def _topic(channel: Any, schemas: dict[int, Any]) -> Topic | None:
    """A channel's topic, or None if it does not carry ROS messages."""
    schema = schemas.get(channel.schema_id)
    if schema is None or channel.message_encoding not in ("cdr", "ros1"):
        return None
    definition = schema.data.decode(errors="replace")
    return Topic(channel.topic, ros2_name(schema.name), channel.message_encoding, definition)
