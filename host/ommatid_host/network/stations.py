"""Decides which views belong to one sighting."""

from bisect import bisect, insort
from dataclasses import dataclass, field
from operator import attrgetter

from ommatid_host.network.peer import Peer
from ommatid_node.protocol.messages import VIEW_LIFETIME

_MEMORY = VIEW_LIFETIME + 30  # seconds for which a closed sighting still claims its late views
_by_time = attrgetter("time")


@dataclass(slots=True)
class Collected:
    """A view in an open sighting."""

    peer: Peer
    session: object  # only there does its number stand for it
    number: int
    payloads: tuple[bytes, ...]
    rssi: int | None


@dataclass(slots=True)
class _Moment:
    """What is remembered of a sighting that motion caused."""

    time: float
    slots: int = 0  # a bit for each that has given a view
    gathering: "Gathering | None" = None  # while it is open


@dataclass(slots=True, eq=False)
class Gathering:
    """An open sighting."""

    station: "Station"
    time: float
    trigger: int | None = None
    moment: _Moment | None = None
    views: dict[int, Collected] = field(default_factory=dict)  # by slot
    awaited: dict[Peer, int] = field(default_factory=dict)  # and the round; 0 for the view itself
    deadline: float = 0.0
    remind_at: float = 0.0
    reminders: int = 0
    refinements: int = 0  # times that more was asked for

    def add(self, view: Collected) -> None:
        self.views[view.peer.camera.slot] = view
        self.awaited.pop(view.peer, None)
        view.peer.joined += 1
        view.peer.open_views += 1


class Station:
    def __init__(self, name: str) -> None:
        self.name = name
        self.peers: list[Peer] = []  # in order of slot
        self.triggered: dict[int, Gathering] = {}
        self.newest_trigger: int | None = None
        self._moments: list[_Moment] = []

    def claim(self, slot: int, captured: float, window: float) -> tuple[Gathering | None, bool]:
        """Return the sighting for a view, or None if that has closed, and whether it is new.

        Only the nearest in time may take it. The next nearest would be another object.
        """
        at = bisect(self._moments, captured, key=_by_time)
        neighbours = self._moments[max(0, at - 1) : at + 1]
        moment = min(neighbours, key=lambda each: abs(each.time - captured), default=None)
        if moment and abs(moment.time - captured) <= window and not moment.slots >> slot & 1:
            moment.slots |= 1 << slot
            return moment.gathering, False
        moment = _Moment(captured, 1 << slot)
        moment.gathering = Gathering(self, captured, moment=moment)
        insort(self._moments, moment, key=_by_time)
        return moment.gathering, True

    def close(self, gathering: Gathering) -> None:
        for view in gathering.views.values():
            view.peer.open_views -= 1
        if gathering.moment:
            gathering.moment.gathering = None
        if gathering.trigger is not None:
            del self.triggered[gathering.trigger]

    def forget_old(self, now: float) -> None:
        del self._moments[: bisect(self._moments, now - _MEMORY, key=_by_time)]
