"""Only the depth images of a bag, which then needs no odometry."""

from collections.abc import Iterator

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.log_reader import FlightLog
from policy_trt.recordings.topic_choice import depth_topics
from policy_trt.vehicle.camera_info import CameraDescription
from policy_trt.vehicle.node_settings import DepthLens


def depth_frames(
    bag: Bag, depth_topic: str | None = None, lens: DepthLens = "auto"
) -> Iterator[DepthFrame]:
    if flight_log := FlightLog.in_bag(bag):
        calls = (call for call in flight_log.calls() if call.method == "receive_depth")
        yield from (call.arguments[0] for call in calls if len(call.arguments) == 1)
        return
    depth, *infos = depth_topics(bag, depth_topic)
    description = CameraDescription(depth.name, lens)
    for topic, _, data in bag.records({topic.name for topic in (depth, *infos)}):
        try:
            message = bag.decoder(topic)(data)
            if topic.kind == depth.kind:
                yield description.frame_of(message)
            else:
                description.hear(message)
        except InputError as error:
            bag.warn(f"Skipped: {error}")
