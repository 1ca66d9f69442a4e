"""Everything that a parameter file may set. `policy-trt fly` reads the same files as the node."""

from typing import Literal

from pydantic import ConfigDict, model_validator

from policy_trt.documents import Real, Whole, setting
from policy_trt.policy.loading import Backend
from policy_trt.settings import ODOMETRY_FRAMES, PilotSettings
from policy_trt.vehicle.mavlink.port import why_not_a_url
from policy_trt.vehicle.twist import TwistFrame

NODE_NAME = "policy_trt"
DepthLens = Literal["auto", "rectified", "distorted"]


class NodeSettings(PilotSettings):
    # YAML reads `cpus: 2` as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    policy: str = setting("", "A bundle, `demo`, or a torch2trt file. Empty loads the demo.")
    policy_config: str = setting("", "For a torch2trt file only: its traj_opt.yaml.")
    generation: Whole = setting(0, "For a torch2trt file only: its YOPO generation.", "", 0, 3)
    backend: Backend = setting(
        "auto", "What runs the network. `auto` takes the fastest that the bundle was made for."
    )
    threads: Whole = setting(1, "Threads for a CPU backend; 0 uses every core.", "", 0, 256)
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    allow_unverified_engine: bool = setting(False, "Let a torch2trt file drive a vehicle.")

    vehicle: Literal["generic", "mavlink", "px4", "mavros", "position_command"] = setting(
        "generic", "What receives the setpoints. `generic` publishes only `~/setpoint`."
    )
    mavlink_url: str = setting(
        "",
        "With `mavlink`: a serial port and its baud rate, like `/dev/ttyTHS1,921600`, "
        "or an address, like `udpin:0.0.0.0:14550`.",
    )
    mavlink_system_id: Whole = setting(
        0, "With `mavlink`: the autopilot's system id. 0 takes the only one there is.", "", 0, 255
    )
    autopilot_namespace: str = setting(
        "", "What goes before `fmu/` or `mavros/`. Empty is the node's own namespace."
    )
    position_command_type: str = setting(
        "quadrotor_msgs/msg/PositionCommand", "The message type for `position_command`."
    )
    odometry_source: Literal["autopilot", "odom"] = setting(
        "autopilot",
        "With an autopilot: plan on its odometry, or on the `odom` topic "
        "for as long as the two agree.",
    )
    max_frame_offset: Real = setting(0.5, "How far the two may differ in position.", "m", 0.05, 10)
    max_frame_yaw_deg: Real = setting(15.0, "How far the two may differ in yaw.", "°", 1, 90)
    twist_frame: TwistFrame = setting(
        "body",
        "The frame of `odom`'s velocity: `body` as ROS defines it, `world` for VINS, "
        "`none` for FAST-LIO, which leaves it empty.",
    )

    camera_from_tf: bool = setting(
        False, "Take the camera's position and angles from TF, by the depth image's frame."
    )
    odometry_from_tf: bool = setting(
        False, "Take the odometry sensor's position and angles from TF, by `odom`'s child frame."
    )
    body_frame: str = setting("base_link", "The frame in TF of the body's centre, with z up.")
    px4_frame: str = setting(
        "",
        "With `px4` or `mavlink`: what TF calls the autopilot's local frame. If set, "
        "goals in other frames are transformed. "
        "If empty, their frame is not checked, and ours is labelled `odom`.",
    )
    publish_tf: bool = setting(
        False, "With `px4` or `mavlink`: publish the body's transform, unless another node does."
    )
    mission: str = setting(
        "", "A QGroundControl plan. It is flown once, as soon as the node has the vehicle."
    )
    mission_origin: Literal["autopilot", "start"] = setting(
        "autopilot",
        "What places latitudes and longitudes. With `start`, as in a simulator, "
        "the plan's home is where the vehicle first was, and x is east.",
    )
    take_off_height: Real = setting(2.0, "How far `~/take_off` rises.", "m", 0.3, 100)
    final_heading: bool = setting(
        False, "On arriving, turn to the heading of the goal, or of the last waypoint."
    )
    nav2_actions: bool = setting(True, "Offer Nav2's actions, if `nav2_msgs` is installed.")

    depth_transport: Literal["raw", "compressedDepth"] = setting(
        "raw", "With `compressedDepth`, `depth/image` is a CompressedImage."
    )
    depth_lens: DepthLens = setting(
        "auto",
        "Whether the images still have CameraInfo's distortion, which is then corrected. "
        "`auto` takes them as rectified if their topic has `rect` in its name.",
    )
    depth_qos: Literal["best_effort", "reliable"] = setting(
        "best_effort", "`reliable` resends lost fragments, but hears no best-effort publisher."
    )
    cpus: str = setting("", "The cores to run on, such as `2,3` or `2-5`. Empty is all.")
    control_priority: Whole = setting(
        10, "The real-time priority of the setpoints' thread, where allowed; 0 is none.", "", 0, 99
    )
    record: bool = setting(True, "Keep a flight log.")
    log_folder: str = setting("", "Where. Empty is `policy_trt` in ROS's log folder.")
    log_max_mb: Whole = setting(
        0,
        "The most that this vehicle's logs take there. 0 is a tenth of the disk, up to 10 GB.",
        "MB",
        0,
        1_000_000,
    )

    @model_validator(mode="after")
    def _check_autopilot(self) -> "NodeSettings":
        if self.has_autopilot and self.profile == "upstream":
            raise ValueError(
                f"`profile` should be default with {self.vehicle}: upstream has no safe handover"
            )
        if self.mavlink_url and (reason := why_not_a_url(self.mavlink_url)):
            raise ValueError(f"`mavlink_url` {reason}")
        if self.odometry_from_tf and self.plans_on_the_autopilots_odometry:
            raise ValueError(
                "`odometry_from_tf` should be false unless `odometry_source` is odom. "
                "For px4_relay, type the sensor's position and angles"
            )
        return self

    def without_odometry_frames(self) -> "NodeSettings":
        """They describe `odom`. An autopilot's odometry is of the body's centre already."""
        fields = NodeSettings.model_fields
        return self.model_copy(update={name: fields[name].default for name in ODOMETRY_FRAMES})

    def for_the_pilot(self) -> "NodeSettings":
        return self.without_odometry_frames() if self.plans_on_the_autopilots_odometry else self

    @property
    def uses_tf(self) -> bool:
        """For any mounting."""
        others = (sensor.from_tf for sensor in self.sensors.values())
        return self.camera_from_tf or self.odometry_from_tf or any(others)

    @property
    def has_autopilot(self) -> bool:
        """Whether the vehicle reports its own mode and odometry."""
        return self.vehicle in ("mavlink", "px4", "mavros")

    @property
    def plans_on_the_autopilots_odometry(self) -> bool:
        return self.has_autopilot and self.odometry_source == "autopilot"
