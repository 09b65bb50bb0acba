"""Drives an XBee 802.15.4 module: finds it, sets it up, carries packets and notices its loss."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Generator
from typing import ClassVar, NamedTuple, TypeVar

from ommatid_node.faults import DeviceError, Fault, Finding
from ommatid_node.links.packets import Counters, Packet, RadioSettings
from ommatid_node.links.serial_link import SerialLink
from ommatid_node.links.xbee_frames import BAUDS, FACTORY_BAUD, FrameReader, Kind, frame

log = logging.getLogger(__name__)

# Seconds
_GUARD = 1.2  # silence around "+++"; the factory setting is 1
_PROBE_WAIT = 0.3
_REPLY_WAIT = 1.0
_STATUS_WAIT = 0.3  # four tries on a busy channel take 0.17 at most
_IDLE_LINE = 0.1  # a pause this long never falls inside a frame
_CHECK_EVERY = 2.0  # a module that has said nothing for this long is asked whether it is there

_PROBE_ID = 1  # neither the probe nor its reply then holds a byte that mode 2 would escape
_OK = 0
_RESET_STATUSES = (b"\x00", b"\x01")
_FIXED_SETTINGS = {
    "MM": 2,  # plain 802.15.4 with acknowledgements; other firmware does not know MM
    "RN": 3,  # the standard's random backoff; with the factory's 0, triggered cameras collide
    "EE": 0,  # messages are encrypted already
    "CE": 0,  # with A1: no coordinator and no association
    "A1": 0,
    "AO": 2,  # received packets as 0x81 frames, which carry the signal strength
}
_ONLY_ON_XBEE_3 = {"AO"}

T = TypeVar("T")
Steps = Generator[float, None, T]  # yields the time until which it waits for bytes


class _Reply(NamedTuple):
    status: int
    value: int


class XBeeDriver:
    def __init__(
        self, settings: RadioSettings, baud: int, api: int, counters: Counters, now: float
    ) -> None:
        self.baud = baud
        self.output = bytearray()
        self.deadline = now
        self.ready = False
        self.finding: Finding | None = None
        self._wanted = _FIXED_SETTINGS | {
            "ID": settings.pan,
            "CH": settings.channel,
            "MY": settings.address,
            "AP": api,
            "BD": BAUDS.index(baud),
        }
        self._counters = counters
        self._reader = FrameReader(True, counters)
        self._ids = itertools.cycle(range(_PROBE_ID + 1, 256))
        self._now = self._last_byte = self._last_frame = now
        self._text = b""  # the latest bytes, for command mode's "OK"
        self._reply = b""  # the latest reply to a command, from its id on
        self._in_flight: int | None = None  # the id of the packet whose status is due
        self._status_due = now
        self._was_reset = False
        self._steps = self._run()

    @property
    def can_send(self) -> bool:
        # One packet at a time never overruns the module's small buffer, even without CTS.
        return self.ready and self._in_flight is None

    def send(self, address: int, data: bytes, now: float) -> None:
        self._in_flight = next(self._ids)
        self._write(bytes([Kind.SEND, self._in_flight, *address.to_bytes(2, "big"), 0]) + data)
        self._status_due = now + _STATUS_WAIT + self._time_on_wire(len(self.output))
        self.deadline = min(self.deadline, self._status_due)

    def advance(self, data: bytes, now: float) -> list[Packet]:
        self._now = now
        if data:
            self._last_byte = now
            self._text = (self._text + data)[-16:]
        packets = []
        idle_at = math.inf if self._reader.escaped else self._last_byte + _IDLE_LINE
        for body in self._reader.feed(data, line_idle=now >= idle_at):
            self._last_frame = now
            if body[0] == Kind.RECEIVED and len(body) >= 5:
                packets.append(Packet(body[1] << 8 | body[2], body[5:], -body[3]))
            else:
                self._note(body)
        if self._in_flight is not None and now >= self._status_due:
            self._in_flight = None
            self._counters.damaged += 1  # the packet or its status, on the wire to the module
        self.deadline = next(self._steps)
        if self._in_flight is not None:
            self.deadline = min(self.deadline, self._status_due)
        if self._reader.unfinished:
            self.deadline = min(self.deadline, idle_at)
        return packets if self.ready else []  # until then it may be on another network

    def _note(self, body: bytes) -> None:
        if body[0] == Kind.SEND_STATUS and len(body) == 3 and body[1] == self._in_flight:
            self._in_flight = None
            self._counters.undelivered += body[2] != _OK
        elif body[0] == Kind.COMMAND_REPLY and len(body) >= 5:
            self._reply = body[1:]
        elif body[0] == Kind.MODEM_STATUS and body[1:] in _RESET_STATUSES:
            self._was_reset = True

    def _run(self) -> Steps[None]:
        while True:
            yield from self._find()
            try:
                yield from self._set_up()
            except TimeoutError:
                self.finding = Finding(Fault.PORT_NOISY, "the XBee's set-up broke off")
                continue
            self.ready, self.finding, self._was_reset = True, None, False
            yield from self._watch()
            self.ready = False

    def _find(self) -> Steps[None]:
        """Try rates and modes until the module answers in API mode, the likely ones most often."""
        usual = BAUDS[self._wanted["BD"]]
        others = [baud for baud in reversed(BAUDS) if baud not in (usual, FACTORY_BAUD)]
        for other in itertools.cycle(others):
            if (
                (yield from self._probe(usual))
                or (yield from self._probe(FACTORY_BAUD))
                or (yield from self._enter_api(FACTORY_BAUD))
                or (yield from self._enter_api(usual))
            ):
                return
            self.finding = Finding(Fault.RADIO_SILENT, "in API or transparent mode")
            if (yield from self._probe(other)) or (yield from self._enter_api(other)):
                return

    def _probe(self, baud: int) -> Steps[bool]:
        """Ask for the API mode in a frame that reads the same in both modes."""
        self.baud = baud
        self.output += b" \rATCN\r"  # ends a command mode left open; API mode skips it
        reply = yield from self._ask(Kind.COMMAND, _PROBE_ID, b"AP", _PROBE_WAIT)
        if reply is None or reply.value not in (1, 2):
            return False
        self._reader.escaped = reply.value == 2
        return True

    def _enter_api(self, baud: int) -> Steps[bool]:
        """Leave transparent mode, by way of command mode."""
        self.baud = baud
        yield from self._wait(_GUARD - _PROBE_WAIT)  # a failed attempt has just waited the rest
        if not (yield from self._say(b"+++", _GUARD + _PROBE_WAIT)):
            return False
        log.info("found an XBee in transparent mode at %d baud", baud)
        yield from self._say(b"ATAP%d\r" % self._wanted["AP"], _REPLY_WAIT)
        yield from self._say(b"ATCN\r", _REPLY_WAIT)
        return (yield from self._probe(baud))

    def _set_up(self) -> Steps[None]:
        """Change the settings that differ. Flash wears, so write it only if some did."""
        changes = {}
        for name, value in self._wanted.items():
            reply = yield from self._command(name)
            if reply.status != _OK and name in _ONLY_ON_XBEE_3:
                continue
            if reply.status == _OK and reply.value == value:
                continue
            changes[name] = value
            setting = value.to_bytes(2 if name in ("ID", "MY") else 1, "big")
            if (yield from self._command(name, setting)).status != _OK:
                raise DeviceError(Fault.RADIO_REFUSES, f"{name}={value:X}")
        if not changes:
            return
        # The reply to AC may come at the old rate or the new, so a probe confirms it instead.
        yield from self._ask(Kind.COMMAND, next(self._ids), b"AC", _PROBE_WAIT)
        yield from self._wait(0.05)
        if not (yield from self._probe(BAUDS[self._wanted["BD"]])):
            raise TimeoutError
        yield from self._command("WR")
        log.info("set the XBee's %s", " ".join(f"{k}={v:X}" for k, v in changes.items()))

    def _watch(self) -> Steps[None]:
        """Return when the module restarts or stops answering. A UART cannot tell by itself."""
        while not self._was_reset:
            if self._now < self._last_frame + _CHECK_EVERY:
                yield self._last_frame + _CHECK_EVERY
                continue
            try:
                if (yield from self._command("MY")).value != self._wanted["MY"]:
                    return
            except TimeoutError:
                self.finding = Finding(Fault.RADIO_SILENT, "it has stopped answering")
                return

    def _command(self, name: str, value: bytes = b"") -> Steps[_Reply]:
        """Read a setting, or queue a change that AC will apply."""
        for _ in range(2):
            request = name.encode() + value
            reply = yield from self._ask(Kind.QUEUED_COMMAND, next(self._ids), request, _REPLY_WAIT)
            if reply:
                return reply
        raise TimeoutError

    def _ask(self, kind: Kind, frame_id: int, request: bytes, wait: float) -> Steps[_Reply | None]:
        self._reply = b""
        self._write(bytes([kind, frame_id]) + request)
        expected = bytes([frame_id]) + request[:2]
        wait += self._time_on_wire(32)
        if (yield from self._wait(wait, lambda: self._reply.startswith(expected))):
            return _Reply(self._reply[3], int.from_bytes(self._reply[4:], "big"))
        return None

    def _say(self, text: bytes, wait: float) -> Steps[bool]:
        self._text = b""
        self.output += text
        return (yield from self._wait(wait, lambda: b"OK\r" in self._text))

    def _wait(self, seconds: float, done: Callable[[], bool] = lambda: False) -> Steps[bool]:
        deadline = self._now + seconds
        while not done() and self._now < deadline:
            yield deadline
        return done()

    def _write(self, body: bytes) -> None:
        self.output += frame(body, self._reader.escaped)

    def _time_on_wire(self, size: int) -> float:
        return size * 11 / self.baud


class XBeeLink(SerialLink):
    options: ClassVar = {"baud": BAUDS, "rtscts": (0, 1), "api": (1, 2)}
    kind = "xbee"
    stop_bits = 2  # an S1's "115200" is 3.5% slow
    acknowledged = True

    def _new_driver(self) -> XBeeDriver:
        baud, api = self.address.baud, self.address.api
        return XBeeDriver(self._settings, baud, api, self.counters, time.monotonic())


class ChannelLink(XBeeLink):
    """An emulated XBee, which `ommatid channel` offers on a TCP port."""

    def _port_in(self, url: str) -> str:
        return f"socket:{url.partition(':')[2]}"
