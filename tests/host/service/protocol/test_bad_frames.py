"""Damaged, truncated, forged and replayed frames, from the serial line's bytes to sightings."""

import random

from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.links import HOST, MAX_DATA, Counters
from ommatid_node.links.plain import PlainDriver, frame
from ommatid_node.protocol import messages as m
from ommatid_node.protocol.session import Session
from tests.support.network import VirtualSite

ROUNDS, FRAMES_EACH = 1000, 1000


def flipped(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + bytes([data[at] ^ rng.randint(1, 255)]) + data[at + 1 :]


def withheld_view(network, address):
    """Return a good packet that the host has not seen, and never will."""
    session = network.cameras[address]._uplink.session
    return session.encrypt(m.LoneView(network.rng.randrange(256), 0, 0, b"withheld"))


def bad_frames(network, rng):
    fresh, other = withheld_view(network, 1), withheld_view(network, 2)
    whole = frame(HOST, 1, fresh)
    forger = Session(rng.randbytes(16), bytes(12), bytes(12), host=False)
    makers = [
        lambda: flipped(whole[1:-1], rng) + b"\0",
        lambda: whole[: rng.randrange(2, len(whole) - 1)],
        lambda: frame(HOST, 1, flipped(fresh, rng)),
        lambda: frame(HOST, 1, fresh[: rng.randrange(len(fresh))]),
        lambda: frame(HOST, 1, other),
        lambda: frame(HOST, 1, forger.encrypt(m.LoneView(0, 0, 0, b"forged"))),
        lambda: frame(HOST, 1, bytes([rng.randint(32, 48)]) + rng.randbytes(rng.randrange(95))),
        lambda: frame(HOST, 1, rng.choice(network.sent)[2]),  # either way, greetings too
    ]
    return b"\x7e".join(make() for make in rng.choices(makers, k=FRAMES_EACH))


def test_a_million_bad_frames_give_no_view_and_the_next_good_one_is_read():
    network = VirtualSite(cameras=2).join()
    for address in (1, 2):  # packets of a session that has ended, for replaying
        network.report(address, b"old", timed=False)
        network.run(1)
        network.start_camera(address)
    network.join()
    network.sightings.clear()
    rng, line = random.Random(1), PlainDriver(HOST, 0, Counters())
    for number in range(ROUNDS):
        stream = bad_frames(network, rng)
        network.fate = lambda *_: []
        count = len(network.sent)
        network.report(1, b"good %d" % number, timed=False)
        stream += b"".join(frame(HOST, 1, packet) for _, _, packet in network.sent[count:])
        count = len(network.sent)
        for packet in line.advance(stream, network.now):
            network.host.receive(0, packet.source, packet.data, None, network.now)
        network.fate = lambda *_: [0.005]
        for _, _, answer in set(network.sent[count:]):  # the camera must shrug these off too
            network.deliver(1, False, answer)
        del network.sent[count:]
        sightings = network.host.advance(network.now)
        assert [s.label for s in sightings] == [f"good {number}"]
        network.host.acknowledge(sightings)
        network.run(0.5)
    assert not network.sightings


def test_a_camera_acts_on_no_replayed_or_reflected_packet():
    network = VirtualSite(cameras=1).join()
    network.shown[1] = b"cup"
    for restart in (network.start_host, lambda: network.start_camera(1), lambda: None):
        network.host.trigger("s0", network.now)
        network.run(1)
        restart()
        network.run(5)
    camera, recorded = network.cameras[1], [packet for _, _, packet in network.sent]
    assert {m.Reset, m.Welcome, m.Trigger} <= set(map(m.message_type, recorded))
    rejected = camera.rejected
    for packet in recorded:
        network.deliver(1, False, packet)
    assert camera.rejected - rejected == len(recorded) == len(network.sent)
    assert camera.ready


def test_a_rebooted_camera_takes_no_old_welcome():
    network = VirtualSite(cameras=1).join()
    recorded = [packet for _, upward, packet in network.sent if not upward]
    network.host = None
    network.start_camera(1)
    network.run(1)
    for packet in recorded:
        network.deliver(1, False, packet)
    assert network.cameras[1].rejected == len(recorded)


def test_nothing_travels_in_the_clear():
    network = VirtualSite(cameras=1).join()
    network.report(1, b"a private thing")
    network.run(1)
    assert network.contents() == [[b"a private thing"]]
    assert not any(b"private" in packet for _, _, packet in network.sent)


def _any_message(header, body):
    for length in range(len(body), -1, -1):
        try:
            return m.decode(bytes([header]), body[:length])
        except m.Rejected:
            continue
    return m.Welcome()


_EDGES = st.lists(st.sampled_from([0, 0, 0, 1, 17, 49, 127]), min_size=40, max_size=40).map(bytes)
_BODIES = _EDGES | st.binary(min_size=40, max_size=40).map(lambda b: bytes(x & 127 for x in b))


@given(st.lists(st.tuples(st.booleans(), st.integers(32, 48), _BODIES), min_size=20, max_size=60))
def test_nonsense_from_one_who_has_the_key_crashes_neither_side(messages):
    network = VirtualSite(snapshots=True).join()
    network.shown[1] = b"cup"
    network.host.snapshot("c0", network.now)
    for upward, header, body in messages:
        sender = network.cameras[1]._uplink if upward else network.host._peers[1]
        sender.send(_any_message(header, body))
        network.run(0.1)
    network.run(5)
    network.report(2, b"hat", timed=False)
    network.run(0.1)
    assert [b"hat"] in network.contents()
    assert max(len(packet) for _, _, packet in network.sent) <= MAX_DATA
