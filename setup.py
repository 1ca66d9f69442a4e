"""Package metadata. It stays in setup.py because colcon's ament_python build reads it here."""

import re
import subprocess
import sys
from contextlib import suppress
from glob import glob
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

(VERSION,) = re.findall(r'__version__ = "(.+)"', Path("policy_trt/__init__.py").read_text("utf-8"))

# A Jetson keeps JetPack's OpenCV, the NumPy 1.x that it is built for, and NVIDIA's torch.
JETSON = "'tegra' in platform_release"
ELSEWHERE = "'tegra' not in platform_release"

# Releases before 1.27 index past a table of processors when a power mode has cores offline, and
# those after 1.18 then abort on import. 1.27 has no wheel for JetPack 6's Python.
ONNX_RUNTIME = [
    f"onnxruntime>=1.17; {ELSEWHERE}",
    f"onnxruntime==1.18.1; {JETSON} and python_version < '3.11'",
    f"onnxruntime>=1.27; {JETSON} and python_version >= '3.11'",
]
CONVERT = [
    f"torch>=2.5; {ELSEWHERE}",
    # torch raises setuptools. colcon needs one before 80, and those need a recent packaging.
    f"setuptools<80; {ELSEWHERE}",
    f"packaging>=24.2; {ELSEWHERE}",
    "onnxscript>=0.2",
    "safetensors>=0.4",
]
SIM = ["gymnasium>=1.0"]
PLOT = ["matplotlib>=3.5", "pillow>=10.1", "imageio>=2.31", "imageio-ffmpeg>=0.5"]
BAGS = ["rosbags>=0.10", "mcap>=1.5"]
MAVLINK = ["pymavlink>=2.4.41", "pyserial>=3.5"]
ALL = CONVERT + SIM + PLOT + BAGS + MAVLINK

KERNEL = Extension(
    "policy_trt.kernel._compiled",
    sorted(glob("policy_trt/kernel/*.c")),
    depends=glob("policy_trt/kernel/*.h"),
    libraries=["dl"],  # The CUDA driver is found at run time.
    # These let loops vectorise. -ffast-math would also lose the NaN and infinity in depth images.
    extra_compile_args=["-O3", "-fno-trapping-math", "-fno-math-errno", "-fvisibility=hidden"],
)


def is_installed(distribution: str) -> bool:
    """Asks a new interpreter, because pip hides the installed packages from this one."""
    program = f"import importlib.metadata as m; m.version({distribution!r})"
    child = subprocess.run([sys.executable, "-E", "-c", program], capture_output=True)
    return child.returncode == 0


class BuildInTheCheckoutToo(build_ext):
    """A Python that is started in the checkout imports the package from there."""

    def run(self) -> None:
        super().run()
        with suppress(Exception):  # The checkout may be read-only.
            self.copy_extensions_to_source()


setup(
    name="policy_trt",
    version=VERSION,
    description="Converts a YOPO drone planner to a verified TensorRT engine and flies it.",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["policy_trt", "policy_trt.*"]),
    ext_modules=[KERNEL],
    cmdclass={"build_ext": BuildInTheCheckoutToo},
    package_data={
        "policy_trt": ["py.typed"],
        "policy_trt.kernel": ["*.h", "*.pyi"],
        "policy_trt.policy": ["demo/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/policy_trt"]),
        ("share/policy_trt", ["package.xml"]),
        ("share/policy_trt/launch", glob("launch/*.*")),
        ("share/policy_trt/config", glob("config/*.*")),
        ("share/policy_trt/config/cameras", glob("config/cameras/*.yaml")),
        ("share/policy_trt/config/gazebo", glob("config/gazebo/*")),
    ],
    install_requires=[
        "numpy>=1.21",
        f"numpy<2; {JETSON}",
        f"opencv-python-headless>=4.5; {ELSEWHERE}",
        "onnx>=1.16",
        # Later releases refuse JetPack 6's NumPy, and pip would download each one to learn that.
        f"onnx<1.18; {JETSON} and python_version < '3.11'",
        # Both builds write the same files, and pip does not know that one replaces the other.
        *([] if is_installed("onnxruntime-gpu") else ONNX_RUNTIME),
        "geographiclib>=1.52",
        "pydantic>=2.7",
        "rich>=13",
        "ruamel.yaml>=0.17.21",
        "threadpoolctl>=3",
        "typer>=0.19",
    ],
    extras_require={
        "convert": CONVERT,
        "sim": SIM,
        "plot": PLOT,
        "bags": BAGS,
        "mavlink": MAVLINK,
        # From 12.9.2 the bindings release the GIL, so setpoints go out while the GPU works.
        "cuda12": ["cuda-bindings>=12.9.2,<13"],
        "cuda13": ["cuda-bindings>=13,<14"],
        # Flying a .tflite file needs only the interpreter; making one adds a gigabyte.
        "litert": ["ai-edge-litert>=2.1"],
        "tflite": [*CONVERT, f"litert-torch>=0.10; {ELSEWHERE}"],
        "all": ALL,
        "test": ["pytest>=8", "pytest-xdist", "hypothesis", "mcap-ros2-support"],
    },
    entry_points={
        "console_scripts": [
            "policy-trt = policy_trt.cli.app:main",
            "policy_node = policy_trt.ros.main:policy_node",
            "px4_relay = policy_trt.ros.main:px4_relay",
            "sim_node = policy_trt.ros.main:sim_node",
            "twist_follower = policy_trt.ros.main:twist_follower",
        ]
    },
    zip_safe=False,
)
