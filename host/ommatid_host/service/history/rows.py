"""A sighting as rows of the history's two tables."""

import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from ommatid_host.recovery import View
from ommatid_host.service.records import Sighting

SELECT_RECORDS = (
    "SELECT id, time, station, label, best, confidence, given, layout, data, checksum "
    "FROM sightings JOIN evidence USING (id)"
)
_WORD = np.dtype("<u2")


class Summary(NamedTuple):
    id: int | None
    time: float
    station: str
    label: str | None
    best: str | None
    confidence: float
    views: int
    exact_views: int
    bytes: int
    trigger: int | None
    given: str | None


def summary(sighting: Sighting) -> Summary:
    views = sighting.views
    exact, size = sum(bool(view.exact) for view in views), sum(view.size for view in views)
    return Summary(
        None, *_answer(sighting), len(views), exact, size, sighting.trigger, sighting.given
    )


def evidence(sighting: Sighting) -> tuple[str, bytes, int]:
    """JSON with the remaining fields, each view's payloads and words end to end, and a checksum."""
    shapes, parts = [], []
    for view in sighting.views:
        sizes = list(map(len, view.payloads))
        shapes.append((view.camera, view.slot, bool(view.exact), view.rssi, sizes, len(view.words)))
        parts += [*view.payloads, view.words.astype(_WORD).tobytes()]
    ranking = [(name, round(chance, 4)) for name, chance in sighting.ranking]
    rest = round(sighting.latency, 4), sighting.trigger, sighting.profile, sighting.missing
    layout, data = json.dumps((ranking, shapes, *rest)), b"".join(parts)
    return layout, data, _checksum(_answer(sighting), layout, data)


def record(row: tuple[Any, ...]) -> Sighting | None:
    """Read a row of SELECT_RECORDS, or return None if it is damaged."""
    id, time, station, label, best, confidence, given, layout, data, checksum = row
    if checksum != _checksum(row[1:6], layout, data):
        return None
    ranking, shapes, latency, trigger, profile, missing = json.loads(layout)
    views, offset = [], 0
    for camera, slot, exact, rssi, sizes, word_count in shapes:
        payloads = []
        for size in sizes:
            payloads.append(data[offset : offset + size])
            offset += size
        words = np.frombuffer(data, _WORD, word_count, offset).astype(np.int32)
        offset += word_count * _WORD.itemsize
        views.append(View(slot, tuple(payloads), words, exact, camera, rssi))
    answer = label, best, confidence, list(map(tuple, ranking))
    return Sighting(
        station, time, latency, trigger, profile, *answer, tuple(views), tuple(missing), id, given
    )


def _answer(sighting: Sighting) -> tuple[float, str, str | None, str | None, float]:
    return sighting.time, sighting.station, sighting.label, sighting.best, sighting.confidence


def _checksum(answer: tuple[Any, ...], layout: str, data: bytes) -> int:
    time, station, label, best, confidence = answer
    text = f"{time:.3f} {station} {label} {best} {confidence:.4f} {layout}"
    return zlib.crc32(data, zlib.crc32(text.encode()))
