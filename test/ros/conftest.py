import os
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from operator import attrgetter

import pytest
from support.autopilots import message_packages

# The node's `vehicle`, and the stand-in's module and class.
_STAND_INS = {
    "px4": ("px4", "px4", "Px4"),
    "px4-mavros": ("mavros", "mavros", "Px4BehindMavros"),
    "px4-mavlink": ("mavlink", "mavlink", "Px4OnMavlink"),
    "ardupilot-mavros": ("mavros", "mavros", "ArduPilotBehindMavros"),
    "ardupilot-mavlink": ("mavlink", "mavlink", "ArduPilotOnMavlink"),
    "position_command": ("position_command", "position_controller", "PositionController"),
}


@pytest.fixture(scope="session")
def built_messages():
    if reason := message_packages.why_not():
        pytest.skip(f"builds message packages: {reason}")
    prefix = message_packages.build()
    message_packages.load(prefix)
    return prefix


@pytest.fixture
def sourced(built_messages, monkeypatch):
    for name, value in message_packages.child_environment(built_messages).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def fly(sourced, tmp_path):
    """Starts a stand-in, and the real node with its default watchdogs."""
    from support.stage import new_namespace

    with ExitStack() as stack:

        def run(name, options=None, **parameters):
            vehicle, module, kind = _STAND_INS[name]
            # Importable only once the message packages are.
            kind = getattr(import_module(f"support.autopilots.{module}"), kind)
            stand_in = stack.enter_context(closing(kind(new_namespace(), **options or {})))
            parameters = {
                "policy": "demo",
                "vehicle": vehicle,
                **stand_in.node_parameters,
                **parameters,
            }
            stand_in.start_again = partial(stand_in.start_node, tmp_path / "log", parameters)
            stand_in.start_again()
            return stand_in

        yield run


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Makes a method in the node's process run `harm` first, once the trigger has been pulled."""

    def prepare(module, method, harm="1 / 0"):
        # Python only warns of an error in sitecustomize, so a wrong name must fail here.
        attrgetter(method)(import_module(f"policy_trt.{module}"))
        trigger = tmp_path / "trigger"
        (tmp_path / "sitecustomize.py").write_text(
            "import os, time\n"
            f"from policy_trt.{module} import {method.partition('.')[0]}\n"
            f"def harmed(*arguments, sound={method}, **options):\n"
            f"    if os.path.exists({str(trigger)!r}): {harm}\n"
            "    return sound(*arguments, **options)\n"
            f"{method} = harmed\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        return trigger.touch

    return prepare
