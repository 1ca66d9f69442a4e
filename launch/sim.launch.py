"""Flies the policy node through a simulated world. Takes deploy.launch.py's arguments too.

With vehicle:=mavlink, mavros or px4, your own simulator of ArduPilot or PX4 is the vehicle,
and this plays only its camera and /clock.
"""

import json
import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

arguments = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("arguments.py"))))

# Launch argument: the simulator's parameter, its type, its default and what it means.
ARGUMENTS = {
    "layout": ("layout", str, "", "Any that `policy-trt fly --help` lists. Default: sparse."),
    "seed": ("seed", int, "0", "Of the world; with worlds, the index of the one to fly."),
    "worlds": ("worlds", str, "", "A JSON file of worlds."),
    "sim_vehicle": ("vehicle", str, "ideal", "ideal, realistic, sluggish or guided."),
    "send_goal": ("send_goal", bool, "true", "Send the world's goal once the node is ready."),
    "camera_url": ("camera_url", str, "tcp:127.0.0.1:5763", "With mavlink, the camera's own port."),
}
# The second of the ports that ArduPilot's simulator opens. The camera has the third.
MAVLINK_URL = "tcp:127.0.0.1:5762"
AUTOPILOTS = ("px4", "mavlink", "mavros")
TOPICS = {
    "depth/image": "depth_topic",
    "depth/camera_info": "camera_info_topic",
    "odom": "odom_topic",
    "goal_pose": "goal_topic",
}


def choose_defaults(context: LaunchContext) -> list[SetLaunchConfiguration]:
    given = context.launch_configurations
    # An autopilot's simulator keeps its own pace, which only simulated time can follow.
    follows_its_clock = "true" if given.get("vehicle") in ("px4", "mavlink") else "false"
    # This overrides a parameter file's, which may lead to the real vehicle.
    url = given.get("mavlink_url") or MAVLINK_URL
    if not re.fullmatch(r"(\w+:)?(127\.0\.0\.1|localhost):\d+", url):
        raise ValueError(
            f"mavlink_url is {url}, which could be a real vehicle, and this launch plays a camera "
            f"that is not there. Give a simulator's port on this computer, like {MAVLINK_URL}."
        )
    origin = "autopilot" if given.get("vehicle") in AUTOPILOTS else "start"
    return [
        SetLaunchConfiguration("mission_origin", given.get("mission_origin") or origin),
        SetLaunchConfiguration("use_sim_time", given.get("use_sim_time") or follows_its_clock),
        SetLaunchConfiguration("mavlink_url", url),
        SetLaunchConfiguration("depth_transport", given.get("depth_transport") or "raw"),
    ]


def node_arguments(context: LaunchContext) -> str:
    """What the policy node is given, so that the simulator plays the sensors that it describes."""
    given, words = context.launch_configurations, []
    for path in arguments.parameter_files(given, context.argv):
        words += ["--params-file", str(path)]
    for name in filter(given.get, arguments.PARAMETERS):
        words += ["-p", f"{name}:={json.dumps(given[name], ensure_ascii=False)}"]
    return shlex.join(words)


def simulator(context: LaunchContext) -> list[Node]:
    parameters = {
        parameter: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (parameter, kind, _, _) in ARGUMENTS.items()
    }
    text = TextSubstitution(text=node_arguments(context))
    parameters["node_arguments"] = ParameterValue([text], value_type=str)
    parameters["publish_clock"] = ParameterValue(
        LaunchConfiguration("use_sim_time"), value_type=bool
    )
    if (vehicle := context.launch_configurations.get("vehicle")) in AUTOPILOTS:
        parameters["autopilot"] = vehicle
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
            OpaqueFunction(function=choose_defaults),
            IncludeLaunchDescription(deploy),
            OpaqueFunction(function=simulator),
        ]
    )
