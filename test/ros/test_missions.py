"""Missions, TF and the displays, through the real node. The client knows only Nav2's types."""

import json
import math
import signal
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from action_msgs.msg import GoalStatus
from nav_msgs.msg import Path
from rclpy.action import ActionClient
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger
from support.flying import START, world
from support.world_bench import WorldBench, stamped
from visualization_msgs.msg import MarkerArray

from policy_trt import PilotSettings
from policy_trt.geometry.frames import OPTICAL_AXES, Pose, rotation_from_euler
from policy_trt.navigation.guard import Verdict
from policy_trt.navigation.sight import LEGEND
from policy_trt.sim.layouts import generate_world

pytestmark = pytest.mark.ros

LOOP = np.array([(11, 0, 2), (11, 7, 2), (4, 7, 2), (0, 1, 2)], float)
ROOM = [(-2, -2, 2, -2), (2, -2, 2, 2), (2, 2, -2, 2), (-2, 2, -2, -2)]


def forest():
    place = generate_world("sparse", np.random.default_rng(3))
    to_waypoints = np.linalg.norm(place.trees[:, None, :2] - LOOP[:, :2], axis=2).min(axis=1)
    return replace(place, trees=place.trees[to_waypoints > 1.3])


@pytest.fixture
def start(sourced, tmp_path):
    with ExitStack() as stack:

        def run(place, *mounting, until="ready", **parameters):
            bench = stack.enter_context(closing(WorldBench(place, *mounting)))
            bench.start_node(tmp_path / "log", parameters)
            bench.until_state(until)
            return bench

        yield run


class Navigator:
    def __init__(self, bench):
        from nav2_msgs.action import NavigateThroughPoses, NavigateToPose

        self.bench, self.feedback = bench, []
        self._to = NavigateToPose, ActionClient(bench.node, NavigateToPose, "navigate_to_pose")
        self._through = (
            NavigateThroughPoses,
            ActionClient(bench.node, NavigateThroughPoses, "navigate_through_poses"),
        )
        bench.until(lambda: self._to[1].server_is_ready() and self._through[1].server_is_ready())
        bench.until_the_node_knows_our_clients()

    def send(self, **goal):
        kind, client = self._to if "pose" in goal else self._through
        sent = client.send_goal_async(kind.Goal(**goal), lambda m: self.feedback.append(m.feedback))
        self.bench.until(sent.done)
        return sent.result()

    def result(self, handle):
        answer = handle.get_result_async()
        self.bench.until(answer.done)
        return answer.result().status, answer.result().result


def test_a_nav2_client_flies_a_loop_cancels_pre_empts_and_returns_home(start):
    bench = start(forest(), final_heading=True)
    navigator = Navigator(bench)
    loop = navigator.send(poses=[stamped(point, "odom", yaw=-1) for point in LOOP])
    status, result = navigator.result(loop)
    assert (status, result.error_code) == (GoalStatus.STATUS_SUCCEEDED, 0)
    assert np.linalg.norm(bench.commands[:, None, :3] - LOOP, axis=2).min(axis=0).max() < 1
    assert bench.setpoint.yaw == pytest.approx(-1, abs=0.03)
    left = [each.number_of_poses_remaining for each in navigator.feedback]
    assert left == sorted(left, reverse=True) and set(left) == {1, 2, 3, 4}
    assert navigator.feedback[0].distance_remaining == pytest.approx(32, abs=2)
    assert navigator.feedback[-1].current_pose.header.frame_id == "odom"

    first = navigator.send(pose=stamped((50, 0, 2)))
    second = navigator.send(pose=stamped((50, 1, 2)))
    status, result = navigator.result(first)
    assert status == GoalStatus.STATUS_ABORTED and "replaced" in result.error_msg
    bench.until(lambda: bench.setpoint.position[0] > 2)
    second.cancel_goal_async()
    assert navigator.result(second)[0] == GoalStatus.STATUS_CANCELED
    bench.until(lambda: bench.state == "stopped" and bench.speed == 0)

    assert bench.call(Trigger, "return_home").success
    bench.until_state("arrived")
    assert np.linalg.norm(bench.setpoint.position - START) < 0.3
    assert bench.clearance > 0.3 and not bench.faults()


def test_a_closed_room_is_a_named_failure_that_can_be_seen_and_a_signal_answers_too(start):
    bench = start(world(walls=ROOM))
    navigator = Navigator(bench)
    clouds = bench.listen(PointCloud2, "policy_trt/obstacles")
    routes = bench.listen(Path, "policy_trt/route")
    markers = bench.listen(MarkerArray, "policy_trt/candidates")
    status, result = navigator.result(navigator.send(pose=stamped((8, 0, 2))))
    assert status == GoalStatus.STATUS_ABORTED and result.error_code != result.NONE
    assert result.error_msg.startswith("blocked: obstacles close every way")

    points = np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 3)
    assert len(points) == clouds[-1].width > 1000
    assert max(abs(bench.world.clearance(point)) for point in points[::50]) < 0.25
    assert any(len(route.poses) > 2 for route in routes)
    reds = {round(colour.r, 2) for each in markers for colour in each.markers[0].colors}
    assert LEGEND[Verdict.TOO_NEAR][1][0] in reds

    refused = navigator.result(navigator.send(pose=stamped((8, 0, -5))))[1]
    assert refused.error_msg.startswith("goal_rejected")
    answer = navigator.send(pose=stamped((8, 0, 2))).get_result_async()
    bench.until(lambda: bench.state not in ("blocked", "goal_rejected"))
    bench.process.send_signal(signal.SIGINT)
    bench.until(answer.done)
    assert answer.result().result.error_msg.startswith("stopped")


def test_a_path_is_flown_without_stopping_and_a_goal_follows_map(start):
    bench = start(forest())
    waypoints = bench.node.create_publisher(Path, "waypoints", 1)
    bench.until(waypoints.get_subscription_count)
    waypoints.publish(Path(header=bench.header("odom"), poses=[stamped(each) for each in LOOP]))
    bench.until_state("arrived")
    misses = np.linalg.norm(bench.commands[:, None, :3] - LOOP, axis=2)
    first, *_, last = misses[:, :3].argmin(axis=0)
    assert misses.min(axis=0).max() < 1 and bench.clearance > 0.3
    assert np.linalg.norm(bench.commands[first - 50 : last + 50, 3:6], axis=1).min() > 0.2

    turned = rotation_from_euler(yaw=math.pi / 2)
    sending = bench.place_frame("map", "odom", Pose(np.array([0.0, 0, 0]), turned))
    bench.goals.publish(stamped((-1, -9, 2), "map"))
    bench.until(lambda: bench.speed > 1)
    sending.cancel()
    bench.place_frame("map", "odom", Pose(np.array([2.0, 0, 0]), turned))
    bench.until_state("arrived")
    assert np.linalg.norm(bench.setpoint.position - (-9, 3, 2)) < 0.3

    # A goal in a frame that rides on the vehicle is placed once, and not chased.
    bench.place_frame("odom", "base_link", Pose(bench.setpoint.position, np.eye(3)))
    bench.until(lambda: bench.goals.publish(stamped((0, 0, 2), "moon")) or bench.faults())
    bench.wait(2)
    bench.goals.publish(stamped((-1, 0, 0), "base_link"))
    bench.until_state("arrived")
    assert np.linalg.norm(bench.setpoint.position - (-10, 3, 2)) < 0.3


def test_a_camera_that_is_tilted_only_in_tf_flies_as_the_typed_values_do(start, tmp_path):
    reader = pytest.importorskip("mcap.reader", reason="needs the bags extra")
    typed = {"camera_x": 0.15, "camera_z": -0.05, "camera_pitch_deg": -15, "camera_yaw_deg": 4}
    mounting = PilotSettings(**typed).body_from_camera()
    place, flights, logged = world((9, 0, 2), trees=[(4, 0.2, 0.3)]), [], []
    for name, parameters in (("typed", typed), ("tf", {"camera_from_tf": True})):
        bench = start(place, mounting, until="waiting", log_folder=tmp_path / name, **parameters)
        if name == "tf":
            bench.place_frame("base_link", "lens", mounting, is_static=True)
            bench.until(lambda states=bench.states: "'optical'" in states[-1])
            bench.place_frame("lens", "optical", Pose(np.zeros(3), OPTICAL_AXES), is_static=True)
        bench.until_state("ready")
        bench.take_off((9, 0, 2))
        bench.until_state("arrived")
        bench.process.send_signal(signal.SIGINT)
        bench.process.wait(30)
        flights.append(bench.commands[:, :3])
        (log,) = (tmp_path / name).glob(f"*{bench.node.get_namespace()[1:]}*.mcap")
        with log.open("rb") as stream:
            opening = next(reader.make_reader(stream).iter_metadata()).metadata
        values = json.loads(opening["parameters"])
        logged.append({key: values[key] for key in PilotSettings.model_fields})
    assert logged[0] == logged[1]
    assert np.linalg.norm(flights[0][:, None] - flights[1], axis=2).min(axis=1).max() < 0.15
