"""A controller that follows every PositionCommand, and has no modes to report."""

from nav_msgs.msg import Odometry
from quadrotor_msgs import msg as layouts

from policy_trt.flight.messages import Setpoint
from support.autopilots.stand_in import StandIn, halting_after, vector


class PositionController(StandIn):
    def __init__(self, namespace, layout="PositionCommand"):
        super().__init__(namespace)
        self._odometry = self.node.create_publisher(Odometry, "odom", 20)
        # These controllers subscribe reliably, and would not hear a best-effort publisher.
        self.listen(getattr(layouts, layout), "position_command", self._on_command, 50)

    def publish_odometry(self, estimate):
        self._odometry.publish(self.ros_odometry(estimate))

    def kept_in_force(self, command, age):
        return halting_after(0.15, command, age)

    def _on_command(self, message):
        self.require(message.header.frame_id == "map", "commands are in the odometry's frame")
        self.require(getattr(message, "trajectory_id", 1) >= 1, "trajectory ids begin at 1")
        self.require(not getattr(message, "use_msg_gains_flags", 0), "the user's gains are kept")
        motion = map(vector, (message.position, message.velocity, message.acceleration))
        self.accept(Setpoint(*motion, message.yaw, message.yaw_dot), message)
