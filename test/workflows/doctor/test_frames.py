from types import SimpleNamespace

import numpy as np
import pytest

from policy_trt.geometry.frames import OPTICAL_AXES, quaternion_from_rotation
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.doctor.frames import mounting_in_tf, odometry_agreement
from policy_trt.workflows.doctor.survey import Survey

IN_TF = {"camera_x": 0.1, "camera_pitch_deg": -15.0}


def survey_with_tf(**settings):
    survey, mounting = Survey(NodeSettings(**settings), 0, 1), NodeSettings(**IN_TF)
    pose = mounting.body_from_camera()
    xyzw = quaternion_from_rotation(pose.rotation @ OPTICAL_AXES)
    transform = SimpleNamespace(
        translation=SimpleNamespace(**dict(zip("xyz", pose.position, strict=True))),
        rotation=SimpleNamespace(**dict(zip("xyzw", xyzw, strict=True))),
    )
    header = SimpleNamespace(frame_id="base_link")
    survey.tf.add(
        SimpleNamespace(header=header, child_frame_id="optical", transform=transform), True
    )
    survey.image_frame = "optical"
    return survey


@pytest.mark.parametrize(
    ("typed", "status", "words"),
    [
        (IN_TF, "ok", "0.00 m and 0.0 degrees"),
        ({"camera_pitch_deg": 15}, "note", "0.10 m and 30.0 degrees"),
        ({"camera_from_tf": True}, "ok", "0.10 m and 15.0 degrees"),
        ({"camera_from_tf": True, "body_frame": "body"}, "failed", "finds no mounting"),
    ],
)
def test_the_mounting_in_tf_is_compared_with_the_typed_one(typed, status, words):
    (check,) = mounting_in_tf(survey_with_tf(**typed))
    assert check.status == status and words in check.finding


def test_the_other_checks_go_by_tf_only_if_the_node_will():
    for from_tf, pitch in ((True, -15), (False, 0)):
        mounting_in_tf(survey := survey_with_tf(camera_from_tf=from_tf))
        assert survey.settings.camera_pitch_deg == pitch


@pytest.mark.parametrize(
    ("offset", "is_relayed", "status"),
    [((0.1, 2), True, "ok"), ((5, 90), True, "failed"), ((5, 90), False, "note")],
)
def test_an_autopilot_that_does_not_follow_the_relay_is_a_no_go(offset, is_relayed, status):
    survey = Survey(NodeSettings(vehicle="px4"), 0, 1)
    survey.offsets, survey.is_relayed = list(np.tile(offset, (50, 1))), is_relayed
    (check,) = odometry_agreement(survey)
    assert check.status == status and f"{offset[0]:.2f} m" in check.finding
