"""The systemd unit and the Dockerfile. test/ros/test_launch.py flies the unit's command."""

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
