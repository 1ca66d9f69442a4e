"""A flight log's parts, finished or not, as one file with an index."""

from pathlib import Path

from policy_trt.errors import InputError
from policy_trt.recordings.log_file import LogFile
from policy_trt.recordings.log_reader import FlightLog
from policy_trt.recordings.ros_messages import Message
from policy_trt.storage import scratch_in


def recover(flight: FlightLog, output: Path) -> float:
    """The parts are left as they are, and no black box drops the copy. Returns its seconds."""
    if output.exists():
        raise InputError(f"{output} exists already. Choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    opening = {name: value for name, value in flight.opening.items() if name != "written_as"}
    first = last = 0
    with scratch_in(output.parent) as scratch:
        copy = LogFile(scratch / output.name, opening)
        for topic, time_ns, data in flight.bag.records({topic.name for topic in flight.bag.topics}):
            copy.write(time_ns, [(topic.name, Message(topic.kind, data))])
            first, last = first or time_ns, time_ns
        copy.finish({"ending": "recovered"} | flight.closing())
        copy.path.rename(output)
    return (last - first) * 1e-9
