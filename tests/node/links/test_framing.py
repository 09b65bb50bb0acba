import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.links import BROADCAST, MAX_DATA, Counters, Packet, plain, xbee_frames
from ommatid_node.links.xbee_frames import FrameReader
from tests.support.radios import damaged

awkward = st.lists(st.sampled_from(b"\x7e\x7d\x11\x13\x5e\x5d\x00\xff"), max_size=MAX_DATA)
data = st.binary(max_size=MAX_DATA) | awkward.map(bytes)
modes = pytest.mark.parametrize("escaped", [False, True], ids=["api1", "api2"])


def plain_reader(counters=None):
    return plain.PlainDriver(0, 115200, counters or Counters())


def test_plain_frame_is_as_documented():
    assert plain.frame(0, 1, b"\x7e").hex(" ") == "7e 00 00 01 00 7d 5e 7d 31 c1 5d 70 7e"


@given(st.lists(data, max_size=5), st.integers(1, 300))
def test_plain_frames_survive_any_chunking(sent, size):
    stream = b"".join(plain.frame(0, 0x7E7D, item) for item in sent)
    reader = plain_reader()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [p for chunk in chunks for p in reader.advance(chunk, 0)] == [
        Packet(0x7E7D, item) for item in sent
    ]


def test_plain_reader_takes_only_its_own_and_broadcast_frames():
    stream = plain.frame(5, 1, b"a") + plain.frame(0, 1, b"b") + plain.frame(BROADCAST, 1, b"c")
    assert [packet.data for packet in plain_reader().advance(stream, 0)] == [b"b", b"c"]


def test_plain_reader_accepts_no_damage_and_reads_the_next_frame():
    rng, counters = random.Random(1), Counters()
    reader = plain_reader(counters)
    for _ in range(5000):
        first, second = rng.randbytes(rng.randint(0, MAX_DATA)), rng.randbytes(20)
        stream = damaged(plain.frame(0, 1, first), rng) + plain.frame(0, 2, second)
        # A frame that lost only its closing flag is still whole.
        assert [p for p in reader.advance(stream, 0) if p != Packet(1, first)] == [
            Packet(2, second)
        ]
    assert counters.damaged > 4500


def test_readers_keep_little_of_an_endless_frame():
    line, radio = plain_reader(), FrameReader(True, Counters())
    for chunk in [b"\x7e\x00\x50"] + [b"\x7d" * 4096] * 50:
        assert line.advance(chunk, 0) == radio.feed(chunk) == []
        assert len(line._unfinished) < 400
        assert len(radio.unfinished) < 400


def test_xbee_frames_match_known_vectors():
    body = bytes.fromhex("01 01 00 00 00 7E 11")
    assert xbee_frames.frame(body, False) == bytes.fromhex("7E 00 07 01 01 00 00 00 7E 11 6E")
    assert xbee_frames.frame(body, True) == bytes.fromhex("7E 00 07 01 01 00 00 00 7D 5E 7D 31 6E")


@modes
@pytest.mark.parametrize("special", [0x7E, 0x7D, 0x11, 0x13])
def test_escapes_in_length_body_and_checksum_split_at_every_byte(escaped, special):
    body = b"\x81" + bytes([special]) * (special - 2)
    body += bytes([(0xFF - special - sum(body)) & 0xFF])
    bare = xbee_frames.frame(body, False)
    assert bare[2] == bare[-1] == special
    stream = xbee_frames.frame(body, escaped) * 2
    for cut in range(len(stream) + 1):
        counters = Counters()
        reader = FrameReader(escaped, counters)
        assert reader.feed(stream[:cut]) + reader.feed(stream[cut:]) == [body, body]
        assert counters.damaged == 0


@modes
@given(st.lists(st.binary(max_size=300) | awkward.map(bytes), max_size=6))
def test_xbee_reader_does_not_depend_on_chunking(escaped, noise):
    stream = xbee_frames.frame(b"\x8a\x00", escaped).join(noise)
    whole = FrameReader(escaped, Counters()).feed(stream, line_idle=True)
    reader = FrameReader(escaped, Counters())
    single = [body for byte in stream for body in reader.feed(bytes([byte]))]
    assert single + reader.feed(b"", line_idle=True) == whole


@pytest.mark.parametrize(("escaped", "allowed_losses"), [(True, 0), (False, 25)])
def test_xbee_reader_finds_the_frame_after_a_damaged_one(escaped, allowed_losses):
    """In mode 1, one cut-off frame in 256 passes the checksum together with what follows it."""
    rng, reader, losses = random.Random(2), FrameReader(escaped, Counters()), 0
    for _ in range(5000):
        first, second = (b"\x81" + rng.randbytes(rng.randint(4, 99)) for _ in range(2))
        stream = damaged(xbee_frames.frame(first, escaped), rng) + xbee_frames.frame(
            second, escaped
        )
        losses += second not in reader.feed(stream, line_idle=not escaped)
    assert losses <= allowed_losses


@modes
@given(payload=data, address=st.integers(0, 0xFFFD))
def test_digi_xbee_reads_our_frames_and_we_read_its(escaped, payload, address):
    pytest.importorskip("digi.xbee")
    from digi.xbee.models.address import XBee16BitAddress
    from digi.xbee.models.mode import OperatingMode
    from digi.xbee.packets import base, raw

    from ommatid_node.links.xbee import XBeeDriver
    from tests.support.radios import settings

    driver = XBeeDriver(settings(0), 115200, 2, Counters(), 0)
    driver._reader.escaped = escaped
    driver.send(address, payload, 0)
    ours = base.XBeePacket.unescape_data(driver.output) if escaped else driver.output
    parsed = raw.TX16Packet.create_packet(ours, OperatingMode.API_MODE)
    assert int.from_bytes(parsed.x16bit_dest_addr.address) == address
    assert (parsed.rf_data or b"", parsed.transmit_options) == (payload, 0)

    driver.ready = True
    source = XBee16BitAddress(bytearray(address.to_bytes(2)))
    theirs = raw.RX16Packet(source, 72, 0, bytearray(payload)).output(escaped)
    assert driver.advance(bytes(theirs), 0) == [Packet(address, payload, -72)]
