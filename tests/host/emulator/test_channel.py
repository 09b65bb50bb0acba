import io
import itertools
import shutil

import pytest

from ommatid_host.emulator import Channel, Conditions
from ommatid_host.emulator.frames import ack_frame, data_frame, with_fcs
from ommatid_node.errors import OmmatidError
from ommatid_node.links import BROADCAST
from tests.support.radios import dissect, saturate, settings


def network(cameras, conditions=None, **options):
    channel, heard = Channel(conditions, **options), []
    channel.attach(settings(0), heard.append)
    radios = [channel.attach(settings(n + 1), lambda _: None) for n in range(cameras)]
    return channel, radios, heard


def test_frames_match_published_vectors():
    assert with_fcs(b"123456789")[-2:] == b"\x89\x21"
    assert ack_frame(0x6A).hex(" ") == "02 00 6a e4 79"
    assert data_frame(1, 0x3332, 0, 1, b"hi", True).hex() == "6188013233000001006869162d"


@pytest.mark.parametrize(
    ("size", "acked", "unacked"),
    [(16, 34.8, 40.8), (64, 98.2, 109.6), (100, 125.6, 137.4), (116, 134.9, 146.5)],
)
def test_goodput_matches_the_closed_form(size, acked, unacked):
    for ack, kilobits in ((True, acked), (False, unacked)):
        channel, (radio,), heard = network(1)
        saturate(radio, bytes(size), ack)
        channel.run_until(20)
        assert len(heard) * size * 8 / 20 / 1000 == pytest.approx(kilobits, rel=0.01)


def test_retries_follow_from_the_loss_rate():
    channel, (radio,), heard = network(1, Conditions(loss=0.4))
    for number in range(5000):
        channel.at(number / 10, radio.send, 0, number.to_bytes(2))
    channel.run_until(501)
    distinct = len({packet.data for packet in heard})
    assert 1 - distinct / 5000 == pytest.approx(0.4**4, rel=0.25)
    assert radio.counters.undelivered / 5000 == pytest.approx((1 - 0.6**2) ** 4, rel=0.1)
    assert len(heard) > distinct  # a lost acknowledgement brings the packet again


def test_bursts_keep_the_loss_rate_and_have_the_given_length():
    channel, (radio,), heard = network(1, Conditions(loss=0.2, burst=0.2))
    for number in range(40_000):
        channel.at(number / 100, radio.send, 0, number.to_bytes(2), False)
    channel.run_until(401)
    numbers = [int.from_bytes(packet.data) for packet in heard]
    gaps = [b - a - 1 for a, b in itertools.pairwise(numbers) if b - a > 1]
    assert 1 - len(numbers) / 40_000 == pytest.approx(0.2, rel=0.15)
    assert sum(gaps) / len(gaps) / 100 == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize(("hidden", "expected"), [(0, 1 / 8), (1, 1)])
def test_two_senders_collide_in_the_same_slot_or_when_hidden(hidden, expected):
    """Of eight backoff slots they pick the same one time in eight. A frame outlasts all eight."""
    channel, radios, heard = network(2, Conditions(hidden=hidden))
    for number, radio in itertools.product(range(2000), radios):
        channel.at(number / 10, radio.send, 0, bytes(80), False)
    channel.run_until(201)
    assert channel.statistics.collided / 4000 == pytest.approx(expected, rel=0.15)
    assert len(heard) + channel.statistics.collided + channel.statistics.access_failures == 4000


def test_crowded_channel_gives_up_packets_and_stays_below_capacity():
    channel, radios, heard = network(20)
    for radio in radios:
        saturate(radio, bytes(80))
    channel.run_until(3)
    assert channel.statistics.access_failures > 0
    assert 0 < len(heard) < 3 / ((6 + 11 + 80) * 32e-6)


def test_pans_and_channels_are_apart():
    channel, heard = Channel(), []
    for listener in (settings(1), settings(2, pan=9), settings(3, channel=20)):
        channel.attach(listener, lambda _, listener=listener: heard.append(listener.address))
    channel.attach(settings(0), heard.append).send(BROADCAST, b"all")
    channel.run_until(1)
    assert heard == [1]


def test_queue_drops_its_oldest_packets():
    channel, (radio,), heard = network(1)
    for number in range(300):
        radio.send(0, number.to_bytes(2))
    channel.run_until(5)
    assert [int.from_bytes(packet.data) for packet in heard] == [0, *range(44, 300)]
    assert radio.counters.dropped == 43


def capture(seed):
    pcap = io.BytesIO()
    channel, radios, _ = network(6, Conditions(0.2, 0.01, 0.3), seed=seed, pcap=pcap)
    for radio, size in zip(radios, (2, 16, 80, 102, 103, 116), strict=True):
        saturate(radio, b"\x20" * size)
    channel.at(0.1, radios[0].send, BROADCAST, b"\x20all")
    channel.run_until(1)
    return pcap.getvalue(), channel.statistics.frames


def test_a_seed_repeats_its_run():
    assert capture(1) == capture(1) != capture(2)


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_accepts_every_frame(tmp_path):
    data, frames = capture(1)
    (tmp_path / "air.pcap").write_bytes(data)
    rows = dissect(tmp_path / "air.pcap")
    assert len(rows) == frames > 200
    assert set(rows) == {("0x0001", "0x1234", "1", ""), ("0x0002", "", "1", "")}


@pytest.mark.parametrize("wrong", [{"loss": 20}, {"hidden": -1}, {"burst": float("nan")}])
def test_impossible_conditions_are_refused(wrong):
    with pytest.raises(OmmatidError, match=f"{next(iter(wrong))} must be"):
        Conditions(**wrong)
