"""PX4's built-in quadrotor simulator and its DDS agent, cut off from every real vehicle."""

import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy_trt.errors import CheckError, InputError, UnavailableError

_SIH_QUADROTOR = "10040"
_AGENT_PORT = "8888"
_INSIDE = "POLICY_TRT_TRIALS_ARE_ISOLATED"
# DDS also talks through shared memory, which a network namespace alone would leave open.
_CUT_OFF = 'ip link set lo up && mount -t tmpfs none /dev/shm && exec "$@"'


def require_simulator(build: Path) -> None:
    """The trials arm and fly, and a build for a Linux flight controller would drive real motors."""
    cache = build / "CMakeCache.txt"
    is_sitl = cache.is_file() and "\nPX4_CONFIG:STRING=px4_sitl_" in cache.read_text()
    if not (is_sitl and (build / "bin" / "px4-simulator_sih").exists()):
        raise InputError(
            f"{build} is not a finished build of PX4's simulator, and the trials fly nothing else. "
            "Name the folder build/px4_sitl_default of your PX4 checkout."
        )


def isolate() -> None:
    """Start this program again where the only network is a loopback of its own."""
    if os.environ.get(_INSIDE):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise InputError(f"A real vehicle could be reached from here. Unset {_INSIDE}.")
        return
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _CUT_OFF, "sh"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        raise UnavailableError(
            "The trials could not get a network of their own, so they will not arm anything. "
            "Install iproute2 and allow unprivileged user namespaces, or run them as root."
        )
    os.execvpe("unshare", [*unshare, *sys.orig_argv], {**os.environ, _INSIDE: "1"})


@contextmanager
def _running(
    command: list[str], log: Path, **environment: str
) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        log.open("a") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, cwd=log.parent, env=os.environ | environment
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running_px4(
    build: Path, folder: Path, parameters: dict[str, float], speed: float
) -> Iterator["subprocess.Popen[bytes]"]:
    """A vehicle fresh from the factory but for `parameters`, at `speed` times real time."""
    settings = (f"param set {shlex.quote(n)} {v:.9g} fail || exit 1" for n, v in parameters.items())
    # Many parameters are read only at boot, so PX4 is started once just to store them.
    with _booted(build, folder, [*settings, "param save"], 1):
        pass
    lines = [
        # Nothing listens to MAVLink here, and its streams would slow the simulation.
        "mavlink stop-all",
        # The simulated sensors share a thread with the buzzer, and may die at the arming tune.
        "tone_alarm stop",
    ]
    with _booted(build, folder, lines, speed) as process:
        yield process


@contextmanager
def _booted(
    build: Path, folder: Path, lines: list[str], speed: float
) -> Iterator["subprocess.Popen[bytes]"]:
    """PX4, once it has run its own start-up script and then `lines`."""
    start, started, log = folder / "start.sh", folder / "started", folder / "px4.log"
    started.unlink(missing_ok=True)
    own = f". {shlex.quote(str(build / 'etc/init.d-posix/rcS'))}"
    start.write_text("\n".join([own, *lines, f"touch {shlex.quote(str(started))}\n"]))
    command = [str(build / "bin" / "px4"), "-d", "-s", str(start), str(build / "etc")]
    pace = {} if speed == 1 else {"PX4_SIM_SPEED_FACTOR": str(speed)}
    with _running(
        command, log, PX4_SYS_AUTOSTART=_SIH_QUADROTOR, PX4_SIMULATOR="sihsim", **pace
    ) as process:
        while not started.exists():
            if process.poll() is not None:
                raise CheckError(f"PX4 did not start. See {log}, and end any other PX4 first.")
            time.sleep(0.1)
        yield process


@contextmanager
def running_agent(agent: str, folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with _running([agent, "udp4", "-p", _AGENT_PORT], folder / "agent.log") as process:
        yield process


@contextmanager
def loopback_down() -> Iterator[None]:
    """Like a loose cable to PX4. Call it only after `isolate`, where the loopback is our own."""
    subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
    try:
        yield
    finally:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
