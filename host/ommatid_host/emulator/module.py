"""An XBee S1 module as its serial port shows it, starting from the factory's settings."""

import math
from collections.abc import Callable, Container
from functools import partial

from ommatid_host.emulator.channel import Channel
from ommatid_node.links import Counters, Packet, RadioSettings
from ommatid_node.links.xbee_frames import BAUDS, FrameReader, Kind, frame

_WORD, _SWITCH = range(0x10000), range(2)
_SETTINGS: dict[str, tuple[int, Container[int]]] = {  # factory value, and what may be set
    "ID": (0x3332, range(0xFFFF)),
    "CH": (0x0C, range(11, 27)),
    "MY": (0, range(0xFFFE)),
    "DL": (0, _WORD),
    "BD": (3, range(len(BAUDS))),
    "AP": (0, range(3)),
    "MM": (0, range(4)),
    "RN": (0, range(4)),
    "EE": (0, _SWITCH),
    "CE": (0, _SWITCH),
    "A1": (0, range(16)),
    "GT": (1000, range(2, 0xCE5)),  # milliseconds of silence around "+++"
    "CT": (100, range(2, 0x1771)),  # tenths of a second until command mode ends by itself
    "HV": (0x1744, ()),
    "VR": (0x10EF, ()),
    "SH": (0x0013A200, ()),
    "SL": (0x40000000, ()),
    "NI": (ord(" "), ()),
}
_WIDTHS = {"SH": 4, "SL": 4, "DL": 4} | dict.fromkeys(("ID", "MY", "GT", "CT", "HV", "VR"), 2)
_OK, _UNKNOWN_COMMAND, _BAD_VALUE = 0, 2, 3
_NO_ACK_OPTION, _NO_ACK_MODE, _TOO_LARGE = 0x01, 1, 0x74
_LONGEST_DATA = 100
_LONGEST_LINE = 256


class XBeeModule:
    """`write` takes the bytes that the module puts on its serial port."""

    def __init__(self, channel: Channel, write: Callable[[bytes], None]) -> None:
        self.saved = {name: value for name, (value, _) in _SETTINGS.items()}
        self._channel = channel
        self._write = write
        self._reader = FrameReader(False, Counters())
        self._last_input = -math.inf
        self._radio = channel.attach(RadioSettings(0x3332, 0x0C, 0), self._on_packet)
        self.power_cycle()

    @property
    def baud(self) -> int:
        return BAUDS[self.active["BD"]]

    def power_cycle(self) -> None:
        self._pending = dict(self.saved)
        self._pluses = 0
        self._line = b""
        self._command_mode_ends = -math.inf
        self._apply()
        if self.active["AP"]:
            self._answer(Kind.MODEM_STATUS, 0)

    def unplug(self) -> None:
        self._channel.detach(self._radio)

    def feed(self, data: bytes) -> None:
        """Take bytes from the serial port."""
        now, guard = self._channel.now, self.active["GT"] / 1000
        after_silence, self._last_input = now - self._last_input >= guard, now
        if now < self._command_mode_ends:
            *lines, unfinished = (self._line + data).split(b"\r")
            self._line = unfinished[:_LONGEST_LINE]
            for line in lines:
                self._run_line(line.decode("latin-1").upper())
            return
        self._pluses = 0 if after_silence else self._pluses
        if (after_silence or self._pluses) and not data.strip(b"+"):
            self._pluses += len(data)
            self._channel.at(now + guard, self._guard_time_passed, now)
            return
        self._pluses = 0
        if self.active["AP"]:
            for body in self._reader.feed(data):
                self._run_frame(body)
        else:
            for start in range(0, len(data), _LONGEST_DATA):
                self._radio.send(self.active["DL"], data[start : start + _LONGEST_DATA])

    def _guard_time_passed(self, since: float) -> None:
        if self._pluses == 3 and self._last_input == since:
            self._pluses, self._line = 0, b""
            self._command_mode_ends = self._channel.now + self.active["CT"] / 10
            self._write(b"OK\r")

    def _run_line(self, line: str) -> None:
        if not line.startswith("AT"):
            self._write(b"ERROR\r")
            return
        self._command_mode_ends = self._channel.now + self.active["CT"] / 10
        for command in line[2:].split(","):
            name, digits = command[:2], command[2:].strip()
            try:
                status, value = self._execute(name, int(digits, 16) if digits else None)
            except ValueError:
                status, value = _BAD_VALUE, None
            self._write(b"ERROR\r" if status else b"OK\r" if value is None else b"%X\r" % value)
            if name in ("AC", "CN"):
                self._apply()
            if name == "CN":
                self._command_mode_ends = -math.inf

    def _run_frame(self, body: bytes) -> None:
        if body[0] in (Kind.COMMAND, Kind.QUEUED_COMMAND) and len(body) >= 4:
            name = body[2:4].decode("latin-1")
            status, value = self._execute(name, int.from_bytes(body[4:]) if body[4:] else None)
            reading = b"" if value is None else value.to_bytes(_WIDTHS.get(name, 1))
            if body[1]:
                self._answer(Kind.COMMAND_REPLY, *body[1:4], status, *reading)
            if body[0] == Kind.COMMAND or name == "AC":
                self._apply()
        elif body[0] == Kind.SEND and len(body) >= 5:
            report = partial(self._report, body[1])
            if len(body) - 5 > _LONGEST_DATA:
                report(_TOO_LARGE)
            else:
                ack = not body[4] & _NO_ACK_OPTION and self.active["MM"] != _NO_ACK_MODE
                self._radio.send(int.from_bytes(body[2:4]), body[5:], ack, report)

    def _execute(self, name: str, value: int | None) -> tuple[int, int | None]:
        """Return a command's status, and the setting's value if it was a query."""
        if name in _SETTINGS:
            if value is None:
                return _OK, self._pending[name]
            if value not in _SETTINGS[name][1]:
                return _BAD_VALUE, None
            self._pending[name] = value
        elif name == "WR":
            self.saved = dict(self._pending)
        elif name not in ("", "AC", "CN"):
            return _UNKNOWN_COMMAND, None
        return _OK, None

    def _apply(self) -> None:
        self.active = active = dict(self._pending)
        self._reader.escaped = active["AP"] == 2
        settings = RadioSettings(active["ID"], active["CH"], active["MY"])
        if settings != self._radio.settings:
            self._channel.detach(self._radio)
            self._radio = self._channel.attach(settings, self._on_packet)
        self._radio.min_exponent = active["RN"]

    def _on_packet(self, packet: Packet) -> None:
        if self._channel.now < self._command_mode_ends:
            return
        if self.active["AP"]:
            source, strength = packet.source.to_bytes(2), -(packet.rssi or 0)
            self._answer(Kind.RECEIVED, *source, strength, 0, *packet.data)
        else:
            self._write(packet.data)

    def _report(self, frame_id: int, status: int) -> None:
        if frame_id:
            self._answer(Kind.SEND_STATUS, frame_id, status)

    def _answer(self, *body: int) -> None:
        self._write(frame(bytes(body), self._reader.escaped))
