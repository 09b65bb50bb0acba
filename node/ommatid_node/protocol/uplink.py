"""A camera's secure connection to its host, and its estimate of the host's clock."""

import math
from collections import deque
from collections.abc import Callable

from ommatid_node.protocol.messages import Hello, Message, Rejected, Reset, Welcome, message_type
from ommatid_node.protocol.session import (
    NONCE_BYTES,
    Greetings,
    Session,
    fingerprint,
    greeting_nonce,
)

_DRIFT = 200e-6  # between two cheap crystals


class Uplink:
    """`receive` also returns a Welcome when a session begins, and a Reset when one ends."""

    def __init__(
        self, key: bytes, send: Callable[[bytes], None], random: Callable[[int], bytes]
    ) -> None:
        self._key, self._send, self._random = key, send, random
        self._greetings = Greetings(key)
        self._boot = random(8)
        self._recent: deque[bytes] = deque(maxlen=64)
        self.session: Session | None = None
        self.leave()

    def leave(self) -> None:
        self.session = None
        self._recent.clear()
        self._hello = self._greetings.encrypt(Hello(self._boot), self._random(NONCE_BYTES))

    def greet(self) -> None:
        self._send(self._hello)  # the same each time, so that a slow Welcome still counts

    def send(self, message: Message) -> None:
        if self.session and self.session.spent:
            self.leave()
        if self.session:
            self._recent.append(self.session.encrypt(message))
            self._send(self._recent[-1])

    def receive(self, packet: bytes) -> Message:
        kind = message_type(packet)
        if self.session is None:
            if kind is not Welcome:
                raise Rejected
            nonce = greeting_nonce(self._hello)
            welcome = self._greetings.decrypt(packet, answering=nonce)
            self.session = Session(self._key, nonce, greeting_nonce(packet), host=False)
            return welcome
        if kind is not Reset:
            return self.session.decrypt(packet)
        reset = self._greetings.decrypt(packet)
        if reset[0] not in map(fingerprint, self._recent):  # or else an old one could be replayed
            raise Rejected
        self.leave()
        return reset


class HostClock:
    """Cristian's method: the host read its clock within the quickest recent round trip."""

    def __init__(self) -> None:
        self.offset = 0.0  # add to our time to get the host's
        self._error = math.inf
        self._measured = 0.0

    def error(self, now: float) -> float:
        return self._error + _DRIFT * abs(now - self._measured)

    def measure(self, asked: float, reading: float, answered: float) -> None:
        if (error := (answered - asked) / 2) <= self.error(answered):
            self.offset = reading - (asked + answered) / 2
            self._error, self._measured = error, answered
