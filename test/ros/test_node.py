"""The real node, in its own process, over DDS."""

import array
import fcntl
import os
import signal
import time
from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Path
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import Trigger
from support.ros_bench import Bench
from support.stage import new_namespace
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import MarkerArray

from policy_trt.vehicle import inputs

pytestmark = pytest.mark.ros

# For the few tests of the node on the system's clock, which must pass on a busy machine.
PATIENT = {"odometry_timeout": 3, "inference_timeout": 3, "clock_timeout": 3, "max_stamp_offset": 3}
PATIENT |= {"max_odometry_jump": 9, "max_tracking_error": 9, "resume_time": 30}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def run(*arguments, in_step=True, output=None, **parameters):
            bench = stack.enter_context(closing(Bench(new_namespace(), in_step)))
            parameters = parameters if in_step else PATIENT | parameters
            bench.start_node(tmp_path / "log", parameters, *arguments, output=output)
            return bench

        yield run


def stamps(bench):
    return [inputs.seconds(message.header.stamp) for message in bench.setpoints]


def set_parameter(bench, name, value):
    change = Parameter(name, value=value).to_parameter_msg()
    return bench.call(SetParameters, "set_parameters", parameters=[change]).results[0]


def test_the_interface(start):
    bench = start(speed=4)
    plans = bench.listen(MultiDOFJointTrajectory, "policy_trt/trajectory")
    paths, markers = (
        bench.listen(Path, "policy_trt/path"),
        bench.listen(MarkerArray, "policy_trt/candidates"),
    )
    bench.until_state("ready")
    bench.wait(0.5)
    assert not bench.setpoints
    bench.until(lambda: "built-in demo" in bench.log())

    bench.take_off()
    bench.until(lambda: plans and paths and markers)
    assert bench.setpoints[-1].header.frame_id == paths[-1].header.frame_id == "odom"
    assert len(bench.setpoints[-1].points) == 1
    assert plans[-1].points[-1].time_from_start.sec >= 2
    assert [marker.ns for marker in markers[-1].markers] == ["candidates", "goal"]

    assert "less than or equal to 30" in set_parameter(bench, "speed", 99).reason
    assert "only `speed`" in set_parameter(bench, "guard", False).reason
    assert set_parameter(bench, "speed", 0).successful
    bench.until(lambda: bench.state == "paused" and bench.speed == 0)
    assert set_parameter(bench, "speed", 3.5).successful
    bench.until(lambda: bench.speed > 1)
    assert bench.call(Trigger, "stop").success
    bench.until(lambda: bench.state == "stopped" and bench.speed == 0)


def test_depth_loss_nan_and_malformed_messages(start):
    bench = start()
    bench.until_state("ready")
    bench.take_off()
    bench.depth.publish(bench.image(encoding="rgb8"))
    bench.depth.publish(bench.image(height=60_000, width=60_000))
    bench.wait(0.3)

    bench.sends_depth = False
    bench.until(lambda: bench.state == "depth_late" and bench.speed == 0)
    bench.until(
        lambda: any(
            m.status[0].message.startswith("depth_late") for m in bench.heard["/diagnostics"]
        )
    )
    bench.sends_depth = True
    bench.until(lambda: bench.state == "flying" and bench.speed > 1)

    poisoned = bench.pose()
    poisoned.twist.twist.linear.x = float("nan")
    bench.odometry.publish(poisoned)
    bench.until(lambda: bench.state == "odometry_invalid" and bench.speed == 0)
    bench.wait(1)
    assert bench.speed == 0
    bench.take_off()
    assert np.isfinite(bench.commands).all()
    bench.until(lambda: "odometry_invalid" in bench.log())
    assert bench.log().count("odometry_invalid") == 1


@pytest.mark.parametrize(
    ("number", "in_step"), [(signal.SIGINT, False), (signal.SIGHUP, True)], ids=["ctrl-c", "hangup"]
)
def test_a_signal_brakes_and_exits_cleanly(start, number, in_step):
    bench = start(control_rate=200, in_step=in_step)
    bench.until_state("ready")
    bench.take_off()
    bench.node.create_timer(0.05, bench.send_goal)
    bench.process.send_signal(number)
    bench.until(lambda: bench.process.poll() is not None and bench.speed == 0)
    assert bench.process.returncode == 0
    assert "Traceback" not in bench.log()


@pytest.mark.parametrize(
    ("module", "method"),
    [("flight.monitors.timing", "FlightClock.advance"), ("ros.driver", "Driver._on_depth")],
    ids=["in the tick and every other call", "in a subscription"],
)
def test_an_internal_error_brakes_before_the_node_exits(start, sabotage, module, method):
    pull_trigger = sabotage(module, method)
    bench = start()
    bench.until_state("ready")
    bench.take_off()
    bench.wait(2)
    first = len(bench.setpoints)
    pull_trigger()
    bench.until(lambda: bench.process.poll() is not None and bench.speed == 0)
    assert bench.process.returncode == 1
    assert "ZeroDivisionError" in bench.log()
    speeds = np.linalg.norm(bench.commands[first:, 3:6], axis=1)
    assert np.count_nonzero((speeds > 0.1) & (speeds < 2)) > 10, "it stopped without braking"


def test_an_error_in_diagnostics_is_logged_and_costs_no_setpoint(start, sabotage):
    pull_trigger = sabotage("ros.reports.diagnostics", "Diagnostics.publish")
    bench = start()
    bench.until_state("ready")
    pull_trigger()
    bench.take_off()
    bench.sends_depth = False
    bench.until(lambda: bench.state == "depth_late" and bench.speed == 0)
    bench.until(lambda: "ZeroDivisionError" in bench.log())
    assert np.diff(stamps(bench)) == pytest.approx(0.02)
    assert bench.process.poll() is None


def test_drawing_that_hangs_does_not_stop_the_brake(start, sabotage):
    pull_trigger = sabotage("ros.reports.plan_display", "PlanDisplay.show", "time.sleep(999)")
    bench = start(in_step=False)
    bench.listen(Path, "policy_trt/path")
    bench.until_state("ready")
    bench.take_off()
    pull_trigger()
    bench.wait(0.5)
    bench.until(lambda: bench.speed > 1)
    bench.sends_depth = False
    bench.until(lambda: bench.speed == 0)


def test_it_brakes_though_nobody_reads_its_output(start):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    bench = start(output=writing)
    bench.until_state("ready")
    bench.take_off()
    bench.sends_depth = False
    bench.until(lambda: bench.state == "depth_late" and bench.speed == 0)
    assert np.diff(stamps(bench)) == pytest.approx(0.02)
    os.close(reading)
    os.close(writing)


def test_a_node_that_cannot_subscribe_exits(start):
    bench = start("-r", "odom:=clash", "-r", "depth/image:=clash")
    assert bench.process.wait(60) == 2
    assert "/clash" in bench.log()
    assert "Traceback" not in bench.log()


def test_the_lifecycle(start):
    bench = start(autostart=False)

    def change(transition):
        return bench.call(ChangeState, "change_state", transition=Transition(id=transition)).success

    assert set_parameter(bench, "policy", "no/such/bundle").successful
    assert not change(Transition.TRANSITION_CONFIGURE)
    assert set_parameter(bench, "policy", "demo").successful
    assert change(Transition.TRANSITION_CONFIGURE)
    assert change(Transition.TRANSITION_ACTIVATE)
    bench.until_state("ready")
    bench.take_off()
    assert not change(Transition.TRANSITION_ACTIVATE)
    bench.until(lambda: "The transition was refused" in bench.log())
    bench.until_state("flying")
    assert not change(Transition.TRANSITION_DEACTIVATE)
    bench.until(lambda: bench.speed == 0)
    assert change(Transition.TRANSITION_DEACTIVATE)
    assert change(Transition.TRANSITION_ACTIVATE)
    bench.until_state("ready")

    bench.take_off()
    bench.node.create_timer(0.05, bench.send_goal)
    assert change(Transition.TRANSITION_ACTIVE_SHUTDOWN)
    bench.until(lambda: bench.speed == 0 and not bench.goals.get_subscription_count())
    assert bench.process.poll() is None


def test_a_paused_simulator_is_waited_for_but_a_clock_that_alone_stops_is_a_fault(start):
    bench = start()
    bench.until_state("ready")
    bench.take_off()
    time.sleep(1)
    bench.wait(1)
    assert bench.state == "flying"
    assert 100 < stamps(bench)[0] < 1000
    assert np.diff(stamps(bench)) == pytest.approx(0.02)
    bench.clock_runs = False
    bench.until(lambda: bench.state == "clock_paused" and bench.speed < 0.05)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sped": 2}, "did you mean `speed`"),
        ({"control_rate": 500}, "`control_rate` is 500"),
        ({"cpus": "999"}, "List cores from 0"),
        ({"vehicle": "position_command", "position_command_type": "no_msgs/Cmd"}, "needs no_msgs"),
        ({"policy": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_bad_parameters_end_the_node_with_one_line(start, parameters, message):
    bench = start(**parameters)
    assert bench.process.wait(60) == 2
    assert message in bench.log()
    assert "Traceback" not in bench.log()


def test_an_unforeseen_error_at_start_is_not_swallowed(start):
    bench = start(policy="~no_such_user/bundle")
    assert bench.process.wait(60) == 1
    assert "could not start (RuntimeError" in bench.log()


def test_compressed_depth_is_flown_on_and_a_damaged_frame_is_named(start):
    bench = start(depth_transport="compressedDepth", depth_qos="reliable")
    bench.node.destroy_publisher(bench.depth)
    bench.depth = bench.node.create_publisher(CompressedImage, "depth/image", 5)
    content = (
        bytearray(12) + cv2.imencode(".png", np.full((90, 160), 20_000, np.uint16))[1].tobytes()
    )

    def image():
        data = array.array("B", content)
        return CompressedImage(
            header=bench.header(), format="16UC1; compressedDepth png", data=data
        )

    bench.image = image
    bench.until_state("ready")
    bench.take_off()
    del content[60:]
    bench.until(lambda: bench.state == "depth_malformed" and bench.speed == 0)
    assert bench.process.poll() is None


def test_a_parameter_file_saved_on_windows(start, tmp_path):
    text = "/**:\r\n  ros__parameters:\r\n    speed: 2  # m/s\r\n    cpus: 0\r\n"
    (tmp_path / "p.yaml").write_bytes(text.encode("utf-8-sig"))
    bench = start("--params-file", str(tmp_path / "p.yaml"))
    bench.until_state("ready")
    assert bench.call(GetParameters, "get_parameters", names=["speed"]).values[0].integer_value == 2
    assert os.sched_getaffinity(bench.process.pid) == {0}


def test_a_parameter_file_that_misses_the_namespace_is_refused(start, tmp_path):
    (tmp_path / "p.yaml").write_text("policy_trt:\n  ros__parameters:\n    max_height: 2.0\n")
    bench = start("--params-file", str(tmp_path / "p.yaml"))
    assert bench.process.wait(60) == 2
    assert "ROS would ignore it" in bench.log()


def test_while_waiting_it_names_the_topic_and_then_the_camera(start):
    bench = start("-r", "depth/image:=elsewhere")
    bench.until(lambda: "/elsewhere" in bench.log())
    assert bench.state == "waiting"
    bench.depth = bench.node.create_publisher(type(bench.image()), "elsewhere", 5)
    bench.until(lambda: "No usable CameraInfo" in bench.log() and "covers 9" in bench.log())


def test_the_node_flies_the_simulator_to_its_goal(cli, tmp_path):
    result = cli("demo", "--speed", 6, "--plot", tmp_path / "flight.png")
    assert result["arrived"]
    assert result["goal_distance_m"] < 0.3
    assert result["least_clearance_m"] > 0.2
    assert (tmp_path / "flight.png").exists()


def test_qos_overrides_take_effect_or_are_said_to_have_none(start, tmp_path):
    overrides = {"/seen.subscription.reliability": "reliable", "/absent.publisher.depth": 3}
    words = [w for n, value in overrides.items() for w in ("-p", f"qos_overrides.{n}:={value}")]
    bench = start(*words, "-r", "depth/image:=/seen")
    bench.until(lambda: bench.node.get_subscriptions_info_by_topic("/seen"))
    (reader,) = bench.node.get_subscriptions_info_by_topic("/seen")
    assert reader.qos_profile.reliability.name == "RELIABLE"
    bench.until(lambda: "/absent.publisher.depth` has no effect" in bench.log())
    assert "/seen.subscription" not in bench.log()
