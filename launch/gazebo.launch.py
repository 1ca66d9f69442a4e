"""Flies the policy node in Gazebo, with no autopilot. Takes deploy.launch.py's arguments too."""

import os
import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription

FOLDER = Path(__file__).parents[1] / "config" / "gazebo"
ARGUMENTS = {
    "world": ("", "An SDF world of your own. Default: a small grove."),
    "model": ("quadrotor", "quadrotor, or x500_depth with PX4's models on GZ_SIM_RESOURCE_PATH."),
    "start": ("0 0 0 0", "Where the vehicle stands: x, y, the ground's z, and yaw in radians."),
    "tour": ("true", "In the grove: take off, fly through it and land."),
    "gui": ("true" if os.environ.get("DISPLAY") else "false", "Show Gazebo's window."),
}
# Each model's preset, and how high its origin stands.
MODELS = {"quadrotor": ("gazebo_quadrotor", 0.06), "x500_depth": ("x500_depth", 0.0)}
SYSTEMS = {
    "physics": "Physics",
    "user-commands": "UserCommands",
    "scene-broadcaster": "SceneBroadcaster",
    "sensors": "Sensors",
}


def choose_defaults(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    if shutil.which("gz") is None:
        raise RuntimeError("Gazebo is missing. Install Harmonic and ros_gz: ros-jazzy-ros-gz.")
    if given["model"] not in MODELS:
        raise ValueError(f"There is no model `{given['model']}`. Choose from {list(MODELS)}.")
    for name in ("tour", "gui"):
        if given[name].lower() not in ("true", "false"):
            raise ValueError(f"{name} is `{given[name]}`. Give true or false.")
    if given.get("vehicle"):
        raise ValueError(
            "Gazebo is the vehicle here. Leave out `vehicle`, or use deploy.launch.py."
        )
    tours = given["tour"].lower() == "true" and not given["world"]
    defaults = {
        "camera": MODELS[given["model"]][0],
        "mission": str(FOLDER / "grove.plan") * tours,
        "mission_origin": "start",
    }
    values = {name: given.get(name) or value for name, value in defaults.items()}
    # These override a parameter file's, which may describe, and lead to, the real vehicle.
    values |= {"vehicle": "generic", "use_sim_time": "true", "depth_transport": "raw"}
    return [SetLaunchConfiguration(name, value) for name, value in values.items()]


def with_the_vehicle(path: Path, model: str, start: str) -> ElementTree.ElementTree:
    try:
        x, y, z, yaw = map(float, start.replace(",", " ").split())
    except ValueError:
        raise ValueError(f"start is `{start}`. Give four numbers, such as '2 0 0 1.57'.") from None
    try:
        document = ElementTree.parse(path)
    except (OSError, ElementTree.ParseError) as error:
        raise ValueError(f"{path} cannot be read ({error}). Check `world`.") from None
    if (world := document.find("world")) is None:
        raise ValueError(f"{path} holds no <world>. Check `world`.")
    present = {plugin.get("name", "").rpartition("::")[2] for plugin in world.iterfind("plugin")}
    for library, name in SYSTEMS.items():
        if name not in present:
            names = {"filename": f"gz-sim-{library}-system", "name": f"gz::sim::systems::{name}"}
            ElementTree.SubElement(world, "plugin", names)
    include = ElementTree.SubElement(world, "include")
    ElementTree.SubElement(include, "uri").text = str(FOLDER / f"{model}.sdf")
    ElementTree.SubElement(include, "pose").text = f"{x} {y} {z + MODELS[model][1]} 0 0 {yaw}"
    return document


def gazebo(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    path = Path(given["world"]).expanduser().resolve() if given["world"] else FOLDER / "grove.sdf"
    document = with_the_vehicle(path, given["model"], given["start"])
    folder = tempfile.TemporaryDirectory(prefix="policy_trt-gazebo-")
    document.write(copy := Path(folder.name, path.name))
    resources = filter(None, (os.environ.get("GZ_SIM_RESOURCE_PATH"), str(path.parent)))
    window = [] if given["gui"].lower() == "true" else ["-s", "--headless-rendering"]
    common = {"namespace": given["namespace"] or "/", "output": "screen", "on_exit": Shutdown()}
    return [
        ExecuteProcess(
            cmd=["gz", "sim", "-r", *window, str(copy)],
            additional_env={"GZ_SIM_RESOURCE_PATH": os.pathsep.join(resources)},
            output="screen",
            on_exit=Shutdown(),
        ),
        Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            parameters=[{"config_file": str(FOLDER / "bridge.yaml")}],
            remappings=[
                ("depth/image", given["depth_topic"]),
                ("depth/camera_info", given["camera_info_topic"]),
                ("odom", given["odom_topic"]),
            ],
            **common,
        ),
        Node(
            package="policy_trt",
            executable="twist_follower",
            remappings=[("cmd_vel", "gazebo/cmd_vel"), ("odom", given["odom_topic"])],
            **common,
        ),
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
    ]


def generate_launch_description() -> LaunchDescription:
    deploy = PythonLaunchDescriptionSource(str(Path(__file__).with_name("deploy.launch.py")))
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=choose_defaults),
            IncludeLaunchDescription(deploy),
            OpaqueFunction(function=gazebo),
        ]
    )
