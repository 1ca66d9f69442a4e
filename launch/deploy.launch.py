"""Starts the policy node. An argument that is left empty keeps the parameter files' value."""

import os
import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.events.process import ProcessExited
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

arguments = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("arguments.py"))))

TOPICS = {
    "depth_topic": "depth/image",
    "camera_info_topic": "depth/camera_info",
    "odom_topic": "odom",
    "goal_topic": "goal_pose",
    "waypoints_topic": "waypoints",
    "command_topic": "position_command",
}
OTHERS = {
    "params_file": "Your parameter file; start from config/first_flight.yaml. May be repeated.",
    "camera": "A preset: " + ", ".join(arguments.CAMERAS),
    "namespace": "Of the node and its topics.",
    "use_sim_time": "Follow /clock.",
}


def dds_profile() -> list[SetEnvironmentVariable]:
    """Lets large frames through, unless the user has a profile of their own."""
    given = os.environ.get
    old, new = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
    # Until Jazzy only the old name is read. Later releases read both, and deprecate that one.
    name = old if given("ROS_DISTRO", "humble") in ("humble", "iron", "jazzy") else new
    if given(old) or given(name):
        return []
    local = (
        given("ROS_LOCALHOST_ONLY") == "1" or given("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    )
    ours = arguments.CONFIG / ("fastdds_localhost.xml" if local else "fastdds.xml")
    return [SetEnvironmentVariable(name, given(new) or str(ours))]


def check_names(context: LaunchContext) -> None:
    known = {*arguments.PARAMETERS, *TOPICS, *OTHERS}
    given = context.launch_configurations
    launched = arguments.launched_file(sys.argv)
    if launched is None:
        arguments.refuse_misspelt([name for name in given if given[name]], known)
        return
    declared = get_launch_description_from_python_launch_file(str(launched)).get_launch_arguments()
    typed = [word.partition(":=")[0] for word in context.argv]
    arguments.refuse_unknown(typed, known | {argument.name for argument in declared})


def end_with_the_node(event: ProcessExited, context: LaunchContext) -> Shutdown:
    # Otherwise launch exits with 0, and a script or a service would take a refusal for success.
    if event.returncode not in (0, -signal.SIGINT):
        raise RuntimeError(f"The policy node ended with status {event.returncode}.")
    return Shutdown()


def policy_node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    files = arguments.parameter_files(given, context.argv)
    # The node converts text to each parameter's type, and names a value that does not fit.
    kinds = {**dict.fromkeys(arguments.PARAMETERS, str), "use_sim_time": bool}
    overrides = {
        name: ParameterValue([TextSubstitution(text=given[name])], value_type=kind)
        for name, kind in kinds.items()
        if given.get(name)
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
        on_exit=end_with_the_node,
    )
    return [node]


def optional(descriptions: dict[str, str]) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *optional(OTHERS),
            *(
                DeclareLaunchArgument(name, default_value=topic, description=f"Replaces {topic}.")
                for name, topic in TOPICS.items()
            ),
            # The group lists them for --show-args, and keeps their defaults from an including file.
            GroupAction(optional(arguments.PARAMETERS)),
            OpaqueFunction(function=check_names),
            *dds_profile(),
            OpaqueFunction(function=policy_node),
        ]
    )
