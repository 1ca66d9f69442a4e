"""The newest transform of each frame in TF, and the camera's mounting that they give."""

import math
from typing import Any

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
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import NodeSettings

_MOST_FRAMES = 10_000


class TfTree:
    """It keeps no history: a mounting stands still, and a goal wants its frame's latest place."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Pose]] = {}

    def add(self, stamped: Any) -> None:
        """Takes a TransformStamped. As in tf2, one that makes no sense is ignored."""
        child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
        position = inputs.xyz(stamped.transform.translation)
        xyzw = inputs.xyzw(stamped.transform.rotation)
        has_room = child in self._links or len(self._links) < _MOST_FRAMES
        if has_room and child != parent and norm(position) < 1e7 and is_rotation(xyzw):
            self._links[child] = parent, Pose(position, rotation_from_quaternion(xyzw))

    def lineage(self, frame: str) -> dict[str, Pose]:
        """The frame and each of its ancestors, with where the frame lies in that one."""
        name = frame.lstrip("/")
        found = {name: UNMOVED}
        while (link := self._links.get(name)) and link[0] not in found:
            found[link[0]] = link[1].compose(found[name])
            name = link[0]
        return found

    def pose_of(self, frame: str, seen_from: str) -> Pose | None:
        own, other = self.lineage(frame), self.lineage(seen_from)
        shared = next((name for name in own if name in other), None)
        return None if shared is None else other[shared].inverse().compose(own[shared])


def mounting_from(optical: Pose) -> dict[str, float]:
    """The camera's parameters, from where its image's frame lies in the body's."""
    angles = map(math.degrees, euler_from_rotation(optical.rotation @ OPTICAL_AXES.T))
    names = ("x", "y", "z", "roll_deg", "pitch_deg", "yaw_deg")
    values = zip(names, (*optical.position.tolist(), *angles), strict=True)
    # Rounded, they are the numbers that a user would have typed.
    return {f"camera_{name}": round(value, 4) + 0.0 for name, value in values}


def mounted_by_tf(settings: NodeSettings, tree: TfTree, image_frame: str) -> NodeSettings:
    """The settings with TF's mounting in place of the typed one. Raises InputError."""
    body, name = settings.body_frame, repr(image_frame[:60])
    optical = tree.pose_of(image_frame, body)
    if optical is None:
        raise InputError(
            f"TF does not connect the image's frame {name} to {body!r}; "
            "publish the camera's mounting, or set body_frame"
        )
    source = f"TF's {name}, taken as an optical frame with z forward and y down, is no mounting"
    return validate(NodeSettings, settings.model_dump() | mounting_from(optical), source)
