"""Stable-Baselines3's zip files, and the statistics that its VecNormalize keeps beside them."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.runtime.torch_archive import limit_size, read_archive, read_stream

_WEIGHTS = "policy.pth"


def is_stable_baselines(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _WEIGHTS in archive.namelist()


def read_agent(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            limit_size(path, sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if name.endswith(".pth")]
            members = {name.removesuffix(".pth"): archive.read(name) for name in names}
            settings = dict(
                json.loads(archive.read("data")) if "data" in archive.namelist() else {}
            )
    except (zipfile.BadZipFile, ValueError, TypeError, EOFError) as error:
        raise InputError(
            f"{path} is truncated or damaged ({one_line(error, 100)}). Copy or download it again."
        ) from error
    saved = {name: read_stream(path, io.BytesIO(content)) for name, content in members.items()}
    if beside := _statistics_file(path):
        state = getattr(read_archive(beside), "state", None)
        if isinstance(state, dict) and state.get("norm_obs"):
            saved["vecnormalize"] = {"obs_rms": state.get("obs_rms")}
    # An on-policy agent keeps its raw observations only behind a VecNormalize. An empty array
    # stands for statistics that are elsewhere.
    elif settings.get("_last_original_obs") and "replay_buffer_class" not in settings:
        saved["vecnormalize"] = {"obs_rms": np.empty(0)}
    return saved


def _statistics_file(path: Path) -> Path | None:
    """As its documentation, its CheckpointCallback and RL Zoo name it."""
    folders = path.parent, path.with_suffix("")
    found = [f for d in folders for f in sorted(d.glob("*.pkl")) if "norm" in f.name.lower()]
    own = [file for file in found if file.stem.replace("_vecnormalize", "") == path.stem]
    if len(own or found) > 1:
        raise InputError(
            f"Several files beside {path} may hold its VecNormalize. Name the right one "
            f"{path.stem}_vecnormalize.pkl."
        )
    return next(iter(own or found), None)
