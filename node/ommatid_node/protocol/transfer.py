"""Things too big for a packet. The receiver asks for what it lacks, so the sender keeps no state
and a transfer resumes after any break."""

import hashlib
from collections.abc import Callable, Iterator

from ommatid_node.protocol.messages import Chunk, Message, Offer, Want

CHUNK_BYTES = 79
_PAGES = 4  # of 65,536 chunks: enough for the largest profile
MAX_BYTES = _PAGES * CHUNK_BYTES << 16
_WINDOW = 8  # chunks asked for at once: few enough that other packets do not wait long
_PATIENCE, _MAX_PATIENCE = 0.4, 5.0  # seconds


def _digest(data: bytes | bytearray) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _address(digest: bytes, number: int) -> tuple[bytes, int]:
    """A chunk's `blob` and short number. Its page is folded into the blob."""
    page, short = divmod(number, 1 << 16)
    return bytes([digest[0], digest[1] ^ page]), short


def _number(digest: bytes, blob: bytes, short: int) -> int | None:
    """Undo `_address`, or return None for a chunk of something else."""
    page = int.from_bytes(blob, "big") ^ int.from_bytes(digest[:2], "big")
    return page << 16 | short if page < _PAGES else None


class Upload:
    def __init__(self, data: bytes, request: int = 0) -> None:
        self.offer = Offer(request, _digest(data), len(data))
        self._data = data

    def progress(self, want: Want) -> float:
        """The share of the data that the sender of `want` has."""
        first = _number(self.offer.digest, want.blob, want.first) or 0
        return first * CHUNK_BYTES / self.offer.size

    def answer(self, want: Want) -> Iterator[Chunk]:
        if (first := _number(self.offer.digest, want.blob, want.first)) is None:
            return
        for number in range(first, first + _WINDOW):
            data = self._data[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]
            if data and want.chunks >> number - first & 1:
                yield Chunk(*_address(self.offer.digest, number), data)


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
        number = _number(self.offer.digest, chunk.blob, chunk.number)
        if (
            self.done
            or number is None
            or number not in self._lacking()
            or len(chunk.data) != min(CHUNK_BYTES, self.offer.size - number * CHUNK_BYTES)
        ):
            return
        self._ahead[number] = chunk.data
        while piece := self._ahead.pop(len(self.data) // CHUNK_BYTES, None):
            self.data += piece
        self._patience = _PATIENCE
        self._ask_at = now + _PATIENCE
        if len(self.data) == self.offer.size:
            self.done = _digest(self.data) == self.offer.digest
            if not self.done:
                self.data.clear()
        elif number == self._last_wanted:
            self._ask(now)

    def _lacking(self) -> list[int]:
        first = len(self.data) // CHUNK_BYTES
        end = min(first + _WINDOW, -(-self.offer.size // CHUNK_BYTES))
        return [number for number in range(first, end) if number not in self._ahead]

    def _ask(self, now: float) -> None:
        lacking = self._lacking()
        self._last_wanted, self._ask_at = lacking[-1], now + self._patience
        chunks = sum(1 << number - lacking[0] for number in lacking)
        self._send(Want(*_address(self.offer.digest, lacking[0]), chunks))
