"""The thread that writes a flight log, so that setpoints never wait for the disk."""

import logging
import threading
import time
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from policy_trt.errors import one_line
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_file import LogFile

log = logging.getLogger(__name__)

MAX_QUEUED_CALLS = 10_000
MAX_QUEUED_PIXEL_BYTES = 64 << 20
_POLL_S, _SYNC_S, _CLOSE_S = 0.02, 0.5, 5.0
_NO_PIXELS = np.empty((0, 0), np.uint16)


def _pixel_bytes(call: Call) -> int:
    if call.method == "receive_scan":
        return len(call.arguments[1].points) * abs(call.arguments[1].points.strides[0])
    return int(call.arguments[0].pixels.nbytes) if call.method == "receive_depth" else 0


def _without_pixels(call: Call) -> tuple[Any, ...]:
    first, *rest = call.arguments
    if call.method == "receive_scan":
        return first, replace(rest[0], points=_NO_PIXELS, times=None)
    return replace(first, pixels=_NO_PIXELS), *rest


class LogThread:
    """`offer` takes no lock and wakes nothing. Call it from one thread at a time."""

    def __init__(self, file: LogFile) -> None:
        self.lost_calls = self.lost_frames = 0
        self.is_recording = True
        self._file = file
        self._queue: deque[Call] = deque()
        # Each thread adds to its own count, so that neither needs a lock.
        self._bytes_offered = self._bytes_taken = 0
        self._lost_in_a_row = 0
        self._closing = threading.Event()
        # A daemon, so that a disk that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name="flight_log", daemon=True)
        self._thread.start()

    def offer(self, call: Call) -> None:
        if not self.is_recording:
            return
        if len(self._queue) >= MAX_QUEUED_CALLS:
            self.lost_calls += 1
            self._lost_in_a_row += 1
            return
        size = _pixel_bytes(call)
        if size and self._bytes_offered - self._bytes_taken + size > MAX_QUEUED_PIXEL_BYTES:
            # Images go first: the rest is small, and still tells what was flown.
            call.arguments, size = _without_pixels(call), 0
            self.lost_frames += 1
        self._bytes_offered += size
        call.lost_before, self._lost_in_a_row = self._lost_in_a_row, 0
        self._queue.append(call)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSE_S)
        if self._thread.is_alive():
            log.warning("%s is still being written, and may lack its end.", self._file.path)

    def _work(self) -> None:
        path = self._file.path
        try:
            ending = "closed" if self._write_until_closed() else "full"
            self.is_recording = False
            losses = {"lost_calls": str(self.lost_calls), "lost_frames": str(self.lost_frames)}
            self._file.finish({"ending": ending, **losses})
            if ending == "full":
                log.warning("%s is full, so recording has stopped. Raise log_max_mb.", path)
            if self.lost_calls or self.lost_frames:
                log.warning(
                    "%s lacks %d images and %d calls. Use a faster disk or smaller images.",
                    *(path, self.lost_frames, self.lost_calls),
                )
        except Exception as error:  # Whatever happens to the log, the flight goes on.
            log.warning(
                "Recording to %s has stopped (%s). Check the disk and its free space.",
                *(path, one_line(error, 200)),
            )
        finally:
            self.is_recording = False
            self._queue.clear()
            self._file.close()

    def _write_until_closed(self) -> bool:
        """False if the file filled up first."""
        synced_at = time.monotonic()
        while self._queue or not self._closing.is_set():
            if self._queue:
                call = self._queue.popleft()
                self._bytes_taken += _pixel_bytes(call)
                if not self._file.write(call):
                    return False
                # Hand the interpreter to the control path, which would else wait 5 ms for it.
                time.sleep(0)
            else:
                self._closing.wait(_POLL_S)
            if time.monotonic() - synced_at > _SYNC_S:
                self._file.sync()
                synced_at = time.monotonic()
        return True
