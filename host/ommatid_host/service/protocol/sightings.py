"""The life of a sighting: gather its views, recognise, ask for more if need be, and answer."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recovery import View
from ommatid_host.service.protocol.grouping import Tracked
from ommatid_host.service.protocol.likeness import Impression
from ommatid_host.service.protocol.peer import Peer
from ommatid_host.service.protocol.stations import FURTHER, OPENING, OpenSighting, Sender, Station
from ommatid_host.service.records import Origin, Sighting
from ommatid_host.service.site import Settings
from ommatid_node.errors import OmmatidError, PayloadError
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
            latest = now + _STAMP_SLACK
            if kind is m.TriggeredView:
                sighting = station.triggered.get(label)
                stay = Stay.instant(sighting.time if sighting else now)
            else:
                if kind is m.LongTrackedView:
                    stay, payload = (
                        Stay.from_bytes(payload[:STAY_BYTES], latest),
                        payload[STAY_BYTES:],
                    )
                else:
                    stay = Stay.instant(unwrap(label, 16, m.STAMPS_PER_SECOND, latest))
                if kind is m.LoneView or len(station.peers) == 1:
                    sighting = self._begin(OpenSighting(station, stay.captured), [], now)
                else:
                    sighting = self._place(station, _view(peer, payload), stay, now)
            if sighting is None or peer.camera.slot in sighting.views:
                peer.late += 1
                peer.settle(peer.boot, number)
            else:
                sighting.add(
                    _view(peer, payload), Sender(peer, peer.session, peer.boot, number, stay)
                )

    def _place(self, station: Station, view: View, stay: Stay, now: float) -> OpenSighting | None:
        """Return the view's sighting, or None if that has closed."""
        grouping, window, lag = station.grouping, self.settings.window, 0.0
        if stay.is_instant:
            group, is_new = grouping.place_instant(view.slot, stay.captured, window)
        else:
            others = [peer.camera.slot for peer in station.peers if peer.camera.slot != view.slot]
            tracked = Tracked(view.slot, stay, self._impression(view))
            group, is_new = grouping.place(tracked, others, window)
            if is_new:
                lag = max(0.0, *(grouping.lag(view.slot, other) for other in others))
        if is_new:
            station.grouped[group] = OpenSighting(station, stay.captured, group=group)
            self._begin(station.grouped[group], station.peers, now + lag)
        return station.grouped.get(group)

    def _impression(self, view: View) -> Impression:
        try:
            return Impression.of(self.recognizer.recognize([view]))
        except Exception:  # whatever it is will be met again, and reported, when the view is judged
            return Impression({})

    def _begin(self, sighting: OpenSighting, peers: Sequence[Peer], now: float) -> OpenSighting:
        profile = self.profile
        sighting.awaited = {
            peer: OPENING for peer in peers if peer.up and peer.has_profile(profile)
        }
        self._wait(sighting, now)
        rejoined = _rejoined(sighting)
        absent = [peer for peer in peers if peer.heard is None] if now < rejoined else []
        if absent and sighting.trigger is None:
            sighting.awaited |= dict.fromkeys(absent, OPENING)
            sighting.deadline = rejoined + self.settings.deadline
        self._open.append(sighting)
        return sighting

    def _wait(self, sighting: OpenSighting, now: float) -> None:
        sighting.deadline = now + self.settings.deadline
        sighting.remind_at = now + self.settings.deadline / 8
        sighting.reminders = 0

    def _add_more(self, peer: Peer, number: int, round: int, payload: bytes) -> None:
        sighting, slot = self._asked.get((peer, number)), peer.camera.slot
        if not sighting or sighting.awaited.get(peer) != round or slot not in sighting.views:
            return
        if sighting.senders[slot].session is peer.session:
            del sighting.awaited[peer]
            if round != FURTHER:
                view = sighting.views[slot]
                sighting.views[slot] = view._replace(payloads=(*view.payloads, payload))
            elif payload:
                sighting.further[slot] = _view(peer, payload)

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
        answers = self._recognize(due)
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

    def _recognize(self, due: Sequence[OpenSighting]) -> list[Answer]:
        """Never raises, since each sighting must close and be stored whatever another does."""
        received = [sighting.all_views for sighting in due if sighting.views]
        try:
            answers = iter(self.recognizer.recognize_many(received) if received else ())
            return [next(answers) if sighting.views else _no_answer([]) for sighting in due]
        except Exception as error:
            if len(due) > 1:
                return [answer for sighting in due for answer in self._recognize([sighting])]
            if isinstance(error, PayloadError) and self._drop_unreadable(due[0]):
                return self._recognize(due)
            log.exception("a sighting could not be recognised, and is stored as unknown")
            return [_no_answer(due[0].all_views)]

    def _drop_unreadable(self, sighting: OpenSighting) -> bool:
        count = len(sighting.all_views)
        for views in (sighting.further, sighting.views):
            for slot, view in list(views.items()):
                try:
                    self.recognizer.recognize([view])
                except Exception as error:
                    log.warning("%s sent a view that cannot be read: %s", view.camera, error)
                    peer, _, boot, number, _ = sighting.senders[slot]
                    peer.rejected += 1
                    sighting.further.pop(slot, None)
                    if views is sighting.views:
                        peer.settle(boot, number)
                        self._asked.pop((peer, number), None)
                        del sighting.senders[slot], views[slot]
        return len(sighting.all_views) < count

    def _ask_for_more(self, sighting: OpenSighting, answer: Answer, now: float) -> bool:
        if sighting.asked_further or any(sighting.awaited.values()):
            return False  # a camera that let one request time out would let the next too
        senders = {slot: s for slot, s in sighting.senders.items() if s.session is s.peer.session}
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
        for peer, _, boot, number, stay in sighting.senders.values():
            self._asked.pop((peer, number), None)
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


def _no_answer(views: list[View]) -> Answer:
    return Answer(None, None, 0.0, [], views)
