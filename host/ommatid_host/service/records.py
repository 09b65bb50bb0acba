"""What the network tells the rest of the host."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ommatid_host.recovery import View
from ommatid_node.protocol.stays import Stay


class Origin(NamedTuple):
    """Which of a camera's views this is, whichever host gets it and however often."""

    address: int
    boot: bytes
    number: int
    stay: Stay  # in seconds since 1970


class Stored(NamedTuple):
    """What a host that starts must know of a recent sighting, so as not to record it again."""

    label: str | None
    confidence: float
    origins: list[Origin]


@dataclass(frozen=True, slots=True)
class Sighting:
    """A station's views of one object. A trigger that no camera answered has none."""

    station: str
    time: float  # of the trigger or the first capture, in seconds since 1970
    latency: float  # seconds from then until the answer
    trigger: int | None  # None if motion caused it
    profile: str  # the start of the profile's digest, in hex
    label: str | None  # None if the object is unknown
    best: str | None
    confidence: float
    ranking: list[tuple[str, float]]
    views: tuple[View, ...]  # in order of slot; a camera that gave another frame has two
    missing: tuple[str, ...]  # the station's cameras that gave no view
    id: int | None = None  # given by the history, unless the disk refused it
    given: str | None = None  # the name that it was taught under
    origins: tuple[Origin, ...] = field(default=(), repr=False)  # until it is stored

    def as_dict(self, evidence: bool = False) -> dict[str, Any]:
        """The JSON form. Words and payloads, the evidence, would be most of it."""
        views = []
        for view in self.views:
            fields = {
                "camera": view.camera,
                "slot": view.slot,
                "bytes": view.size,
                "exact": bool(view.exact),
                "rssi": view.rssi,
            }
            if evidence:
                fields["words"] = view.words.tolist()
                fields["payloads"] = [payload.hex() for payload in view.payloads]
            views.append(fields)
        return {
            "id": self.id,
            "time": timestamp(self.time),
            "station": self.station,
            "trigger": self.trigger,
            "label": self.label,
            "given": self.given,
            "best": self.best,
            "confidence": round(self.confidence, 4),
            "ranking": [[name, round(chance, 4)] for name, chance in self.ranking],
            "views": views,
            "missing": list(self.missing),
            "latency": round(self.latency, 4),
            "profile": self.profile,
        }


def timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class CameraStatus:
    """Counts run from the start of the service."""

    name: str
    station: str
    slot: int
    address: int
    up: bool
    last_heard: float | None  # seconds since 1970
    rssi: int | None
    views: int  # that joined a sighting
    late: int  # views that came after their sighting had closed
    received: int  # authentic packets
    lost: int  # packets that never came, by the gaps in their counters
    rejected: int  # packets that were damaged, forged or repeated
    dropped: int  # views that the camera gave up on since it started
    airtime: float  # seconds of IEEE 802.15.4 frames both ways, without retries
    profile: str | None  # the start of its profile's digest, in hex
    profile_current: bool
    push: float | None  # the share of the profile sent, while that goes on
    snapshots: bool  # whether its config allows them
    findings: tuple[str, ...]  # what its doctor finds wrong

    @property
    def loss(self) -> float:
        return self.lost / max(1, self.lost + self.received)
