# policy_trt with ROS 2, for JetPack 6 or 7. docs/install.md has the commands that build and run it.

# NVIDIA's image brings JetPack 6's CUDA, TensorRT and OpenCV: r36.4.0 suits 6.1 and later, and
# r36.3.0 suits 6.0. JetPack 7 has no such image, so its BASE is ubuntu:24.04.
ARG L4T=r36.4.0
ARG BASE=nvcr.io/nvidia/l4t-jetpack:${L4T}
FROM ${BASE}
SHELL ["/bin/bash", "-c"]
ARG L4T
ARG DEBIAN_FRONTEND=noninteractive
ENV L4T=${L4T} NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=all

COPY deploy/check-host /usr/local/bin/
RUN check-host

RUN set -e; source /etc/os-release \
 && apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
 && curl -fsSLo /tmp/ros.deb "https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.${VERSION_CODENAME}_all.deb" \
 && apt-get install -y /tmp/ros.deb \
 && if [[ $L4T == r36.* ]]; then packages=(ros-humble-ros-base); else \
      packages=(ros-jazzy-ros-base python3-libnvinfer python3-opencv); \
      key=/usr/share/keyrings/jetson.asc; \
      curl -fsSLo $key https://repo.download.nvidia.com/jetson/jetson-ota-public.asc; \
      echo "deb [signed-by=$key] https://repo.download.nvidia.com/jetson/common $(cut -d. -f1,2 <<<"$L4T") main" \
        >/etc/apt/sources.list.d/jetson.list; \
    fi \
 && apt-get update && apt-get install -y --no-install-recommends "${packages[@]}" \
      build-essential python3-dev python3-numpy python3-venv python3-colcon-common-extensions \
 && rm -rf /var/lib/apt/lists/* /tmp/ros.deb

WORKDIR /opt/ws
COPY . src/policy_trt
RUN source /opt/ros/*/setup.bash && PIP_NO_CACHE_DIR=1 src/policy_trt/scripts/install.sh
ENV PATH=/opt/ws/venv/bin:$PATH

# Mount the bundle and the parameter file here. Engines and logs are kept here too.
WORKDIR /data
ENV HOME=/data
# On SIGTERM, ros2 launch exits without waiting for the node, and the container ends with it.
STOPSIGNAL SIGINT
# OVERLAY names the setup.bash of a mounted workspace, for px4_msgs or other message packages.
ENTRYPOINT ["/bin/bash", "-c", "check-host && source /opt/ws/install/setup.bash && source \"${OVERLAY:-/dev/null}\" && exec \"$@\"", "policy_trt"]
CMD ["policy-trt", "doctor"]
