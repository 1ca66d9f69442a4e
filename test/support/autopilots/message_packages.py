"""Builds real ROS message packages from interfaces/, and keeps them for later runs."""

import ctypes
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

_INTERFACES = Path(__file__).with_name("interfaces")
_PACKAGE_XML = """<?xml version="1.0"?>
<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>A stand-in for tests.</description>
  <maintainer email="nobody@example.com">nobody</maintainer>
  <license>MIT</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
_CMAKE_LISTS = """cmake_minimum_required(VERSION 3.16)
project({name})
foreach(package ament_cmake rosidl_default_generators {dependencies})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES {dependencies})
ament_package()
"""
_FOREIGN_PYTHON = re.compile(r'"/opt/python/cp3[^"]*"')


def why_not():
    """What is missing for a build, or an empty string."""
    missing = [tool for tool in ("cmake", "ninja", "c++") if not shutil.which(tool, path=_path())]
    missing += [name for name in ("ament_package", "catkin_pkg") if not find_spec(name)]
    if not any((prefix / "share/rosidl_default_generators").exists() for prefix in _prefixes()):
        missing.append("rosidl_default_generators")
    return f"needs {', '.join(missing)}; see .ci/requirements-messages.txt" if missing else ""


def build():
    """The install prefix of all the packages. Parallel callers wait for one build."""
    cache = Path(tempfile.gettempdir()) / f"policy_trt-test-messages-{os.getuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    # Libraries are loaded from here, so nobody else may have made the folder.
    assert cache.lstat().st_uid == os.getuid(), f"{cache} belongs to another user"
    prefix = cache / _fingerprint()
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            _forget_the_python_that_built_the_wheels()
            for definitions in sorted(_INTERFACES.iterdir()):
                _build_package(definitions, prefix)
            (prefix / "complete").touch()
    return prefix


def load(prefix):
    """Makes the packages importable in this process, whose library path is already fixed."""
    sys.path.insert(0, str(prefix / "python"))
    # ROS opens type supports by bare name, which finds a library that is already loaded.
    for library in (prefix / "lib").glob("*.so"):
        ctypes.CDLL(str(library))


def child_environment(prefix):
    """The variables that sourcing a workspace of these packages would set."""
    folders = {"AMENT_PREFIX_PATH": "", "LD_LIBRARY_PATH": "lib", "PYTHONPATH": "python"}
    return {
        name: os.pathsep.join(filter(None, [str(prefix / folder), os.environ.get(name)]))
        for name, folder in folders.items()
    }


def _path():
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def _prefixes():
    """A sourced ROS 2, or else this Python's prefix, where the wheels install."""
    sourced = os.environ.get("AMENT_PREFIX_PATH") or sys.prefix
    return [Path(folder) for folder in sourced.split(os.pathsep) if folder]


def _fingerprint():
    digest = hashlib.sha256(f"{sys.prefix} {sys.version} {_prefixes()}".encode())
    for path in [Path(__file__), *sorted(_INTERFACES.glob("*/*"))]:
        digest.update(f"{path.parent.name}/{path.name}".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def _forget_the_python_that_built_the_wheels():
    """The ROS wheels name headers on their builder's machine, and CMake insists they exist."""
    for path in Path(sys.prefix).glob("share/*/cmake/export_*__rosidl_generator_pyExport.cmake"):
        mended, count = _FOREIGN_PYTHON.subn('""', path.read_text())
        if count:
            # A new file, because an installer may have linked this one to its own cache.
            path.with_suffix(".new").write_text(mended)
            path.with_suffix(".new").replace(path)


def _build_package(definitions, prefix):
    # The package files exist only here, so colcon never finds them inside this repository.
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "source"), Path(folder, "build")
        files = sorted(definitions.iterdir())
        for path in files:
            # Each kind of definition belongs in a folder that is named as its ending is.
            (source / path.suffix[1:]).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, source / path.suffix[1:])
        used = re.findall(r"^(\w+)/", "".join(path.read_text() for path in files), re.MULTILINE)
        (source / "package.xml").write_text(_PACKAGE_XML.format(name=definitions.name))
        (source / "CMakeLists.txt").write_text(
            _CMAKE_LISTS.format(
                name=definitions.name,
                files=" ".join(f"{path.suffix[1:]}/{path.name}" for path in files),
                dependencies=" ".join(sorted(set(used))),
            )
        )
        options = {
            "BUILD_TESTING": "OFF",
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_RPATH": "$ORIGIN",
            "PYTHON_INSTALL_DIR": "python",
            "Python3_EXECUTABLE": sys.executable,
        }
        _cmake("-GNinja", "-S", source, "-B", binary, *(f"-D{k}={v}" for k, v in options.items()))
        _cmake("--build", binary, "--target", "install")


def _cmake(*arguments):
    prefixes = os.pathsep.join(map(str, _prefixes()))
    paths = {"PATH": _path(), "AMENT_PREFIX_PATH": prefixes, "CMAKE_PREFIX_PATH": prefixes}
    done = subprocess.run(
        ["cmake", *map(str, arguments)], env=os.environ | paths, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
