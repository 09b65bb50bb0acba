"""One camera as the host knows it: its session, its numbered views and its health."""

from collections.abc import Callable

from ommatid_host.service.records import CameraStatus
from ommatid_host.service.site import Camera
from ommatid_node.faults import describe
from ommatid_node.protocol import messages as m
from ommatid_node.protocol.session import (
    NONCE_BYTES,
    Greetings,
    Replayed,
    Session,
    fingerprint,
    greeting_nonce,
)

Send = Callable[[int, int, bytes], None]  # the link's index, an address and a packet

_CANDIDATES = 4  # sessions offered and not yet used
_RESET_GAP = 0.5  # seconds
_UNFINISHED = 8  # payloads of which only some parts have come
_REMEMBERED = 2 * m.VIEWS_KEPT  # a resent view can also be overtaken on its way
_RECEIPT = (1 << m.VIEWS_KEPT) - 1
_FRAME_OVERHEAD, _BYTE_SECONDS = 17, 32e-6  # of IEEE 802.15.4


class Peer:
    def __init__(self, camera: Camera, send: Send, random: Callable[[int], bytes]) -> None:
        self.camera = camera
        self.link = 0  # on which it was last heard
        self.heard: float | None = None
        self.rssi: int | None = None
        self.up = False
        self.heartbeat: m.Heartbeat | None = None  # the newest of this session
        self.session: Session | None = None
        self.joined = self.late = self.rejected = 0
        self.boot = b""  # tells one run of the camera from the next
        self.stored_before: set[tuple[bytes, int]] = set()  # boots and numbers, by an earlier host
        self._send, self._random = send, random
        self._greetings = Greetings(camera.key)
        self._candidates: dict[bytes, tuple[Session, bytes, bytes]] = {}
        self._reset_at = float("-inf")
        self._views = self._received_views = self._stored_views = 0  # as in an Ack
        self._parts: dict[tuple[int, int], dict[int, bytes]] = {}
        self._packets = self._lost = self._air_bytes = 0

    def send(self, message: m.Message) -> None:
        if self.session and self.session.spent:
            self.end_session()
        if self.session:
            packet = self.session.encrypt(message)
            self._air_bytes += _FRAME_OVERHEAD + len(packet)
            self._send(self.link, self.camera.address, packet)

    def end_session(self) -> None:
        self.session = self.heartbeat = None
        self.up = False
        self._parts.clear()

    def receive(self, link: int, packet: bytes, rssi: int | None, now: float) -> m.Message | None:
        """Return the message, if the packet is authentic and new. Greetings are answered here."""
        kind = m.message_type(packet)
        try:
            if kind is m.Hello:
                self._welcome(link, packet)
                return None
            message = self._open(packet)
        except m.Rejected as error:
            self.rejected += 1
            if kind and kind is not m.Hello and type(error) is not Replayed:
                self._reset(link, packet, now)
            return None
        self.link, self.heard, self.rssi = link, now, rssi
        self._packets += 1
        self._air_bytes += _FRAME_OVERHEAD + len(packet)
        if type(message) is m.Heartbeat:
            self.heartbeat = message
            self._count_views(message.views)
        self.up = self.heartbeat is not None
        return message

    def _welcome(self, link: int, packet: bytes) -> None:
        # Anyone can replay a Hello, so the present session lasts until the new one is used.
        (boot,) = self._greetings.decrypt(packet)
        theirs = greeting_nonce(packet)
        if theirs not in self._candidates:
            if len(self._candidates) == _CANDIDATES:
                del self._candidates[next(iter(self._candidates))]
            ours = self._random(NONCE_BYTES)
            welcome = self._greetings.encrypt(m.Welcome(), ours, answering=theirs)
            session = Session(self.camera.key, theirs, ours, host=True)
            self._candidates[theirs] = (session, boot, welcome)
        self._send(link, self.camera.address, self._candidates[theirs][2])

    def _reset(self, link: int, packet: bytes, now: float) -> None:
        if now >= self._reset_at:
            self._reset_at = now + _RESET_GAP
            reset = self._greetings.encrypt(m.Reset(fingerprint(packet)), self._random(NONCE_BYTES))
            self._send(link, self.camera.address, reset)

    def _open(self, packet: bytes) -> m.Message:
        if self.session:
            expected = self.session.expected
            try:
                message = self.session.decrypt(packet)
            except Replayed:
                raise
            except m.Rejected:
                pass
            else:
                self._lost += self.session.expected - expected - 1  # a straggler takes one back
                return message
        for session, boot, _ in self._candidates.values():
            try:
                message = session.decrypt(packet)
            except m.Rejected:
                continue
            self.end_session()
            self.session = session
            self._lost += session.expected - 1
            self._candidates.clear()
            if boot != self.boot:
                self.boot = boot
                self._views = self._received_views = self._stored_views = 0
                self._recall_stored()
            return message
        raise m.Rejected

    def _recall_stored(self) -> None:
        numbers = [number for boot, number in self.stored_before if boot == self.boot]
        self._count_views(max(numbers, default=-1) + 1)
        for number in numbers:
            self.settle(self.boot, number)
        self._received_views = self._stored_views

    @property
    def received(self) -> tuple[int, int]:
        """A receipt of the views that have arrived."""
        return self._views % (1 << 32), self._received_views & _RECEIPT

    @property
    def stored(self) -> tuple[int, int]:
        """A receipt of the views that the camera may forget."""
        return self._views % (1 << 32), self._stored_views & _RECEIPT

    @property
    def lacks_views(self) -> bool:
        return self._received_views & _RECEIPT != (1 << min(self._views, m.VIEWS_KEPT)) - 1

    def settle(self, boot: bytes, number: int) -> None:
        """Note that a view is stored, or will never be of use."""
        if boot == self.boot and 0 < self._views - number <= _REMEMBERED:
            self._stored_views |= 1 << self._views - 1 - number

    def view_number(self, low_byte: int) -> int:
        oldest = max(0, self._views - _REMEMBERED)
        return oldest + (low_byte - oldest) % 256

    def assemble(self, number: int, round: int, part: int, data: bytes) -> bytes | None:
        """Return a payload once all its parts have come."""
        if part == 0:
            return data
        parts = self._parts.setdefault((number, round), {})
        parts[part] = data
        wanted = [index << 4 | part & 15 for index in range((part & 15) + 1)]
        if all(each in parts for each in wanted):
            del self._parts[number, round]
            return b"".join(parts[each] for each in wanted)
        if len(self._parts) > _UNFINISHED:
            del self._parts[next(iter(self._parts))]
        return None

    def is_new_view(self, number: int) -> bool:
        """Note the view as received, and tell whether that is news."""
        self._count_views(number + 1)
        bit = 1 << self._views - 1 - number
        new = not self._received_views & bit
        self._received_views |= bit
        return new

    def _count_views(self, views: int) -> None:
        if views > self._views:
            shift, size = min(views - self._views, _REMEMBERED), 1 << _REMEMBERED
            self._received_views = (self._received_views << shift) % size
            self._stored_views = (self._stored_views << shift) % size
            self._views = views

    def has_profile(self, profile: bytes) -> bool:
        return self.heartbeat is not None and self.heartbeat.profile == profile

    def status(
        self, profile: bytes, push: float | None, advice: list[str], epoch: float
    ) -> CameraStatus:
        camera, beat = self.camera, self.heartbeat
        return CameraStatus(
            name=camera.name,
            station=camera.station,
            slot=camera.slot,
            address=camera.address,
            up=self.up,
            last_heard=None if self.heard is None else epoch + self.heard,
            rssi=self.rssi,
            views=self.joined,
            late=self.late,
            received=self._packets,
            lost=self._lost,
            rejected=self.rejected,
            dropped=beat.dropped if beat else 0,
            airtime=self._air_bytes * _BYTE_SECONDS,
            profile=beat.profile.hex() if beat and any(beat.profile) else None,
            profile_current=self.has_profile(profile),
            push=push,
            snapshots=bool(beat and beat.snapshots),
            findings=(*describe(beat.faults if beat else 0), *advice),
        )
