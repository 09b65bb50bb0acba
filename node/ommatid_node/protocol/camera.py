"""The camera's side of the protocol."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ommatid_node.protocol import messages as m
from ommatid_node.protocol.stays import Stay
from ommatid_node.protocol.transfer import MAX_BYTES, Download, Upload
from ommatid_node.protocol.uplink import HostClock, Uplink

_RETRY, _MAX_RETRY = 0.5, 5.0  # seconds between unanswered greetings or heartbeats
_SILENT_AFTER = 3  # unanswered heartbeats
_CLOCK_ATTEMPTS = 8  # quick heartbeats at the start of a session, while the clock is too rough
MAX_QUEUED = 1200  # views: ten a second, for as long as a view lives
_RESENDS = 4  # for each Ack; any more, and a crowded channel would choke on them


@dataclass
class _Kept:
    payload: bytes
    refine: Callable[[int], bytes]
    stay: Stay
    trigger: int | None
    timed: bool
    track: int | None
    number: int = 0  # given when it leaves the queue
    further: bytes | None = None  # the payload of another frame, once the host has asked
    last_sent: float | None = None  # in this session
    settled: bool = False  # the host has stored it, or we have given up


class CameraProtocol:
    """Give it packets through `receive`, views through `report`, and a `tick` ten times a second.

    It leaves work for its owner in `triggers`, `wanted_tracks`, `snapshot_request` and `download`.
    """

    def __init__(
        self,
        key: bytes,
        send: Callable[[bytes], None],
        profile: bytes = b"",
        snapshots: bool = False,
        random: Callable[[int], bytes] = os.urandom,
    ) -> None:
        """`profile` is the digest of the profile in use, if there is one."""
        self.triggers: deque[int] = deque(maxlen=m.MAX_OPEN_TRIGGERS)  # answer each with `report`
        self.wanted_tracks: set[int] = set()  # answer each with `share_frame`
        self.snapshot_request: int | None = None  # answer with `share_snapshot`
        self.download: Download | None = None  # of a profile; when done, `switch_profile`
        self.resume = (b"", b"")  # the digest and data of a download that an earlier run began
        self.hurry = False  # set while waiting for views to be confirmed
        self.dropped = self.rejected = 0
        self._uplink = Uplink(key, send, random)
        self._random, self._snapshots = random, snapshots
        self._profile = _profile_id(profile)
        self._kept: deque[_Kept] = deque()  # as many as a receipt covers
        self._queued: deque[_Kept] = deque()  # newer ones, which wait for room among those
        self._views = self._beat = 0
        self._faults = 0
        self._interval = 1  # seconds between heartbeats, as the last host asked
        self._start_over()

    def _start_over(self) -> None:
        self._ack: m.Ack | None = None
        self._acks = 0
        self._clock = HostClock()
        self._unanswered: dict[int, tuple[float, int]] = {}  # beat -> its time and view count
        self._attempts = 0
        self._called = self._call_at = float("-inf")
        self._asked: deque[int] = deque(maxlen=m.VIEWS_KEPT)
        self.triggers.clear()
        self.snapshot_request = None
        self._upload: Upload | None = None
        for view in self._kept:
            view.last_sent = None

    @property
    def connected(self) -> bool:
        return bool(self._uplink.session and self._ack and self._attempts <= _SILENT_AFTER)

    @property
    def ready(self) -> bool:
        """Whether a host that can read our views is listening."""
        return self.connected and self._ack is not None and self._ack.profile == self._profile

    @property
    def opening(self) -> int | None:
        """How many bytes the host wants in a view's first payload, once it has said."""
        return self._ack.opening if self._ack and self.ready else None

    @property
    def has_room(self) -> bool:
        """Whether another view could be sent without queueing."""
        return len(self._kept) < m.VIEWS_KEPT or self._kept[0].settled

    @property
    def unconfirmed(self) -> int:
        """How many of the views that it holds the host has yet to store."""
        return sum(not view.settled for view in self._kept) + len(self._queued)

    @property
    def delivered(self) -> bool:
        """Whether the host will want nothing more of the views so far."""
        return not self.unconfirmed

    def report(
        self,
        payload: bytes,
        refine: Callable[[int], bytes],
        captured: float | Stay,
        now: float,
        trigger: int | None = None,
        timed: bool = True,
        track: int | None = None,
    ) -> None:
        """Send a view. Unless `timed` or triggered, it makes a sighting by itself."""
        if len(self._queued) == MAX_QUEUED:
            self._give_up(self._queued.popleft())
        stay = captured if isinstance(captured, Stay) else Stay.instant(captured)
        self._queued.append(_Kept(payload, refine, stay, trigger, timed, track))
        self._send_queued(now)

    def share_frame(self, track: int, payload: bytes) -> None:
        """Answer one of `wanted_tracks`; with nothing if there is no other frame of it."""
        self.wanted_tracks.discard(track)
        for view in self._kept:
            if view.track == track:
                view.further = payload
                self._send_parts(m.FurtherView, view, 0, payload)

    def set_faults(self, faults: int) -> None:
        if faults != self._faults:
            self._faults = faults
            self._call_at = min(self._call_at, self._called + _RETRY)

    def share_snapshot(self, jpeg: bytes) -> None:
        """Answer `snapshot_request`; with nothing if there is no frame."""
        if self.snapshot_request is not None:
            self._upload = Upload(jpeg if self._snapshots else b"", self.snapshot_request)
            self._uplink.send(self._upload.offer)
            self.snapshot_request = None

    def switch_profile(self, digest: bytes) -> None:
        """A session has one profile, so that no view in flight can be read under another."""
        for views in self._kept, self._queued:
            while views:
                self._give_up(views.pop())
        self._profile, self.download = _profile_id(digest), None
        self._uplink.leave()
        self._start_over()

    def close(self) -> None:
        self._uplink.send(m.Goodbye())

    def tick(self, now: float) -> None:
        for view in self._kept:
            if not view.settled and now - view.stay.captured >= m.VIEW_LIFETIME:
                self._give_up(view)
        while self._queued and now - self._queued[0].stay.captured >= m.VIEW_LIFETIME:
            self._give_up(self._queued.popleft())
        self._send_queued(now)
        waiting = self.hurry or bool(self._queued and self.ready)
        hurrying = waiting and not self._attempts and now >= self._called + _RETRY / 2
        if now >= self._call_at or hurrying:
            self._call(now)
        if self.download and self.connected and not self.ready:
            self.download.tick(now)

    def receive(self, packet: bytes, now: float) -> None:
        try:
            message = self._uplink.receive(packet)
        except m.Rejected:
            self.rejected += 1
            return
        match message:
            case m.Welcome() | m.Reset():
                self._start_over()
                self._call(now)
            case m.Ack() if message.beat in self._unanswered:
                self._on_ack(message, now)
            case m.Recall(views, received) if self._may_send(now):
                lacking = [view for view in self._kept if not _is_in(view, views, received)]
                for view in [view for view in lacking if not view.settled][-2:]:
                    self._send_view(view, now)
            case m.Trigger(trigger):
                self._on_trigger(trigger, now)
            case m.Refine(number, round) if 1 <= round <= m.MAX_ROUNDS:
                for view in self._kept:
                    if view.number % 256 == number:
                        self._send_parts(m.Refinement, view, round, view.refine(round))
            case m.Further(number):
                self._on_further(number)
            case m.Fetch(request) if self._upload and self._upload.offer.request == request:
                self._uplink.send(self._upload.offer)
            case m.Fetch(request):
                self.snapshot_request = request
                if not self._snapshots:
                    self.share_snapshot(b"")
            case m.Want() if self._upload:
                for chunk in self._upload.answer(message):
                    self._uplink.send(chunk)
            case m.Offer() if 0 < message.size <= MAX_BYTES:
                if not self.download or self.download.offer != message:
                    start = self.resume[1] if self.resume[0] == message.digest else b""
                    self.download = Download(message, self._uplink.send, start)
                self.download.tick(now)
            case m.Chunk() if self.download:
                self.download.receive(message, now)

    def _call(self, now: float) -> None:
        """Send a heartbeat or, without a session, a greeting."""
        # A long interval means a crowded link, where quick retries by all would get none through.
        retry = max(_RETRY, self._interval / 4) * 1.5 ** min(self._attempts, 9)
        self._wait(now, min(retry, max(_MAX_RETRY, 1.5 * self._interval)))
        self._called = now
        self._attempts += 1
        if self._uplink.session is None:
            self._uplink.greet()
            return
        self._beat = (self._beat + 1) % 256
        self._unanswered[self._beat] = (now, self._views)
        self._unanswered.pop((self._beat - 16) % 256, None)
        state = (self._views, self.dropped, self._faults, self._snapshots)
        self._uplink.send(m.Heartbeat(self._beat, self._profile, *state))

    def _wait(self, now: float, seconds: float) -> None:
        # Jitter keeps cameras that were switched on together from talking together.
        self._call_at = now + seconds * (0.75 + self._random(1)[0] / 1024)

    def _on_ack(self, ack: m.Ack, now: float) -> None:
        asked, views_then = self._unanswered[ack.beat]
        self._unanswered = {beat: at for beat, at in self._unanswered.items() if at[0] > asked}
        self._clock.measure(asked, ack.clock / 1000, now)
        if self._ack is None:
            for view in self._kept + self._queued:
                if view.stay.captured < now - ack.clock / 1000:
                    view.trigger = None  # an earlier host's number; its time must place it now
        self._ack, self._attempts, self._interval = ack, 0, max(1, ack.interval)
        self._acks += 1
        rough = not self._clock_is_good(now) and self._acks < _CLOCK_ATTEMPTS
        self._wait(now, _RETRY if rough else self._interval)
        if self.ready:
            self.download = None
            for view in self._kept:
                view.settled |= _is_in(view, ack.views, ack.stored)
        if self._may_send(now):
            lacking = [view for view in self._kept if not view.settled]
            unsent = [view for view in lacking if view.last_sent is None]
            lost = [
                view
                for view in lacking
                if view.last_sent is not None
                and view.number < views_then
                and view.last_sent <= asked
            ]
            for view in lost[: 0 if ack.busy else _RESENDS] + unsent:
                self._send_view(view, now)

    def _send_queued(self, now: float) -> None:
        while self._queued and self.has_room:
            if len(self._kept) == m.VIEWS_KEPT:
                self._kept.popleft()
            self._kept.append(view := self._queued.popleft())
            view.number = self._views
            self._views += 1
            if view.trigger in self._asked or (view.trigger is None and self._may_send(now)):
                self._send_view(view, now)
                if self._views % (m.VIEWS_KEPT // 2) == 0:
                    self._call(now)

    def _may_send(self, now: float) -> bool:
        """Views wait a little for a good clock, without which each would stand alone."""
        return self.ready and (self._clock_is_good(now) or self._acks >= _CLOCK_ATTEMPTS)

    def _on_further(self, number: int) -> None:
        for view in self._kept:
            if view.number % 256 == number:
                if view.track is not None and view.further is None:
                    self.wanted_tracks.add(view.track)
                else:
                    self._send_parts(m.FurtherView, view, 0, view.further or b"")

    def _on_trigger(self, trigger: int, now: float) -> None:
        if trigger in self._asked:
            for view in self._kept:
                if view.trigger == trigger:
                    self._send_view(view, now)
        elif not self._asked or (trigger - self._asked[-1]) % 65536 < 32768:
            # A trigger that was overtaken by a newer one would capture the newer object.
            self._asked.append(trigger)
            self.triggers.append(trigger)

    def _clock_is_good(self, now: float) -> bool:
        return self._ack is not None and self._clock.error(now) <= self._ack.tolerance / 1000

    def _send_view(self, view: _Kept, now: float) -> None:
        view.last_sent = now
        stay, timed = view.stay.shifted(self._clock.offset), view.timed and self._clock_is_good(now)
        if view.trigger is not None:
            self._send_parts(m.TriggeredView, view, view.trigger, view.payload)
        elif stay.is_instant or not timed:
            stamp = round(stay.captured * m.STAMPS_PER_SECOND) % 65536
            self._send_parts(m.TimedView if timed else m.LoneView, view, stamp, view.payload)
        elif len(view.payload) <= m.PART_BYTES:
            self._uplink.send(m.TrackedView(view.number % 256, stay.to_bytes(), view.payload))
        else:
            self._send_parts(m.LongTrackedView, view, 0, stay.to_bytes() + view.payload)

    def _send_parts(self, kind: type[m.ViewPart], view: _Kept, label: int, payload: bytes) -> None:
        for part, data in m.split(payload):
            self._uplink.send(kind(view.number % 256, label, part, data))

    def _give_up(self, view: _Kept) -> None:
        self.dropped += not view.settled
        view.settled = True


def _is_in(view: _Kept, views: int, mask: int) -> bool:
    return view.number < views and bool(mask >> min(views - 1 - view.number, m.VIEWS_KEPT) & 1)


def _profile_id(digest: bytes) -> bytes:
    return digest[: m.PROFILE_ID_BYTES].ljust(m.PROFILE_ID_BYTES, b"\0")
