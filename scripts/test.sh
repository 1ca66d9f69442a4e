#!/usr/bin/env bash
# Sets up an environment and runs the tests. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/environment.sh"
install_everything
# The interpreter alone: the tflite extra is slow to install, and its tests skip without it.
install test --editable '.[test,litert]'
if [ -z "${ROS_DISTRO:-}" ] || ! command -v colcon >/dev/null; then
  install messages --requirement .ci/requirements-messages.txt
fi
if [ "$(uname -m)" = x86_64 ] && ! has python tensorrt tensorrt_rtx tensorrt_rtx_bindings; then
  # It builds engines without a GPU.
  pip_install tensorrt-rtx-cu13-{libs,bindings}==1.4.0.76 'cuda-bindings>=13,<14'
fi

# ROS installs pytest plugins that current pytest refuses to load.
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -p xdist.plugin -q -n 2 "$@"
