"""AES-CCM around every message.

Greetings travel under a camera's own key with random nonces. Those nonces, one from each side,
then make the keys of a session, whose nonces are counters. So nothing needs a clock or a disk.
"""

import hashlib
import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from ommatid_node.protocol.messages import Greeting, Message, Rejected, decode, encode

NONCE_BYTES = 12
TAG_BYTES = 8
REPLAY_WINDOW = 32  # how far behind the newest a packet may arrive
_COUNTER_BYTES = 3
_NONCE_PADDING = bytes(NONCE_BYTES - _COUNTER_BYTES)


class Replayed(Rejected):
    """A packet is authentic, but was seen before or is too old to tell."""


def fingerprint(packet: bytes) -> bytes:
    return hashlib.sha256(packet).digest()[:8]


def greeting_nonce(packet: bytes) -> bytes:
    return packet[1 : 1 + NONCE_BYTES]


def _cipher(key: bytes, purpose: bytes) -> AESCCM:
    return AESCCM(hmac.digest(key, b"ommatid 1 " + purpose, "sha256")[:16], TAG_BYTES)


def _decrypt(cipher: AESCCM, nonce: bytes, encrypted: bytes, context: bytes) -> bytes:
    if len(encrypted) < TAG_BYTES:
        raise Rejected
    try:
        return cipher.decrypt(nonce, encrypted, context)
    except InvalidTag:
        raise Rejected from None


class Greetings:
    """Packets of header, nonce, body and tag. `answering` ties a Welcome to one Hello's nonce."""

    def __init__(self, key: bytes) -> None:
        self._cipher = _cipher(key, b"greeting")

    def encrypt(self, message: Greeting, nonce: bytes, answering: bytes = b"") -> bytes:
        header, body = encode(message)
        return header + nonce + self._cipher.encrypt(nonce, body, header + answering)

    def decrypt(self, packet: bytes, answering: bytes = b"") -> Message:
        header, encrypted = packet[:1], packet[1 + NONCE_BYTES :]
        body = _decrypt(self._cipher, greeting_nonce(packet), encrypted, header + answering)
        return decode(header, body)


class Session:
    """Packets of header, counter, body and tag, under a key for each direction."""

    def __init__(self, key: bytes, hello_nonce: bytes, welcome_nonce: bytes, host: bool) -> None:
        up, down = (_cipher(key, way + hello_nonce + welcome_nonce) for way in (b"up", b"down"))
        self._outward, self._inward = (down, up) if host else (up, down)
        self.sent = 0
        self.expected = 0  # one more than the highest counter opened
        self._seen = 0  # bit i stands for counter `expected - 1 - i`

    @property
    def spent(self) -> bool:
        """Whether the counter has run out, so that only a new session can go on."""
        return self.sent >= 1 << 8 * _COUNTER_BYTES

    def encrypt(self, message: Message) -> bytes:
        header, body = encode(message)
        counter = self.sent.to_bytes(_COUNTER_BYTES)  # raises rather than wraps
        self.sent += 1
        return header + counter + self._outward.encrypt(_NONCE_PADDING + counter, body, header)

    def decrypt(self, packet: bytes) -> Message:
        header, counter = packet[:1], packet[1 : 1 + _COUNTER_BYTES]
        encrypted = packet[1 + _COUNTER_BYTES :]
        body = _decrypt(self._inward, _NONCE_PADDING + counter, encrypted, header)
        behind = self.expected - 1 - int.from_bytes(counter)
        if behind < 0:
            self._seen = (self._seen << min(-behind, REPLAY_WINDOW) | 1) % (1 << REPLAY_WINDOW)
            self.expected -= behind
        elif behind >= REPLAY_WINDOW or self._seen >> behind & 1:
            raise Replayed
        else:
            self._seen |= 1 << behind
        return decode(header, body)
