"""Packets, addresses and counts."""

from dataclasses import dataclass

from ommatid_node.errors import OmmatidError

MAX_DATA = 95  # fits one frame on every XBee 802.15.4 module, however it is set up
HOST = 0
BROADCAST = 0xFFFF
SEND_QUEUE = 256  # packets
SEND_PATIENCE = 2.0  # seconds that a packet may wait in the queue before it is too old to send


@dataclass(slots=True)
class Packet:
    source: int
    data: bytes
    rssi: int | None = None  # dBm, where a radio measured it


@dataclass(frozen=True)
class RadioSettings:
    pan: int
    channel: int
    address: int

    def __post_init__(self) -> None:
        for name, low, high in (("pan", 0, 0xFFFE), ("channel", 11, 26), ("address", 0, 0xFFFD)):
            if not low <= (value := getattr(self, name)) <= high:
                raise OmmatidError(f"the radio's {name} must be {low} to {high}, not {value}")


@dataclass(slots=True)
class Counters:
    sent: int = 0  # packets handed to the port or the air
    received: int = 0
    dropped: int = 0  # the link was down, a queue was full, or the packet waited too long
    damaged: int = 0  # frames spoiled on the serial line
    undelivered: int = 0  # sent, but never acknowledged by the other radio
