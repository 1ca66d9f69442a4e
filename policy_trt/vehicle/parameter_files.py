"""Reading parameter files. The node and every command do it here, so they agree on each value.

A section reaches a node by ROS's rules. ROS says nothing about one that reaches nobody, and the
vehicle would fly without its limits, so here a section that looks meant for us is refused.
"""

import difflib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policy_trt.documents import read_yaml
from policy_trt.errors import InputError, one_line
from policy_trt.vehicle.migration import migrated
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings

log = logging.getLogger(__name__)

EVERY_NODE = "/**"
DEFAULT_NODE = f"/{NODE_NAME}"
_PARAMETERS = "ros__parameters"
_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}
# The letters of the node's name, of its executable's, and of the name that people expect.
_SPELLINGS = ("policytrt", "policynode", "policytrtnode")
_MAX_BRANCHES = 500
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def is_for_ros_itself(parameter: str) -> bool:
    return parameter.partition(".")[0] in _ROS_PARAMETERS


@dataclass(frozen=True)
class Section:
    """The values under one name of a node. `name` is as it was typed, with nested keys joined."""

    name: str
    values: dict[str, Any]

    @property
    def parts(self) -> list[str]:
        return [part for part in self.name.split("/") if part] or [""]

    @property
    def settings(self) -> set[str]:
        """Which of the policy node's parameters it sets."""
        return self.values.keys() & NodeSettings.model_fields.keys()

    def reaches(self, node: str) -> bool:
        pattern = "".join(_WILDCARDS.get(part, "/" + re.escape(part)) for part in self.parts)
        return re.fullmatch(pattern, node) is not None


@dataclass(frozen=True)
class Source:
    """A file, or one -p argument. A plain file has only `name: value` lines, which ROS refuses."""

    name: str
    sections: list[Section]
    is_plain: bool = False

    def reaching(self, node: str) -> list[Section]:
        return [section for section in self.sections if section.reaches(node)]


def read_source(path: Path) -> Source:
    # Each setting converts its own text, so that a folder named 1.10 does not become 1.1.
    document = read_yaml(path, as_text=True)
    if not any(isinstance(value, dict) for value in document.values()):
        return Source(str(path), [_section(EVERY_NODE, document)], is_plain=True)
    return Source(str(path), list(_sections(path, document)))


def _section(name: str, values: dict[Any, Any]) -> Section:
    """As in ROS, nested keys are joined with dots, so that a later file can change one of them."""
    flat, ahead = {}, [(str(key), value) for key, value in reversed(values.items())]
    while ahead:
        key, value = ahead.pop()
        if isinstance(value, dict) and value:
            ahead += [(f"{key}.{inner}", each) for inner, each in reversed(value.items())]
        else:
            flat[key] = value
    return Section(name, flat)


def _sections(path: Path, document: dict[Any, Any]) -> Iterator[Section]:
    """In the file's order, which is also the order in which they override each other."""
    ahead = [("", str(key), child) for key, child in reversed(document.items())]
    for _ in range(_MAX_BRANCHES):
        name, key, child = ahead.pop()
        if key == _PARAMETERS and name and isinstance(child or {}, dict):
            yield _section(name, child or {})
        elif key != _PARAMETERS and isinstance(child, dict):
            name = f"{name}/{key}" if name else key
            ahead += [(name, str(key), value) for key, value in reversed(child.items())]
        else:
            place = f"under `{one_line(name, 80)}`" if name else "at the top"
            raise InputError(
                f"{path} has `{one_line(key, 80)}` {place}, where it gives no parameters for this "
                f"node or any other. Indent each parameter under `{EVERY_NODE}:` or a node's name, "
                f"and then under `{_PARAMETERS}:`, which has two underscores."
            )
        if not ahead:
            return
    raise InputError(f"{path} has too many sections. Give this node's file alone.")


def values_for(node: str, sources: Sequence[Source]) -> dict[str, Any]:
    """What the sources set for the node of this full name. A later one overrides an earlier.

    ROS itself groups all sections of one name at the first, so it can let an earlier file win.
    """
    values: dict[str, Any] = {}
    for source in sources:
        _refuse_strays(source, node)
        values |= migrated(_merged(source, node), source.name)
    ignored = [source.name for source in sources if not source.reaching(node)]
    if ignored and len(ignored) == len(sources):
        raise InputError(
            f"{ignored[0]} has no parameters for this node, {node}. Check that it is the right "
            f"file, and put them under `{EVERY_NODE}:`."
        )
    for name in ignored:
        log.warning("%s has no parameters for this node, %s.", name, node)
    return {name: value for name, value in values.items() if not is_for_ros_itself(name)}


def _merged(source: Source, node: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for section in source.reaching(node):
        if section.parts == ["**"]:
            for name in section.settings & values.keys():
                log.warning(
                    "In %s, `%s` is taken from `%s`, because the last section wins.",
                    *(source.name, name, section.name),
                )
        values |= section.values
    return values


def _refuse_strays(source: Source, node: str) -> None:
    reaching = source.reaching(node)
    for section in source.sections:
        if not section.reaches(node) and _looks_meant_for(node, section, reaching):
            raise InputError(
                f"In {source.name}, the section `{one_line(section.name, 80)}` does not reach this "
                f"node, {node}, so ROS would ignore it. Rename it `{EVERY_NODE}` or `{node}`. "
                "In a fleet's file, give each vehicle a section under its full name."
            )


def _looks_meant_for(node: str, section: Section, reaching: list[Section]) -> bool:
    """Whether a section that misses the node is more likely a mistake than another node's."""
    namespace, _, own_name = node.rpartition("/")
    name = section.parts[-1]
    letters = re.sub(r"[^a-z]", "", name.lower())
    if not section.settings and letters not in _SPELLINGS:
        return False
    # A bare name reads as if it held in every namespace, but it holds only in the root.
    if not reaching or section.name == own_name:
        return True
    has_our_name = name in (NODE_NAME, own_name, *_WILDCARDS)
    is_misspelt = not has_our_name and _resembles_our_name(letters)
    # Renamed nodes, such as policy_trt_1 and policy_trt_2, may share a file.
    if is_misspelt and own_name == NODE_NAME:
        return True
    # In the root, a section that would hold in any namespace may hide a forgotten namespace.
    if any(s.parts != ["**"] if namespace else "**" not in s.parts for s in reaching):
        return False
    # One parameter such as `speed` could be anybody's.
    is_all_ours = 1 < len(section.settings) == sum(not is_for_ros_itself(n) for n in section.values)
    return has_our_name or is_misspelt or is_all_ours


def _resembles_our_name(letters: str) -> bool:
    return _SPELLINGS[0] in letters or bool(difflib.get_close_matches(letters, _SPELLINGS, 1, 0.8))


def likely_node(sources: Sequence[Source]) -> str:
    """The node that files are for: the default one, unless they can only mean one vehicle's."""
    sections = [section for source in sources for section in source.sections if section.settings]
    shared = {name for each in sections if each.reaches(DEFAULT_NODE) for name in each.settings}
    elsewhere = [
        section
        for section in sections
        if not section.reaches(DEFAULT_NODE) and section.parts[-1] in (NODE_NAME, *_WILDCARDS)
    ]
    nodes = {_a_node_of(section) for section in elsewhere}
    if len(nodes) == 1 and not any(shared & section.settings for section in elsewhere):
        return nodes.pop()
    return DEFAULT_NODE


def _a_node_of(section: Section) -> str:
    namespace = ["any" if part == "*" else part for part in section.parts[:-1] if part != "**"]
    return "/".join(["", *namespace, NODE_NAME])


def read_parameter_file(path: Path) -> dict[str, Any]:
    sources = [read_source(path)]
    return values_for(likely_node(sources), sources)
