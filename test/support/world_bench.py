"""The real node in a world of a test's own, on a vehicle that obeys exactly."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry

from policy_trt.flight import messages as pilot_messages
from policy_trt.geometry.frames import UNMOVED, Pose, quaternion_from_rotation, rotation_from_euler
from policy_trt.ros import messages
from policy_trt.sim.depth_camera import DepthCamera
from support.ros_bench import Bench
from support.stage import new_namespace


def stamped(position, frame_id="", yaw=0.0):
    pose = PoseStamped()
    pose.header.frame_id = frame_id
    messages.set_xyz(pose.pose.position, position)
    messages.set_yaw(pose.pose.orientation, yaw)
    return pose


class WorldBench(Bench):
    def __init__(self, world, mounting=UNMOVED):
        super().__init__(new_namespace(), in_step=True)
        self.world, self._mounting, self._camera = world, mounting, DepthCamera()
        self.clearance = np.inf

    @property
    def setpoint(self):
        if self.setpoints:
            return messages.setpoint_from(self.setpoints[-1].points[0])
        return pilot_messages.Setpoint(self.world.start, np.zeros(3), np.zeros(3), 0.0, 0.0)

    def image(self):
        setpoint = self.setpoint
        self.clearance = min(self.clearance, self.world.clearance(setpoint.position))
        body = Pose(setpoint.position, rotation_from_euler(yaw=setpoint.yaw))
        image = messages.depth_image(self._camera.render(self.world, body.compose(self._mounting)))
        image.header = self.header("optical")
        return image

    def pose(self):
        setpoint, message = self.setpoint, Odometry(header=self.header("odom"))
        rotation = rotation_from_euler(yaw=setpoint.yaw)
        at = pilot_messages.Odometry(
            0, setpoint.position, quaternion_from_rotation(rotation), np.zeros(3)
        )
        messages.set_pose(message.pose.pose, at)
        messages.set_xyz(message.twist.twist.linear, setpoint.velocity @ rotation)
        return message

    def place_frame(self, parent, child, pose, is_static=False):
        from geometry_msgs.msg import TransformStamped
        from tf2_msgs.msg import TFMessage

        from policy_trt.ros import qos

        link = TransformStamped(header=self.header(parent), child_frame_id=child)
        messages.set_xyz(link.transform.translation, pose.position)
        turn = link.transform.rotation
        turn.x, turn.y, turn.z, turn.w = quaternion_from_rotation(pose.rotation).tolist()
        topic, profile = ("/tf_static", qos.LATCHED) if is_static else ("/tf", qos.RELIABLE)
        publisher, message = (
            self.node.create_publisher(TFMessage, topic, profile),
            TFMessage(transforms=[link]),
        )
        if is_static:
            return publisher.publish(message)
        return self.node.create_timer(0.05, lambda: publisher.publish(message))
