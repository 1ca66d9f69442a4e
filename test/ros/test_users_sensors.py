"""The simulator plays the sensors that the node's parameters describe, and the node reads them."""

import shlex
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")
pytest.importorskip("gymnasium", reason="needs the sim extra")

from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo
from support.ros_bench import Bench
from support.stage import new_namespace

from policy_trt.ros import qos
from policy_trt.ros.tools.processes import running_node
from policy_trt.vehicle import inputs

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
