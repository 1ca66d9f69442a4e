# policy_trt with ROS 2 Humble, for JetPack 6. See docs/power-on.md.
# From the checkout, on the Jetson: docker build -f deploy/Dockerfile -t policy_trt .

# The image brings CUDA, TensorRT and OpenCV. r36.4.0 suits JetPack 6.1 and 6.2, and r36.3.0 suits 6.0.
ARG L4T=r36.4.0
FROM nvcr.io/nvidia/l4t-jetpack:${L4T}
SHELL ["/bin/bash", "-c"]
ARG DEBIAN_FRONTEND=noninteractive

RUN [[ $(uname -r) == *tegra* ]] || { \
      echo "Build this image on a Jetson: pip chooses its libraries by the running kernel." >&2; exit 1; }

ADD https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.jammy_all.deb /tmp/ros.deb
RUN apt-get update && apt-get install -y /tmp/ros.deb && apt-get update \
 && apt-get install -y --no-install-recommends \
      build-essential python3-dev python3-numpy python3-venv python3-colcon-common-extensions \
      ros-humble-ros-base \
 && rm -rf /var/lib/apt/lists/* /tmp/ros.deb

WORKDIR /opt/ws
COPY . src/policy_trt
RUN source /opt/ros/humble/setup.bash && PIP_NO_CACHE_DIR=1 src/policy_trt/scripts/install.sh
ENV PATH=/opt/ws/venv/bin:$PATH

# Mount the bundle and the parameter file here. Engines and logs are kept here too.
WORKDIR /data
ENV HOME=/data
# On SIGTERM, ros2 launch exits without waiting for the node, and the container ends with it.
STOPSIGNAL SIGINT
# OVERLAY names the setup.bash of a mounted workspace, for px4_msgs or other message packages.
ENTRYPOINT ["/bin/bash", "-c", "source /opt/ws/install/setup.bash && source \"${OVERLAY:-/dev/null}\" && exec \"$@\"", "policy_trt"]
CMD ["policy-trt", "doctor"]
