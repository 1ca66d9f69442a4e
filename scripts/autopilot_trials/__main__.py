"""Flies the node on PX4's or ArduPilot's own simulator, through forests and failures.

This script arms and switches modes, as a safety pilot would. So it flies only a simulator that it
has started itself, in a network of its own. See docs/vehicles.md.
"""

import argparse
import shutil
import signal
import sys
import time
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from isolation import isolate
from simulators import firmware_of

from policy_trt.errors import CheckError, InputError, PolicyTrtError
from policy_trt.extras import require
from policy_trt.ros.tools.processes import keep_dds_on_this_host

_ATTEMPTS = 3
_BRIDGES = {"px4": "MicroXRCEAgent", "mavros": "mavros_node"}


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def _assignment(text: str) -> tuple[str, float]:
    name, value = text.split("=")
    return name, float(value)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python scripts/autopilot_trials", description=__doc__)
    add = parser.add_argument
    add("build", type=_existing, help="PX4's build/px4_sitl_default, or ArduPilot's build/sitl")
    add("--vehicle", choices=("mavlink", "mavros", "px4"), default="mavlink", help="the link")
    add("--bridge", metavar="PROGRAM", help="MicroXRCEAgent or mavros_node, if not on the PATH")
    add("--only", nargs="+", default=["*"], metavar="NAME", help="such as stop or 'forest-*'")
    add("--forests", type=int, default=10, help="how many")
    add("--policy", default="demo", help="a bundle")
    add("--backend", default="onnx")
    add("--speed", type=float, default=4.0, help="in m/s")
    add("--params", type=_existing, action="append", default=[], help="the node's parameter file")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the autopilot's",
    )
    add("--other-messages", type=_existing, metavar="SETUP", help="sources another px4_msgs")
    add("--output", type=Path, default=Path("out/trials"), help="where the logs go")
    return parser.parse_args()


def _bridge(arguments: argparse.Namespace) -> str:
    if arguments.vehicle not in _BRIDGES:
        return ""
    name = arguments.bridge or _BRIDGES[arguments.vehicle]
    if (found := shutil.which(name)) is None:
        raise InputError(f"{name} was not found. Install it, or name it with --bridge.")
    return str(Path(found).resolve())


def _passes(name: str, scenario: Any, options: Any, output: Path) -> bool:
    """An attempt in which the simulator itself fails is void, and is made again."""
    from trial import Trial

    for attempt in range(1, _ATTEMPTS + 1):
        folder = output / (name if attempt == 1 else f"{name}.{attempt}")
        folder.mkdir(parents=True)
        with ExitStack() as closing:
            trial = Trial(options, folder, closing)
            try:
                figures = "  ".join(f"{key}={value:.3g}" for key, value in scenario(trial).items())
            except CheckError as error:
                is_void = trial.pilot.simulator_has_failed
                print(f"{name:18} {'void' if is_void else 'FAILED':7} {error}", flush=True)
                if is_void:
                    continue
                return False
        print(f"{name:18} passed  {figures}", flush=True)
        return True
    return False


def _fly(arguments: argparse.Namespace) -> bool:
    """Whether every scenario passed."""
    firmware = firmware_of(arguments.build)
    if (firmware, arguments.vehicle) == ("ardupilot", "px4"):
        raise InputError("ArduPilot has no uXRCE-DDS link of PX4's. Choose mavlink or mavros.")
    bridge = _bridge(arguments)
    isolate()
    keep_dds_on_this_host()
    rclpy = require("rclpy", "The trials")
    from scenarios import scenarios
    from trial import Options

    node = {"policy": arguments.policy, "backend": arguments.backend, "speed": arguments.speed}
    options = Options(
        *(arguments.build, firmware, arguments.vehicle, bridge),
        dict(arguments.set),
        node,
        arguments.params,
        arguments.other_messages,
    )
    known = scenarios(options, arguments.forests)
    for pattern in arguments.only:
        if not any(fnmatch(name, pattern) for name in known):
            raise InputError(f"No scenario is called {pattern}. Choose from {', '.join(known)}.")
    began = time.strftime("%Y%m%d-%H%M%S")
    output = arguments.output.resolve() / f"{began}-{firmware}-{arguments.vehicle}"
    print(f"The logs go to {output}.", flush=True)
    rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    chosen = [name for name in known if any(fnmatch(name, each) for each in arguments.only)]
    failed = [name for name in chosen if not _passes(name, known[name], options, output)]
    return not failed


if __name__ == "__main__":
    # The simulator and the nodes are ended on the way out, which a plain SIGTERM would skip.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(0 if _fly(_arguments()) else 1)
    except PolicyTrtError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
