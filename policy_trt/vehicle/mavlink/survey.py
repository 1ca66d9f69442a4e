"""Reading an autopilot's parameters, home and fence, a message at a time and again and again."""

import math
import struct
from typing import Any

from policy_trt.vehicle.firmware.base import HOME_POSITION, Firmware
from policy_trt.vehicle.firmware.fence import FenceItem
from policy_trt.vehicle.mavlink.peer import PX4, Peer

_TICKS_PER_ROUND, _TICKS_PER_RETRY, _PARAMETERS_PER_TICK = 100, 10, 3
_REQUEST_MESSAGE, _FENCE, _INT32 = 512, 1, 6
_MOST_FENCE_ITEMS = 2000


class Survey:
    """Nothing here is acknowledged, so a question that is lost waits for the next round."""

    def __init__(self, peer: Peer, firmware: Firmware) -> None:
        self._peer, self._firmware = peer, firmware
        self._ticks, self._unasked = 0, list(firmware.PARAMETERS)
        # The fence as far as it has come, and its length. None while it is not wanted.
        self._items: list[FenceItem] | None = []
        self._count: int | None = None

    def begin_again(self) -> None:
        self._ticks, self._unasked = 0, self._unasked or list(self._firmware.PARAMETERS)
        self._items, self._count = [], None

    def tick(self, is_urgent: bool) -> None:
        if not self._unasked and (is_urgent or self._ticks % _TICKS_PER_ROUND == 0):
            self._unasked = list(self._firmware.PARAMETERS)
        for name in self._unasked[:_PARAMETERS_PER_TICK]:
            self._peer.tell("param_request_read", name.encode(), -1)
        del self._unasked[:_PARAMETERS_PER_TICK]
        if self._ticks % _TICKS_PER_RETRY == 0:
            if self._firmware.has_a_fence and self._items is not None:
                self._ask_for_the_fence()
            if self._firmware.home is None or self._ticks % _TICKS_PER_ROUND == 0:
                self._peer.command(_REQUEST_MESSAGE, HOME_POSITION)
        self._ticks += 1

    def _ask_for_the_fence(self) -> None:
        assert self._items is not None
        if self._count is None:
            self._peer.tell("mission_request_list", _FENCE)
        elif len(self._items) < self._count:
            self._peer.tell("mission_request_int", len(self._items), _FENCE)
        else:
            self._peer.tell("mission_ack", 0, _FENCE)
            self._firmware.fence, self._items, self._count = tuple(self._items), None, None

    def hear(self, message: Any) -> None:
        firmware, items = self._firmware, self._items
        match message.get_type():
            case "PARAM_VALUE" if message.param_id in firmware.PARAMETERS:
                value = message.param_value
                if self._peer.autopilot == PX4 and message.param_type == _INT32:
                    # PX4 sends an integer's bytes in the place of a float's.
                    (value,) = struct.unpack("<i", struct.pack("<f", value))
                if math.isfinite(value):
                    firmware.parameters = {**firmware.parameters, message.param_id: value}
            case "HOME_POSITION":
                home = message.latitude * 1e-7, message.longitude * 1e-7, message.altitude * 1e-3
                firmware.hear_home(*home, (message.y, message.x, -message.z))
            case "MISSION_COUNT" if items is not None and message.mission_type == _FENCE:
                if message.count <= _MOST_FENCE_ITEMS:
                    self._items, self._count = [], message.count
                    self._ask_for_the_fence()
            case "MISSION_ITEM_INT" if items is not None and self._count:
                if (message.mission_type, message.seq) == (_FENCE, len(items)):
                    place = message.x * 1e-7, message.y * 1e-7
                    items.append(FenceItem(message.command, message.param1, *place))
                    self._ask_for_the_fence()
            case "MISSION_ACK" if message.mission_type == _FENCE:
                # The autopilot has given the transfer up, so it must start afresh.
                self._count = None
