"""Package metadata. It stays in setup.py because colcon's ament_python build reads it here."""

from contextlib import suppress
from glob import glob

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

CONVERT = ["torch>=2.5", "onnxscript>=0.2", "safetensors>=0.4"]
SIM = ["gymnasium>=1.0"]
PLOT = ["matplotlib>=3.5"]
BAGS = ["rosbags>=0.10", "mcap>=1.5"]
ALL = CONVERT + SIM + PLOT + BAGS

KERNEL = Extension(
    "policy_trt.kernel._compiled",
    sorted(glob("policy_trt/kernel/*.c")),
    depends=glob("policy_trt/kernel/*.h"),
    # These let loops vectorise. -ffast-math would also lose the NaN and infinity in depth images.
    extra_compile_args=["-O3", "-fno-trapping-math", "-fno-math-errno", "-fvisibility=hidden"],
)


class BuildInTheCheckoutToo(build_ext):
    """A Python that is started in the checkout imports the package from there."""

    def run(self) -> None:
        super().run()
        with suppress(Exception):  # The checkout may be read-only.
            self.copy_extensions_to_source()


setup(
    name="policy_trt",
    version="0.1.0",
    description="Converts a YOPO drone planner to a verified TensorRT engine and flies it.",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["policy_trt", "policy_trt.*"], exclude=["policy_trt.train"]),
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
        ("share/policy_trt/launch", glob("launch/*.launch.py")),
        ("share/policy_trt/config", glob("config/*.*")),
        ("share/policy_trt/config/cameras", glob("config/cameras/*.yaml")),
    ],
    install_requires=[
        "numpy>=1.21",
        # A Jetson keeps JetPack's OpenCV, and the NumPy 1.x that it and cv_bridge are built for.
        "numpy<2; 'tegra' in platform_release",
        "opencv-python-headless>=4.5; 'tegra' not in platform_release",
        "onnx>=1.16",
        "onnxruntime>=1.17",
        "pydantic>=2.7",
        "rich>=13",
        "ruamel.yaml>=0.17.21",
        "threadpoolctl>=3",
        "typer>=0.19",
    ],
    extras_require={
        "convert": CONVERT,
        "onnxruntime": ["onnxruntime>=1.17"],
        "sim": SIM,
        "plot": PLOT,
        "bags": BAGS,
        # From 12.9.2 the bindings release the GIL, so setpoints go out while the GPU works.
        "cuda12": ["cuda-bindings>=12.9.2,<13"],
        "cuda13": ["cuda-bindings>=13,<14"],
        # Flying a .tflite file needs only the interpreter; making one adds a gigabyte.
        "litert": ["ai-edge-litert>=2.1"],
        "tflite": [*CONVERT, "litert-torch>=0.10"],
        "all": ALL,
        "test": ["pytest>=8", "pytest-xdist", "hypothesis"],
    },
    entry_points={
        "console_scripts": [
            "policy-trt = policy_trt.cli.app:main",
            "policy_node = policy_trt.ros.main:policy_node",
            "sim_node = policy_trt.ros.main:sim_node",
        ]
    },
    zip_safe=False,
)
