"""The life of a sighting: gather its views, recognise, ask for more if need be, and answer."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recovery import View
from ommatid_host.service.protocol.answers import answer_all, answer_alone
from ommatid_host.service.protocol.likeness import Impression
from ommatid_host.service.protocol.peer import Peer
from ommatid_host.service.protocol.stations import FURTHER, OPENING, OpenSighting, Sender, Station
from ommatid_host.service.records import Origin, Sighting
from ommatid_host.service.site import Settings
from ommatid_node.errors import OmmatidError
from ommatid_node.protocol import messages as m
from ommatid_node.protocol.stays import STAY_BYTES, Stay, unwrap

log = logging.getLogger(__name__)

_REMINDERS_PER_SECOND = 20  # on each link; unlimited, they would choke a crowded channel
_STAMP_SLACK = 30.0  # seconds by which a stamp may lie ahead before it reads as very old
# Seconds after a start for which sightings wait for cameras that are not back yet: one of their
# retries, or three for what they saw while no host ran, which is late anyway.
_REJOIN, _REJOIN_WITH_BACKLOG = 5.5, 15.5
_HOPELESS = 0.05  # a confidence that another frame of the same track is unlikely to lift


class Sightings:
    """All times are seconds since the host started."""

    def __init__(self, recognizer: Recognizer, settings: Settings, last_trigger: int) -> None:
        self.recognizer, self.settings = recognizer, settings
        self._open: list[OpenSighting] = []
        self._asked: dict[tuple[Peer, int], OpenSighting] = {}  # for more of a view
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

    def receive(
        self, station: Station, peer: Peer, message: m.ViewPart | m.TrackedView, now: float
    ) -> None:
        if isinstance(message, m.TrackedView):
            message = m.LongTrackedView(message.number, 0, 0, message.stay + message.data)
        low_byte, label, part, data = message
        number, kind = peer.view_number(low_byte), type(message)
        round = label if kind is m.Refinement else FURTHER if kind is m.FurtherView else OPENING
        payload = peer.assemble(number, round, part, data)
        if payload is None:
            return
        if kind in (m.Refinement, m.FurtherView):
            self._add_more(peer, number, round, payload)
        elif peer.is_new_view(number):
            self._add_view(station, peer, number, kind, label, payload, now)

    def _add_view(
        self,
        station: Station,
        peer: Peer,
        number: int,
        kind: type,
        label: int,
        data: bytes,
        now: float,
    ) -> None:
        view, latest = _view(peer, data), now + _STAMP_SLACK
        if kind is m.LongTrackedView:
            view, stay = _view(peer, data[STAY_BYTES:]), Stay.from_bytes(data[:STAY_BYTES], latest)
        else:
            stay = Stay.instant(unwrap(label, 16, m.STAMPS_PER_SECOND, latest))
        if kind is m.TriggeredView:
            sighting = station.triggered.get(label)
            stay = Stay.instant(sighting.time if sighting else now)
        elif kind is m.LoneView or len(station.peers) == 1:
            sighting = self._begin(OpenSighting(station, stay.captured), [], now)
        else:
            impression = None
            if not stay.is_instant:
                alone = answer_alone(self.recognizer, view)
                view = alone.views[0]
                impression = Impression.of(alone, self.recognizer.model.profile.vocabulary)
            group, is_new, lag = station.place(view.slot, stay, impression, self.settings.window)
            if is_new:
                station.grouped[group] = OpenSighting(station, stay.captured, group=group)
                self._begin(station.grouped[group], station.peers, now + lag)
            sighting = station.grouped.get(group)
        if now - stay.captured > self.settings.deadline:
            self._wait_for_backlog(station, peer, stay.captured, now)
        if sighting is None or view.slot in sighting.senders:
            peer.late += 1
            peer.settle(peer.boot, number)
        else:
            sighting.add(view, Sender(peer, peer.session, peer.boot, number, stay))

    def _begin(self, sighting: OpenSighting, peers: Sequence[Peer], now: float) -> OpenSighting:
        profile = self.profile
        sighting.awaited = {
            peer: OPENING for peer in peers if peer.up and peer.has_profile(profile)
        }
        self._wait(sighting, now)
        if now < _rejoined(sighting) and sighting.trigger is None:
            sighting.awaited |= {peer: OPENING for peer in peers if peer.heard is None}
        self._open.append(sighting)
        return sighting

    def _wait(self, sighting: OpenSighting, now: float) -> None:
        sighting.deadline = now + self.settings.deadline
        sighting.remind_at = now + self.settings.deadline / 8
        sighting.reminders = 0

    def _wait_for_backlog(self, station: Station, peer: Peer, captured: float, now: float) -> None:
        """A camera that is still sending older views has not missed the newer objects."""
        for sighting in station.grouped.values():
            if sighting.time > captured and sighting.awaited.get(peer) == OPENING:
                sighting.deadline = max(sighting.deadline, now + self.settings.deadline)

    def _add_more(self, peer: Peer, number: int, round: int, payload: bytes) -> None:
        sighting, slot = self._asked.get((peer, number)), peer.camera.slot
        if not sighting or sighting.awaited.get(peer) != round or slot not in sighting.views:
            return
        if sighting.senders[slot].session is peer.session:
            del sighting.awaited[peer]
            if round != FURTHER:
                view = sighting.views[slot]
                sighting.views[slot] = view._replace(
                    payloads=(*view.payloads, payload), exact=False
                )
            elif payload:
                sighting.further[slot] = _view(peer, payload)

    def advance(self, now: float, epoch: float, finish: bool = False) -> list[Sighting]:
        """Return the sightings that now have their answer; with `finish`, all that were open."""
        due, waiting = [], []
        for sighting in self._open:
            if now < _rejoined(sighting) and any(peer.heard is None for peer in sighting.awaited):
                # Only until they are back, or a host that keeps failing would never store it.
                sighting.deadline = max(sighting.deadline, now + self.settings.deadline)
            if not sighting.awaited or now >= sighting.deadline or finish:
                due.append(sighting)
            else:
                waiting.append(sighting)
                if now >= sighting.remind_at:
                    self._remind(sighting, now)
        answers = answer_all(self.recognizer, due)
        self._open, answered = waiting, []
        for sighting, answer in zip(due, answers, strict=True):
            try:
                if not finish and self._ask_for_more(sighting, answer, now):
                    self._open.append(sighting)
                    continue
            except Exception:
                log.exception("a sighting closes with the views that it has")
            answered.append(self._close(sighting, answer, now, epoch))
        return answered

    def _remind(self, sighting: OpenSighting, now: float) -> None:
        newest = sighting.station.newest_trigger
        sighting.reminders += 1
        sighting.remind_at = now + self.settings.deadline / 8 * sighting.reminders
        for peer, round in list(sighting.awaited.items()):
            spent = max(self._reminders_spent[peer.link], now - 1)
            if peer.heard is None and now < _rejoined(sighting):
                continue
            if not peer.up:
                del sighting.awaited[peer]
            elif spent < now:
                self._reminders_spent[peer.link] = spent + 1 / _REMINDERS_PER_SECOND
                if round != OPENING:
                    _request(sighting.senders[peer.camera.slot], round)
                elif sighting.trigger is None or sighting.trigger != newest:
                    peer.send(m.Recall(*peer.received))  # a fresh capture would be another object
                else:
                    peer.send(m.Trigger(sighting.trigger))

    def _ask_for_more(self, sighting: OpenSighting, answer: Answer, now: float) -> bool:
        if sighting.asked_further or any(sighting.awaited.values()):
            return False  # a camera that let one request time out would let the next too
        senders = {
            slot: each
            for slot, each in sighting.senders.items()
            if slot in sighting.views and each.session is each.peer.session
        }
        views = answer.views if sighting.refinements < m.MAX_ROUNDS else []
        wanted = [view for view in views if not view.exact]
        if self.settings.opening == "small" and answer.unsure:
            # One fuller view often settles it, so ask a third of the cameras in each round.
            share = -(-len(views) // m.MAX_ROUNDS)
            wanted = wanted or [view for view in views if len(view.payloads) == 1][:share]
        requests = {senders[v.slot]: len(v.payloads) for v in wanted if v.slot in senders}
        if requests:
            sighting.refinements += 1
        elif answer.unsure and answer.confidence >= _HOPELESS:
            requests = {each: FURTHER for each in senders.values() if not each.stay.is_instant}
            sighting.asked_further = True
        sighting.awaited = {sender.peer: round for sender, round in requests.items()}
        for sender, round in requests.items():
            self._asked[sender.peer, sender.number] = sighting
            _request(sender, round)
        self._wait(sighting, now)
        return bool(requests)

    def _close(self, sighting: OpenSighting, answer: Answer, now: float, epoch: float) -> Sighting:
        station, views, origins = sighting.station, sighting.views, []
        station.close(sighting)
        for slot, (peer, _, boot, number, stay) in sighting.senders.items():
            self._asked.pop((peer, number), None)
            if slot not in views:  # it could not be read
                peer.settle(boot, number)
                continue
            origins.append(Origin(peer.camera.address, boot, number, stay.shifted(epoch)))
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
            origins=tuple(origins),
        )


def _rejoined(sighting: OpenSighting) -> float:
    return _REJOIN_WITH_BACKLOG if sighting.time < 0 else _REJOIN


def _view(peer: Peer, payload: bytes) -> View:
    return View(peer.camera.slot, (payload,), camera=peer.camera.name, rssi=peer.rssi)


def _request(sender: Sender, round: int) -> None:
    number = sender.number % 256
    sender.peer.send(m.Further(number) if round == FURTHER else m.Refine(number, round))
