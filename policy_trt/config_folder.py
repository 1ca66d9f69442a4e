"""Finding the package's config folder, which pip and colcon install outside the Python package."""

from pathlib import Path

from policy_trt.errors import UnavailableError


def config_folder() -> Path:
    checkout, *prefixes = Path(__file__).parents[1:]
    folders = [checkout / "config", *(p / "share/policy_trt/config" for p in (checkout, *prefixes))]
    for folder in folders:
        if (folder / "cameras").is_dir():
            return folder
    raise UnavailableError("The package's config folder is missing. Install policy_trt again.")
