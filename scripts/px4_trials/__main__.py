"""Flies the node on PX4's own simulator, through forests and failures. See docs/px4.md.

This script arms and switches modes, as a safety pilot would. So it flies only a simulator that it
has started itself, in a network of its own.
"""

import argparse
import shutil
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from simulator import isolate, require_simulator

from policy_trt.errors import InputError, PolicyTrtError
from policy_trt.extras import require
from policy_trt.ros.tools.processes import keep_dds_on_this_host

_ATTEMPTS = 3


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def _assignment(text: str) -> tuple[str, float]:
    name, value = text.split("=")
    return name, float(value)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python scripts/px4_trials", description=__doc__)
    add = parser.add_argument
    add("build", type=_existing, help="PX4's folder build/px4_sitl_default")
    add("--agent", default="MicroXRCEAgent", help="the uXRCE-DDS agent's executable")
    add("--only", nargs="+", default=["*"], metavar="NAME", help="such as stop or 'forest-*'")
    add("--forests", type=int, default=10, help="how many")
    add("--policy", default="demo", help="a bundle")
    add("--backend", default="onnx")
    add("--speed", type=float, default=3.0, help="in m/s")
    add("--params", type=_existing, action="append", default=[], help="the node's parameter file")
    add(
        "--px4",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter",
    )
    add("--other-messages", type=_existing, metavar="SETUP", help="sources another px4_msgs")
    add("--output", type=Path, default=Path("out/px4_trials"), help="where the logs go")
    return parser.parse_args()


def _fly(arguments: argparse.Namespace) -> bool:
    """Whether every scenario passed."""
    require_simulator(arguments.build)
    agent = shutil.which(arguments.agent)
    if agent is None:
        raise InputError(f"{arguments.agent} was not found. Install it, or name it with --agent.")
    isolate()
    keep_dds_on_this_host()
    rclpy = require("rclpy", "The trials")
    from scenarios import Verdict, attempt_scenario, other_messages, relayed_vision, scenarios
    from trial import Options
    from vision import tells_the_truth

    known = scenarios(arguments.forests)
    for pattern in arguments.only:
        if not any(fnmatch(name, pattern) for name in known):
            raise InputError(f"No scenario is called {pattern}. Choose from {', '.join(known)}.")
    node = {"policy": arguments.policy, "backend": arguments.backend, "speed": arguments.speed}
    options = Options(
        arguments.build,
        str(Path(agent).resolve()),
        dict(arguments.px4),
        node,
        arguments.params,
        arguments.other_messages,
    )
    output, passed = arguments.output.resolve() / time.strftime("%Y%m%d-%H%M%S"), True
    print(f"The logs go to {output}.", flush=True)
    rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    for name, scenario in known.items():
        if not any(fnmatch(name, pattern) for pattern in arguments.only):
            continue
        if scenario is other_messages and not options.other_messages:
            print(f"{name:16} skipped  it needs --other-messages", flush=True)
            continue
        if scenario is relayed_vision and not tells_the_truth(options.build):
            print(f"{name:16} skipped  it needs PX4's ground truth topics", flush=True)
            continue
        for attempt in range(1, _ATTEMPTS + 1):
            folder = output / (name if attempt == 1 else f"{name}.{attempt}")
            folder.mkdir(parents=True)
            verdict, details = attempt_scenario(scenario, options, folder)
            print(f"{name:16} {verdict.value:8} {details}", flush=True)
            if verdict is not Verdict.VOID:
                break
        passed = passed and verdict is Verdict.PASSED
    return passed


if __name__ == "__main__":
    try:
        sys.exit(0 if _fly(_arguments()) else 1)
    except PolicyTrtError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
