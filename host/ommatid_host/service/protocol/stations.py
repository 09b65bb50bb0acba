"""A station, and its sightings that have no answer yet."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ommatid_host.recovery import View
from ommatid_host.service.protocol.grouping import Group, Grouping, Tracked
from ommatid_host.service.protocol.likeness import Impression
from ommatid_host.service.protocol.peer import Peer
from ommatid_node.protocol.stays import Stay

OPENING, FURTHER = 0, -1  # what may be awaited of a camera, beside a round of refinement


class Sender(NamedTuple):
    """Whom to ask for more of a view, and to tell when it is stored."""

    peer: Peer
    session: object  # only there does its number stand for the view
    boot: bytes
    number: int
    stay: Stay


@dataclass(slots=True, eq=False)
class OpenSighting:
    station: "Station"
    time: float
    trigger: int | None = None
    group: Group | None = None
    views: dict[int, View] = field(default_factory=dict)  # by slot
    further: dict[int, View] = field(default_factory=dict)  # other frames of the same tracks
    senders: dict[int, Sender] = field(default_factory=dict)
    awaited: dict[Peer, int] = field(default_factory=dict)  # and the round, OPENING or FURTHER
    deadline: float = 0.0
    remind_at: float = 0.0
    reminders: int = 0
    refinements: int = 0  # times that more measurements were asked for
    asked_further: bool = False

    @property
    def all_views(self) -> list[View]:
        return sorted([*self.views.values(), *self.further.values()], key=lambda view: view.slot)

    def add(self, view: View, sender: Sender) -> None:
        self.views[view.slot], self.senders[view.slot] = view, sender
        self.awaited.pop(sender.peer, None)
        sender.peer.joined += 1


class Station:
    def __init__(self, name: str) -> None:
        self.name = name
        self.peers: list[Peer] = []  # in order of slot
        self.grouping = Grouping()
        self.grouped: dict[Group, OpenSighting] = {}
        self.triggered: dict[int, OpenSighting] = {}
        self.newest_trigger: int | None = None

    def place(
        self, slot: int, stay: Stay, impression: Impression | None, window: float
    ) -> tuple[Group, bool, float]:
        """Return a view's group, whether it is new, and how much later its last view is due."""
        if impression is None:
            return *self.grouping.place_instant(slot, stay.captured, window), 0.0
        others = [peer.camera.slot for peer in self.peers if peer.camera.slot != slot]
        group, is_new = self.grouping.place(Tracked(slot, stay, impression), others, window)
        lags = [self.grouping.lag(slot, other) for other in others] if is_new else []
        return group, is_new, max([0.0, *lags])

    def close(self, sighting: OpenSighting) -> None:
        if sighting.group:
            del self.grouped[sighting.group]
        if sighting.trigger is not None:
            del self.triggered[sighting.trigger]
