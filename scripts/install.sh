#!/usr/bin/env bash
# Installs policy_trt for flight, into the current folder, which is or becomes a colcon workspace:
# the libraries go to ./venv, and the ROS package to ./install. Run it again after an update.
# It needs no root, changes no system package, and runs without a GPU.
set -eo pipefail
checkout=$(realpath "$(dirname "$0")/..")
python=${PYTHON:-/usr/bin/python3}

fail() {
  echo "error: $*" >&2
  exit 2
}

# JetPack 7 has Linux 6.8, Ubuntu 24.04 and CUDA 13. CUDA 12's bindings suit every other machine.
case $("$python" -c 'import platform; print(platform.release())') in
  [45].*tegra*) ros=humble cuda=cuda12 ;;
  *tegra*) ros=jazzy cuda=cuda13 ;;
  *) ros='<release>' cuda=cuda12 ;;
esac

[ $# -eq 0 ] || fail "install.sh takes no arguments. Run it in your workspace's folder."
# colcon records the ROS that is sourced now, so that install/setup.bash will source it too.
[ -n "${AMENT_PREFIX_PATH:-}" ] || fail "Source ROS 2 first, as in \`source /opt/ros/$ros/setup.bash\`."
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
  fail "$python is older than 3.10. On a Jetson, flash JetPack 6 or later."
"$python" -c 'import colcon_ros, ensurepip, numpy' ||
  fail "Run \`sudo apt install python3-venv python3-numpy python3-colcon-common-extensions\` first."

# The system's packages hold ROS and, on a Jetson, TensorRT and OpenCV.
"$python" -m venv --system-site-packages venv
touch venv/COLCON_IGNORE

# Those were built for the system's NumPy, so pip must choose libraries that accept its series.
numpy=$(venv/bin/python -c 'import numpy; print("numpy=={}.{}.*".format(*numpy.__version__.split(".")))')
venv/bin/python -m pip install "${checkout}[$cuda,bags,mavlink]" "$numpy"

# The node's executable names the Python that runs colcon, which must be the one with the libraries.
venv/bin/python -m colcon build --base-paths "$checkout"

echo "Installed. In each shell, run: source $PWD/venv/bin/activate; source $PWD/install/setup.bash"
