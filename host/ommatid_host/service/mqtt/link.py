"""Radio packets over a broker: the gateway's end, and the recogniser's.

Packets stay encrypted under their camera's key all the way. They go at QoS 0, like on the air: the
radio protocol resends what matters, and a packet that had waited for a broker would be stale.
"""

import struct
import threading
from collections import deque
from collections.abc import Iterable
from typing import Self

from ommatid_host.service.mqtt.broker import Broker, BrokerSettings, level
from ommatid_node.links import BROADCAST, Link, Packet, RadioSettings

_RSSI = struct.Struct("b")  # dBm, before each packet that goes up
_NO_RSSI = 127
_REMEMBERED = 16  # packets of each camera, to know one that a second gateway also heard


def run_gateway(radio: Link, settings: BrokerSettings, name: str, stop: threading.Event) -> None:
    """Carry packets both ways until `stop` is set."""
    name = level(name)
    broker = Broker(settings, f"{settings.prefix}-gateway-{name}", f"gateways/{name}/status")

    def send_down(levels: list[str], data: bytes) -> None:
        address = _address(levels[-1])
        if address is not None and len(data) <= radio.packet_size:
            radio.send(address, data)

    broker.route(f"down/{name}/+", send_down)
    broker.subscribe([f"down/{name}/+"])
    broker.start()
    try:
        while not stop.is_set():
            if packet := radio.receive(0.2):
                rssi = _RSSI.pack(_NO_RSSI if packet.rssi is None else max(-128, packet.rssi))
                broker.publish(broker.topic(f"up/{packet.source}/{name}"), rssi + packet.data)
    finally:
        broker.stop()


class GatewayLink(Link):
    """Every gateway's radio as one link. Replies take the gateway that last heard the camera."""

    rate = 115200 / 11  # that of a gateway's XBee

    def __init__(self, broker: Broker) -> None:
        """The host keeps the connection, and reports its problems."""
        super().__init__(f"mqtt://{broker.settings.host}")
        self._broker = broker
        # By address: its last packets, each with the gateways that gave it, the quickest first.
        self._heard: dict[int, deque[tuple[bytes, list[str]]]] = {}

    def open(self, settings: RadioSettings) -> Self:
        self._broker.route("up/+/+", self._arrive)
        self._broker.when_changed(self._set_state)
        return self

    def listen_to(self, addresses: Iterable[int]) -> None:
        """The broker then sorts packets by camera, so a recogniser pays only for its own."""
        for address in addresses:
            self._heard.setdefault(address, deque(maxlen=_REMEMBERED))
        self._broker.subscribe(f"up/{address}/+" for address in self._heard)

    def _send(self, address: int, data: bytes) -> None:
        if heard := self._heard.get(address):
            gateway = heard[-1][1][0]
            self._broker.publish(self._broker.topic(f"down/{gateway}/{address}"), data)

    def _arrive(self, levels: list[str], payload: bytes) -> None:
        address, gateway, data = _address(levels[1]), levels[2], payload[_RSSI.size :]
        if address not in self._heard or not 0 < len(data) <= self.packet_size:
            return
        heard = self._heard[address]
        gateways = next((names for earlier, names in reversed(heard) if earlier == data), None)
        # If one gateway gives a packet twice, the camera sent it twice, as it does its Hello.
        if gateways and gateway not in gateways:
            gateways.append(gateway)
            return
        heard.append((data, [gateway]))
        (rssi,) = _RSSI.unpack_from(payload)
        self._deliver([Packet(address, data, None if rssi == _NO_RSSI else rssi)])


def _address(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 5 and int(text) < BROADCAST else None
