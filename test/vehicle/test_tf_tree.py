"""Mountings are taken from TF only over rigid links."""

from types import SimpleNamespace as Message

import numpy as np
import pytest

from policy_trt import InputError
from policy_trt.geometry.frames import OPTICAL_AXES, quaternion_from_rotation, rotation_from_euler
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.tf_tree import TfTree, mounted_by_tf, odometry_by_tf


def link(parent, child, x=0.0, rotation=None):
    xyzw = quaternion_from_rotation(np.eye(3) if rotation is None else rotation)
    turn = Message(**dict(zip("xyzw", xyzw, strict=True)))
    transform = Message(translation=Message(x=x, y=0.0, z=0.0), rotation=turn)
    return Message(header=Message(frame_id=parent), child_frame_id=child, transform=transform)


def tree_of(static=(), repeated=()):
    tree = TfTree()
    for each in (link("camera", "optical", 0, OPTICAL_AXES), *static):
        tree.add(each, is_static=True)
    for each in [*repeated] * 4:
        tree.add(each)
    return tree


@pytest.mark.parametrize("how", ["static", "repeated"])
def test_a_link_that_never_changes_is_rigid(how):
    tree = tree_of(**{how: [link("base_link", "camera", 0.1)]})
    tree.add(link("odom", "base_link", 5))
    assert mounted_by_tf(NodeSettings(), tree, "optical").camera_x == 0.1


@pytest.mark.parametrize(
    "links",
    [
        [link("map", "camera", 0.1), link("map", "base_link")],
        [link("uav1/odom", "camera", 0.1), link("uav1/odom", "base_link")],
        [link("base_link", "camera", 0.1), link("base_link", "camera", 0.1001)],
    ],
    ids=["two estimators", "in a namespace", "a gimbal"],
)
def test_a_link_that_moves_or_leads_through_the_world_is_refused(links):
    with pytest.raises(InputError, match="not rigid"):
        mounted_by_tf(NodeSettings(), tree_of(repeated=links), "optical")


@pytest.mark.parametrize("angles", [(-90, 0, -90), (180, 20, 0), (0, 90, 40), (0, -90, -130)])
def test_odometrys_sensor_is_found_however_it_is_turned(angles):
    rotation = rotation_from_euler(*np.radians(angles))
    found = odometry_by_tf(
        NodeSettings(), tree_of([link("base_link", "imu", 0.2, rotation)]), "imu"
    )
    assert found.odometry_x == 0.2
    assert found.body_from_odometry().rotation == pytest.approx(rotation, abs=1e-5)
