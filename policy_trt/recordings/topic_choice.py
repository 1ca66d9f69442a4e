"""Which of a bag's topics carry the Pilot's inputs."""

from dataclasses import dataclass
from itertools import takewhile

from policy_trt.errors import InputError, one_line
from policy_trt.geometry.depth_image import is_compressed_depth
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.bag_file import Topic
from policy_trt.sensor_settings import Sensor
from policy_trt.vehicle.node_settings import NodeSettings

PX4_ODOMETRY = "px4_msgs/msg/VehicleOdometry"
_KINDS = {
    "depth": ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"),
    "info": ("sensor_msgs/msg/CameraInfo",),
    "odom": ("nav_msgs/msg/Odometry", PX4_ODOMETRY),
    "goal": ("geometry_msgs/msg/PoseStamped",),
    "lidar": (
        "sensor_msgs/msg/PointCloud2",
        *(f"livox_ros_driver{n}/msg/CustomMsg" for n in ("2", "")),
    ),
}
_DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1")


@dataclass(frozen=True)
class TopicChoice:
    depth: Topic | None  # None for a lidar alone
    odom: Topic
    info: Topic | None
    goal: Topic | None
    sensors: dict[str, tuple[Topic, ...]]  # each one's readings, and then any CameraInfo

    @property
    def roles(self) -> dict[Topic, tuple[str, str]]:
        """What each topic is, and the name of the further sensor that it belongs to."""
        own = {
            topic: (role, "")
            for role in ("depth", "odom", "info", "goal")
            if (topic := getattr(self, role))
        }
        for name, topics in self.sensors.items():
            first = "depth" if topics[0].kind in _KINDS["depth"] else "lidar"
            own |= {t: (role, name) for t, role in zip(topics, (first, "info"), strict=False)}
        return own


def choose_topics(
    bag: Bag, named: dict[str, str], wants_goals: bool, settings: NodeSettings
) -> TopicChoice:
    """`named` holds the user's choices, by role: depth, info, odom or goal."""

    sensors = {name: _topics_of(bag, name, each) for name, each in settings.sensors.items()}

    def of_kind(role: str) -> list[Topic]:
        taken = {topic for topics in sensors.values() for topic in topics}
        return [topic for topic in bag.topics if topic.kind in _KINDS[role] and topic not in taken]

    def choose(role: str, likely: list[Topic]) -> Topic | None:
        if role in named:
            name = named[role].lstrip("/")
            likely = [topic for topic in of_kind(role) if topic.name.lstrip("/") == name][:1]
            if not likely:
                raise InputError(
                    f"{bag.path} has no {_spell(role)} on {named[role]}. "
                    f"For --{role}-topic it has: {_list(of_kind(role))}."
                )
        if len(likely) > 1:
            raise InputError(
                f"{bag.path} has several {role} topics: {_list(likely)}. "
                f"Choose one with --{role}-topic."
            )
        return likely[0] if likely else None

    def need(role: str, likely: list[Topic]) -> Topic:
        topic = choose(role, likely)
        if topic is None:
            raise InputError(
                f"{bag.path} has no {role} topic ({_spell(role)}), only: {_list(bag.topics)}. "
                "Record depth and odometry together."
            )
        return topic

    images = [] if "depth" in named else _holding_depth(bag, of_kind("depth"))
    has_a_camera = settings.use_camera and (images or "depth" in named or not settings.first_lidar)
    depth = need("depth", images) if has_a_camera else None
    odom = need("odom", of_kind("odom"))
    # Most PoseStamped topics are the vehicle's own pose.
    goals = [topic for topic in of_kind("goal") if wants_goals and "goal" in topic.name.lower()]
    info = choose("info", _nearest(depth, of_kind("info"))) if depth else None
    return TopicChoice(depth, odom, info, choose("goal", goals), sensors)


def _topics_of(bag: Bag, name: str, sensor: Sensor) -> tuple[Topic, ...]:
    def named(role: str, wanted: str) -> list[Topic]:
        """The node may have run in a namespace."""
        of_kind = [topic for topic in bag.topics if topic.kind in _KINDS[role]]
        return [t for t in of_kind if f"/{t.name.lstrip('/')}".endswith("/" + wanted.lstrip("/"))]

    if len(found := named(sensor.kind, sensor.topic_for(name))) != 1:
        others = _list([topic for topic in bag.topics if topic.kind in _KINDS[sensor.kind]])
        raise InputError(
            f"{bag.path} has {'several topics' if found else 'no topic'} for `{name}` named "
            f"{sensor.topic_for(name)}. Set {name}.topic to one of: {others}."
        )
    return *found, *named("info", sensor.info_topic_for(name))[: sensor.kind == "depth"]


def depth_topics(bag: Bag, name: str | None) -> list[Topic]:
    """Where no odometry is needed: the depth images, then their CameraInfo if there is any."""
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
    infos = [topic for topic in bag.topics if topic.kind in _KINDS["info"]]
    return [likely[0], *_nearest(likely[0], infos)[:1]]


def _holding_depth(bag: Bag, images: list[Topic]) -> list[Topic]:
    """Colour and infrared images have the same type, so the first message of each decides."""
    if len(images) < 2:
        return images
    undecided, depth = {topic.name for topic in images}, set()
    for topic, _, data in bag.records(set(undecided)):
        if topic.name in undecided and topic.kind in _KINDS["depth"]:
            try:
                message = bag.decoder(topic)(data)
            except InputError:
                continue
            undecided.remove(topic.name)
            is_packed = hasattr(message, "format") and is_compressed_depth(
                message.format, message.data
            )
            if is_packed or getattr(message, "encoding", "") in _DEPTH_ENCODINGS:
                depth.add(topic.name)
            if not undecided:
                break
    # `ros2 bag record --all` stores an image once more for each of its transports.
    originals = (name for name in depth if name.rpartition("/")[0] not in depth)
    once = {
        name.removesuffix("Depth").removesuffix("/compressed"): name for name in sorted(originals)
    }
    return [topic for topic in images if topic.name in once.values()]


def _nearest(image: Topic, infos: list[Topic]) -> list[Topic]:
    """A camera publishes its CameraInfo beside its images."""

    def shared(info: Topic) -> int:
        pairs = zip(image.name.split("/"), info.name.split("/"), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    most = max(map(shared, infos), default=0)
    return [info for info in infos if shared(info) == most]


def _spell(role: str) -> str:
    return " or ".join(kind.rpartition("/")[2] for kind in _KINDS[role])


def _list(topics: list[Topic]) -> str:
    return one_line(", ".join(topic.name for topic in topics) or "none", 600)
