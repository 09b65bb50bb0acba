"""IEEE 802.15.4-2006 frames with short addresses, and pcap files of them."""

import binascii
import struct
from typing import BinaryIO

MAX_PAYLOAD = 116
_DATA_HEADER = struct.Struct("<HBHHH")  # frame control, sequence, PAN, destination, source
_DATA, _ACK, _ACK_REQUEST, _VERSION_2006 = 0x8841, 0x0002, 0x0020, 0x1000
_LONGEST_2003_PAYLOAD = 102
_REFLECTED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LINKTYPE_WITH_FCS = 195


def with_fcs(frame: bytes) -> bytes:
    # The FCS is the CRC that crc_hqx computes, with the bits of each byte in the other order.
    crc = binascii.crc_hqx(frame.translate(_REFLECTED), 0)
    return frame + crc.to_bytes(2, "big").translate(_REFLECTED)


def data_frame(
    sequence: int, pan: int, destination: int, source: int, payload: bytes, wants_ack: bool
) -> bytes:
    control = _DATA | _ACK_REQUEST * wants_ack
    control |= _VERSION_2006 * (len(payload) > _LONGEST_2003_PAYLOAD)
    return with_fcs(_DATA_HEADER.pack(control, sequence, pan, destination, source) + payload)


def ack_frame(sequence: int) -> bytes:
    return with_fcs(struct.pack("<HB", _ACK, sequence))


class PcapWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 127, _LINKTYPE_WITH_FCS))

    def write(self, time: float, frame: bytes) -> None:
        seconds, microseconds = divmod(round(time * 1e6), 1_000_000)
        self._file.write(struct.pack("<4I", seconds, microseconds, len(frame), len(frame)) + frame)
