"""The parameters on a node's command line, in the order in which they were typed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from policy_trt.documents import parse_yaml
from policy_trt.errors import InputError
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.parameter_files import EVERY_NODE, Section, Source, read_source

_FILE, _PARAMETER = ("--params-file",), ("-p", "--param")
_USAGE = "--ros-args --params-file FILE -p NAME:=VALUE"


def parameter_sources(arguments: Sequence[str]) -> list[Source]:
    return [
        _from_file(word) if flag in _FILE else _from_assignment(word)
        for flag, word in _with_ros_flags(arguments)
        if flag in _FILE + _PARAMETER
    ]


def refuse_lost_parameters(arguments: Sequence[str]) -> None:
    """ROS ignores a flag outside --ros-args, and takes a bare `speed:=1` for a topic's new name."""
    for flag, word in _with_ros_flags(arguments):
        name, assigns, _ = word.partition(":=")
        is_remap = assigns and flag not in _FILE + _PARAMETER
        if (is_remap and name.lstrip("_") in NodeSettings.model_fields) or not (flag or assigns):
            raise InputError(f"ROS would ignore `{word}`. Give parameters as `{_USAGE}`.")
    # Our account of a faulty file is clearer than the one that ROS is about to give.
    parameter_sources(arguments)


def _with_ros_flags(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the one before it, or with "" if it is not among ROS's arguments."""
    before = ""
    for word in arguments:
        if word == "--ros-args":
            before = word
        elif word == "--":
            before = ""
        else:
            yield before, word
            before = before and word


def _from_file(path: str) -> Source:
    source = read_source(Path(path))
    if source.is_plain:
        raise InputError(
            f"ROS cannot read {path}, which has no sections. Indent its lines under "
            f"`{EVERY_NODE}:`, and then under `ros__parameters:`."
        )
    return source


def _from_assignment(word: str) -> Source:
    target, _, text = word.partition(":=")
    node, _, name = target.rpartition(":")
    source = f"`-p {word}`"
    value = parse_yaml(text.encode(), source, as_text=True)
    return Source(source, [Section(node or EVERY_NODE, {name: value})])
