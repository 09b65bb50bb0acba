"""The life of a sighting: gather its views, recognise, ask for more if need be, and answer."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.service.protocol.peer import Peer
from ommatid_host.service.protocol.stations import OpenSighting, Station
from ommatid_host.service.records import Sighting
from ommatid_host.service.site import Settings
from ommatid_node.errors import OmmatidError, PayloadError
from ommatid_node.protocol import messages as m

log = logging.getLogger(__name__)

_REMINDERS_PER_SECOND = 20  # on each link; unlimited, they would choke a crowded channel
_STAMP_SLACK = 30.0  # seconds by which a stamp may lie ahead before it reads as very old
_NO_ANSWER = Answer(None, None, 0.0, [], [])


class Sightings:
    """All times are seconds since the host started."""

    def __init__(self, recognizer: Recognizer, settings: Settings, last_trigger: int) -> None:
        self.recognizer, self.settings = recognizer, settings
        self._open: list[OpenSighting] = []
        self._refining: dict[tuple[Peer, int], OpenSighting] = {}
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
        sighting = station.triggered[number] = OpenSighting(station, now, number)
        self._begin(sighting, station.peers, now)
        for peer in sighting.awaited:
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
                sighting = station.triggered.get(label)
            else:
                sighting = self._place(station, peer, label, kind is m.TimedView, now)
            if sighting is None or peer.camera.slot in sighting.views:
                peer.late += 1
            else:
                sighting.add(peer, number, payload)

    def _place(
        self, station: Station, peer: Peer, stamp: int, timed: bool, now: float
    ) -> OpenSighting | None:
        latest = int((now + _STAMP_SLACK) * m.STAMPS_PER_SECOND)
        captured = (latest - (latest - stamp) % 65536) / m.STAMPS_PER_SECOND
        if not timed:
            return self._begin(OpenSighting(station, captured), [], now)
        sighting, new = station.claim(peer.camera.slot, captured, self.settings.window)
        return self._begin(sighting, station.peers, now) if sighting and new else sighting

    def _begin(self, sighting: OpenSighting, peers: Sequence[Peer], now: float) -> OpenSighting:
        profile = self.profile
        sighting.awaited = {peer: 0 for peer in peers if peer.up and peer.has_profile(profile)}
        self._wait(sighting, now)
        self._open.append(sighting)
        return sighting

    def _wait(self, sighting: OpenSighting, now: float) -> None:
        sighting.deadline = now + self.settings.deadline
        sighting.remind_at = now + self.settings.deadline / 8
        sighting.reminders = 0

    def _add_refinement(self, peer: Peer, number: int, round: int, payload: bytes) -> None:
        sighting = self._refining.get((peer, number))
        if sighting and sighting.awaited.get(peer) == round:
            view = sighting.views[peer.camera.slot]
            if sighting.senders[view.slot].session is peer.session:
                sighting.views[view.slot] = view._replace(payloads=(*view.payloads, payload))
                del sighting.awaited[peer]

    def advance(self, now: float, epoch: float, finish: bool = False) -> list[Sighting]:
        """Return the sightings that now have their answer; with `finish`, all that were open."""
        due, waiting = [], []
        for sighting in self._open:
            if not sighting.awaited or now >= sighting.deadline or finish:
                due.append(sighting)
            else:
                waiting.append(sighting)
                if now >= sighting.remind_at:
                    self._remind(sighting, now)
        self._open = waiting
        answered = []
        for sighting, answer in zip(due, self._recognize(due), strict=True):
            if not finish and self._ask_for_more(sighting, answer, now):
                self._open.append(sighting)
            else:
                answered.append(self._close(sighting, answer, now, epoch))
        return answered

    def _remind(self, sighting: OpenSighting, now: float) -> None:
        newest = sighting.station.newest_trigger
        sighting.reminders += 1
        sighting.remind_at = now + self.settings.deadline / 8 * sighting.reminders
        for peer, round in list(sighting.awaited.items()):
            spent = max(self._reminders_spent[peer.link], now - 1)
            if not peer.up:
                del sighting.awaited[peer]
            elif spent < now:
                self._reminders_spent[peer.link] = spent + 1 / _REMINDERS_PER_SECOND
                if round:
                    peer.send(m.Refine(sighting.senders[peer.camera.slot].number % 256, round))
                elif sighting.trigger is None or sighting.trigger != newest:
                    peer.send(m.Recall(*peer.receipt))  # a fresh capture would be another object
                else:
                    peer.send(m.Trigger(sighting.trigger))

    def _recognize(self, due: Sequence[OpenSighting]) -> list[Answer]:
        if not due:
            return []
        received = [[each.views[slot] for slot in sorted(each.views)] for each in due if each.views]
        try:
            answers = iter(self.recognizer.recognize_many(received) if received else ())
        except PayloadError:
            if not sum(map(self._drop_unreadable, due)):
                raise
            return self._recognize(due)
        return [next(answers) if sighting.views else _NO_ANSWER for sighting in due]

    def _drop_unreadable(self, sighting: OpenSighting) -> int:
        count = len(sighting.views)
        for slot, view in list(sighting.views.items()):
            try:
                self.recognizer.recognize([view])
            except PayloadError as error:
                log.warning("%s sent a view that cannot be read: %s", view.camera, error)
                peer, _, number = sighting.senders.pop(slot)
                peer.rejected += 1
                peer.open_views -= 1
                self._refining.pop((peer, number), None)
                del sighting.views[slot]
        return count - len(sighting.views)

    def _ask_for_more(self, sighting: OpenSighting, answer: Answer, now: float) -> bool:
        if sighting.refinements == m.MAX_ROUNDS or any(sighting.awaited.values()):
            return False  # a camera that let one refinement time out would let the next too
        views = answer.views
        wanted = [view for view in views if not view.exact]
        if self.settings.opening == "small" and answer.unsure:
            # One fuller view often settles it, so ask a third of the cameras in each round.
            share = -(-len(views) // m.MAX_ROUNDS)
            wanted = wanted or [view for view in views if len(view.payloads) == 1][:share]
        sighting.awaited = {}
        for view in wanted:
            peer, session, number = sighting.senders[view.slot]
            if session is peer.session:
                sighting.awaited[peer], self._refining[peer, number] = len(view.payloads), sighting
                peer.send(m.Refine(number % 256, len(view.payloads)))
        if sighting.awaited:
            sighting.refinements += 1
            self._wait(sighting, now)
        return bool(sighting.awaited)

    def _close(self, sighting: OpenSighting, answer: Answer, now: float, epoch: float) -> Sighting:
        station, views = sighting.station, sighting.views
        station.close(sighting)
        if sighting.refinements:
            for peer, _, number in sighting.senders.values():
                self._refining.pop((peer, number), None)
        return Sighting(
            station=station.name,
            time=epoch + sighting.time,
            latency=max(0.0, now - sighting.time),
            trigger=sighting.trigger,
            profile=self.profile.hex(),
            label=answer.label,
            best=answer.best,
            confidence=answer.confidence,
            ranking=answer.ranking,
            views=tuple(answer.views),
            missing=tuple(p.camera.name for p in station.peers if p.camera.slot not in views),
        )
