"""Which launch arguments there are, and refusing the rest, which launch would silently ignore.

`ros2 launch` runs on the system's Python, which lacks policy_trt's libraries. So this file imports
none of them, and reads the parameters from a list that scripts/make_parameter_reference.py writes.
"""

import difflib
import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

FOLDER = Path(__file__).parent
CONFIG = FOLDER.parent / "config"
CAMERAS = sorted(path.stem for path in CONFIG.glob("cameras/*.yaml"))
PARAMETERS: dict[str, str] = json.loads((FOLDER / "parameters.json").read_text(encoding="utf-8"))
_OF_LAUNCH_ITSELF = (
    *("launch-prefix", "launch-prefix-filter"),
    *("emulate_tty", "sigterm_timeout", "sigkill_timeout"),
)
_SLIP = 0.88


def launched_file(command: Sequence[str]) -> Path | None:
    """The one of our launch files that this `ros2 launch` command names, if any."""
    for path in FOLDER.glob("*.launch.py"):
        for before, word in itertools.pairwise(command):
            is_its_path = word.endswith(path.name) and Path(word).is_file() and path.samefile(word)
            if is_its_path or (before, word) == ("policy_trt", path.name):
                return path
    return None


def parameter_files(given: Mapping[str, str], argv: Sequence[str]) -> list[Path]:
    """The camera's preset, and then the user's files."""
    camera, last = given["camera"], given["params_file"]
    if camera and camera not in CAMERAS:
        raise ValueError(f"There is no camera `{camera}`. Choose from {CAMERAS}.")
    # Of an argument that is typed twice, launch keeps only the last, and limits would be lost.
    typed = [word.partition(":=")[2] for word in argv if word.startswith("params_file:=")]
    # An including launch file may have given us another.
    names = typed if typed[-1:] == [last] else [last]
    files = [CONFIG / "cameras" / f"{camera}.yaml"] if camera else []
    files += [Path(name).expanduser() for name in names if name]
    for path in files:
        # launch_ros would only warn, and the vehicle would fly without its limits.
        if not path.is_file():
            raise FileNotFoundError(f"{path} does not exist. Check params_file.")
    return files


def refuse_unknown(given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known and name not in _OF_LAUNCH_ITSELF:
            _refuse(name, difflib.get_close_matches(name, known, 1, 0)[0])


def refuse_misspelt(given: Collection[str], known: Collection[str]) -> None:
    """For when another launch file includes ours. Its own arguments then reach us too."""
    for name in given:
        for meant in difflib.get_close_matches(name, known, 1, _SLIP):
            # A longer name such as `camera_yaw` is one of its own, and one passed on is in use.
            if meant not in given and meant not in name:
                _refuse(name, meant)


def _refuse(name: str, meant: str) -> None:
    raise ValueError(f"There is no launch argument `{name}`. Did you mean `{meant}`?")
