"""PX4 or ArduPilot over MAVLink, on a thread of its own."""

from contextlib import ExitStack
from typing import Any

from policy_trt.flight.control.offboard import Command
from policy_trt.flight.messages import Errand
from policy_trt.ros.inbox import Feed
from policy_trt.ros.node_thread import NodeThread
from policy_trt.ros.vehicles.link import Link, Receiver
from policy_trt.vehicle.firmware.base import Firmware
from policy_trt.vehicle.mavlink.peer import ONBOARD_COMPUTER, Peer
from policy_trt.vehicle.mavlink.port import Port
from policy_trt.vehicle.mavlink.session import Session
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.vehicle.status_text import StatusText


class MavlinkLink(Link):
    report_period = 1.0

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        super().__init__(node, settings)
        self._port = Port(settings.mavlink_url, ONBOARD_COMPUTER)
        self._session: Session | None = None

    @property
    def firmware(self) -> Firmware | None:
        return self._session.firmware if self._session else None

    def connect(self, receiver: Receiver, closing: ExitStack) -> dict[str, Feed]:
        peer = Peer(self._port, self._settings.mavlink_system_id, receiver.now)
        self._session = Session(
            peer, self._settings.px4_frame, receiver.on_odometry, receiver.on_mode
        )
        # What piled up in the port while nobody read it would be taken for news.
        closing.callback(self._port.disconnect)
        thread = NodeThread(self._node, "mavlink", self._session.step)
        thread.start()
        closing.callback(thread.stop)
        return {}

    def why_silent(self) -> str:
        return self._session.why_silent() if self._session else ""

    def send(self, time_ns: int, frame_id: str, command: Command) -> None:
        if self._session:
            self._session.send(command)

    def ask(self, errand: Errand) -> None:
        if self._session:
            self._session.ask(errand)

    def tell(self, text: StatusText) -> None:
        if self._session:
            self._session.tell(text)

    def close(self) -> None:
        self._port.close()
