"""The settings of each further sensor: a lidar, or another depth camera."""

import re
from typing import Any, Literal

import numpy as np
from pydantic import model_validator

from policy_trt.documents import Document, Real, setting
from policy_trt.geometry.frames import Pose, rotation_from_euler

MOST_SENSORS = 8
_ONLY_FOR = {
    "lidar": {"min_elevation_deg", "max_elevation_deg", "message"},
    "depth": {"fov_deg", "info_topic"},
}


class Sensor(Document):
    kind: Literal["depth", "lidar"] = setting(..., "The only one that is required.")
    x: Real = setting(0.0, "How far it is ahead of the body's centre.", "m", -0.5, 0.5)
    y: Real = setting(0.0, "How far it is to the left.", "m", -0.5, 0.5)
    z: Real = setting(0.0, "How far it is above.", "m", -0.5, 0.5)
    roll_deg: Real = setting(0.0, "As the camera's. 180 is upside down.", "°", -180, 180)
    pitch_deg: Real = setting(0.0, "Positive looks down.", "°", -90, 90)
    yaw_deg: Real = setting(0.0, "Positive looks left.", "°", -180, 180)
    from_tf: bool = setting(False, "Take those six from TF, by the frame of its messages.")
    min_range: Real = setting(0.2, "The nearest that it can measure.", "m", 0.01, 2)
    timeout: Real = setting(0.5, "After this long without a message it is lost.", "s", 0.05, 5)
    topic: str = setting("", "Empty is `NAME/points` or `NAME/image`.")
    min_elevation_deg: Real = setting(-7.0, "A lidar's lowest ray.", "°", -90, -2)
    max_elevation_deg: Real = setting(52.0, "A lidar's highest ray.", "°", 2, 90)
    message: Literal["PointCloud2", "CustomMsg"] = setting(
        "PointCloud2", "A lidar's. `CustomMsg` is livox_ros_driver2's."
    )
    fov_deg: Real = setting(90.0, "A camera's width, until CameraInfo gives it.", "°", 20, 150)
    info_topic: str = setting("", "A camera's CameraInfo. Empty is `camera_info` beside the image.")

    @model_validator(mode="after")
    def _refuse_what_is_idle(self) -> "Sensor":
        (other,) = _ONLY_FOR.keys() - {self.kind}
        for name in sorted(_ONLY_FOR[other] & self.model_dump(exclude_defaults=True).keys()):
            raise ValueError(f"should have no `{name}`, which is for the kind {other}")
        return self

    @property
    def mounting(self) -> Pose:
        angles = np.radians([self.roll_deg, self.pitch_deg, self.yaw_deg])
        return Pose(np.array([self.x, self.y, self.z]), rotation_from_euler(*angles))

    def topic_for(self, name: str) -> str:
        return self.topic or f"{name}/{'points' if self.kind == 'lidar' else 'image'}"

    def info_topic_for(self, name: str) -> str:
        return self.info_topic or re.sub("[^/]+$", "camera_info", self.topic_for(name))


def gathered(values: dict[str, Any], taken: Any) -> dict[str, Any]:
    """ROS has `sensors` as a list of names, and then `NAME.KEY`. This gives the dict of dicts.

    `taken` holds the names that no sensor may have. Raises ValueError.
    """
    listed, rest = values.get("sensors") or [], {k: v for k, v in values.items() if k != "sensors"}
    if isinstance(listed, str):
        listed = re.findall(r"[^\s,\[\]'\"]+", listed)
    if not isinstance(listed, list | tuple | dict):
        return values
    sensors: dict[str, Any] = dict(listed) if isinstance(listed, dict) else {}
    for name in map(str, listed if not isinstance(listed, dict) else ()):
        sensors[name] = rest.pop(name, {}) if name not in taken else {}
    for key in [key for key in rest if "." in str(key)]:
        name, _, field = key.removeprefix("sensors.").partition(".")
        if key.startswith("sensors.") or name in sensors:
            sensors[name] = {**sensors.get(name, {}), field: rest.pop(key)}
        elif field in Sensor.model_fields:
            raise ValueError(f"`sensors` should list `{name[:40]}`, since `{key[:80]}` is set")
    for name in sensors:
        if name in (*taken, "depth", "odometry") or not re.fullmatch(
            r"[A-Za-z]\w{0,39}", str(name), re.ASCII
        ):
            raise ValueError(
                f"`sensors` should name {str(name)[:40]!r} otherwise: with letters, digits and "
                "underscores, and not as a parameter is named"
            )
    return {**rest, "sensors": sensors} if sensors or "sensors" in values else rest


def as_ros_parameters(sensors: dict[str, Sensor]) -> dict[str, Any]:
    own = {f"{n}.{key}": v for n, each in sensors.items() for key, v in each.model_dump().items()}
    return {"sensors": list(sensors), **own}
