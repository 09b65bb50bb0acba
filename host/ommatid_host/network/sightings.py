"""The life of a sighting: gather its views, recognise, ask for more if need be, and answer."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from ommatid_host.network.peer import Peer
from ommatid_host.network.records import Sighting, SightingView
from ommatid_host.network.site import Settings
from ommatid_host.network.stations import Collected, Gathering, Station
from ommatid_host.recognizer import Answer, Recognizer
from ommatid_host.recovery import Received
from ommatid_node.errors import OmmatidError, PayloadError
from ommatid_node.protocol import messages as m

log = logging.getLogger(__name__)

_REMINDERS_PER_SECOND = 20  # on each link; unlimited, they would choke a crowded channel
_STAMP_SLACK = 30.0  # seconds by which a stamp may lie ahead before it reads as very old
_NO_ANSWER = Answer(None, None, 0.0, [], [])


class Sightings:
    """All times are seconds since the hub started."""

    def __init__(self, recognizer: Recognizer, settings: Settings, last_trigger: int) -> None:
        self.recognizer, self.settings = recognizer, settings
        self._open: list[Gathering] = []
        self._refining: dict[tuple[Peer, int], Gathering] = {}
        self._last_trigger = last_trigger
        self._reminders_spent: dict[int, float] = defaultdict(float)

    @property
    def profile(self) -> bytes:
        return self.recognizer.model.profile.digest[: m.PROFILE_ID_BYTES]

    def trigger(self, station: Station, now: float) -> int:
        if len(station.triggered) >= m.MAX_OPEN_TRIGGERS:
            raise OmmatidError(f"{m.MAX_OPEN_TRIGGERS} triggers of {station.name!r} are still open")
        # Cameras compare numbers to tell the newer trigger, so each station counts for itself.
        last = self._last_trigger if station.newest_trigger is None else station.newest_trigger
        number = station.newest_trigger = (last + 1) % 65536
        gathering = station.triggered[number] = Gathering(station, now, number)
        self._begin(gathering, station.peers, now)
        for peer in gathering.awaited:
            peer.send(m.Trigger(number))
        return number

    def receive(self, station: Station, peer: Peer, message: m.ViewPart, now: float) -> None:
        low_byte, label, part, data = message
        number, kind = peer.view_number(low_byte), type(message)
        payload = peer.assemble(number, label if kind is m.Refinement else 0, part, data)
        if payload is None:
            return
        if kind is m.Refinement:
            self._add_refinement(peer, number, label, payload)
        elif peer.is_new_view(number):
            if kind is m.TriggeredView:
                gathering = station.triggered.get(label)
            else:
                gathering = self._place(station, peer, label, kind is m.TimedView, now)
            if gathering is None or peer.camera.slot in gathering.views:
                peer.late += 1
            else:
                gathering.add(Collected(peer, peer.session, number, (payload,), peer.rssi))

    def _place(
        self, station: Station, peer: Peer, stamp: int, timed: bool, now: float
    ) -> Gathering | None:
        latest = int((now + _STAMP_SLACK) * m.STAMPS_PER_SECOND)
        captured = (latest - (latest - stamp) % 65536) / m.STAMPS_PER_SECOND
        if not timed:
            return self._begin(Gathering(station, captured), [], now)
        gathering, new = station.claim(peer.camera.slot, captured, self.settings.window)
        return self._begin(gathering, station.peers, now) if gathering and new else gathering

    def _begin(self, gathering: Gathering, peers: Sequence[Peer], now: float) -> Gathering:
        profile = self.profile
        gathering.awaited = {peer: 0 for peer in peers if peer.up and peer.has_profile(profile)}
        self._wait(gathering, now)
        self._open.append(gathering)
        return gathering

    def _wait(self, gathering: Gathering, now: float) -> None:
        gathering.deadline = now + self.settings.deadline
        gathering.remind_at = now + self.settings.deadline / 8
        gathering.reminders = 0

    def _add_refinement(self, peer: Peer, number: int, round: int, payload: bytes) -> None:
        gathering = self._refining.get((peer, number))
        if gathering and gathering.awaited.get(peer) == round:
            view = gathering.views[peer.camera.slot]
            if view.session is peer.session:
                view.payloads += (payload,)
                del gathering.awaited[peer]

    def advance(self, now: float, epoch: float, finish: bool = False) -> list[Sighting]:
        """Return the sightings that now have their answer; with `finish`, all that were open."""
        due, waiting = [], []
        for gathering in self._open:
            if not gathering.awaited or now >= gathering.deadline or finish:
                due.append(gathering)
            else:
                waiting.append(gathering)
                if now >= gathering.remind_at:
                    self._remind(gathering, now)
        self._open = waiting
        answered = []
        for gathering, answer in zip(due, self._recognize(due), strict=True):
            if not finish and self._ask_for_more(gathering, answer, now):
                self._open.append(gathering)
            else:
                answered.append(self._close(gathering, answer, now, epoch))
        return answered

    def _remind(self, gathering: Gathering, now: float) -> None:
        newest = gathering.station.newest_trigger
        gathering.reminders += 1
        gathering.remind_at = now + self.settings.deadline / 8 * gathering.reminders
        for peer, round in list(gathering.awaited.items()):
            spent = max(self._reminders_spent[peer.link], now - 1)
            if not peer.up:
                del gathering.awaited[peer]
            elif spent < now:
                self._reminders_spent[peer.link] = spent + 1 / _REMINDERS_PER_SECOND
                if round:
                    peer.send(m.Refine(gathering.views[peer.camera.slot].number % 256, round))
                elif gathering.trigger is None or gathering.trigger != newest:
                    peer.send(m.Recall(*peer.receipt))  # a fresh capture would be another object
                else:
                    peer.send(m.Trigger(gathering.trigger))

    def _recognize(self, due: Sequence[Gathering]) -> list[Answer]:
        if not due:
            return []
        for gathering in due:
            gathering.views = dict(sorted(gathering.views.items()))
        received = [
            [Received(slot, view.payloads) for slot, view in gathering.views.items()]
            for gathering in due
            if gathering.views
        ]
        try:
            answers = iter(self.recognizer.recognize_many(received) if received else ())
        except PayloadError:
            if not sum(map(self._drop_unreadable, due)):
                raise
            return self._recognize(due)
        return [next(answers) if gathering.views else _NO_ANSWER for gathering in due]

    def _drop_unreadable(self, gathering: Gathering) -> int:
        count = len(gathering.views)
        for slot, view in list(gathering.views.items()):
            try:
                self.recognizer.recognize([Received(slot, view.payloads)])
            except PayloadError as error:
                log.warning("%s sent a view that cannot be read: %s", view.peer.camera.name, error)
                view.peer.rejected += 1
                view.peer.open_views -= 1
                self._refining.pop((view.peer, view.number), None)
                del gathering.views[slot]
        return count - len(gathering.views)

    def _ask_for_more(self, gathering: Gathering, answer: Answer, now: float) -> bool:
        if gathering.refinements == m.MAX_ROUNDS or any(gathering.awaited.values()):
            return False  # a camera that let one refinement time out would let the next too
        views = gathering.views.values()
        wanted = [view for view, got in zip(views, answer.views, strict=True) if not got.exact]
        if self.settings.opening == "small" and answer.unsure:
            # One fuller view often settles it, so ask a third of the cameras in each round.
            share = -(-len(views) // m.MAX_ROUNDS)
            wanted = wanted or [view for view in views if len(view.payloads) == 1][:share]
        gathering.awaited = {
            view.peer: len(view.payloads) for view in wanted if view.session is view.peer.session
        }
        for peer, round in gathering.awaited.items():
            number = gathering.views[peer.camera.slot].number
            self._refining[peer, number] = gathering
            peer.send(m.Refine(number % 256, round))
        if gathering.awaited:
            gathering.refinements += 1
            self._wait(gathering, now)
        return bool(gathering.awaited)

    def _close(self, gathering: Gathering, answer: Answer, now: float, epoch: float) -> Sighting:
        station, views = gathering.station, gathering.views
        station.close(gathering)
        if gathering.refinements:
            for view in views.values():
                self._refining.pop((view.peer, view.number), None)
        return Sighting(
            station=station.name,
            time=epoch + gathering.time,
            latency=max(0.0, now - gathering.time),
            trigger=gathering.trigger,
            profile=self.profile.hex(),
            label=answer.label,
            best=answer.best,
            confidence=answer.confidence,
            ranking=answer.ranking,
            views=tuple(
                SightingView(
                    view.peer.camera.name, slot, view.payloads, got.words, got.exact, view.rssi
                )
                for (slot, view), got in zip(views.items(), answer.views, strict=True)
            ),
            missing=tuple(p.camera.name for p in station.peers if p.camera.slot not in views),
        )
