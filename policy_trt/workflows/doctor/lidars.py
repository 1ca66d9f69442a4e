"""Whether a lidar's scans fit what its settings say of it."""

import numpy as np

from policy_trt.flight.messages import Scan
from policy_trt.sensor_settings import Sensor
from policy_trt.workflows.doctor.check import Check

_SLACK_DEG, _NEAREST_M = 3.0, 1.0


def lidar_check(name: str, sensor: Sensor, scans: list[Scan]) -> Check:
    """A band that is set wider than the lidar's would have unseen space presumed to be open."""
    title, points = f"{name} returns", np.concatenate([scan.points for scan in scans]).astype(float)
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    finding = f"{len(points) // len(scans)} in a scan"
    if scans[-1].is_placed:
        return Check(title, "ok", f"{finding}, placed in odometry's frame")
    points = points[np.linalg.norm(points, axis=1) > _NEAREST_M]
    if not len(points):
        return Check(title, "failed", "none is over 1 m away", "Uncover it, and check its unit.")
    elevations = np.degrees(np.arctan2(points[:, 2], np.hypot(*points[:, :2].T)))
    lowest, highest = np.percentile(elevations, (0.1, 99.9))
    finding += f", from {lowest:.0f} to {highest:.0f} degrees"
    finding += ", with no times of their own" * (scans[-1].times is None)
    if max(lowest - sensor.min_elevation_deg, sensor.max_elevation_deg - highest) > _SLACK_DEG:
        remedy = (
            f"Try it under a ceiling. If it stays so, set {name}.min_elevation_deg to "
            f"{lowest:.0f} and {name}.max_elevation_deg to {highest:.0f}."
        )
        return Check(title, "note", finding, remedy)
    return Check(title, "ok", finding)
