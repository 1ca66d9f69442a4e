"""The thread that writes a flight log, so that setpoints never wait for the disk."""

import logging
import threading
import time
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from policy_trt.errors import one_line
from policy_trt.recordings.black_box import BlackBox
from policy_trt.recordings.calls import Call
from policy_trt.recordings.log_topics import LogTopics

log = logging.getLogger(__name__)

MAX_QUEUED_CALLS = 10_000
MAX_QUEUED_PIXEL_BYTES = 64 << 20
# Work that is done in batches finds its code in the processor's cache.
_BATCH_S, _SYNC_S, _CLOSE_S = 0.25, 0.45, 5.0
# The interpreter is handed to the control path this often, which would else wait 5 ms for it.
_LONGEST_TURN_S = 3e-4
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

    def __init__(self, box: BlackBox, topics: LogTopics) -> None:
        self.path, self._box, self._topics = box.path, box, topics
        self.lost_calls = self.lost_frames = 0
        self._queue: deque[Call] = deque()
        # Each thread adds to its own count, so that neither needs a lock.
        self._bytes_offered = self._bytes_taken = 0
        self._lost_in_a_row, self._has_ended = 0, False
        self._closing = threading.Event()
        # A daemon, so that a disk that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name="flight_log", daemon=True)
        self._thread.start()

    @property
    def is_recording(self) -> bool:
        return self._box.is_recording and not self._has_ended

    def offer(self, call: Call) -> bool:
        """Whether the call was taken."""
        if self._has_ended:
            return False
        if len(self._queue) >= MAX_QUEUED_CALLS:
            self.lost_calls += 1
            self._lost_in_a_row += 1
            return False
        if size := _pixel_bytes(call):
            if self._bytes_offered - self._bytes_taken + size > MAX_QUEUED_PIXEL_BYTES:
                # Images go first: the rest is small, and still tells what was flown.
                call.arguments, size = _without_pixels(call), 0
                self.lost_frames += 1
            self._bytes_offered += size
        call.lost_before, self._lost_in_a_row = self._lost_in_a_row, 0
        self._queue.append(call)
        return True

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSE_S)
        if self._thread.is_alive():
            log.warning("%s is still being written, and may lack its end.", self.path)

    def _work(self) -> None:
        try:
            self._write_until_closed()
            losses = {"lost_calls": str(self.lost_calls), "lost_frames": str(self.lost_frames)}
            self._box.finish({"ending": "closed", **losses})
            if self.lost_calls or self.lost_frames:
                log.warning(
                    "%s lacks %d images and %d calls. Use a faster disk or smaller images.",
                    *(self.path, self.lost_frames, self.lost_calls),
                )
        except Exception as error:  # Whatever happens to the log, the flight goes on.
            log.warning("Recording to %s has stopped (%s).", self.path, one_line(error, 200))
        finally:
            self._has_ended = True
            self._queue.clear()

    def _write_until_closed(self) -> None:
        synced_at = yielded_at = time.monotonic()
        while self._queue or not self._closing.is_set():
            if self._queue:
                call = self._queue.popleft()
                self._bytes_taken += _pixel_bytes(call)
                self._box.write(call, self._topics.messages_of(call))
            if (now := time.monotonic()) - synced_at > _SYNC_S * (2 if self._queue else 1):
                self._box.sync()
                synced_at = now
            if not self._queue:
                self._closing.wait(_BATCH_S)
            elif now - yielded_at > _LONGEST_TURN_S:
                time.sleep(0)
                yielded_at = time.monotonic()
