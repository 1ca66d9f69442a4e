"""Cameras and odometry as their drivers deliver them."""

import struct
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest
from support import needs
from support.flying import START, room_on_the_way, shown, world

from policy_trt import Camera, DepthFrame, InputError, PilotSettings, UnavailableError
from policy_trt.geometry.frames import Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthReader
from policy_trt.policy.bundle import DEMO_FOLDER
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.vehicle import inputs
from policy_trt.vehicle.consent import load_for_flight
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader

SCENE, LEVEL = world(trees=[(3, 1, 0.2)], walls=[(9, -30, 9, 30)]), Pose(START, np.eye(3))
CAMERAS = [
    Camera.from_fov(480, 270, 87),
    Camera(640, 480, 390.4, 390.4, 331.4, 242.2),
    Camera.from_fov(848, 480, 90),
]


def raw(encoding, order, padding):
    def encode(metres):
        rows = (
            metres.astype(order + "f4")
            if encoding == "32FC1"
            else (metres * 1000).astype(order + "u2")
        )
        data = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=7)
        size = {"height": len(rows), "width": rows.shape[1], "step": data.shape[1]}
        return Message(encoding=encoding, is_bigendian=order == ">", data=data.tobytes(), **size)

    return encode


def compressed(encoding):
    def encode(metres):
        scale, offset = 100 * 101, 1 - 100 * 101 / 20
        values = scale / metres + offset if encoding == "32FC1" else metres * 1000
        png = cv2.imencode(".png", values.astype(np.uint16))[1].tobytes()
        data = struct.pack("<iff", 0, scale, offset) + png
        return Message(format=f"{encoding}; compressedDepth png", data=data)

    return encode


ENCODERS = [
    *(raw(e, order, pad) for e in ("16UC1", "mono16", "32FC1") for order in "<>" for pad in (0, 6)),
    *map(compressed, ("16UC1", "32FC1")),
]


@pytest.mark.parametrize("camera", CAMERAS, ids=lambda camera: f"{camera.width}x{camera.height}")
def test_one_scene_puts_obstacles_in_the_same_place_however_it_arrives(demo_policy, camera):
    metres = DepthCamera(camera).render(SCENE, LEVEL)
    # The columns in which the policy's own camera sees the trunk's two edges.
    edges = 79.5 - 80 * np.tan(
        np.arctan2(1, 3) + np.array([1, -1]) * np.arcsin(0.2 / np.hypot(3, 1))
    )
    for encode in ENCODERS:
        pixels = inputs.pixels_from(encode(metres))
        reader = DepthReader(demo_policy.spec, camera, PilotSettings().depth_rules())
        reading = reader.read(pixels)
        trunk = np.flatnonzero(reading.network_input[0, 0, 47] < 4 / 20)
        np.testing.assert_allclose(trunk[[0, -1]], edges, atol=1.1)
        surroundings = Surroundings()
        surroundings.update(reader.view(pixels, LEVEL))
        for place in ((2.2, 0.73), (2.6, 0.3), (2.3, 1.4)):
            room = room_on_the_way(surroundings, START, np.array([*place, START[2]]))
            assert room == pytest.approx(SCENE.clearance(np.array([*place, 9])), abs=0.1)


def test_a_narrow_camera_reports_its_coverage(demo_policy):
    frame = DepthFrame(0, np.full((90, 160), 9, np.float32), Camera.from_fov(640, 360, 69, 42))
    pilot, _ = shown(demo_policy, frame)
    share = np.tan(np.radians(34.5)) * np.tan(np.radians(21)) / np.tan(np.radians(30))
    assert pilot.view_coverage == pytest.approx(share, abs=0.02)


def test_rvl_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="as PNG"):
        inputs.pixels_from(Message(format="16UC1; compressedDepth rvl", data=bytes(99)))


@pytest.mark.parametrize("sent", ["body", "world", "none"])
@pytest.mark.parametrize("read", ["body", "world", "none"])
def test_the_twist_frame_is_honoured_or_complained_of(sent, read):
    reader, rotation, velocity = (
        TwistReader(read),
        rotation_from_euler(yaw=2),
        np.array([1, 0.5, 0]),
    )
    twist = {"body": velocity @ rotation, "world": velocity, "none": np.zeros(3)}[sent]
    for time in np.arange(0, 3, 0.02):
        result = reader.velocity_world(
            time, velocity * time, quaternion_from_rotation(rotation), twist
        )
    if read in (sent, "none"):
        np.testing.assert_allclose(result, velocity, atol=1e-9)
        assert reader.warning() == ""
    else:
        assert reader.warning().endswith(f"set twist_frame to {sent}")


def test_a_vehicle_gets_the_demo_or_an_unverified_engine_only_by_name():
    with pytest.raises(InputError, match="No policy was given"):
        load_for_flight(NodeSettings(vehicle="px4"))
    with pytest.raises(InputError, match="allow_unverified_engine"):
        load_for_flight(NodeSettings(vehicle="px4", policy=str(DEMO_FOLDER / "checkpoint.pth")))
    assert load_for_flight(NodeSettings(vehicle="px4", policy="demo", backend="onnx"))


@needs.no_gpu
def test_a_vehicle_gets_the_cpu_only_by_name():
    with pytest.raises(UnavailableError, match="set backend to onnx"):
        load_for_flight(NodeSettings(vehicle="mavros", policy="demo"))
    assert load_for_flight(NodeSettings(vehicle="mavros", shadow=True))
