"""Point clouds laid out byte for byte as each lidar's driver publishes them."""

import numpy as np

STAMP = 1_700_000_000.25
_CODES = {"u1": 2, "u2": 4, "u4": 6, "f4": 7, "f8": 8}
_XYZ = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}
# The point's size, its fields with their types and offsets, and how it writes a point's time.
DRIVERS = {
    "livox": (
        26,
        _XYZ | {"intensity": ("f4", 12), "tag": ("u1", 16), "timestamp": ("f8", 18)},
        lambda stamp, seconds: (stamp + seconds) * 1e9,
    ),
    "ouster": (
        48,
        _XYZ | {"intensity": ("f4", 16), "ring": ("u2", 26), "t": ("u4", 20)},
        lambda _, seconds: seconds * 1e9,
    ),
    "velodyne": (22, _XYZ | {"ring": ("u2", 16), "time": ("f4", 18)}, lambda _, seconds: seconds),
    "hesai": (26, _XYZ | {"timestamp": ("f8", 18)}, lambda stamp, seconds: stamp + seconds),
    "gazebo": (32, _XYZ | {"intensity": ("f4", 16), "ring": ("u2", 24)}, None),
    "doubles": (24, {"z": ("f8", 0), "y": ("f8", 8), "x": ("f8", 16)}, None),
}


def packed(driver, points, times, rows=1, order="<", stamp=STAMP):
    """The keywords of a PointCloud2, with each field as (name, offset, datatype)."""
    step, fields, write_time = DRIVERS[driver]
    formats, offsets = zip(*fields.values(), strict=True)
    layout = {"names": list(fields), "offsets": offsets, "itemsize": step}
    table = np.zeros(len(points), np.dtype({**layout, "formats": [order + f for f in formats]}))
    table["x"], table["y"], table["z"] = points.T
    if write_time:
        table[list(fields)[-1]] = write_time(stamp, times)
    width = len(points) // rows
    return {
        "height": rows,
        "width": width,
        "fields": [(name, offset, _CODES[kind]) for name, (kind, offset) in fields.items()],
        "is_bigendian": order == ">",
        "point_step": step,
        "row_step": width * step,
        "data": table.tobytes(),
    }
