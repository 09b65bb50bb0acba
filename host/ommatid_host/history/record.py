"""A sighting as it is published."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ommatid_host.network.records import Sighting


class Record(NamedTuple):
    id: int | None  # None if the disk refused it
    sighting: Sighting
    pictures: Mapping[str, bytes] | None = None  # only the demo has any, and they are never stored

    def as_dict(self, evidence: bool = False) -> dict[str, Any]:
        """The JSON form. Words and payloads, the evidence, would be most of it."""
        sighting = self.sighting
        views = []
        for view in sighting.views:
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
            "time": timestamp(sighting.time),
            "station": sighting.station,
            "trigger": sighting.trigger,
            "label": sighting.label,
            "best": sighting.best,
            "confidence": round(sighting.confidence, 4),
            "ranking": [[name, round(chance, 4)] for name, chance in sighting.ranking],
            "views": views,
            "missing": list(sighting.missing),
            "latency": round(sighting.latency, 4),
            "profile": sighting.profile,
        }


def timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
