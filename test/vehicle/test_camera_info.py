"""CameraInfo that is another camera's is refused, and a lens's distortion is corrected."""

from dataclasses import replace
from types import SimpleNamespace as Message

import numpy as np
import pytest
from support.flying import START, shown, world

from policy_trt import Camera, DepthFrame, InputError, PilotSettings, make_pilot
from policy_trt.flight.messages import State
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.geometry.lens import undistortion_table
from policy_trt.navigation.perception import DepthReader
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.vehicle.camera_info import CameraDescription

cv2 = pytest.importorskip("cv2", reason="OpenCV is the reference for lenses")

PINHOLE = Camera(320, 240, 170, 172, 163, 116)
K = np.array([[170, 0, 163], [0, 172, 116], [0, 0, 1.0]])
LENSES = {
    "plumb_bob": (-0.25, 0.06, 0.003, -0.002, 0.0),
    "rational_polynomial": (0.5, 0.05, 0.001, 0.0, 0.0, 0.85, 0.15, 0.01),
    "equidistant": (-0.01, 0.04, -0.04, 0.008),
}


def info(model="plumb_bob", d=(0,) * 5, k=K, frame_id="optical", roi=(0, 0, 0, 0)):
    region = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    matrices = {"d": d, "k": k.ravel(), "p": np.c_[k, np.zeros(3)].ravel()}
    header, size = Message(frame_id=frame_id), {"width": 320, "height": 240}
    return Message(header=header, distortion_model=model, roi=Message(**region), **size, **matrices)


def described(message, topic="/depth/image_raw", lens="auto"):
    description = CameraDescription(topic, lens)
    description.hear(message)
    return description


def through(model, scene, pose):
    """The image that such a lens takes, by OpenCV's inverse of its model."""
    wide = Camera.from_fov(1200, 900, 140)
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0))).reshape(-1, 1, 2)
    if model == "equidistant":
        rays = cv2.fisheye.undistortPoints(pixels, K, np.array(LENSES[model]))
    else:
        criteria = (cv2.TERM_CRITERIA_COUNT, 50, 0)
        undistort = getattr(cv2, "undistortPointsIter", None) or cv2.undistortPoints
        rays = undistort(pixels, K, np.array(LENSES[model]), R=None, P=None, criteria=criteria)
    x, y = np.rint(rays.reshape(240, 320, 2) * wide.fx + (wide.cx, wide.cy)).astype(int).T
    return DepthCamera(wide).render(scene, pose)[y.T.clip(0, 899), x.T.clip(0, 1199)]


@pytest.mark.parametrize("roll", [0, 180])
@pytest.mark.parametrize("model", LENSES)
def test_a_distorted_image_is_read_as_the_pinholes(demo_policy, model, roll):
    scene = world(trees=[(3, 2.2, 0.2), (4, -2.8, 0.3), (5, 0.5, 0.3)])
    pose, rules = (
        Pose(START, rotation_from_euler(np.radians(roll))),
        PilotSettings(camera_roll_deg=roll).depth_rules(),
    )

    def read(camera, pixels):
        return DepthReader(demo_policy.spec, camera, rules).read(pixels).network_input

    expected, taken = (
        read(PINHOLE, DepthCamera(PINHOLE).render(scene, pose)),
        through(model, scene, pose),
    )
    camera = described(info(model, LENSES[model])).camera
    assert np.mean(abs(read(PINHOLE, taken) - expected) > 0.1) > 0.07
    for pixels in (taken, (1000 * taken).astype(np.uint16)):
        assert np.mean(abs(read(camera, pixels) - expected) > 0.1) < 0.02


def test_the_guard_places_obstacles_through_the_lens(demo_policy):
    taken = through("equidistant", world(trees=[(2.5, 2.0, 0.15)]), Pose(START, np.eye(3)))
    camera = described(info("equidistant", LENSES["equidistant"])).camera
    pilot, findings = shown(demo_policy, DepthFrame(0, taken, camera))
    pilot._surroundings.update(findings.view)
    voxels = pilot.occupied_voxels()
    trunk = voxels[voxels[:, 2] > 1]
    assert np.hypot(*(trunk[:, :2] - (2.5, 2.0)).T).max() < 0.35


def test_pixels_that_the_lens_does_not_reach_say_nothing():
    _, is_seen = undistortion_table(replace(PINHOLE, distortion=(0.3, 0, 0, 0)))
    assert is_seen[120, 160] and not is_seen[0, 0]
    _, is_seen = undistortion_table(replace(PINHOLE, distortion=(-0.5, 0, 0, 0)))
    assert is_seen[120, 100] and not is_seen[120, 2]
    assert undistortion_table(replace(PINHOLE, distortion=(0.001, 0, 0, 0))) is None


@pytest.mark.parametrize(
    ("topic", "lens", "is_corrected"),
    [
        ("/depth/image_raw", "auto", True),
        ("/depth/image_rect_raw", "auto", False),
        ("/depth/image_raw", "rectified", False),
        ("/depth/image_rect", "distorted", True),
    ],
)
def test_only_an_image_that_is_not_rectified_is_corrected(topic, lens, is_corrected):
    camera = described(info(d=LENSES["plumb_bob"]), topic, lens).camera
    assert bool(camera.distortion) == is_corrected


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (info(frame_id="color_optical"), "another camera's"),
        (info("double_sphere", (0.1, 0.5)), "depth_lens"),
        (info(k=K * [[0.5], [0.5], [1]]), "principal point"),
        (info(k=K * [[np.nan], [1], [1]]), "no view"),
        (info(k=K * [[-1, 1, 1], [1, 1, 1], [1, 1, 1]]), "no view"),
        (info(roi=(0, 0, 320, 180)), "an image of 320x180"),
    ],
)
def test_camera_info_that_cannot_be_the_images_is_refused(message, words):
    with pytest.raises(InputError, match=words):
        frame = described(message).frame(0, np.ones((240, 320), np.float32), "/optical")
        camera_of(frame.pixels.shape, frame.camera, 90)


def test_a_crop_a_smaller_image_and_no_calibration_are_accepted():
    cropped = described(info(roi=(100, 0, 200, 240))).camera
    assert camera_of((240, 200), cropped, 90).cx == 63
    assert camera_of((120, 160), PINHOLE, 90).fx == 85
    assert described(info(k=K * 0, frame_id="other")).frame(0, np.ones(1), "optical").camera is None
    assert camera_of((90, 160), Camera(160, 90, 0, 0, 0, 0), 90) == Camera.from_fov(160, 90, 90)


def test_the_pilot_refuses_it_too(demo_policy):
    pilot = make_pilot(demo_policy, PilotSettings())
    pilot.receive_depth(0, DepthFrame(0, np.ones((90, 160), np.float32), PINHOLE))
    assert pilot.take_job(0) is None
    assert pilot._depth.problem(0).state is State.DEPTH_MALFORMED
