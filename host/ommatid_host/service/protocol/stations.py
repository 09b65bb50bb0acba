"""Decides which views belong to one sighting."""

from bisect import bisect, insort
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from ommatid_host.recovery import View
from ommatid_host.service.protocol.peer import Peer
from ommatid_node.protocol.messages import VIEW_LIFETIME

_MEMORY = VIEW_LIFETIME + 30  # seconds for which a closed sighting still claims its late views
_by_time = attrgetter("time")


class Sender(NamedTuple):
    """Whom to ask for more of a view."""

    peer: Peer
    session: object  # only there does its number stand for the view
    number: int


@dataclass(slots=True)
class _Moment:
    """What is remembered of a sighting that motion caused."""

    time: float
    slots: int = 0  # a bit for each that has given a view
    sighting: "OpenSighting | None" = None  # while it is open


@dataclass(slots=True, eq=False)
class OpenSighting:
    """A sighting that has no answer yet."""

    station: "Station"
    time: float
    trigger: int | None = None
    moment: _Moment | None = None
    views: dict[int, View] = field(default_factory=dict)  # by slot
    senders: dict[int, Sender] = field(default_factory=dict)
    awaited: dict[Peer, int] = field(default_factory=dict)  # and the round; 0 for the view itself
    deadline: float = 0.0
    remind_at: float = 0.0
    reminders: int = 0
    refinements: int = 0  # times that more was asked for

    def add(self, peer: Peer, number: int, payload: bytes) -> None:
        slot = peer.camera.slot
        self.views[slot] = View(slot, (payload,), camera=peer.camera.name, rssi=peer.rssi)
        self.senders[slot] = Sender(peer, peer.session, number)
        self.awaited.pop(peer, None)
        peer.joined += 1
        peer.open_views += 1


class Station:
    def __init__(self, name: str) -> None:
        self.name = name
        self.peers: list[Peer] = []  # in order of slot
        self.triggered: dict[int, OpenSighting] = {}
        self.newest_trigger: int | None = None
        self._moments: list[_Moment] = []

    def claim(self, slot: int, captured: float, window: float) -> tuple[OpenSighting | None, bool]:
        """Return the sighting for a view, or None if that has closed, and whether it is new.

        Only the nearest in time may take it. The next nearest would be another object.
        """
        at = bisect(self._moments, captured, key=_by_time)
        neighbours = self._moments[max(0, at - 1) : at + 1]
        moment = min(neighbours, key=lambda each: abs(each.time - captured), default=None)
        if moment and abs(moment.time - captured) <= window and not moment.slots >> slot & 1:
            moment.slots |= 1 << slot
            return moment.sighting, False
        moment = _Moment(captured, 1 << slot)
        moment.sighting = OpenSighting(self, captured, moment=moment)
        insort(self._moments, moment, key=_by_time)
        return moment.sighting, True

    def close(self, sighting: OpenSighting) -> None:
        for sender in sighting.senders.values():
            sender.peer.open_views -= 1
        if sighting.moment:
            sighting.moment.sighting = None
        if sighting.trigger is not None:
            del self.triggered[sighting.trigger]

    def forget_old(self, now: float) -> None:
        del self._moments[: bisect(self._moments, now - _MEMORY, key=_by_time)]
