"""A network of the trials' own, from which no real vehicle can be reached, and programs in it."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy_trt.errors import InputError, UnavailableError

Process = subprocess.Popen[bytes]

_INSIDE = "POLICY_TRT_TRIALS_ARE_ISOLATED"
# DDS also talks through shared memory, which a network namespace alone would leave open.
_CUT_OFF = 'ip link set lo up && mount -t tmpfs none /dev/shm && exec "$@"'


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
def running(command: list[str], log: Path, **environment: str) -> Iterator[Process]:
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
def loopback_down() -> Iterator[None]:
    """Like a loose cable. Call it only after `isolate`, where the loopback is our own."""
    subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
    try:
        yield
    finally:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
