#!/usr/bin/env bash
# Runs the kernel's tests under AddressSanitizer and UndefinedBehaviorSanitizer. It needs GCC, and
# the environment that test.sh makes. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/environment.sh"

# A copy, so that the checkout keeps its ordinary kernel.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r policy_trt test config setup.py pyproject.toml "$copy"
cd "$copy"
checks=-fsanitize=address,undefined,float-cast-overflow
CFLAGS="$checks -fno-sanitize-recover=all -g" LDFLAGS=$checks \
  python setup.py --quiet build_ext --force --parallel 2

# Python itself leaks at exit, and ONNX Runtime throws through the C++ library.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
  python -m pytest -p xdist.plugin -q -n 2 --capture=sys test/kernel test/navigation \
  test/sim/test_solids.py test/flight/test_promise.py::test_a_tilted_camera_leaves_by_the_way_that_it_sees_best "$@"
