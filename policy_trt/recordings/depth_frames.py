"""Only the depth images of a bag, which then needs no odometry."""

from collections.abc import Iterator
from types import SimpleNamespace

from policy_trt.errors import InputError
from policy_trt.flight import inputs
from policy_trt.flight.signals import DepthFrame
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.bag_file import Topic
from policy_trt.recordings.log_reader import FlightLog
from policy_trt.recordings.topic_choice import _KINDS, _holding_depth, _list, _nearest


def depth_frames(bag: Bag, depth_topic: str | None = None) -> Iterator[DepthFrame]:
    if flight_log := FlightLog.in_bag(bag):
        calls = (call for call in flight_log.calls() if call.method == "receive_depth")
        yield from (frame for call in calls for frame in call.arguments)
        return
    depth = _depth_topic(bag, depth_topic)
    infos = _nearest(depth, [topic for topic in bag.topics if topic.kind in _KINDS["info"]])[:1]
    camera = None
    for topic, _, data in bag.records({topic.name for topic in (depth, *infos)}):
        try:
            message = bag.decoder(topic)(data)
            if topic.kind == depth.kind:
                yield DepthFrame(0.0, inputs.pixels_from(message), camera)
            else:
                # ROS 1 spells the matrices in capitals.
                fields = {name.lower(): value for name, value in vars(message).items()}
                camera = inputs.camera_from(SimpleNamespace(**fields))
        except InputError as error:
            bag.warn(f"Skipped: {error}")


def _depth_topic(bag: Bag, name: str | None) -> Topic:
    images = [topic for topic in bag.topics if topic.kind in _KINDS["depth"]]
    if name:
        likely = [topic for topic in images if topic.name.lstrip("/") == name.lstrip("/")][:1]
    else:
        likely = _holding_depth(bag, images)
    if len(likely) != 1:
        problem = "several depth topics" if likely else f"no depth topic {name or ''}".strip()
        raise InputError(
            f"{bag.path} has {problem}. For --depth-topic, its images are on: {_list(images)}."
        )
    return likely[0]
