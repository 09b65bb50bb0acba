"""A radio's MAC: unslotted CSMA-CA, acknowledgements and retries, at the standard's defaults."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import IntEnum
from random import Random
from typing import NamedTuple

from ommatid_host.emulator.clock import Clock
from ommatid_host.emulator.frames import MAX_PAYLOAD, ack_frame, data_frame
from ommatid_host.emulator.medium import CCA, SYMBOL, Medium, Transmission
from ommatid_node.links import BROADCAST, Counters, Packet, RadioSettings
from ommatid_node.links.packets import SEND_PATIENCE, SEND_QUEUE

RSSI = -60  # dBm; there is no model of distance
_BACKOFF_UNIT = 20 * SYMBOL
_ACK_WAIT = 54 * SYMBOL
_SHORT_GAP, _LONG_GAP = 12 * SYMBOL, 40 * SYMBOL
_LONGEST_SHORT_FRAME = 18  # bytes
_MAX_EXPONENT, _MAX_BACKOFFS, _MAX_RETRIES = 5, 4, 3


class Outcome(IntEnum):
    """Numbered as in an XBee's status frame."""

    SENT = 0
    NO_ACK = 1
    CHANNEL_BUSY = 2
    PURGED = 3


class _Request(NamedTuple):
    address: int
    data: bytes
    wants_ack: bool
    done: Callable[[Outcome], None] | None
    queued: float


class Radio:
    """Made by `Channel.attach`. It queues and counts as a `Link` does."""

    def __init__(
        self,
        clock: Clock,
        medium: Medium,
        random: Random,
        addressed: Callable[[int, int], Iterable["Radio"]],
        settings: RadioSettings,
        on_packet: Callable[[Packet], None],
    ) -> None:
        self.settings = settings
        self.counters = Counters()
        self.min_exponent = 3  # macMinBE
        self._clock, self._medium, self._random, self._addressed = clock, medium, random, addressed
        self._on_packet = on_packet
        self._queue: deque[_Request] = deque()
        self._busy = False
        self._sequence = self._random.getrandbits(8)
        self._request: _Request
        self._frame = b""
        self._retries = 0

    def send(
        self,
        address: int,
        data: bytes,
        ack: bool = True,
        done: Callable[[Outcome], None] | None = None,
    ) -> None:
        if len(data) > MAX_PAYLOAD:
            raise ValueError(f"{len(data)} bytes do not fit a frame")
        if len(self._queue) == SEND_QUEUE:
            self._drop_oldest()
        wants_ack = ack and address != BROADCAST
        self._queue.append(_Request(address, data, wants_ack, done, self._clock.now))
        if not self._busy:
            self._take_next()

    def _drop_oldest(self) -> None:
        self.counters.dropped += 1
        if done := self._queue.popleft().done:
            done(Outcome.PURGED)

    def _take_next(self) -> None:
        while self._queue and self._clock.now > self._queue[0].queued + SEND_PATIENCE:
            self._drop_oldest()
        self._busy = bool(self._queue)
        if not self._busy:
            return
        self._request = request = self._queue.popleft()
        self._sequence = (self._sequence + 1) & 0xFF
        pan, source = self.settings.pan, self.settings.address
        self._frame = data_frame(
            self._sequence, pan, request.address, source, request.data, request.wants_ack
        )
        self._retries = 0
        self.counters.sent += 1
        self._back_off(0)

    def _back_off(self, backoffs: int) -> None:
        clock = self._clock
        units = self._random.getrandbits(min(self.min_exponent + backoffs, _MAX_EXPONENT))
        clock.at(clock.now + units * _BACKOFF_UNIT + CCA, self._assess, backoffs)

    def _assess(self, backoffs: int) -> None:
        now = self._clock.now
        if not self._medium.is_busy(self.settings, now):
            transmission = self._medium.transmit(self.settings, self._frame, now)
            self._clock.at(transmission.end, self._frame_ended, transmission)
        elif backoffs < _MAX_BACKOFFS:
            self._back_off(backoffs + 1)
        else:
            self._medium.statistics.access_failures += 1
            self._finish(Outcome.CHANNEL_BUSY)

    def _frame_ended(self, transmission: Transmission) -> None:
        clock, request, now = self._clock, self._request, transmission.end
        receivers = [
            radio
            for radio in self._addressed(transmission.sender.pan, request.address)
            if radio is not self and self._medium.reaches(transmission, radio.settings)
        ]
        if not request.wants_ack:
            self._finish(Outcome.SENT)
        elif receivers:
            ack = ack_frame(self._sequence)
            acks = [self._medium.transmit(radio.settings, ack, now) for radio in receivers]
            clock.at(acks[0].end, self._ack_ended, acks[0], now + _ACK_WAIT)
        else:
            clock.at(now + _ACK_WAIT, self._ack_missed)
        for radio in receivers:
            radio.counters.received += 1
            radio._on_packet(Packet(transmission.sender.address, request.data, RSSI))

    def _ack_ended(self, ack: Transmission, give_up: float) -> None:
        if self._medium.reaches(ack, self.settings):
            self._finish(Outcome.SENT)
        else:
            self._clock.at(give_up, self._ack_missed)

    def _ack_missed(self) -> None:
        if self._retries == _MAX_RETRIES:
            self._finish(Outcome.NO_ACK)
        else:
            self._retries += 1
            self._back_off(0)

    def _finish(self, outcome: Outcome) -> None:
        self.counters.undelivered += outcome != Outcome.SENT
        gap = _LONG_GAP if len(self._frame) > _LONGEST_SHORT_FRAME else _SHORT_GAP
        self._clock.at(self._clock.now + gap, self._take_next)
        if self._request.done:
            self._request.done(outcome)
