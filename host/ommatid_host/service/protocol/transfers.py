"""Profiles going out to cameras, and snapshots coming in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from ommatid_host.service.protocol.peer import Peer
from ommatid_node.errors import OmmatidError
from ommatid_node.profile import Profile
from ommatid_node.protocol import messages as m
from ommatid_node.protocol.transfer import Download, Upload

MAX_SNAPSHOT_BYTES = 65536
LONGEST_PUSH = 600.0  # seconds; a profile that would take longer is sent only when asked for
_GOODPUT = 0.5  # the share of a link's rate that chunks get, after framing, Wants and turnarounds
_PUSHES_PER_LINK = 2  # enough to fill a channel
_REPEAT = 1.0  # seconds before an Offer or a Fetch goes again
_STALLED = 12.0  # seconds without progress
_REST = 30.0  # seconds before a stalled push is tried again


@dataclass
class _Push:
    moved: float
    offered: float = float("-inf")
    share: float = 0.0


class Pushes:
    """Brings each camera that has another profile up to date, a few at a time."""

    def __init__(self, profile: Profile, rates: Sequence[float]) -> None:
        """`rates` has each link's bytes a second. Links beyond it count as fast."""
        self._rates = rates
        self._upload = Upload(profile.to_bytes())
        self._profile = profile.digest[: m.PROFILE_ID_BYTES]
        self._active: dict[Peer, _Push] = {}
        self._resting: dict[int, float] = {}  # by address
        self._begun: set[int] = set()  # addresses; a push that breaks off goes on, however long

    def share(self, peer: Peer) -> float | None:
        return self._active[peer].share if peer in self._active else None

    def findings(self, peer: Peer) -> list[str]:
        """Say what to do for a camera that will not be sent the profile that it lacks."""
        seconds = self._duration(peer)
        if not peer.up or peer.has_profile(self._profile) or peer in self._active:
            return []
        advice = (
            f"the model's profile would take {seconds / 60:.0f} minutes over this link: copy "
            "profile.omp from the model to the camera, as `ommatid provision` and `ommatid camera "
            "add --model` do, or send it anyway with `ommatid camera push`"
        )
        return [advice] if seconds > LONGEST_PUSH else []

    def _duration(self, peer: Peer) -> float:
        known = peer.link < len(self._rates)
        return self._upload.offer.size / (_GOODPUT * self._rates[peer.link]) if known else 0.0

    def start(self, peer: Peer, now: float) -> None:
        if not peer.has_profile(self._profile):
            self._begun.add(peer.camera.address)
            self._active.setdefault(peer, _Push(now))

    def answer(self, peer: Peer, want: m.Want, now: float) -> None:
        if push := self._active.get(peer):
            for chunk in self._upload.answer(want):
                push.moved, push.share = now, self._upload.progress(want)
                peer.send(chunk)

    def tick(self, peers: Iterable[Peer], now: float) -> None:
        for peer, push in list(self._active.items()):
            if not peer.up or peer.has_profile(self._profile):
                del self._active[peer]
            elif now > push.moved + _STALLED:
                del self._active[peer]
                self._resting[peer.camera.address] = now + _REST
        on_link = Counter(peer.link for peer in self._active)
        for peer in peers:
            if (
                peer.up
                and not peer.has_profile(self._profile)
                and peer not in self._active
                and (self._duration(peer) <= LONGEST_PUSH or peer.camera.address in self._begun)
                and on_link[peer.link] < _PUSHES_PER_LINK
                and now >= self._resting.get(peer.camera.address, now)
            ):
                on_link[peer.link] += 1
                self.start(peer, now)
        for peer, push in self._active.items():
            if now > push.offered + _REPEAT and (not push.share or now > push.moved + _REPEAT):
                push.offered = now
                peer.send(self._upload.offer)


class Snapshot:
    """One picture on its way."""

    def __init__(self, peer: Peer, request: int, now: float) -> None:
        self.result: Future[bytes] = Future()
        self.result.set_running_or_notify_cancel()  # callers share it, so none may cancel it
        self._peer, self._request = peer, request
        self._download: Download | None = None
        self._moved, self._ask_at = now, now
        if not peer.up:
            self.fail("is down")
        elif not (peer.heartbeat and peer.heartbeat.snapshots):
            self.fail("allows no snapshots; set snapshots = true in its own config")
        self.tick(now)

    def fail(self, reason: str) -> None:
        if not self.result.done():
            self.result.set_exception(OmmatidError(f"camera {self._peer.camera.name!r} {reason}"))

    def tick(self, now: float) -> None:
        if now > self._moved + _STALLED:
            self.fail("did not send its snapshot in time")
        if self.result.done():
            return
        if self._download:
            self._download.tick(now)
        elif now >= self._ask_at:
            self._ask_at = now + _REPEAT
            self._peer.send(m.Fetch(self._request))

    def receive(self, message: m.Offer | m.Chunk, now: float) -> None:
        if self.result.done():
            return
        if isinstance(message, m.Chunk) and self._download:
            self._moved = now
            self._download.receive(message, now)
            if self._download.done:
                self.result.set_result(bytes(self._download.data))
        elif isinstance(message, m.Offer) and message.request == self._request:
            if not 0 < message.size <= MAX_SNAPSHOT_BYTES:
                self.fail("has no picture to send")
            elif self._download is None:
                self._download = Download(message, self._peer.send)
                self._download.tick(now)
