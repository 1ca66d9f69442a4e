"""Which files of a folder are the parts of one recording, and in what order."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

from policy_trt.errors import InputError

# ROS 1 ends an unfinished part in .active, and `rosbag reindex` keeps a copy with .orig in it.
PART = re.compile(
    r"(?P<stem>[^.].*?)(\.orig)?\.(mcap|db3|bag)(\.active|\.zstd?)?", re.IGNORECASE | re.DOTALL
)
_DATE_AND_TIME = re.compile(r"\d{4}([-_]\d\d){5}")
_COUNTED = (
    re.compile(r"(?P<name>.*)_(?P<number>\d+)"),
    re.compile(r"(?P<number>\d+)_(?P<name>.*)"),
)
_LISTED_PART = re.compile(rb"[\w.-]{1,255}\.(?:mcap|db3)")
# A recorder goes on in its next part at once, though its topics may overlap a little.
_LONGEST_PAUSE_S = 5.0
_LONGEST_OVERLAP_S = 0.5

Times = Callable[[Path], tuple[float, float] | None]


def parts_in(folder: Path, times: Times, warn: Callable[[str], None]) -> list[Path]:
    """By the recorder's numbers if there are any, which hold even if its clock was set."""
    parts: dict[str, Path] = {}
    # Of a part and its compressed or backed-up copy, the one with the shorter name is read.
    for file in sorted(folder.iterdir(), key=lambda file: (len(file.name), file.name)):
        if (match := PART.fullmatch(file.name)) and not file.is_dir():
            kept = parts.setdefault(match["stem"], file)
            if kept is not file:
                warn(f"{file} is taken for a copy of {kept.name}, and is left out.")
    if not parts:
        raise InputError(f"{folder} holds no .mcap, .db3 or .bag file. Give the bag's own folder.")
    numbered = _numbered(parts)
    for before, after in itertools.pairwise(sorted(numbered)):
        if after > before + 1:
            warn(f"A part is missing between {numbered[before]} and {numbered[after].name}.")
    # A recorder that is killed leaves no metadata.yaml, so the parts are not taken from it.
    for listing in folder.glob("metadata.yaml"):
        listed = {name.decode() for name in _LISTED_PART.findall(listing.read_bytes())}
        if missing := sorted(name for name in listed if Path(name).stem not in parts):
            warn(f"{listing} lists {', '.join(missing[:5])}, which is not there.")
    if numbered or len(parts) == 1:
        return [numbered[number] for number in sorted(numbered)] or list(parts.values())
    return _by_time(folder, list(parts.values()), times)


def _numbered(parts: dict[str, Path]) -> dict[int, Path]:
    """Empty unless the names differ only in a number of their own and in a date."""
    for pattern in _COUNTED:
        matches = [pattern.fullmatch(_DATE_AND_TIME.sub("date", stem)) for stem in parts]
        numbers = {int(m["number"]): f for m, f in zip(matches, parts.values(), strict=True) if m}
        if len(numbers) == len(parts) and len({m["name"] for m in matches if m}) == 1:
            return numbers
    return {}


def _by_time(folder: Path, files: list[Path], times: Times) -> list[Path]:
    spans = {file: span for file in files if (span := times(file))}
    ordered = sorted(spans, key=spans.__getitem__)
    for before, after in itertools.pairwise(ordered):
        if not -_LONGEST_OVERLAP_S <= spans[after][0] - spans[before][1] <= _LONGEST_PAUSE_S:
            raise InputError(
                f"{folder} holds several recordings: {after.name} does not begin where "
                f"{before.name} ends. Give one of them."
            )
    # Those that cannot be read stay, to be named when their turn comes.
    return ordered + [file for file in files if file not in spans]
