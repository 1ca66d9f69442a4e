"""A flight log, as the calls that were made."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from policy_trt.errors import InputError, one_line
from policy_trt.recordings import calls
from policy_trt.recordings.bag import Bag
from policy_trt.recordings.calls import Call
from policy_trt.recordings.mcap_file import McapFile
from policy_trt.vehicle import inputs
from policy_trt.vehicle.migration import migrated

_MALFORMED = (InputError, LookupError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True)
class FlightLog:
    bag: Bag
    opening: dict[str, str]
    parameters: dict[str, Any]
    policy_checksum: str
    depth_mask_png: bytes
    vehicle_name: str

    @classmethod
    def in_bag(cls, bag: Bag) -> "FlightLog | None":
        """None for a bag that something else recorded."""
        try:
            file = bag.open(bag.parts[0])
            if not isinstance(file, McapFile):
                return None
            opening = file.leading_metadata()[calls.OPENING]
        except Exception:  # Damage is reported by whoever reads it as a plain bag.
            return None
        if len(bag.parts) > 1 and "flight" not in opening:
            raise InputError(f"{bag.path} holds several recordings. Give one flight log in it.")
        version = opening.get("format_version", "")
        if version not in map(str, range(1, calls.FORMAT_VERSION + 1)):
            raise InputError(
                f"{file.path} has log format {version[:20]!r}, and this release reads "
                f"up to {calls.FORMAT_VERSION}. Upgrade policy_trt."
            )
        try:
            mask = base64.b64decode(opening.get("depth_mask_base64", ""))
            parameters = migrated(json.loads(opening["parameters"]), str(file.path), version)
            return cls(
                bag,
                opening,
                parameters,
                opening["policy_checksum"],
                mask,
                opening.get("vehicle_name", ""),
            )
        except _MALFORMED as error:
            raise InputError(
                f"The parameters in {file.path} are damaged ({one_line(error, 100)}). "
                "Copy the log again."
            ) from error

    @property
    def has_its_beginning(self) -> bool:
        return self.opening.get("part", "1") == "1" and self.opening.get("follows_on") != "false"

    @property
    def has_briefs(self) -> bool:
        return int(self.opening["format_version"]) >= 3 and self.parameters["profile"] == "default"

    def closing(self) -> dict[str, str]:
        return McapFile(self.bag.parts[-1]).closing_metadata()

    def with_context(self) -> Iterator[Call]:
        """The calls, after the last goal and status from before the first part that is left."""
        rest = self.calls()
        for first in islice(rest, 1):
            with suppress(*_MALFORMED):
                status = calls.status_from(json.loads(self.opening.get("status", "[]")))
                yield Call(calls.SHOW, first.now, new_status=status)
                yield replace(
                    calls.decode(self.opening["goal"], None), now=first.now, new_status=None
                )
            yield first
        yield from rest

    def calls(self) -> Iterator[Call]:
        pixels, lost_frames, lost_calls = None, 0, 0
        others = (calls.SENSORS_TOPIC + name for name in self.parameters.get("sensors", ()))
        for topic, _, data in self.bag.records({calls.CALLS_TOPIC, calls.DEPTH_TOPIC, *others}):
            try:
                message = self.bag.decoder(topic)(data)
                if hasattr(message, "fields"):
                    pixels = np.frombuffer(message.data, "<f4").reshape(-1, len(message.fields))
                    continue
                if topic.name != calls.CALLS_TOPIC:
                    pixels = inputs.pixels_from(message)
                    continue
                call, pixels = calls.decode(message.data, pixels), None
            except _MALFORMED:
                lost_calls += 1
                continue
            lost_frames += call.method in calls.READINGS and not call.arguments
            lost_calls += call.lost_before
            yield call

        closing = self.closing()
        if self.has_its_beginning and closing.get("lost_calls", "").isdecimal():
            # Includes those lost after the last call that was kept.
            lost_calls = max(lost_calls, int(closing["lost_calls"]))
        if lost_frames or lost_calls:
            self.bag.warn(
                f"The log lacks {lost_frames} images and {lost_calls} calls, so what is "
                "recomputed may differ from what was flown. Record to a faster disk."
            )
        if closing.get("ending") == "full":
            self.bag.warn("The log reached log_max_mb, and the flight went on unrecorded.")
