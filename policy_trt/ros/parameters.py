"""ROS parameters, declared from a settings class and validated by it."""

import sys
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from policy_trt.documents import Model, validate
from policy_trt.ros.command_line import parameter_sources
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
    for name, value in settings.model_dump().items():
        # Dynamic typing lets `speed: 4` through, for the settings class to judge.
        description = model.model_fields[name].description or ""
        descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
        node.declare_parameter(name, value, descriptor, ignore_override=from_ros.get(name) != value)


def current_values(node: Any, model: type[Model]) -> dict[str, Any]:
    return {name: node.get_parameter(name).value for name in model.model_fields}


def read_settings(node: Any, model: type[Model]) -> Model:
    return validate(model, current_values(node, model), "In the parameters")
