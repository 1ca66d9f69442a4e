"""A log from the real node, whose threads interleave their calls as they happen to."""

import uuid
from contextlib import closing

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")
pytest.importorskip("rosbags", reason="needs the bags extra")
pytest.importorskip("mcap", reason="needs the bags extra")

from std_srvs.srv import Trigger
from support.ros_bench import Bench

from policy_trt.recordings.bag import Bag
from policy_trt.ros.tools.processes import running_node

pytestmark = pytest.mark.ros
# The test must pass on a busy machine.
PATIENT = {"odometry_timeout": 3, "inference_timeout": 3, "clock_timeout": 3, "max_stamp_offset": 3}
PATIENT |= {"max_odometry_jump": 9, "max_tracking_error": 9, "resume_time": 30, "backend": "onnx"}


def test_the_nodes_log_is_recomputed_exactly(cli, tmp_path, monkeypatch):
    namespace, folder = f"/uav_{uuid.uuid4().hex[:8]}", tmp_path / "policy_trt"
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    with (
        closing(Bench(namespace)) as bench,
        (tmp_path / "output").open("w") as output,
        running_node("policy_node", PATIENT, "-r", f"__ns:={namespace}", output=output) as node,
    ):
        bench.until_state("ready")
        bench.take_off()
        bench.call(Trigger, "stop")
        bench.until(lambda: bench.state == "stopped" and bench.speed == 0)
        heard = len(bench.setpoints)
        node.terminate()
        bench.until(lambda: node.poll() is not None)

    result = cli("replay", "demo", folder, "--backend", "onnx")
    assert result["same_policy"] and not result["warnings"]
    assert result["setpoints"] == result["flown"]["setpoints"] >= heard
    assert result["plans"] == result["flown"]["plans"] > 0
    assert result["difference"]["position_m"] == result["difference"]["differing_setpoints"] == 0
    assert result["stop_counts"]["stopped"] == 1
    bag = Bag(folder, print)
    *_, (topic, _, data) = bag.records({"/diagnostics"})
    (entry,) = bag.decoder(topic)(data).status
    assert entry.name == f"{namespace}/policy_trt" and "lag_s" in {v.key for v in entry.values}
