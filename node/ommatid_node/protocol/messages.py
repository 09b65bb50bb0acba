"""The messages and their layout in bytes, before encryption."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

VERSION = 1
PART_BYTES = 79  # of payload, in the largest packet that every link carries
MAX_PARTS = 16
MAX_ROUNDS = 3
MAX_OPEN_TRIGGERS = 16  # of a station
PROFILE_ID_BYTES = 8
VIEWS_KEPT = 32  # by a camera, to send again or refine; a receipt has a bit for each
VIEW_LIFETIME = 120.0  # seconds; well within the 655 after which a stamp wraps
STAMPS_PER_SECOND = 100


class Rejected(Exception):
    """A packet is malformed or not authentic."""


class Hello(NamedTuple):
    boot: bytes  # random for each run, as view numbers start again


class Welcome(NamedTuple):
    pass


class Reset(NamedTuple):
    """The host could not read the packet that has this fingerprint."""

    fingerprint: bytes


class Heartbeat(NamedTuple):
    beat: int
    profile: bytes
    views: int  # made so far
    dropped: int
    faults: int  # as ommatid_node.faults numbers them
    snapshots: bool


class Ack(NamedTuple):
    beat: int
    clock: int  # milliseconds since the host started
    profile: bytes
    views: int
    stored: int  # bit i stands for view number `views - 1 - i`, which the camera may now forget
    busy: bool  # the host holds views that it has not stored, and sends Recalls for any it lacks
    interval: int  # seconds between heartbeats
    tolerance: int  # milliseconds by which a stamp may be wrong
    opening: int  # bytes in an opening payload


class Goodbye(NamedTuple):
    pass


class TimedView(NamedTuple):
    """Joins the views that were captured at about the same time."""

    number: int
    stamp: int
    part: int
    data: bytes


class TrackedView(NamedTuple):
    """Joins the views of the same object, by when each camera had it in view. It has one part."""

    number: int
    stay: bytes
    data: bytes


class LongTrackedView(NamedTuple):
    """A TrackedView in parts, whose stay comes before the payload."""

    number: int
    spare: int
    part: int
    data: bytes


class LoneView(NamedTuple):
    """Its time of capture is too uncertain to group it by."""

    number: int
    stamp: int
    part: int
    data: bytes


class TriggeredView(NamedTuple):
    number: int
    trigger: int
    part: int
    data: bytes


class Refinement(NamedTuple):
    number: int
    round: int
    part: int
    data: bytes


class FurtherView(NamedTuple):
    """Another frame of a TrackedView's object; without data if the camera has none."""

    number: int
    spare: int
    part: int
    data: bytes


class Further(NamedTuple):
    """Asks for a FurtherView."""

    number: int


class Trigger(NamedTuple):
    trigger: int


class Recall(NamedTuple):
    """Asks for the views that have not arrived. The mask is laid out as Ack's."""

    views: int
    received: int


class Refine(NamedTuple):
    number: int
    round: int


class Fetch(NamedTuple):
    """Asks for a snapshot."""

    request: int


class Offer(NamedTuple):
    """A profile from the host, or a snapshot from a camera."""

    request: int
    digest: bytes
    size: int  # 0 refuses a Fetch


class Want(NamedTuple):
    blob: bytes  # the start of the digest, and the high bits of the chunk's number
    first: int
    chunks: int  # bit i asks for chunk `first + i`


class Chunk(NamedTuple):
    blob: bytes
    number: int
    data: bytes


Greeting = Hello | Welcome | Reset
ViewPart = TimedView | LoneView | TriggeredView | LongTrackedView | Refinement | FurtherView
Message = tuple[Any, ...]

# A message's kind, and its fixed fields. A last field named `data` takes the rest of the packet.
_LAYOUTS: dict[Any, tuple[int, str]] = {
    Hello: (0, "8s"),
    Welcome: (1, ""),
    Reset: (2, "8s"),
    Heartbeat: (3, "B8sIIH?"),
    Ack: (4, "BQ8sII?BHH"),
    Goodbye: (5, ""),
    TimedView: (6, "BHB"),
    LoneView: (7, "BHB"),
    TriggeredView: (8, "BHB"),
    Refinement: (9, "BBB"),
    Trigger: (10, "H"),
    Recall: (11, "II"),
    Refine: (12, "BB"),
    Fetch: (13, "H"),
    Offer: (14, "H16sI"),
    Want: (15, "2sHB"),
    Chunk: (16, "2sH"),
    TrackedView: (17, "B3s"),
    LongTrackedView: (18, "BBB"),
    Further: (19, "B"),
    FurtherView: (20, "BBB"),
}
_BY_TYPE = {
    cls: (bytes([VERSION << 5 | kind]), struct.Struct(">" + fields), "data" in cls._fields)
    for cls, (kind, fields) in _LAYOUTS.items()
}
_BY_HEADER = {header: (cls, layout, data) for cls, (header, layout, data) in _BY_TYPE.items()}


def message_type(packet: bytes) -> type | None:
    """Return what a packet claims to hold, or None if this version has no such thing."""
    entry = _BY_HEADER.get(packet[:1])
    return entry[0] if entry else None


def encode(message: Message) -> tuple[bytes, bytes]:
    """Return the header byte and the body."""
    header, layout, has_data = _BY_TYPE[type(message)]
    return header, layout.pack(*message[:-1]) + message[-1] if has_data else layout.pack(*message)


def decode(header: bytes, body: bytes) -> Message:
    try:
        cls, layout, has_data = _BY_HEADER[header]
        if has_data:
            return cls(*layout.unpack_from(body), body[layout.size :])
        return cls(*layout.unpack(body))
    except (KeyError, struct.error):
        raise Rejected from None


def split(payload: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each packet's `part` (its index, then the last index, four bits each) and data."""
    last = max(0, len(payload) - 1) // PART_BYTES
    if last >= MAX_PARTS:
        raise ValueError(f"a payload holds at most {MAX_PARTS * PART_BYTES} bytes")
    for index in range(last + 1):
        yield index << 4 | last, payload[index * PART_BYTES : (index + 1) * PART_BYTES]
