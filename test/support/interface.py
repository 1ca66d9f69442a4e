"""The public interface as lines of text. Run this file to print them for a new release."""

import inspect

from typer.main import get_command

import policy_trt
from policy_trt.cli.app import app
from policy_trt.vehicle.node_settings import NodeSettings

_METHODS = {
    "Camera": ["from_fov"],
    "Policy": ["infer", "close"],
    "Runner": ["run", "close"],
    "Pilot": [
        *("receive_odometry", "receive_depth", "set_goal", "set_speed", "stop"),
        *("take_job", "finish_job", "setpoint", "start_mission", "return_home", "set_frame"),
        *("occupied_voxels", "moving_obstacles"),
    ],
}
_CALLED = (
    *("load", "load_policy", "make_pilot"),
    *("Camera", "DepthFrame", "Odometry", "Setpoint", "TensorSpec"),
)
_PRIVATE_ARGUMENTS = ("self", "meanwhile", "resets", "prompt")


def _arguments(name, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name not in _PRIVATE_ARGUMENTS:
            place = "keyword" if argument.kind is argument.KEYWORD_ONLY else position
            yield f"argument {name} {argument.name} {place}"
            if argument.default is not argument.empty:
                yield f"optional {name} {argument.name}"


def interface():
    yield from (f"name {name}" for name in policy_trt.__all__)
    for name in _CALLED:
        yield from _arguments(name, getattr(policy_trt, name))
    for owner, methods in _METHODS.items():
        for method in methods:
            yield f"name {owner}.{method}"
            yield from _arguments(f"{owner}.{method}", getattr(getattr(policy_trt, owner), method))
    yield from (f"state {state.name} {state.value}" for state in policy_trt.State)
    yield from (f"parameter {name}" for name in NodeSettings.model_fields)
    for name, command in get_command(app).commands.items():
        flags = [flag for option in command.params for flag in option.opts + option.secondary_opts]
        yield from (f"flag {name} {flag}" for flag in flags if flag.startswith("-"))


if __name__ == "__main__":
    print(*interface(), sep="\n")
