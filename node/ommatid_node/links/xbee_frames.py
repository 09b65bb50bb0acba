"""XBee API frames: 0x7E, a length, the body and a checksum. Mode 2 stuffs all but the 0x7E."""

from enum import IntEnum

from ommatid_node.links.packets import Counters
from ommatid_node.links.stuffing import FLAG, stuff, unstuff

BAUDS = (1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400)  # by the value of BD
FACTORY_BAUD = 9600
_LONGEST_BODY = 160  # above any that 802.15.4 firmware sends or takes


class Kind(IntEnum):
    """The first byte of a body. S1, S2C and XBee 3 modules all know these."""

    SEND = 0x01
    COMMAND = 0x08
    QUEUED_COMMAND = 0x09
    RECEIVED = 0x81
    COMMAND_REPLY = 0x88
    SEND_STATUS = 0x89
    MODEM_STATUS = 0x8A


def frame(body: bytes, escaped: bool) -> bytes:
    rest = len(body).to_bytes(2, "big") + body + bytes([~sum(body) & 0xFF])
    return FLAG + (stuff(rest) if escaped else rest)


class FrameReader:
    """Finds frame bodies in a byte stream, and skips whatever lies between them."""

    def __init__(self, escaped: bool, counters: Counters) -> None:
        self.escaped = escaped
        self.unfinished = b""
        self._counters = counters

    def feed(self, data: bytes, line_idle: bool = False) -> list[bytes]:
        """Return the bodies that `data` completes.

        In mode 1 a cut-off frame looks like the start of a long one, and hides the frames behind
        it. `line_idle` says that the rest is not coming.
        """
        stream = self.unfinished + data
        bodies = []
        start = stream.find(FLAG)
        while start >= 0:
            following = stream.find(FLAG, start + 1)
            if self.escaped:
                end = following if following >= 0 else start + 2 * _LONGEST_BODY + 8
                rest = unstuff(stream[start + 1 : end])
                may_grow = following < 0 and len(stream) < end
            else:
                rest = stream[start + 1 : start + _LONGEST_BODY + 4]
                may_grow = True
            length = int.from_bytes(rest[:2], "big")
            plausible = len(rest) < 2 or 0 < length <= _LONGEST_BODY
            complete = len(rest) >= length + 3
            if plausible and complete and sum(rest[2 : length + 3]) & 0xFF == 0xFF:
                bodies.append(rest[2 : length + 2])
                if not self.escaped:
                    following = stream.find(FLAG, start + length + 4)
            elif plausible and not complete and may_grow and not line_idle:
                break
            else:
                self._counters.damaged += 1
            start = following
        self.unfinished = stream[start:] if start >= 0 else b""
        return bodies
