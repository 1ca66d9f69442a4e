"""What surrounds the real node in a test: a ROS node of our own, and time that waits for it."""

import os
import signal
import time
import uuid
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from policy_trt.flight.messages import State
from policy_trt.ros import messages
from policy_trt.ros.tools.processes import running_node
from policy_trt.ros.tools.simulation.stepped_clock import SteppedClock

STEP_S = 0.02
_AFTER_EXIT_S = 20
_STATES = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A clock and a TF tree for each test, so that tests can run side by side.
_OWN_TOPICS = ("-r", "/clock:=clock", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")


def new_namespace():
    return f"/uav_{uuid.uuid4().hex[:8]}"


class Stage:
    """Plays one step at a time, but only while a test waits in `until`.

    In step, the next one is played once the node has dealt with the last. So the node keeps its
    default watchdogs, however busy the host is. Otherwise steps follow the system's clock.
    """

    def __init__(self, namespace, in_step=False):
        self.context = rclpy.Context()
        rclpy.init(args=["--ros-args", *_OWN_TOPICS], context=self.context)
        self.node = rclpy.create_node("stage", namespace=namespace, context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self.clock = SteppedClock(self.node, STEP_S, lead=1) if in_step else None
        self.clock_runs = True
        self.steps, self.states = 0, []
        self.process = self.log = None
        self._is_frozen, self._stepped_at = False, 0.0
        self._closing = ExitStack()
        self.node.create_subscription(
            String, "policy_trt/state", lambda message: self.states.append(message.data), _STATES
        )

    def play(self):
        """Publish what belongs to one step."""
        raise NotImplementedError

    def start_node(self, log, parameters, *arguments, output=None):
        arguments = (*arguments, *_OWN_TOPICS, "-r", f"__ns:={self.node.get_namespace()}")
        parameters = {"backend": "onnx", "use_sim_time": bool(self.clock), **parameters}
        self.log, file = log.read_text, self._closing.enter_context(log.open("a"))
        # pytest shows this with a failure.
        self._closing.callback(lambda: print(log.read_text()))
        node = running_node("policy_node", parameters, *arguments, output=output or file)
        self.process = self._closing.enter_context(node)

    def close(self):
        # This leaves DDS first, so that it reads no shared memory that a killed node half wrote.
        self.node.destroy_node()
        self.context.try_shutdown()
        if self.process:
            self.process.kill()
        self._closing.close()

    @contextmanager
    def frozen_node(self):
        """As when its computer hangs, while the vehicle flies on.

        It hangs between ticks. Simulated time stands still for a frozen node, so it could not tell
        that a tick which it had begun was late.
        """
        while self.clock.is_held_back():
            self._executor.spin_once(timeout_sec=STEP_S / 4)
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        self._is_frozen = True
        yield
        self._is_frozen = False
        self.process.send_signal(signal.SIGCONT)

    @property
    def time(self):
        return self.steps * STEP_S

    @property
    def now_ns(self):
        return self.clock.now_ns if self.clock else time.time_ns()

    def header(self, frame_id=""):
        return messages.header(self.now_ns, frame_id)

    @property
    def state(self):
        return self.states[-1].partition(":")[0] if self.states else ""

    def faults(self, since=0):
        names = {state.partition(":")[0] for state in self.states[since:]}
        return {name for name in names if State(name).is_fault}

    def until(self, condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            if self.process and self.process.poll() is not None:
                deadline = min(deadline, time.monotonic() + _AFTER_EXIT_S)
            assert time.monotonic() < deadline, self.states[-10:]
            if self._may_step():
                self._step()
                self._executor.spin_once(timeout_sec=0)
            else:
                self._executor.spin_once(timeout_sec=STEP_S / 4)
            self._take_all()

    def until_state(self, *states):
        self.until(lambda: self.state in states)

    def wait(self, seconds):
        end = self.time + seconds
        self.until(lambda: self.time >= end)

    def _may_step(self):
        node_runs = self.process and self.process.poll() is None and not self._is_frozen
        if self.clock and self.clock_runs and node_runs and self.clock.has_follower:
            return not self.clock.is_held_back()
        return time.monotonic() - self._stepped_at >= STEP_S

    def _step(self):
        self.steps, self._stepped_at = self.steps + 1, time.monotonic()
        if self.clock:
            self.clock.advance()
        self.play()
        if self.clock and self.clock_runs:
            self.clock.publish()

    def _take_all(self):
        # The clock's answers are the first subscription, so all that came before one is taken too.
        for subscription in self.node.subscriptions:
            while taken := subscription.handle.take_message(subscription.msg_type, False):
                subscription.callback(taken[0])
