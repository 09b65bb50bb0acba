"""Packets on a plain serial line: flag, then stuffed addresses, data and CRC-32, then flag."""

import math
import struct
import zlib
from typing import ClassVar

from ommatid_node.faults import Finding
from ommatid_node.links.packets import BROADCAST, MAX_DATA, Counters, Packet
from ommatid_node.links.serial_link import SerialLink
from ommatid_node.links.stuffing import FLAG, stuff, unstuff

_ADDRESSES = struct.Struct("<HH")  # destination, source
_CRC_SIZE = 4
_CRC_OF_WHOLE_FRAME = 0x2144DF1C  # CRC-32 of any data that is followed by its own CRC-32
_SHORTEST = _ADDRESSES.size + _CRC_SIZE
_LONGEST = _SHORTEST + MAX_DATA


def frame(destination: int, source: int, data: bytes) -> bytes:
    body = _ADDRESSES.pack(destination, source) + data
    return FLAG + stuff(body + zlib.crc32(body).to_bytes(_CRC_SIZE, "little")) + FLAG


class PlainDriver:
    ready = True
    deadline = math.inf
    finding: Finding | None = None

    def __init__(self, address: int, baud: int, counters: Counters) -> None:
        self.baud = baud
        self.output = bytearray()
        self._address = address
        self._counters = counters
        self._unfinished = b""

    @property
    def can_send(self) -> bool:
        return not self.output

    def send(self, address: int, data: bytes, now: float) -> None:
        self.output += frame(address, self._address, data)

    def advance(self, data: bytes, now: float) -> list[Packet]:
        *pieces, unfinished = (self._unfinished + data).split(FLAG)
        self._unfinished = unfinished[: 2 * _LONGEST + 2]  # any more is too long already
        packets = []
        for body in map(unstuff, filter(None, pieces)):
            if not _SHORTEST <= len(body) <= _LONGEST or zlib.crc32(body) != _CRC_OF_WHOLE_FRAME:
                self._counters.damaged += 1
                continue
            destination, source = _ADDRESSES.unpack_from(body)
            if destination in (self._address, BROADCAST):
                packets.append(Packet(source, body[_ADDRESSES.size : -_CRC_SIZE]))
        return packets


class PlainLink(SerialLink):
    kind = "serial"
    options: ClassVar = {"baud": range(50, 4_000_001), "rtscts": (0, 1)}

    def _new_driver(self) -> PlainDriver:
        return PlainDriver(self._settings.address, self.address.baud, self.counters)
