"""Scans from the point clouds that lidars' drivers publish. The points are read in place."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import MOST_POINTS, Scan
from policy_trt.vehicle import inputs

# By PointField's number for each type.
_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
# Velodyne's, Ouster's, Livox's own message's, and Livox's, Hesai's and RoboSense's.
_TIME_FIELDS = ("time", "t", "offset_time", "timestamp")
# No scan lasts this many seconds, and every scan lasts this many nanoseconds.
_NANOSECONDS_FROM = 1e3


class PointField(NamedTuple):
    name: str
    offset: int
    datatype: int


class Layout(NamedTuple):
    """As in a PointCloud2."""

    height: int
    width: int
    fields: Iterable[Any]
    is_bigendian: bool
    point_step: int
    row_step: int


LIVOX_FIELDS = [
    PointField("offset_time", 0, 6),
    *(PointField(n, 4 * i, 7) for i, n in enumerate("xyz", 1)),
]


def scan_from(stamp: float, layout: Layout, data: Any, is_placed: bool = False) -> Scan:
    """Raises InputError."""
    height, width, given, is_bigendian, point_step, row_step = layout
    if height * width > MOST_POINTS:
        raise InputError(
            f"it has {height * width} points, over the limit of {MOST_POINTS}; thin it"
        )
    if not height * width:
        return Scan(stamp, np.empty((0, 3), np.float32), None, is_placed)
    fields = {field.name: field for field in given}
    # Some drivers leave row_step out of a cloud that has one row.
    row_step = row_step if height > 1 else width * point_step

    def column(name: str, count: int = 1) -> np.ndarray:
        field = fields[name]
        try:
            kind = np.dtype("<>"[is_bigendian] + _TYPES[field.datatype])
            if field.offset + count * kind.itemsize > point_step or row_step < width * point_step:
                raise ValueError
            shape, strides = (height, width, count), (row_step, point_step, kind.itemsize)
            return np.ndarray(shape, kind, data, field.offset, strides).reshape(-1, count)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"its field `{name}` does not fit its type, its steps or its {len(data)} bytes; "
                "check its driver"
            ) from None

    for name in "xyz":
        if name not in fields or fields[name].datatype not in (7, 8):
            names = ", ".join(fields)[:80] or "none"
            raise InputError(f"it has no `{name}` as a float, and its fields are {names}")
    x, y, z = (fields[name] for name in "xyz")
    are_adjacent = {x.datatype, y.datatype, z.datatype} == {
        7
    } and x.offset + 8 == y.offset + 4 == z.offset
    points = column("x", 3) if are_adjacent else np.hstack([column(name) for name in "xyz"])
    timed = next((name for name in _TIME_FIELDS if name in fields and not is_placed), None)
    return Scan(
        stamp, points, _seconds_after(stamp, column(timed)[:, 0]) if timed else None, is_placed
    )


def _seconds_after(stamp: float, times: np.ndarray) -> np.ndarray:
    """Drivers count in seconds or nanoseconds, and from the stamp or from their clock's zero."""
    # A point with no return may have no time either.
    known = times[:: len(times) // 64 | 1].astype(float)
    known = known[np.isfinite(known) & (known != 0)]
    typical = float(np.median(known)) if len(known) else 0.0
    if times.dtype.itemsize < 8 or abs(typical) < 1:
        return np.multiply(times, 1 if times.dtype.kind == "f" else 1e-9, dtype=np.float32)
    unit = 1e-9 if abs(typical) > _NANOSECONDS_FROM * max(stamp, 1) else 1
    is_on_the_stamps_clock = abs(typical * unit - stamp) < 1
    zero = stamp / unit if is_on_the_stamps_clock else known.min()
    unit = 1e-9 if not is_on_the_stamps_clock and np.ptp(known) > _NANOSECONDS_FROM else unit
    offsets: np.ndarray = (np.where(times != 0, times - zero, 0) * unit).astype(np.float32)
    return offsets


def scan_of(message: Any, odometry_frame_id: str) -> Scan:
    """Of a PointCloud2 or of Livox's own message, as objects. Raises InputError."""
    stamp = inputs.seconds(message.header.stamp)
    if not hasattr(message, "fields"):
        rows = np.array([(p.x, p.y, p.z, p.offset_time * 1e-9) for p in message.points], np.float32)
        return Scan(stamp, rows.reshape(-1, 4)[:, :3], rows.reshape(-1, 4)[:, 3])
    layout = Layout(*(getattr(message, name) for name in Layout._fields))
    return scan_from(
        stamp, layout, message.data, is_placed(message.header.frame_id, odometry_frame_id)
    )


def is_placed(frame_id: str, odometry_frame_id: str) -> bool:
    """Whether a cloud is in odometry's own frame, as FAST-LIO's /cloud_registered is."""
    return frame_id.lstrip("/") == odometry_frame_id.lstrip("/") != ""
