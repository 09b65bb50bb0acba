"""Virtual time."""

import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self._events: list[tuple[float, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = itertools.count()

    def at(self, time: float, action: Callable[..., object], *arguments: Any) -> None:
        """Call `action(*arguments)` at `time`, or next if that has passed."""
        heapq.heappush(self._events, (max(time, self.now), next(self._order), action, arguments))

    @property
    def next_event(self) -> float:
        return self._events[0][0] if self._events else math.inf

    def run_until(self, time: float) -> None:
        events = self._events
        while events and events[0][0] <= time:
            self.now, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        self.now = max(self.now, time)
