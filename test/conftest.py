import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from support import golden, needs
from typer.testing import CliRunner

from policy_trt.policy.bundle import DEMO_FOLDER
from policy_trt.policy.loading import load_policy
from policy_trt.ros.tools.processes import keep_dds_on_this_host
from policy_trt.runtime.devices import use_one_thread
from policy_trt.runtime.tensorrt.kernel_cache import user_cache

keep_dds_on_this_host()
# Tests run one to a core.
use_one_thread()
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and needs.NO_GPU:
        pytest.skip(f"executes a TensorRT engine: {needs.NO_GPU}")


@pytest.fixture(scope="session", autouse=True)
def _private_engine_cache(tmp_path_factory):
    kernels = user_cache() / "kernels"
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    # Without this machine's kernel timings, each engine would take TensorRT minutes to build.
    if kernels.is_dir():
        shutil.copytree(kernels, user_cache() / "kernels")


@pytest.fixture(scope="session")
def demo_policy():
    with load_policy("demo", "onnx", threads=1) as policy:
        yield policy


@pytest.fixture
def demo_copy(tmp_path):
    return shutil.copytree(DEMO_FOLDER, tmp_path / "bundle")


@pytest.fixture(scope="session")
def full_checkpoint(tmp_path_factory):
    pytest.importorskip("torch", reason="needs torch, from the convert extra")
    folder = tmp_path_factory.mktemp("checkpoints")

    def make(name):
        path = folder / f"{name}.pth"
        return path if path.exists() else golden.write_checkpoint(name, path)

    return make


@pytest.fixture
def few_frames(monkeypatch):
    """For conversions whose figures are not what is tested."""
    monkeypatch.setattr("policy_trt.workflows.bundle.calibration_frames._SIMULATED", 20)
    monkeypatch.setattr("policy_trt.workflows.bundle.verification.FRAMES", 20)


@pytest.fixture
def cli():
    """Runs policy-trt with --json, checks the exit status, and returns the object printed."""
    from policy_trt.cli.app import app

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        printed = json.loads(result.stdout)
        if "error" in printed:
            assert result.stderr.splitlines()[-1] == f"error: {printed['error']}"
        return printed

    return run
