"""A ROS 2 bag's SQLite file. `rosbags` would refuse one that a crash has cut off."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from policy_trt.recordings.bag_file import Record, Topic


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def topics(self) -> Iterator[Topic]:
        with self._open() as database:
            topics = _topics(database)
            for (number,) in database.execute("SELECT topic_id FROM messages ORDER BY id"):
                if number in topics:
                    yield topics[number]

    def records(self, names: set[str]) -> Iterator[Record]:
        with self._open() as database:
            topics = {n: topic for n, topic in _topics(database).items() if topic.name in names}
            query = (
                "SELECT topic_id, timestamp, data FROM messages "
                f"WHERE topic_id IN ({', '.join('?' * len(topics))}) ORDER BY id"
            )
            for number, time, data in database.execute(query, list(topics)):
                yield topics[number], int(time), data

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # A killed recorder leaves its newest messages in the -wal file, which `immutable` skips.
        has_wal = self.path.with_name(f"{self.path.name}-wal").exists()
        mode = "mode=ro&vfs=unix-none" if has_wal else "immutable=1"
        uri = f"{self.path.resolve().as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            # Alone and without locks, SQLite needs no -shm file, which read-only media refuse.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            # With this pragma SQLite accepts a file shorter than its header says, still read-only.
            database.execute("PRAGMA writable_schema = ON")
            yield database


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    # Humble stores no definitions.
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(database.execute(query))
    rows = database.execute("SELECT id, name, type FROM topics WHERE serialization_format = 'cdr'")
    return {n: Topic(name, kind, "cdr", definitions.get(kind, "")) for n, name, kind in rows}
