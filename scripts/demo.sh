#!/usr/bin/env bash
# Sets up an environment, converts the demo checkpoint and flies it. Needs no GPU and no ROS.
set -eo pipefail
source "$(dirname "$0")/environment.sh"
install_everything

# Converting needs torch, which a Jetson may lack. The built-in bundle is the same policy.
bundle=demo
if has python torch; then
  bundle=out/demo
  policy-trt convert demo -o "$bundle"
fi
policy-trt demo "$bundle" --plot out/flight.png "$@"
