"""A bag that something else recorded, as the calls that the node would have made."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from policy_trt.errors import InputError
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.bag_clock import BagClock, Heard
from policy_trt.recordings.bag_file import Topic
from policy_trt.recordings.calls import Call
from policy_trt.recordings.topic_choice import PX4_ODOMETRY, TopicChoice
from policy_trt.vehicle import clouds, inputs
from policy_trt.vehicle.camera_info import CameraDescription
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.twist import TwistReader


class BagReader:
    """Turns messages into calls of the Pilot on the recorder's clock. Planning takes no time."""

    def __init__(self, bag: Bag, topics: TopicChoice, settings: NodeSettings) -> None:
        self._bag, self._settings, self._clock = bag, settings, BagClock(bag.warn)
        self._roles = {(topic.name, topic.kind): role for topic, role in topics.roles.items()}
        self._twist, self._frame_id = TwistReader(settings.twist_frame), ""
        self._descriptions = {
            sensor: CameraDescription(topic.name, "auto" if sensor else settings.depth_lens)
            for topic, (role, sensor) in topics.roles.items()
            if role == "depth"
        }
        # A type that the bag does not define should end the command, not each message.
        for topic in topics.roles:
            bag.decoder(topic)

    def calls(self) -> Iterator[Call]:
        period, tick = self._settings.control_period, None
        for heard in self._clock.steadied(self._messages()):
            tick = heard.time if tick is None else tick
            while tick < heard.time:
                yield Call("setpoint", tick, steady=tick)
                tick += period
            yield from self._calls_for(heard.source, heard.time, heard.message)
        self._warn_of_setup()

    def _messages(self) -> Iterator[Heard]:
        """One that cannot be decoded is given as its error."""
        for topic, received_ns, data in self._bag.records({name for name, _ in self._roles}):
            if (topic.name, topic.kind) not in self._roles:
                continue
            try:
                message = self._bag.decoder(topic)(data)
            except InputError as error:
                message = error
            # A goal's stamp is the user's, and says nothing of the clock.
            has_a_stamp = hasattr(message, "header") and not topic.kind.endswith("PoseStamped")
            stamp = inputs.seconds(message.header.stamp) if has_a_stamp else 0
            yield Heard(received_ns * 1e-9, stamp or math.nan, len(data), topic, message)

    def _calls_for(self, topic: Topic, now: float, message: Any) -> list[Call]:
        role, sensor = self._roles[topic.name, topic.kind]
        try:
            if isinstance(message, InputError):
                raise message
            return self._interpret(role, sensor, topic, now, message)
        except InputError as error:
            if role in ("depth", "lidar"):
                return [Call("receive_bad_depth", now, (str(error), sensor))]
            self._bag.warn(f"Skipped: {error}")
            return []
        except AttributeError as error:
            raise InputError(
                f"The bag's {topic.kind} on {topic.name} has no field `{error.name}`. "
                "Choose another topic; VehicleOdometry needs PX4 1.14 or later."
            ) from error

    def _interpret(
        self, role: str, sensor: str, topic: Topic, now: float, message: Any
    ) -> list[Call]:
        job = [Call("take_job", now), Call("finish_job", now)]

        def restamped(signal: Any) -> Any:
            return replace(signal, stamp=self._clock.stamp_at(now, signal.stamp))

        if role == "depth":
            frame = restamped(self._descriptions[sensor].frame_of(message))
            return [Call("receive_depth", now, (frame, sensor)), *job]
        if role == "lidar":
            scan = restamped(clouds.scan_of(message, self._frame_id))
            return [Call("receive_scan", now, (sensor, scan)), *job]
        if role == "odom":
            if topic.kind == PX4_ODOMETRY:
                odometry = inputs.odometry_from_px4(message)
            else:
                odometry = inputs.odometry_from(message, self._twist)
            self._frame_id = odometry.frame_id
            return [Call("receive_odometry", now, (restamped(odometry),))]
        if role == "goal":
            goal = inputs.xyz(message.pose.position)
            return [Call("set_goal", now, (goal, message.header.frame_id))]
        self._descriptions[sensor].hear(message)
        return []

    def _warn_of_setup(self) -> None:
        if "" in self._descriptions and self._descriptions[""].camera is None:
            self._bag.warn(
                "The bag has no calibrated CameraInfo, so the view is taken as "
                f"{self._settings.camera_fov_deg:g} degrees wide. Set camera_fov_deg in --params."
            )
        if self._twist.warning():
            self._bag.warn(f"In the bag, {self._twist.warning()} in --params.")
