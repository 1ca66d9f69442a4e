"""The systemd unit and the Dockerfile. test/ros/test_launch.py flies the unit's command."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[1] / "deploy" / "policy_trt@.service"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_has_no_complaint():
    checked = subprocess.run(["systemd-analyze", "verify", UNIT], capture_output=True, text=True)
    # An unknown setting is only a warning.
    assert (checked.returncode, UNIT.name.partition("@")[0] in checked.stderr) == (0, False)


@pytest.mark.parametrize(
    ("image", "kernel", "remedy"),
    [
        ("r36.4.0", "5.15.148-tegra", None),
        ("r39.2", "6.8.12-1021-tegra", None),
        ("r36.4.0", "6.8.12-1021-tegra", "BASE=ubuntu:24.04"),
        ("r38.4", "5.15.148-rt-tegra", "without BASE"),
        ("r36.4.0", "6.8.0-45-generic", "on a Jetson"),
        ("r35.4.1", "5.10.120-tegra", "JetPack 6 or later"),
    ],
)
def test_an_image_is_refused_on_another_jetpack(image, kernel, remedy, tmp_path):
    (tmp_path / "uname").write_text(f"#!/bin/sh\necho {kernel}")
    (tmp_path / "uname").chmod(0o755)
    variables = {"L4T": image, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    checked = subprocess.run(UNIT.with_name("check-host"), env=variables, capture_output=True)
    assert checked.returncode == (2 if remedy else 0)
    assert (remedy or "") in checked.stderr.decode()
