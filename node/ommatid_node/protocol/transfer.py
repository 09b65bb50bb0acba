"""Things too big for a packet. The receiver asks for what it lacks, so the sender keeps no state
and a transfer resumes after any break."""

import hashlib
from collections.abc import Callable, Iterator

from ommatid_node.protocol.messages import Chunk, Message, Offer, Want

CHUNK_BYTES = 79
MAX_BYTES = CHUNK_BYTES << 16
_WINDOW = 8  # chunks asked for at once: few enough that other packets do not wait long
_PATIENCE, _MAX_PATIENCE = 0.4, 5.0  # seconds


def _digest(data: bytes | bytearray) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class Upload:
    def __init__(self, data: bytes, request: int = 0) -> None:
        self.offer = Offer(request, _digest(data), len(data))
        self._data = data

    def answer(self, want: Want) -> Iterator[Chunk]:
        if want.blob != self.offer.digest[:2]:
            return
        for number in range(want.first, min(want.first + _WINDOW, 1 << 16)):
            data = self._data[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]
            if data and want.chunks >> number - want.first & 1:
                yield Chunk(want.blob, number, data)


class Download:
    """`data` grows in order from `start`; it is whole and verified once `done` is set."""

    def __init__(self, offer: Offer, send: Callable[[Message], None], start: bytes = b"") -> None:
        self.offer = offer
        # Leaving out the last chunk makes sure that one arrives and sets off the verification.
        self.data = bytearray(start[: min(len(start), offer.size - 1) // CHUNK_BYTES * CHUNK_BYTES])
        self.done = False
        self._send = send
        self._ahead: dict[int, bytes] = {}
        self._last_wanted = -1
        self._ask_at = float("-inf")
        self._patience = _PATIENCE

    def tick(self, now: float) -> None:
        if not self.done and now >= self._ask_at:
            self._ask(now)
            self._patience = min(2 * self._patience, _MAX_PATIENCE)

    def receive(self, chunk: Chunk, now: float) -> None:
        if (
            self.done
            or chunk.blob != self.offer.digest[:2]
            or chunk.number not in self._lacking()
            or len(chunk.data) != min(CHUNK_BYTES, self.offer.size - chunk.number * CHUNK_BYTES)
        ):
            return
        self._ahead[chunk.number] = chunk.data
        while piece := self._ahead.pop(len(self.data) // CHUNK_BYTES, None):
            self.data += piece
        self._patience = _PATIENCE
        self._ask_at = now + _PATIENCE
        if len(self.data) == self.offer.size:
            self.done = _digest(self.data) == self.offer.digest
            if not self.done:
                self.data.clear()
        elif chunk.number == self._last_wanted:
            self._ask(now)

    def _lacking(self) -> list[int]:
        first = len(self.data) // CHUNK_BYTES
        end = min(first + _WINDOW, -(-self.offer.size // CHUNK_BYTES))
        return [number for number in range(first, end) if number not in self._ahead]

    def _ask(self, now: float) -> None:
        lacking = self._lacking()
        self._last_wanted, self._ask_at = lacking[-1], now + self._patience
        chunks = sum(1 << number - lacking[0] for number in lacking)
        self._send(Want(self.offer.digest[:2], lacking[0], chunks))
