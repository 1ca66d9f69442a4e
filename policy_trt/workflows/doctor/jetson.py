"""A Jetson's JetPack release and power mode, from files that need no privileges."""

import re
from pathlib import Path

from policy_trt.workflows.doctor.check import Check

_RELEASE, _MODEL = "etc/nv_tegra_release", "proc/device-tree/model"
_POWER_MODES, _POWER_STATUS = "etc/nvpmodel.conf", "var/lib/nvpmodel/status"
_JETPACK_OF_L4T = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_OLDEST_L4T = 36


def _read(root: Path, name: str) -> str:
    try:
        return (root / name).read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def is_jetson(root: Path) -> bool:
    return (root / _RELEASE).exists() or "Jetson" in _read(root, _MODEL)


def check_jetpack(root: Path) -> Check:
    if not is_jetson(root):
        return Check("JetPack", "note", "this is not a Jetson", "Run doctor on the vehicle too.")
    board = _read(root, _MODEL) or "a Jetson"
    release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", _read(root, _RELEASE))
    if not release:
        finding = f"{board}, with no release in /{_RELEASE}"
        return Check("JetPack", "note", finding, "In a container, run doctor on the host too.")
    major = int(release[1])
    jetpack = f"JetPack {_JETPACK_OF_L4T[major]}, " if major in _JETPACK_OF_L4T else ""
    finding = f"{jetpack}L4T {major}.{release[2]}, on {board}"
    if major < _OLDEST_L4T:
        remedy = "Flash JetPack 6 or later, which needs an Orin or a newer board."
        return Check("JetPack", "failed", finding, remedy)
    return Check("JetPack", "ok", finding)


def _watts(mode_name: str) -> float:
    if "MAXN" in mode_name:
        return float("inf")
    budget = re.search(r"(\d+)W", mode_name)
    return float(budget[1]) if budget else 0.0


def check_power_mode(root: Path) -> Check:
    if not is_jetson(root):
        return Check("power mode", "note", "only a Jetson has one")
    config = _read(root, _POWER_MODES)
    listed = re.findall(r"^<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", config, re.MULTILINE)
    modes = {int(number): name for number, name in listed}
    chosen = re.search(r"pmode:(\d+)", _read(root, _POWER_STATUS))
    if not chosen or int(chosen[1]) not in modes:
        finding = f"/{_POWER_STATUS} and /{_POWER_MODES} do not name it"
        return Check("power mode", "note", finding, "Read it with `sudo nvpmodel -q`.")
    present = int(chosen[1])
    # Mode 0 is not the fastest on every board.
    fastest = max(modes, key=lambda number: _watts(modes[number]))
    finding = f"{modes[present]} (mode {present})"
    if _watts(modes[present]) >= _watts(modes[fastest]):
        return Check("power mode", "ok", finding)
    remedy = (
        f"If the supply and cooling allow, run `sudo nvpmodel -m {fastest}` for {modes[fastest]}, "
        "then `sudo jetson_clocks`."
    )
    return Check("power mode", "note", f"{finding}, which is not the fastest", remedy)
