"""Saying what is wrong with the set-up, once for each thing."""

import time
from typing import Any

from policy_trt.ros.inbox import Feed
from policy_trt.ros.reports.topic_problems import why_silent
from policy_trt.vehicle.firmware.base import Firmware
from policy_trt.vehicle.limits_in_force import describe_autopilot

# Until discovery is done, every topic seems to have no publisher.
_DISCOVERY_S = 3.0
_ENOUGH_COVERAGE = 0.7


class Advice:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._began = time.monotonic()
        self._said: dict[str, str] = {}

    @property
    def discovery_is_done(self) -> bool:
        return time.monotonic() - self._began > _DISCOVERY_S

    def cause_of_silence(self, feed: Feed) -> str:
        return why_silent(self._node, feed.topic, feed.message_type, feed.qos)

    def warn(self, subject: str, text: str) -> None:
        if text and self._is_new(subject, text):
            self._node.get_logger().warning(text)

    def tell(self, subject: str, text: str) -> None:
        if self._is_new(subject, text):
            self._node.get_logger().info(text)

    def on_camera(self, coverage: float, assumed_fov_deg: float | None) -> None:
        if assumed_fov_deg is not None:
            self.warn(
                "camera info",
                f"No usable CameraInfo, so the image is taken to be {assumed_fov_deg:g} degrees "
                "wide. Remap depth/camera_info, or check camera_fov_deg.",
            )
        text = f"The camera covers {coverage:.0%} of the view that the policy was trained on."
        if coverage < _ENOUGH_COVERAGE:
            self.warn("coverage", f"{text} A 16:9 mode, not aligned to colour, may cover more.")
        else:
            self.tell("coverage", text)

    def on_autopilot(self, firmware: Firmware, control_period: float) -> None:
        self.tell(
            "autopilot", describe_autopilot(firmware.NAME, firmware.terms(control_period).limits)
        )
        for flaw in firmware.flaws(control_period):
            self.warn(flaw.remedy, f"{firmware.NAME}: {flaw}.")

    def _is_new(self, subject: str, text: str) -> bool:
        is_new, self._said[subject] = self._said.get(subject) != text, text
        return is_new
