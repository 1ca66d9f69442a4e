"""The package's metadata, the remedies that it prints, and what scripts/install.sh leaves."""

import os
import platform
import re
import subprocess
import sys
import venv
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from packaging.requirements import Requirement

import policy_trt
from policy_trt import extras

ROOT = Path(__file__).parents[1]
MANIFEST = ElementTree.parse(ROOT / "package.xml")
JETPACK_6, JETPACK_7 = "5.15.148-tegra", "6.8.12-1021-tegra"
HARMS_A_JETSON = {"torch", "litert-torch", "opencv-python-headless", "tensorrt", "setuptools"}
WORKSPACE = Path(os.environ.get("POLICY_TRT_WORKSPACE", ""))
installed = pytest.mark.skipif(
    not WORKSPACE.name, reason="checks the stand-ins for JetPack that .ci/run installs into"
)
# Stands in for setuptools, to read what setup.py declares under any interpreter.
DECLARED = """
import runpy, sys, unittest.mock as mock
tools = sys.modules["setuptools"] = sys.modules["setuptools.command.build_ext"] = mock.Mock()
tools.build_ext = object
runpy.run_path("setup.py")
given = tools.setup.call_args.kwargs
print(*sum(given["extras_require"].values(), given["install_requires"]), sep="\\n")
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def requirements(python=sys.executable, **machine):
    """Of the package with every extra."""
    declared = map(Requirement, output(python, "-c", DECLARED, cwd=ROOT).splitlines())
    return [each for each in declared if not each.marker or each.marker.evaluate(machine)]


def accepts(declared, name, release):
    return all(release in each.specifier for each in declared if each.name == name)


@pytest.fixture
def bare_python(tmp_path):
    venv.create(tmp_path, symlinks=True)
    return tmp_path / "bin" / "python"


def test_the_version_is_the_same_everywhere():
    assert MANIFEST.findtext("version") == policy_trt.__version__
    printed = output(sys.executable, "-m", "policy_trt", "--version")
    assert printed == f"policy-trt {policy_trt.__version__}\n"


def test_the_manifest_lists_every_message_package_that_the_node_always_imports():
    source = "\n".join(path.read_text() for path in ROOT.glob("policy_trt/ros/**/*.py"))
    imported = set(re.findall(r"^from (\w+)\.(?:msg|srv) import", source, re.MULTILINE))
    assert "lifecycle_msgs" in imported
    assert imported - {entry.text for entry in MANIFEST.findall("exec_depend")} == set()


@pytest.mark.parametrize(
    ("kernel", "python", "sound"), [(JETPACK_6, "3.10", "1.18.1"), (JETPACK_7, "3.12", "1.27.0")]
)
def test_no_extra_harms_a_jetson(bare_python, kernel, python, sound):
    declared = requirements(bare_python, platform_release=kernel, python_version=python)
    assert {each.name for each in declared} & HARMS_A_JETSON == set()
    assert not accepts(declared, "numpy", "2.0.0")
    assert accepts(declared, "onnxruntime", sound)
    assert not any(accepts(declared, "onnxruntime", f"1.{minor}.0") for minor in range(19, 27))


def test_an_installed_onnxruntime_gpu_is_not_overwritten(bare_python):
    assert "onnxruntime" in {each.name for each in requirements(bare_python)}
    (site,) = bare_python.parents[1].glob("lib/python*/site-packages")
    (site / "onnxruntime_gpu-1.23.0.dist-info").mkdir()
    (site / "onnxruntime_gpu-1.23.0.dist-info" / "METADATA").write_text("Version: 1.23.0")
    assert "onnxruntime" not in {each.name for each in requirements(bare_python)}


@pytest.mark.parametrize(
    "package", ["torch", "litert_torch", "cv2", "tensorrt", "onnxruntime", "matplotlib", "cuda"]
)
def test_on_a_jetson_pip_is_only_told_to_install_this_package(monkeypatch, package):
    monkeypatch.setattr(platform, "release", lambda: JETPACK_6)
    monkeypatch.setattr(np, "__version__", "1.21.5")
    remedy = extras.remedy_for(package)
    assert remedy and ".[convert]" not in remedy
    for arguments in re.findall(r"`pip install (.*?)`", remedy):
        assert re.fullmatch(r'(\.|"\.\[\w+\]") "numpy<2"', arguments)


@pytest.mark.parametrize(
    ("kernel", "cuda", "ros"), [(JETPACK_6, "cuda12", "Humble"), (JETPACK_7, "cuda13", "Jazzy")]
)
def test_a_remedy_names_only_what_this_jetpack_has(monkeypatch, kernel, cuda, ros):
    monkeypatch.setattr(platform, "release", lambda: kernel)
    assert re.findall(r"cuda\d+", extras.remedy_for("cuda")) == [cuda]
    assert re.findall("Humble|Jazzy", extras.remedy_for("rclpy")) == [ros]


def test_the_demo_is_in_a_format_that_jetpack_6s_onnx_runtime_reads():
    assert onnx.load(ROOT / "policy_trt/policy/demo/model_fp32.onnx").ir_version <= 10


@installed
def test_the_install_kept_the_systems_libraries_in_use():
    (site,) = WORKSPACE.glob("venv/lib/python*/site-packages")
    added = {each.name.lower(): each.version for each in distributions(path=[str(site)])}
    if platform.release() == JETPACK_7:
        assert (added["pip"], np.__version__) == ("24.0", "1.26.4")
        assert added["cuda-bindings"].startswith("13.")
        assert set(added) & {"numpy", *HARMS_A_JETSON} == set()
    else:
        assert (added["pip"], added["setuptools"]) == ("22.0.2", "59.6.0")
        assert added["numpy"].startswith("1.21.") and added["cuda-bindings"].startswith("12.")
        assert added["onnxruntime"] == "1.18.1"
        assert set(added) & HARMS_A_JETSON == {"setuptools"}
    assert Path(find_spec("cv2").origin).is_relative_to(sys.base_prefix)


@installed
def test_the_installed_command_flies():
    flags = ("--layout", "open", "--episodes", "1", "--backend", "onnx", "--json")
    printed = output(WORKSPACE / "venv/bin/policy-trt", "fly", "demo", *flags, cwd=WORKSPACE)
    assert '"arrived": 1' in printed


@installed
def test_colcon_built_a_node_that_finds_its_libraries():
    assert (WORKSPACE / "install/policy_trt/share/policy_trt/launch/deploy.launch.py").is_file()
    executable = "install/policy_trt/lib/policy_trt/policy_node"
    script = f"source install/setup.bash && exec {executable} --ros-args -p speed:=-1.0"
    node = subprocess.run(["bash", "-c", script], cwd=WORKSPACE, capture_output=True, text=True)
    assert node.returncode == 2, node.stderr
    assert "speed" in node.stderr
