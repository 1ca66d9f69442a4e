"""PX4's and ArduPilot's own quadrotor simulators, and the bridges from them to ROS."""

import shlex
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from isolation import Process, running

from policy_trt.errors import CheckError, InputError

# The UDP ports to which a simulator sends MAVLink.
PILOT_PORT, NODE_PORT, CAMERA_PORT, RELAY_PORT = 14550, 14540, 14541, 14542
_SIH_QUADROTOR = "10040"
_PX4_PARAMETERS: dict[str, float] = {
    # The agent keeps to the loopback and uses no shared memory, whose layout differs by release.
    "UXRCE_DDS_PTCFG": 1,
    # The sticks come over the loopback here. A real transmitter would outlast its pause.
    "COM_RC_LOSS_T": 30,
}
_ARDUPILOT_PARAMETERS: dict[str, float] = {
    "GUID_TIMEOUT": 0.2,
    "RC_OVERRIDE_TIME": 30,
    # The third port is the camera's, and ArduPilot's own log would only load the computer.
    "SERIAL2_PROTOCOL": 2,
    "LOG_BACKEND_TYPE": 0,
}
# ArduPilot's estimator takes most of a minute to settle, so that is run this much faster.
_BOOT_SPEED = 10


def firmware_of(build: Path) -> str:
    """The trials arm and fly, and a build for a Linux flight controller would drive real motors."""
    cache, copter = build / "CMakeCache.txt", build / "bin" / "arducopter"
    is_sitl = cache.is_file() and "\nPX4_CONFIG:STRING=px4_sitl_" in cache.read_text()
    if is_sitl and (build / "bin" / "px4-simulator_sih").exists():
        return "px4"
    if copter.is_file() and b"--speedup" in copter.read_bytes():
        return "ardupilot"
    raise InputError(
        f"{build} is not a finished build of a simulator, and the trials fly nothing else. "
        "Name PX4's folder build/px4_sitl_default, or ArduPilot's build/sitl."
    )


def running_ardupilot(
    build: Path, folder: Path, parameters: dict[str, float], speed: float = _BOOT_SPEED
) -> AbstractContextManager[Process]:
    """The simulator's stock quadrotor, but for `parameters`."""
    stock, ours = (
        build.parents[1] / "Tools/autotest/default_params/copter.parm",
        folder / "our.parm",
    )
    ours.write_text(
        "".join(f"{n} {v:.9g}\n" for n, v in (_ARDUPILOT_PARAMETERS | parameters).items())
    )
    command = [str(build / "bin" / "arducopter"), "--wipe", "--model", "+", "--speedup", str(speed)]
    command += ["--defaults", f"{stock},{ours}"]
    for serial, port in enumerate((PILOT_PORT, NODE_PORT, CAMERA_PORT)):
        command += [f"--serial{serial}", f"udpclient:127.0.0.1:{port}"]
    return running(command, folder / "autopilot.log")


@contextmanager
def running_px4(
    build: Path, folder: Path, parameters: dict[str, float], speed: float, link: str
) -> Iterator[Process]:
    """A vehicle fresh from the factory but for `parameters`, at `speed` times real time."""
    settings = (
        f"param set {shlex.quote(name)} {value:.9g} fail || exit 1"
        for name, value in (_PX4_PARAMETERS | parameters).items()
    )
    # Many parameters are read only at boot, so PX4 is started once just to store them.
    with _booted(build, folder, [*settings, "param save"], 1):
        pass
    # The node's port has the streams of a companion's. The others send only what they are asked.
    modes = {PILOT_PORT: "custom"}
    if link != "px4":
        modes |= {NODE_PORT: "onboard", CAMERA_PORT: "custom", RELAY_PORT: "custom"}
    lines = [
        "mavlink stop-all",
        *(
            f"mavlink start -u {port + 100} -o {port} -m {mode} -r 400000"
            # The node's texts reach the ground station only if both of their ports forward.
            + " -f" * (port in (PILOT_PORT, NODE_PORT))
            for port, mode in modes.items()
        ),
        *([f"mavlink stream -u {RELAY_PORT + 100} -s TIMESYNC -r 10"] if link != "px4" else []),
        # The simulated sensors share a thread with the buzzer, and may die at the arming tune.
        "tone_alarm stop",
    ]
    with _booted(build, folder, lines, speed) as process:
        yield process


@contextmanager
def _booted(build: Path, folder: Path, lines: list[str], speed: float) -> Iterator[Process]:
    """PX4, once it has run its own start-up script and then `lines`."""
    start, started, log = folder / "start.sh", folder / "started", folder / "autopilot.log"
    started.unlink(missing_ok=True)
    own = f". {shlex.quote(str(build / 'etc/init.d-posix/rcS'))}"
    start.write_text("\n".join([own, *lines, f"touch {shlex.quote(str(started))}\n"]))
    command = [str(build / "bin" / "px4"), "-d", "-s", str(start), str(build / "etc")]
    pace = {} if speed == 1 else {"PX4_SIM_SPEED_FACTOR": str(speed)}
    with running(
        command, log, PX4_SYS_AUTOSTART=_SIH_QUADROTOR, PX4_SIMULATOR="sihsim", **pace
    ) as process:
        while not started.exists():
            if process.poll() is not None:
                raise CheckError(f"PX4 did not start. See {log}, and end any other PX4 first.")
            time.sleep(0.1)
        yield process


def running_bridge(link: str, program: str, folder: Path) -> AbstractContextManager[Process]:
    """The uXRCE-DDS agent, or MAVROS."""
    url = f"fcu_url:=udp://127.0.0.1:{NODE_PORT}@"
    arguments = {"px4": ["udp4", "-p", "8888"], "mavros": ["--ros-args", "-p", url]}
    return running([program, *arguments[link]], folder / "bridge.log")
