"""The parts of flight logs in a folder, in an order that does not depend on any clock."""

import fcntl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from policy_trt.recordings import calls
from policy_trt.recordings.mcap_file import McapFile


@dataclass(frozen=True, order=True)
class Part:
    serial: int  # of its flight, among those in the folder
    flight: str
    number: int
    path: Path
    vehicle_name: str
    # It is neither a copy nor renamed, so the black box may drop it.
    is_as_written: bool
    follows_on: bool  # from the part before it, with no call lost

    @classmethod
    def at(cls, path: Path) -> "Part | None":
        with suppress(Exception):  # Whatever cannot be read is none of ours.
            opening = McapFile(path).leading_metadata()[calls.OPENING]
            return cls(
                int(opening["serial"]),
                opening["flight"],
                int(opening["part"]),
                path,
                opening["vehicle_name"],
                opening["written_as"] == ascii(str(path.absolute())) and not path.is_symlink(),
                opening["follows_on"] == "true",
            )
        return None

    def is_being_written(self) -> bool:
        with self.path.open("rb") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return False


def all_parts(folder: Path) -> list[Part]:
    """The oldest first."""
    return sorted(filter(None, map(Part.at, filter(Path.is_file, folder.glob("*.mcap")))))


def parts_of_the_flight(path: Path, warn: Callable[[str], None]) -> list[Path]:
    """A part and those that follow on, or the end of a folder's newest flight. None for a bag."""
    first = Part.at(path) if path.is_file() else None
    found = all_parts(path if path.is_dir() else path.parent) if first or path.is_dir() else []
    if not (known := first or (found and found[-1])):
        return []
    parts = {part.number: part for part in found if part.flight == known.flight}
    parts[known.number] = known
    start = end = known.number
    while end + 1 in parts and parts[end + 1].follows_on:
        end += 1
    while not first and start - 1 in parts and parts[start].follows_on:
        start -= 1
    if max(parts) > end or (not first and min(parts) < start):
        other = parts[max(parts) if first else min(parts)].path.name
        warn(f"This flight has a gap. Give {other} to see what lies beyond it.")
    if not first and len({part.flight for part in found}) > 1:
        warn(f"{path} holds several flights. This is the newest, from {parts[start].path.name}.")
    return [parts[number].path for number in range(start, end + 1)]
