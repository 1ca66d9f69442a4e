"""Flies the policy node through a simulated world. Takes deploy.launch.py's arguments too.

With vehicle:=px4 your own PX4 simulator is the vehicle, and this plays only its camera and /clock.
"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# Launch argument: the simulator's parameter, its type, its default and what it means.
ARGUMENTS = {
    "layout": ("layout", str, "sparse", "Any that `policy-trt fly --help` lists."),
    "seed": ("seed", int, "0", "Of the world; with worlds, the index of the one to fly."),
    "worlds": ("worlds", str, "", "A JSON file of worlds."),
    "sim_vehicle": ("vehicle", str, "ideal", "ideal, realistic, sluggish or guided."),
    "send_goal": ("send_goal", bool, "true", "Send the world's goal once the node is ready."),
}
TOPICS = {
    "depth/image": "depth_topic",
    "depth/camera_info": "camera_info_topic",
    "odom": "odom_topic",
    "goal_pose": "goal_topic",
}


def choose_clock(context: LaunchContext) -> list[SetLaunchConfiguration]:
    """A PX4 simulator keeps its own pace, which only simulated time can follow."""
    given = context.launch_configurations
    default = "true" if given.get("vehicle") == "px4" else "false"
    return [SetLaunchConfiguration("use_sim_time", given.get("use_sim_time") or default)]


def simulator(context: LaunchContext) -> list[Node]:
    parameters = {
        parameter: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (parameter, kind, _, _) in ARGUMENTS.items()
    }
    parameters["publish_clock"] = ParameterValue(
        LaunchConfiguration("use_sim_time"), value_type=bool
    )
    if context.launch_configurations.get("vehicle") == "px4":
        parameters["autopilot"] = "px4"
    node = Node(
        package="policy_trt",
        executable="sim_node",
        name="sim",
        namespace=LaunchConfiguration("namespace"),
        parameters=[parameters],
        remappings=[(topic, LaunchConfiguration(name)) for topic, name in TOPICS.items()],
        output="screen",
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    deploy = PythonLaunchDescriptionSource(str(Path(__file__).with_name("deploy.launch.py")))
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (_, _, default, description) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=choose_clock),
            IncludeLaunchDescription(deploy),
            OpaqueFunction(function=simulator),
        ]
    )
