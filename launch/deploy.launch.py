"""Starts the policy node. An argument that is left empty keeps the parameter files' value."""

import os
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

CONFIG = Path(__file__).parents[1] / "config"
PARAMETERS = {
    "policy": (str, "A bundle's folder or a yopo_trt.pth. Default: the built-in demo."),
    "policy_config": (str, "For a yopo_trt.pth: its traj_opt.yaml."),
    "generation": (int, "For a yopo_trt.pth: its YOPO generation, 1 or 2."),
    "backend": (str, "auto, tensorrt, torch2trt, onnx-cuda, onnx, litert, torch-cuda or torch."),
    "vehicle": (str, "generic, px4, mavros or position_command."),
    "speed": (float, "The speed limit, in m/s."),
    "control_rate": (float, "The setpoint rate, in Hz."),
    "profile": (str, "default, or upstream for upstream's exact arithmetic."),
    "shadow": (bool, "Plan and draw without commanding."),
    "log_folder": (str, "Record each flight here."),
    "use_sim_time": (bool, "Follow /clock."),
}
TOPICS = {
    "depth_topic": "depth/image",
    "camera_info_topic": "depth/camera_info",
    "odom_topic": "odom",
    "goal_topic": "goal_pose",
    "command_topic": "position_command",
}
OTHERS = {
    "params_file": "Your parameter file; start from config/first_flight.yaml.",
    "camera": "A preset: " + ", ".join(sorted(path.stem for path in CONFIG.glob("cameras/*.yaml"))),
    "namespace": "Of the node and its topics.",
}


def dds_profile() -> list[SetEnvironmentVariable]:
    """Lets large frames through, unless the user has a profile of their own."""
    given = os.environ.get
    if given("FASTRTPS_DEFAULT_PROFILES_FILE") or given("FASTDDS_DEFAULT_PROFILES_FILE"):
        return []
    local = (
        given("ROS_LOCALHOST_ONLY") == "1" or given("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    )
    profile = CONFIG / ("fastdds_localhost.xml" if local else "fastdds.xml")
    return [SetEnvironmentVariable("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))]


def policy_node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    files = [CONFIG / "cameras" / f"{given['camera']}.yaml"] if given["camera"] else []
    files += [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    for path in files:
        # launch_ros would only warn, and the vehicle would fly without its limits.
        if not path.is_file():
            raise FileNotFoundError(f"{path} does not exist. Check params_file and camera.")
    overrides = {
        name: ParameterValue([TextSubstitution(text=given[name])], value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    node = Node(
        package="policy_trt",
        executable="policy_node",
        name="policy_trt",
        namespace=given["namespace"] or "/",
        parameters=[*files, overrides] if overrides else files,
        remappings=[(topic, given[name]) for name, topic in TOPICS.items()],
        output="screen",
        # Time to brake after Ctrl-C.
        sigterm_timeout="12",
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    optional = {**{name: text for name, (_, text) in PARAMETERS.items()}, **OTHERS}
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in optional.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value=topic, description=f"Replaces {topic}.")
                for name, topic in TOPICS.items()
            ),
            *dds_profile(),
            OpaqueFunction(function=policy_node),
        ]
    )
