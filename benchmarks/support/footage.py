"""Real clips with their events, a scorer, and the watcher that a user of OpenCV would write."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ommatid_node.watching.blobs import common_area
from ommatid_node.watching.silhouette import Box, reduced

SLACK = 1.5  # seconds by which a report may miss an event's span

Span = tuple[float, float]


def _index() -> Path:
    index = Path(os.environ.get("OMMATID_DATA", "data")) / "footage/events.json"
    if not index.exists():
        sys.exit(f"{index} is missing; docs/benchmarks/watching.md says what it holds")
    return index


def sources() -> str:
    sources = {
        f"- {clip['repo']} at {clip['commit'][:10]}: {clip['credit']}; {clip['licence']}"
        for clip in json.loads(_index().read_text()).values()
    }
    return "\n".join(sorted(sources))


def clips() -> dict[Path, list[Span]]:
    """Each clip with the spans of its events, less the objects that are there from the start."""
    index = _index()
    return {
        index.parent / name: [(e["from"], e["to"]) for e in clip["events"] if not e.get("at_start")]
        for name, clip in json.loads(index.read_text()).items()
    }


def found(events: Sequence[Span], times: Sequence[float]) -> int:
    """The most events that can each be given a report of their own: earliest deadline first."""
    waiting, count = sorted(events, key=lambda span: span[1]), 0
    for time in sorted(times):
        for start, end in waiting:
            if start - SLACK <= time <= end + SLACK:
                waiting.remove((start, end))
                count += 1
                break
    return count


@dataclass(eq=False)
class _Trail:
    box: Box
    frames: int = 0
    missed: int = 0
    best: tuple[bool, int, float] = (False, 0, 0.0)  # clear of the border, area, time


class Baseline:
    """MOG2, blobs joined by overlap, and a report at each track's largest frame in the clear."""

    def __init__(self) -> None:
        self._subtractor = cv2.createBackgroundSubtractorMOG2(detectShadows=True)
        self._trails: list[_Trail] = []
        self._looked = -np.inf

    def update(self, frame: np.ndarray, now: float) -> list[float]:
        if now - self._looked < 0.9 / 15:
            return []
        is_first, self._looked = self._looked < 0, now
        small = cv2.GaussianBlur(reduced(frame, 160), (3, 3), 0)
        marks = self._subtractor.apply(small, learningRate=0.004)
        if is_first:
            return []
        mask = cv2.threshold(marks, 200, 255, cv2.THRESH_BINARY)[1]
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        for trail in self._trails:
            trail.missed += 1
        for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if (area := int(cv2.contourArea(outline))) > 0.003 * mask.size:
                self._follow(Box(*cv2.boundingRect(outline)), area, mask.shape, now)
        ended = [trail for trail in self._trails if trail.missed > 3]
        self._trails = [trail for trail in self._trails if trail not in ended]
        return _times(ended)

    def finish(self) -> list[float]:
        return _times(self._trails)

    def _follow(self, box: Box, area: int, shape: tuple[int, ...], now: float) -> None:
        free = [trail for trail in self._trails if trail.missed and trail.box.overlaps(box)]
        trail = max(free, key=lambda trail: common_area(trail.box, box), default=None)
        if trail is None:
            self._trails.append(trail := _Trail(box))
        trail.box, trail.frames, trail.missed = box, trail.frames + 1, 0
        is_clear = 0 < box.x < shape[1] - box.width and 0 < box.y < shape[0] - box.height
        trail.best = max(trail.best, (is_clear, area, now))


def _times(trails: Sequence[_Trail]) -> list[float]:
    return [trail.best[2] for trail in trails if trail.frames >= 4 and trail.best[0]]
