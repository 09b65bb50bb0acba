"""Tracked views. Payloads name the very object, so a wrong fusion shows."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.protocol import messages as m
from ommatid_node.protocol.stays import Stay
from tests.support.network import VirtualSite


def run_belt(network, names, delays, period=1.0, jitter=0.0, missed=0.0):
    """Each camera has each object in view for two seconds, `delays` after the first does."""
    rng = network.rng
    for number, name in enumerate(names):
        start = number * period + rng.uniform(0, jitter)
        for address, delay in enumerate(delays, 1):
            if rng.random() >= missed:
                stay = 2.3 + rng.uniform(-0.1, 0.1)
                network.at(start + delay + 2.3, network.track, address, name, stay, 0.3)
    network.run(len(names) * period + 15)
    assert all(len(set(views)) == 1 for views in network.contents()), "two objects were fused"
    return Counter(views[0] for views in network.contents())


@given(st.floats(0, 1e7), st.floats(0, 30), st.none() | st.floats(0, 19), st.floats(1, 600))
def test_a_stay_survives_its_three_bytes(captured, before, after, age):
    left = None if after is None else captured + after
    got = Stay.from_bytes(Stay(captured - before, captured, left).to_bytes(), captured + age)
    assert got.captured == pytest.approx(captured, abs=0.021)
    assert got.captured - got.entered == pytest.approx(before, abs=0.05 + 0.03 * before)
    assert not got.is_instant and (got.left is None) == (left is None)
    assert left is None or got.left - got.captured == pytest.approx(after, abs=0.08 + 0.15 * after)


def test_a_tracked_view_of_64_bytes_takes_80_and_a_lone_camera_is_answered_at_once():
    network = VirtualSite(cameras=1).join()
    network.track(1, b"x" * 64, 1.0)
    assert len(network.sent[-1][2]) == 80
    network.track(1, b"y" * 1024, 1.0)
    network.run(0.01)
    assert network.contents() == [[b"x" * 64], [b"y" * 1024]]


@pytest.mark.parametrize("name", [b"object %d", b"stranger %d"])
@pytest.mark.parametrize(("stay", "gap"), [(2.2, 2.5), (1.0, 2.5), (2.2, 10), (1.0, 10)])
def test_a_camera_that_sees_it_rest_later_joins_the_same_sighting(name, stay, gap):
    """Whether that camera saw it come in with the others, or only that much later."""
    network = VirtualSite().join()
    for number in range(6):
        network.track(1, name % number, 1.0)
        network.track(3, name % number, 1.1)
        network.at(1.2, network.track, 2, name % number, stay)
        network.run(gap)
    assert network.contents() == [[name % number] * 3 for number in range(6)]


def test_a_view_long_after_the_deadline_makes_no_second_sighting():
    network = VirtualSite(cameras=2).join()
    network.track(1, b"cup", 1.0)
    network.at(9, network.track, 2, b"cup", 10.0)
    network.run(15)
    assert (network.contents(), network.host.statuses()[1].late) == ([[b"cup"]], 1)
    assert network.cameras[2].delivered


def test_equal_objects_further_apart_than_any_delay_are_not_fused():
    network = VirtualSite(cameras=2).join()
    for _ in range(4):  # each camera misses what the other sees
        for address in (1, 2):
            network.track(address, b"cup", 0.8)
            network.run(5.5 if address == 1 else 20)
    assert network.contents() == [[b"cup"]] * 8


def test_objects_side_by_side_are_told_apart_in_whatever_order_they_are_reported():
    network = VirtualSite(cameras=2).join()
    for address, name in ((1, b"cup"), (2, b"hat"), (2, b"cup"), (1, b"hat")):
        network.track(address, name, 1.0)
        network.run(0.05)
    assert network.contents() == [[b"cup"] * 2, [b"hat"] * 2]


def test_strangers_side_by_side_are_not_guessed_at():
    network = VirtualSite(cameras=2).join()
    for address, name in ((1, b"stranger a"), (1, b"stranger b"), (2, b"stranger b")):
        network.track(address, name, 1.0)
    network.run(5)
    assert list(map(len, network.contents())) == [1, 1, 1]


@pytest.mark.parametrize("missed", [0, 0.1])
@pytest.mark.parametrize("delays", [(0, 0, 0), (0, 1, 2), (1.5, 0, 0.5), (4.4, 2.6, 0)])
def test_a_belt_gives_one_sighting_an_object_whatever_the_cameras_delays(delays, missed):
    network = VirtualSite().join()
    counts = run_belt(network, [b"%d" % number for number in range(60)], delays, missed=missed)
    assert sum(counts.values()) <= len(counts) + 2  # while the delays are learnt
    assert missed or all(len(views) == 3 for views in network.contents()[6:])


def test_delays_learnt_from_known_objects_place_strangers_and_follow_the_belts_speed():
    network = VirtualSite().join()
    for run, delays in enumerate([(0, 1, 2), (0, 1.6, 3.2)]):
        network.sightings.clear()
        names = [b"%s %d" % (b"stranger" if n > 20 and n % 4 else b"known", n) for n in range(50)]
        counts = run_belt(network, names, delays)
        assert {counts[name] for name in names[16 * run :]} == {1}


def test_equal_parts_are_each_counted_once():
    network = VirtualSite().join()
    counts = run_belt(network, [b"bolt"] * 100, (0, 0.7, 1.9), jitter=0.3)
    assert 100 <= counts[b"bolt"] <= 102


def test_an_unsure_answer_gets_one_more_frame_from_each_camera_that_has_one():
    network = VirtualSite().join()
    network.frames, lost = {1: b"cup~", 2: b"cup, closer~"}, [m.Further, m.FurtherView]

    def fate(address, upward, packet):
        if (kind := m.message_type(packet)) in lost:
            lost.remove(kind)
            return []
        return [0.005]

    network.fate = fate
    for address in network.cameras:
        network.track(address, b"cup~", 1.0, track=address)
    network.run(1)
    (sighting,) = network.sightings
    assert [view.camera for view in sighting.views] == ["c0", "c0", "c1", "c1", "c2"]
    assert sighting.views[3].payloads == (b"cup, closer~",)


@pytest.mark.parametrize("payload", [b"cup", b"stranger"])
def test_no_frame_is_asked_for_that_could_not_change_the_answer(payload):
    network = VirtualSite(cameras=1).join()
    network.frames = {1: b"more"}
    network.track(1, payload, 1.0, track=1)
    network.run(1)
    assert network.contents() == [[payload]]


def test_a_further_frame_that_cannot_be_read_is_left_out():
    network = VirtualSite(cameras=1).join()
    network.frames = {1: b"bad"}
    network.track(1, b"cup~", 1.0, track=1)
    network.run(3)
    assert network.contents() == [[b"cup~"]]
    assert network.cameras[1].delivered
