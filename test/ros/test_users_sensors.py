"""The simulator plays the sensors that the node's parameters describe, and the node reads them."""

import shlex
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")
pytest.importorskip("gymnasium", reason="needs the sim extra")

from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, PointCloud2
from support.ros_bench import Bench
from support.stage import new_namespace

from policy_trt.ros import qos
from policy_trt.ros.tools.processes import running_node
from policy_trt.vehicle import clouds, inputs

pytestmark = pytest.mark.ros

SENSORS = """/**:
  ros__parameters:
    {camera_pitch_deg: -12, camera_yaw_deg: 20, camera_fov_deg: 72, depth_scale: 0.0001,
     odometry_frame: ned, odometry_roll_deg: -90, odometry_yaw_deg: -90, odometry_x: 0.1,
     twist_frame: world, speed: 5}
"""


def test_a_tilted_camera_and_a_turned_imu_fly_to_the_goal(tmp_path):
    (file := tmp_path / "my sensors.yaml").write_text(SENSORS)
    (worlds := tmp_path / "worlds.json").write_text(
        '[{"start": [0, 0, 2], "goal": [14, 0, 2], "trees": [[6, 0.2, 0.3], [9, -2, 0.3]]}]'
    )
    namespace, arguments = new_namespace(), ("--params-file", str(file))
    simulator = {"worlds": worlds, "publish_clock": True, "node_arguments": shlex.join(arguments)}
    node = {"policy": "demo", "backend": "onnx", "use_sim_time": True}
    with (
        closing(Bench(namespace)) as bench,
        running_node("sim_node", simulator, "-r", f"__ns:={namespace}"),
        running_node("policy_node", node, "-r", f"__ns:={namespace}", *arguments),
    ):
        bench.sends_depth = bench.sends_odometry = False
        infos = bench.listen(CameraInfo, "depth/camera_info", qos.NEWEST)
        reported, centre = (
            bench.listen(Odometry, t, qos.NEWEST) for t in ("odom", "policy_trt/odom")
        )
        bench.until_state("arrived")
        assert not bench.faults()
    assert infos[-1].k[0] == pytest.approx(80 / np.tan(np.radians(36)))
    assert inputs.xyz(reported[-1].pose.pose.position) == pytest.approx((0, 14, -2), abs=0.45)
    assert inputs.xyz(centre[-1].pose.pose.position) == pytest.approx((14, 0, 2), abs=0.35)


OTHERS = """/**:
  ros__parameters:
    speed: 3
    use_camera: %s
    sensors: [mid, rear]
    mid: {kind: lidar, z: 0.1, min_range: 0.1, topic: livox/lidar}
    rear.kind: depth
    rear.yaw_deg: 180
"""


@pytest.mark.parametrize("use_camera", ["true", "false"])
def test_further_sensors_are_flown_with_logged_and_replayed(use_camera, tmp_path, cli):
    pytest.importorskip("mcap", reason="needs the bags extra")
    (file := tmp_path / "sensors.yaml").write_text(OTHERS % use_camera)
    (worlds := tmp_path / "worlds.json").write_text(
        '[{"start": [0, 0, 2], "goal": [9, 0, 2], "trees": [[5, 0.2, 0.3], [-2, 3, 0.3]]}]'
    )
    namespace, arguments = new_namespace(), ("--params-file", str(file))
    simulator = {"worlds": worlds, "publish_clock": True, "node_arguments": shlex.join(arguments)}
    node = {"policy": "demo", "backend": "onnx", "use_sim_time": True, "log_folder": tmp_path}
    with (
        closing(Bench(namespace)) as bench,
        running_node("sim_node", simulator, "-r", f"__ns:={namespace}"),
        running_node("policy_node", node, "-r", f"__ns:={namespace}", *arguments),
    ):
        bench.sends_depth = bench.sends_odometry = False
        obstacles = bench.listen(PointCloud2, "policy_trt/obstacles")
        bench.until_state("arrived")
        assert not bench.faults()
    points = np.concatenate([clouds.scan_of(cloud, "").points for cloud in obstacles])
    assert np.hypot(*(points[:, :2] - (-2, 3)).T)[points[:, 2] > 1].min() < 0.5
    report = cli("replay", "demo", *tmp_path.glob("*.mcap"), "--backend", "onnx")
    assert report["plans"] > 20 and not report["warnings"]
    assert report["difference"]["differing_setpoints"] == 0
