"""A flight log in parts, of which the oldest make room for the newest."""

import errno
import json
import logging
import math
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from policy_trt.errors import InputError, one_line
from policy_trt.recordings import calls
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_file import LogFile, mcap_writer
from policy_trt.recordings.log_parts import Part, all_parts
from policy_trt.recordings.mcap_file import McapFile
from policy_trt.recordings.ros_messages import Message, nanoseconds

log = logging.getLogger(__name__)

# Unless an allowance is set, it is this share of the disk, up to this size.
_SHARE, _MOST_BYTES = 0.1, 10**10
# This share of the disk is left free for others, up to this size.
_SPARED, _MOST_SPARED = 0.02, 500 * 10**6
_PARTS, _LARGEST_PART, _SMALLEST_PART = 12, 200 * 10**6, 20_000
RETRY_S = 5.0
_MOVING_M_S = 0.5


def usual_folder() -> Path:
    """Beside ROS's own logs."""
    home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    return Path(os.environ.get("ROS_LOG_DIR") or home / "log").expanduser() / "policy_trt"


class BlackBox:
    """It drops only what this vehicle's black box wrote, and that only to keep to its allowance.

    On a full disk it gives up its own flight's oldest parts, and otherwise waits for room.
    """

    def __init__(self, folder: Path, max_mb: int, opening: dict[str, str]) -> None:
        mcap_writer()
        self._folder, self._opening, self._allowance = folder.absolute(), opening, max_mb * 10**6
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(
                    f"Cannot write a flight log in {folder}: {error.strerror}. "
                    "Set log_folder to a writable folder."
                ) from error
        # A drone without a clock battery starts at the same time every day, hence the suffix.
        began, name = time.strftime("%Y%m%d_%H%M%S", time.gmtime()), opening["vehicle_name"]
        self._flight = "_".join(["flight", began, *re.findall(r"\w+", name), uuid.uuid4().hex[:6]])
        self.path = self._folder / f"{self._flight}.mcap"
        self.is_recording = True
        self._file: LogFile | None = None
        self._serial = self._number = self._part_bytes = 0
        self._retries_at, self._has_moved = -math.inf, False
        # What a part must say for itself, since those before it may go.
        self._context: dict[str, str] = {}
        try:
            self._begin_a_part()
        except OSError as error:
            self._pause(error)

    def write(self, call: Call, messages: Iterable[tuple[str, Message]]) -> None:
        try:
            # A part begins with a reading, and so never between a reading and its plan.
            if self._file and self._file.size > self._part_bytes * (
                1 if call.method in calls.READINGS else 1.2
            ):
                self.finish({"ending": "continued"})
            if self._file is None and time.monotonic() >= self._retries_at:
                self._begin_a_part()
            if self._file:
                self._file.write(nanoseconds(call.now), messages)
        except OSError as error:
            self._pause(error)
        self._note(call)

    def _note(self, call: Call) -> None:
        if call.new_status:
            self._context["status"] = json.dumps(calls.status_fields(call.new_status))
        if call.method == "set_goal":
            self._context["goal"] = calls.encode(call)
        elif call.method == "receive_odometry" and not self._has_moved:
            self._has_moved = not math.hypot(*call.arguments[0].velocity_world) < _MOVING_M_S
        self._has_moved |= bool(call.choice and call.choice.path)

    def sync(self) -> None:
        try:
            if self._file:
                self._file.sync()
        except OSError as error:
            self._pause(error)

    def finish(self, closing: dict[str, str]) -> None:
        if self._file:
            self._file.finish(closing | {"idle": json.dumps(not self._has_moved)})
            self._file = None

    def _pause(self, error: OSError) -> None:
        if self._file:
            self._file.close()
        if self.is_recording:
            log.warning(
                "Recording in %s has paused (%s). It goes on once the disk has room and works.",
                *(self._folder, one_line(error.strerror or error, 200)),
            )
        self._file, self.is_recording = None, False
        self._retries_at = time.monotonic() + RETRY_S

    def _begin_a_part(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        found = all_parts(self._folder)
        self._serial = self._serial or 1 + max((part.serial for part in found), default=0)
        name = self._opening["vehicle_name"]
        self._make_room(
            [part for part in found if part.is_as_written and part.vehicle_name == name]
        )
        number = self._number + 1
        path = self._folder / f"{self._flight}_{number:04}.mcap" if number > 1 else self.path
        place = {
            "flight": self._flight,
            "serial": str(self._serial),
            "part": str(number),
            "written_as": ascii(str(path)),
            "follows_on": json.dumps(self.is_recording),
        }
        self._file = LogFile(path, self._opening | self._context | place, self._part_bytes // 4)
        self._number, self.is_recording, self._has_moved = number, True, False

    def _make_room(self, parts: list[Part]) -> None:
        disk, sizes = shutil.disk_usage(self._folder), {p: p.path.stat().st_size for p in parts}
        allowance = self._allowance or min(_SHARE * disk.total, _MOST_BYTES)
        free = disk.free - min(_SPARED * disk.total, _MOST_SPARED)
        own = [part for part in parts if part.flight == self._flight]
        usable = min(allowance, free + sum(sizes[part] for part in own[:-1]))
        self._part_bytes = int(min(usable / _PARTS, _LARGEST_PART))
        if self._part_bytes < _SMALLEST_PART:
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        # A part overruns its size by a chunk and its index.
        needed, taken = 2 * self._part_bytes, sum(sizes.values())
        for part in _in_the_order_to_drop(sizes, allowance):
            is_over = taken + needed > allowance
            if is_over or (free < needed and part in own[:-1]):
                with suppress(FileNotFoundError):
                    if not part.is_being_written():
                        part.path.unlink()
                        taken, free = taken - sizes[part], free + sizes[part]


def _in_the_order_to_drop(sizes: dict[Part, int], allowance: float) -> list[Part]:
    """The oldest first. But a node that idles on a bench must not push out the flight before, so
    parts in which nothing moved go sooner, except in the newest third of the allowance.
    """
    newer, idle = 0, set()
    for part in reversed(sizes):
        if newer > allowance / 3 and McapFile(part.path).closing_metadata().get("idle") == "true":
            idle.add(part)
        newer += sizes[part]
    return sorted(list(sizes)[:-1], key=lambda part: part not in idle)
