"""Bags written by `rosbags`, of a vehicle that flies along x at a wall, and logs of flights."""

import struct
from contextlib import contextmanager

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.clouds import packed
from support.flying import Trip

from policy_trt.policy.loading import policy_checksum
from policy_trt.recordings.flight_log import opening_of, with_a_black_box

EPOCH, SPEED, DEPTH_RATE, ODOMETRY_RATE = 1_700_000_000, 2.0, 10, 50
WIDTH, HEIGHT, FOCAL = 160, 90, 100.0
DEPTH, INFO, ODOMETRY = "/cam/depth/image", "/cam/depth/camera_info", "/vins/odometry"
PX4_TYPE = "px4_msgs/msg/VehicleOdometry"
_PX4_FIELDS = """uint64 timestamp
uint64 timestamp_sample
uint8 pose_frame
float32[3] position
float32[4] q
uint8 velocity_frame
float32[3] velocity
uint8 reset_counter
"""


def logged_trip(policy, folder, max_mb=100, place=None, fault=None, bundle="demo", **settings):
    def recording(pilot):
        opening = opening_of(pilot.settings, {"vehicle": "px4"}, policy_checksum(str(bundle)))
        return with_a_black_box(pilot, folder, max_mb, opening)

    return Trip(policy, place, fault=fault, wrap=recording, **settings)


class Recorder:
    def __init__(self, writer, is_ros1):
        self.writer, self.is_ros1, self.connections = writer, is_ros1, {}
        self.store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
        self.store.register(get_types_from_msg(_PX4_FIELDS, PX4_TYPE))
        self.noise = np.random.default_rng(0)
        # What the recorder's clock and the senders' show at each true time.
        self.received = self.stamped = lambda time: time

    def new(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, time, frame_id="world"):
        stamp = self.new("builtin_interfaces/Time", *divmod(nanoseconds(self.stamped(time)), 10**9))
        return self.new("std_msgs/Header", *[0] * self.is_ros1, stamp, frame_id)

    def write(self, topic, time, message, keep=None):
        kind, store = message.__msgtype__, self.store
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=store)
        data = (store.serialize_ros1 if self.is_ros1 else store.serialize_cdr)(message, kind)
        heard = nanoseconds(self.received(time + 0.004))
        self.writer.write(self.connections[topic], heard, bytes(data[:keep]))

    def pose(self, *position):
        level = self.new("geometry_msgs/Quaternion", 0, 0, 0, 1)
        return self.new("geometry_msgs/Pose", self.new("geometry_msgs/Point", *position), level)

    def place(self, time, position, topic="/move_base_simple/goal"):
        pose = self.pose(*position)
        self.write(topic, time, self.new("geometry_msgs/PoseStamped", self.header(time), pose))

    def odometry(self, time, topic=ODOMETRY, y=0.0):
        linear, angular = (self.new("geometry_msgs/Vector3", x, 0, 0) for x in (SPEED, 0))
        twist = self.new("geometry_msgs/Twist", linear, angular)
        parts = (
            self.new(
                "geometry_msgs/PoseWithCovariance", self.pose(SPEED * time, y, 2), np.zeros(36)
            ),
            self.new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
        )
        self.write(topic, time, self.new("nav_msgs/Odometry", self.header(time), "body", *parts))

    def px4_odometry(self, time):
        """The same motion: x is east, so the vehicle heads 90 degrees right of north."""
        position, east, velocity = (
            np.array(values, np.float32)
            for values in ([0, SPEED * time, -2], [0.5**0.5, 0, 0, 0.5**0.5], [0, SPEED, 0])
        )
        stamp = nanoseconds(time) // 1000
        fields = (stamp, stamp, 1, position, east, 1, velocity, 0)
        self.write("/fmu/out/vehicle_odometry", time, self.store.types[PX4_TYPE](*fields))

    def millimetres(self, distance):
        return (1000 * distance + self.noise.integers(0, 20, (HEIGHT, WIDTH))).astype("<u2")

    def image(self, time, topic=DEPTH, distance=15.0, encoding="16UC1", keep=None):
        data = self.millimetres(distance).view(np.uint8).ravel()
        layout = (HEIGHT, WIDTH, encoding, 0, 2 * WIDTH)
        self.write(
            topic, time, self.new("sensor_msgs/Image", self.header(time), *layout, data), keep
        )

    def compressed(self, time):
        import cv2

        png = cv2.imencode(".png", self.millimetres(15.0))[1].tobytes()
        data = np.frombuffer(struct.pack("<iff", 0, 0, 0) + png, np.uint8)
        fields = (self.header(time), "16UC1; compressedDepth png", data)
        self.write(
            f"{DEPTH}/compressedDepth", time, self.new("sensor_msgs/CompressedImage", *fields)
        )

    def png(self, time):
        """As image_transport's `compressed` carries depth."""
        import cv2

        data = cv2.imencode(".png", self.millimetres(15.0))[1].ravel()
        fields = (self.header(time), "16UC1; png compressed ", data)
        self.write(f"{DEPTH}/compressed", time, self.new("sensor_msgs/CompressedImage", *fields))

    def scan(self, time, driver, wall_x):
        """It ends at `time`."""
        times = np.linspace(0, 0.1, 4000)
        points = self.noise.uniform((wall_x, -3, -0.3), (wall_x, 3, 2), (4000, 3))
        points[:, 0] -= SPEED * (time - 0.1 + times)
        layout = packed(driver, points, times, stamp=EPOCH + time - 0.1)
        layout["fields"] = [self.new("sensor_msgs/PointField", *f, 1) for f in layout["fields"]]
        layout["data"] = np.frombuffer(layout["data"], np.uint8)
        fields = (self.header(time - 0.1, "livox"), *layout.values(), True)
        self.write("/livox/lidar", time, self.new("sensor_msgs/PointCloud2", *fields))

    def info(self, time, topic=INFO):
        p = np.array([[FOCAL, 0, 79.5, 0], [0, FOCAL, 44.5, 0], [0, 0, 1, 0]])
        roi = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        optics = ("plumb_bob", np.zeros(5), p[:, :3].ravel(), np.eye(3).ravel(), p.ravel())
        fields = (self.header(time), HEIGHT, WIDTH, *optics, 0, 0, roi)
        self.write(topic, time, self.new("sensor_msgs/CameraInfo", *fields))

    def fly(self, seconds, odometry=None, depth=None, start=0):
        for step in range(round(seconds * ODOMETRY_RATE)):
            time = start + step / ODOMETRY_RATE
            (odometry or self.odometry)(time)
            if step % (ODOMETRY_RATE // DEPTH_RATE) == 0:
                self.info(time)
                (depth or self.image)(time)


def nanoseconds(time):
    return EPOCH * 10**9 + round(time * 1e9)


@contextmanager
def recording(folder, kind="mcap", name="walk"):
    """`kind` is mcap, sqlite or ros1, and after a dash perhaps how it is compressed."""
    storage, _, compression = kind.partition("-")
    if storage == "ros1":
        path = folder / f"{name}.bag"
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 100_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        path = folder / name
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        recorder = Recorder(writer, storage == "ros1")
        recorder.path = path
        yield recorder


def plain_bag(folder, kind="mcap", seconds=1, name="walk"):
    with recording(folder, kind, name) as bag:
        bag.fly(seconds)
    return bag.path


def storage_file(path):
    return path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")
