import socket
from contextlib import closing

import pytest

from policy_trt.errors import InputError
from policy_trt.vehicle.mavlink.port import Port, why_not_a_url


@pytest.mark.parametrize(
    "url", ["/dev/ttyTHS1,921600", "/dev/ttyACM0", "udpin:0.0.0.0:14550", "tcp:localhost:5762"]
)
def test_ports_and_addresses_are_accepted(url):
    assert not why_not_a_url(url)


@pytest.mark.parametrize(
    "url", ["flight.tlog", "udp://:14540@", "/dev/ttyTHS1:921600", "udpin:0.0.0.0:99999", "14550"]
)
def test_anything_else_is_shown_what_to_type(url):
    assert "/dev/ttyTHS1,921600" in why_not_a_url(url)


def test_a_port_has_one_reader_at_a_time():
    pytest.importorskip("pymavlink", reason="needs the mavlink extra")
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        url = f"udpin:127.0.0.1:{free.getsockname()[1]}"
    with closing(Port(url, 191)), pytest.raises(InputError, match="Another of policy_trt's"):
        Port(url, 191)
    Port(url, 191).close()


def test_a_file_is_never_opened_as_a_port(tmp_path):
    pytest.importorskip("pymavlink", reason="needs the mavlink extra")
    (program := tmp_path / "sitl.elf").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    with closing(Port(str(program), 191)) as port:
        assert port.receive(0) == []
        assert "no serial port" in port.problem
    assert not (tmp_path / "ran").exists()
