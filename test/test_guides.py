"""The guides' commands, as a reader types them. A comment before a block says why it cannot run."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from policy_trt.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: .* -->\n)?```bash\n((?s:.*?))```")
# One flight shows that a command works, and the reader's twenty would take minutes.
SHELL = f"""
python() {{ {shlex.quote(sys.executable)} "$@"; }}
policy-trt() {{ python -m policy_trt "$@" $([ "$1" = fly ] && echo --episodes 1 --jobs 1); }}
"""


def commands_in(page):
    for _, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        yield from re.findall(
            r"^ *((?:policy-trt|ros2 launch policy_trt) (?:.*\\\n)*.*)", block, re.M
        )


def follow(folder, *guides):
    for name in ("config", "examples", "policy_trt"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "out").mkdir()
    texts = [(ROOT / "docs" / guide).read_text(encoding="utf-8") for guide in guides]
    script = "".join(block for text in texts for why, block in BLOCK.findall(text) if not why)
    # The engines' tests cover a GPU, and TensorRT would spend minutes on a build here.
    (folder / "tensorrt_rtx_bindings.py").write_text("raise ImportError('not in this test')")
    done = subprocess.run(
        ["bash", "-ec", SHELL + script],
        cwd=folder,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_trying_it_in_simulation(tmp_path):
    printed = follow(tmp_path, "try-it.md")
    assert "Fault named and handled in 1 of 1" in printed
    assert printed.count("arrived: holding at the goal") == 2
    assert {path.stem for path in tmp_path.glob("out/*.png")} == {"dense", "rooms", "yard"}


def test_from_a_checkpoint_to_the_settings_of_a_first_flight(tmp_path):
    pytest.importorskip("torch", reason="needs torch, from the convert extra")
    printed = follow(tmp_path, "own-policy.md", "first-flight.md")
    assert "Wrote my_policy" in printed and "The best is " in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_the_manual_has_the_options_that_it_is_given(page):
    launch_files = "".join(path.read_text() for path in ROOT.glob("launch/*.launch.py"))
    parameters = json.loads((ROOT / "launch" / "parameters.json").read_text(encoding="utf-8"))
    for line in commands_in(page):
        program, command, *words = shlex.split(line.replace("\\\n", " "), comments=True)
        if program == "ros2":
            names = [word.partition(":=")[0] for word in words if ":=" in word]
            assert [n for n in names if n not in parameters and f'"{n}"' not in launch_files] == []
        else:
            known = {
                flag for each in get_command(app).commands[command].params for flag in each.opts
            }
            assert {word for word in words if word.startswith("--")} <= known, line
