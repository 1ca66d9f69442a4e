"""The newest transform of each frame in TF, and the sensors' mountings that they give."""

import math
from typing import Any, NamedTuple

import numpy as np

from policy_trt.documents import validate
from policy_trt.errors import InputError
from policy_trt.geometry.frames import (
    OPTICAL_AXES,
    UNMOVED,
    Pose,
    euler_from_rotation,
    is_rotation,
    norm,
    rotation_from_quaternion,
)
from policy_trt.settings import AXES
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NodeSettings

_MOST_FRAMES = 10_000
# Frames of the world, by REP 105 and in VINS and FAST-LIO. No part of a vehicle hangs on one.
_OF_THE_WORLD = {"earth", "map", "odom", "world", "camera_init"}
# A transform on /tf is rigid once it has come so often without changing.
_REPEATS = 3


class _Link(NamedTuple):
    parent: str
    pose: Pose
    numbers: list[float]
    repeats: float  # infinite for a static link, and minus that for one that has moved


class TfTree:
    """It keeps no history: a mounting stands still, and a goal wants its frame's latest place."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, stamped: Any, is_static: bool = False) -> None:
        """Takes a TransformStamped. As in tf2, one that makes no sense is ignored."""
        child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
        position = inputs.xyz(stamped.transform.translation)
        xyzw = inputs.xyzw(stamped.transform.rotation)
        has_room = child in self._links or len(self._links) < _MOST_FRAMES
        if has_room and child != parent and norm(position) < 1e7 and is_rotation(xyzw):
            pose, numbers = Pose(position, rotation_from_quaternion(xyzw)), [*position, *xyzw]
            repeats = math.inf if is_static else 1
            if not is_static and (last := self._links.get(child)):
                repeats = last.repeats + 1 if last.numbers == numbers else -math.inf
            self._links[child] = _Link(parent, pose, numbers, repeats)

    def lineage(self, frame: str) -> dict[str, Pose]:
        """The frame and each of its ancestors, with where the frame lies in that one."""
        name = frame.lstrip("/")
        found = {name: UNMOVED}
        while (link := self._links.get(name)) and link.parent not in found:
            found[link.parent] = link.pose.compose(found[name])
            name = link.parent
        return found

    def pose_of(self, frame: str, seen_from: str) -> Pose | None:
        own, other = self.lineage(frame), self.lineage(seen_from)
        shared = next((name for name in own if name in other), None)
        return None if shared is None else other[shared].inverse().compose(own[shared])

    def rigid_pose_of(self, frame: str, body: str, whose: str) -> Pose:
        """Raises InputError, unless the two are parts of one body."""
        pose, name = self.pose_of(frame, body), f"{whose} frame {frame[:60]!r}"
        remedy = "publish its mounting as a static transform, or set body_frame"
        if pose is None:
            raise InputError(f"TF does not connect {name} to {body!r}; {remedy}")
        own, other = self.lineage(frame), self.lineage(body)
        for child in sorted(own.keys() ^ other.keys()):
            link = self._links[child]
            if link.repeats < _REPEATS or link.parent.rpartition("/")[2] in _OF_THE_WORLD:
                raise InputError(
                    f"TF connects {name} to {body!r} only through {link.parent[:60]!r} to "
                    f"{child[:60]!r}, which is not rigid; {remedy}"
                )
        return pose


def mounting_from(sensor: str, position: np.ndarray, rotation: np.ndarray) -> dict[str, float]:
    """A sensor's six parameters."""
    values = (*position.tolist(), *map(math.degrees, euler_from_rotation(rotation)))
    # Rounded, they are the numbers that a user would have typed.
    return {f"{sensor}_{axis}": round(n, 4) + 0.0 for axis, n in zip(AXES, values, strict=True)}


def mounted_by_tf(settings: NodeSettings, tree: TfTree, image_frame: str) -> NodeSettings:
    """The settings with TF's mounting of the camera in place of the typed. Raises InputError."""
    optical = tree.rigid_pose_of(image_frame, settings.body_frame, "the image's")
    found = mounting_from("camera", optical.position, optical.rotation @ OPTICAL_AXES.T)
    source = (
        f"TF's {image_frame[:60]!r}, taken as an optical frame with z forward and y down, "
        "is no mounting"
    )
    return validate(NodeSettings, settings.model_dump() | found, source)


def sensor_by_tf(name: str, settings: NodeSettings, tree: TfTree, frame: str) -> NodeSettings:
    """The same for one of the further sensors."""
    pose = tree.rigid_pose_of(frame, settings.body_frame, f"{name}'s")
    axes = OPTICAL_AXES.T if settings.sensors[name].kind == "depth" else np.eye(3)
    found = mounting_from("", pose.position, pose.rotation @ axes)
    own = {f"{name}.{key[1:]}": value for key, value in found.items()}
    return validate(
        NodeSettings, settings.model_dump() | own, f"TF's {frame[:60]!r} is no mounting"
    )


def odometry_by_tf(settings: NodeSettings, tree: TfTree, child_frame: str) -> NodeSettings:
    """The same for the sensor whose pose odometry reports."""
    pose = tree.rigid_pose_of(child_frame, settings.body_frame, "odometry's child")
    # The parameters are of a frame with z up, into which NED's body is first turned.
    flip = (1, -1, -1) if settings.odometry_frame == "ned" else 1
    found = mounting_from("odometry", pose.position, pose.rotation * flip)
    source = f"TF's {child_frame[:60]!r} is no mounting"
    return validate(NodeSettings, settings.model_dump() | found, source)
