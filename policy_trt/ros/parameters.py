"""ROS parameters, declared from a settings class and validated by it."""

import sys
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from policy_trt.documents import Model, validate
from policy_trt.ros.command_line import parameter_sources
from policy_trt.sensor_settings import Sensor, as_ros_parameters
from policy_trt.settings import PilotSettings
from policy_trt.vehicle.migration import DROPPED
from policy_trt.vehicle.parameter_files import is_for_ros_itself, values_for


def typed_for(node: Any) -> dict[str, Any]:
    """The policy node's values from the command line and its files, as the commands read them."""
    return values_for(node.get_fully_qualified_name(), parameter_sources(sys.argv[1:]))


def declare_settings(node: Any, model: type[Model], typed: dict[str, Any] | None = None) -> None:
    """`typed` overrides what ROS has read."""
    # rclpy ignores a misspelt parameter, and has no public way to list what it was given.
    from_ros = {
        name: parameter.value
        for name, parameter in node._parameter_overrides.items()
        if not (is_for_ros_itself(name) or name in DROPPED)
    }
    settings = validate(model, from_ros | (typed or {}), "In the parameters")
    values = settings.model_dump()
    if isinstance(settings, PilotSettings):
        values |= as_ros_parameters(settings.sensors)
    for name, value in values.items():
        # Dynamic typing lets `speed: 4` through, for the settings class to judge.
        _, is_a_sensors, key = name.rpartition(".")
        description = (Sensor if is_a_sensors else model).model_fields[key].description or ""
        descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
        node.declare_parameter(name, value, descriptor, ignore_override=from_ros.get(name) != value)


def current_values(node: Any, model: type[Model]) -> dict[str, Any]:
    values = {name: node.get_parameter(name).value for name in model.model_fields}
    for sensor in values.get("sensors") or ():
        own = node.get_parameters_by_prefix(sensor)
        values |= {f"{sensor}.{key}": parameter.value for key, parameter in own.items()}
    return values


def read_settings(node: Any, model: type[Model]) -> Model:
    return validate(model, current_values(node, model), "In the parameters")
