"""Starting this package's nodes as child processes, on a DDS domain private to this host."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any


def keep_dds_on_this_host() -> None:
    """Call before ROS starts. A simulated goal must never reach a real vehicle's node."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    # Domains up to 101 stay clear of Linux's ephemeral ports.
    taken = os.environ.get("ROS_DOMAIN_ID")
    domain = 20 + os.getpid() % 80
    os.environ["ROS_DOMAIN_ID"] = str(domain + (str(domain) == taken))


@contextmanager
def running_node(
    executable: str,
    parameters: Mapping[str, Any],
    *ros_arguments: str,
    output: IO[str] | int | None = None,
    launcher: Sequence[str] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    command = [
        *launcher,
        sys.executable,
        "-m",
        "policy_trt.ros.main",
        executable,
        "--ros-args",
        *ros_arguments,
    ]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
    process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(timeout=15)
        finally:
            process.kill()
