"""Pairing depth images with the CameraInfo that describes them, in the node and in bags alike."""

from typing import Any

import numpy as np

from policy_trt.errors import InputError
from policy_trt.flight.messages import DepthFrame
from policy_trt.geometry.camera import Camera
from policy_trt.vehicle import inputs
from policy_trt.vehicle.node_settings import DepthLens

# The most coefficients that each has. Kalibr's names are among them.
_RATIONAL = dict.fromkeys(("", "plumb_bob", "rational_polynomial", "radtan"), 8)
_FISHEYE = dict.fromkeys(("equidistant", "fisheye"), 4)


class CameraDescription:
    """`topic` is the images' full name. By ROS's convention, it says whether they are rectified."""

    def __init__(self, topic: str, lens: DepthLens = "auto") -> None:
        self.camera: Camera | None = None
        self._is_rectified = "rect" in topic if lens == "auto" else lens == "rectified"
        self._frame_id = self._problem = ""

    def hear(self, info: Any) -> None:
        """Takes a CameraInfo, of ROS 2 or of ROS 1, which spells the matrices in capitals."""
        d, k, p = (
            tuple(map(float, getattr(info, name if hasattr(info, name) else name.upper())))
            for name in "dkp"
        )
        model, roi = info.distortion_model, info.roi
        is_distorted = any(d) and bool(k[0]) and not self._is_rectified
        # `k` describes the image as it was taken, and `p` the rectified one.
        fx, cx, fy, cy = (
            (p[0], p[2], p[5], p[6]) if p[0] and not is_distorted else (k[0], k[2], k[4], k[5])
        )
        size = int(roi.width or info.width), int(roi.height or info.height)
        camera = Camera(
            *(*size, fx, fy, cx - roi.x_offset, cy - roi.y_offset),
            distortion=d if is_distorted else (),
            is_fisheye=is_distorted and model in _FISHEYE,
            is_cropped=size != (info.width, info.height),
        )
        self.camera = camera if camera.is_calibrated else None
        self._frame_id, self._problem = info.header.frame_id.lstrip("/"), ""
        if is_distorted and any(d[(_RATIONAL | _FISHEYE).get(model, 0) :]):
            self._problem = (
                f"The distortion in CameraInfo, {model[:40]!r} with {len(d)} coefficients, cannot "
                "be corrected. Rectify the images, and set depth_lens to rectified."
            )

    def frame_of(self, image: Any) -> DepthFrame:
        """Of an Image or a CompressedImage. Raises InputError."""
        header = image.header
        return self.frame(inputs.seconds(header.stamp), inputs.pixels_from(image), header.frame_id)

    def frame(self, stamp: float, pixels: np.ndarray, frame_id: str) -> DepthFrame:
        """Raises InputError. The Pilot checks the intrinsics themselves."""
        if self._problem:
            raise InputError(self._problem)
        theirs, ours = self._frame_id, frame_id.lstrip("/")
        if theirs != ours and theirs and ours and self.camera:
            raise InputError(
                f"The CameraInfo is of {theirs[:60]!r} and the depth image of {ours[:60]!r}, so it "
                "is another camera's. Name the depth image's own CameraInfo topic."
            )
        return DepthFrame(stamp, pixels, self.camera)
