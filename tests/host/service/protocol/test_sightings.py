from collections import Counter

import pytest

from ommatid_node.errors import OmmatidError
from ommatid_node.links import MAX_DATA
from ommatid_node.protocol import messages as m
from tests.support.network import VirtualSite

ALL = (1, 2, 3)


def show(network, payload, cameras=ALL, **options):
    for address in cameras:
        network.report(address, payload, **options)


def losing(kind, count, only=None):
    """A fate that loses the first `count` packets of a kind."""
    left = [count]

    def fate(address, upward, packet):
        if m.message_type(packet) is kind and only in (None, address) and left[0]:
            left[0] -= 1
            return []
        return [0.005]

    return fate


def test_a_complete_sighting_closes_at_once():
    network = VirtualSite().join()
    captured = network.now
    show(network, b"cup")
    network.run(0.01)
    (sighting,) = network.sightings
    assert [view.camera for view in sighting.views] == ["c0", "c1", "c2"]
    assert (sighting.missing, sighting.trigger) == ((), None)
    assert sighting.time == pytest.approx(captured, abs=0.02)


def test_an_incomplete_sighting_closes_at_its_deadline():
    network = VirtualSite(deadline=1.0).join()
    show(network, b"cup", cameras=(1, 3))
    network.run(0.95)
    assert not network.sightings
    network.run(0.2)
    assert network.sightings[0].missing == ("c1",)


def test_nobody_waits_for_a_camera_that_is_down():
    network = VirtualSite().join()
    del network.cameras[2]
    network.run(8)
    show(network, b"cup", cameras=(1, 3))
    network.run(0.01)
    assert network.contents() == [[b"cup"] * 2]


def test_stations_do_not_mix():
    network = VirtualSite(cameras=6).join()
    show(network, b"cup")
    show(network, b"hat", cameras=(4, 5, 6))
    network.run(0.1)
    assert network.contents() == [[b"cup"] * 3, [b"hat"] * 3]


def test_a_view_of_64_bytes_takes_80_and_longer_ones_span_packets():
    network = VirtualSite(cameras=1).join()
    network.report(1, b"x" * 64)
    assert len(network.sent[-1][2]) == 80
    network.fate = lambda *_: [network.rng.uniform(0, 0.05)]
    payloads = [bytes(network.rng.choices(b"abcdef", k=size)) for size in (79, 80, 158, 1024)]
    for payload in payloads:
        network.run(2)
        network.report(1, payload)
    network.run(2)
    assert network.contents()[1:] == [[payload] for payload in payloads]
    assert max(len(packet) for _, _, packet in network.sent) == MAX_DATA


def test_a_lost_view_is_recalled_before_the_deadline():
    network = VirtualSite().join()
    network.fate = losing(m.TimedView, 2, only=2)
    show(network, b"cup")
    network.run(1.5)
    assert network.contents() == [[b"cup"] * 3]


def test_a_lone_camera_sends_a_lost_view_again():
    network = VirtualSite(cameras=1).join()
    network.fate = losing(m.TimedView, 1)
    captured = network.now
    network.report(1, b"cup")
    network.run(5)
    assert network.contents() == [[b"cup"]]
    assert network.sightings[0].time == pytest.approx(captured, abs=0.02)


def test_a_view_that_is_held_up_does_not_join_the_next_object():
    network = VirtualSite(deadline=0.5).join()
    network.fate = lambda address, upward, _: [3.0 if address == 2 and upward else 0.005]
    show(network, b"cup")
    network.run(3.0)
    show(network, b"hat")  # just as the second camera's cup arrives
    network.run(10)
    assert network.contents() == [[b"cup"] * 2, [b"hat"] * 2]
    assert network.host.statuses()[1].late == 2


def test_views_stand_alone_when_the_link_is_too_slow_to_time_them():
    network = VirtualSite()
    network.fate = lambda address, upward, _: [2.0 if address == 2 and not upward else 0.005]
    network.join()
    for name in (b"cup", b"hat", b"pen"):
        show(network, name)
        network.run(1.0)
    network.run(10)
    assert all(len(set(views)) == 1 for views in network.contents())
    assert sorted(map(len, network.contents())) == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("seed", range(4))
def test_lost_duplicated_late_and_reordered_views_never_join_the_wrong_sighting(seed):
    network = VirtualSite(cameras=6, seed=seed).join()
    rng = network.rng
    network.fate = lambda *_: [
        rng.choice([0.005, 0.005, 0.05, rng.uniform(0, 1), rng.uniform(0, 20)])
        for _ in range(rng.choice([0, 1, 1, 2, 3]))
    ]
    for number in range(700):  # long enough for view numbers and stamps to wrap
        for address in network.cameras:
            payload = b"%d at %d" % (number, (address - 1) // 3)
            network.at(rng.uniform(0, 0.1), network.report, address, payload)
        network.run(1.1)
    network.run(60)
    assert all(len(set(views)) == 1 for views in network.contents())
    seen = Counter((v.camera, v.payloads[0]) for s in network.sightings for v in s.views)
    assert set(seen.values()) == {1}
    assert len({payload for _, payload in seen}) > 0.99 * 1400


@pytest.mark.parametrize("lost", [m.Trigger, m.TriggeredView])
def test_a_trigger_survives_loss_and_captures_once(lost):
    network = VirtualSite().join()
    network.shown = dict.fromkeys(ALL, b"cup")
    network.fate = losing(lost, 2, only=3)
    number = network.host.trigger("s0", network.now)
    network.run(0.1)
    if lost is m.TriggeredView:
        network.shown[3] = b"gone"
    network.run(1.5)
    assert network.contents() == [[b"cup"] * 3]
    assert network.sightings[0].trigger == number


def test_an_overtaken_trigger_does_not_capture_the_next_object():
    network = VirtualSite().join()
    network.shown = dict.fromkeys(ALL, b"cup")
    network.fate = lambda address, *_: [0.6 if address == 2 else 0.005]
    network.host.trigger("s0", network.now)
    network.run(0.1)
    network.fate = lambda *_: [0.005]
    network.shown = dict.fromkeys(ALL, b"hat")
    network.host.trigger("s0", network.now)
    network.run(5)
    assert network.contents() == [[b"hat"] * 3, [b"cup"] * 2]


def test_a_trigger_that_nobody_answers_still_gives_a_sighting():
    network = VirtualSite().join()
    network.cameras.clear()
    network.host.trigger("s0", network.now)
    network.run(3)
    (sighting,) = network.sightings
    assert (sighting.views, sighting.best, sighting.missing) == ((), None, ("c0", "c1", "c2"))


def test_triggers_are_refused_for_unknown_stations_and_past_the_limit():
    network = VirtualSite().join()
    with pytest.raises(OmmatidError, match="no station named 'yard'"):
        network.host.trigger("yard", network.now)
    with pytest.raises(OmmatidError, match="still open"):
        for _ in range(m.MAX_OPEN_TRIGGERS + 1):
            network.host.trigger("s0", network.now)


def test_only_an_inexact_view_is_refined_and_only_until_it_is_exact():
    network = VirtualSite().join()
    network.fate = losing(m.Refinement, 1)
    network.report(2, b"cup?", refine=lambda round: b"1?" if round == 1 else b"2")
    show(network, b"cup~", cameras=(1, 3))
    network.run(1)
    assert [view.payloads for view in network.sightings[0].views] == [
        (b"cup~",),
        (b"cup?", b"1?", b"2"),
        (b"cup~",),
    ]


def test_a_view_that_stays_inexact_is_answered_and_says_so():
    network = VirtualSite(cameras=1).join()
    network.report(1, b"cup?", refine=lambda round: b"?")
    network.run(1)
    (view,) = network.sightings[0].views
    assert (len(view.payloads), view.exact) == (4, False)


def test_a_camera_that_dies_before_refining_delays_the_answer_once():
    network = VirtualSite(cameras=1).join()
    network.report(1, b"cup?")
    network.cameras.clear()
    network.run(2.2)
    assert network.contents() == [[b"cup?"]]


@pytest.mark.parametrize(("opening", "size", "refined"), [("full", 64, 0), ("small", 30, 1)])
def test_doubt_asks_for_more_only_after_a_small_opening(opening, size, refined):
    network = VirtualSite(opening=opening).join()
    assert network.cameras[1].opening == size
    show(network, b"cup~")
    network.run(1)
    assert sum(len(view.payloads) - 1 for view in network.sightings[0].views) == refined


def test_a_malformed_view_spoils_no_other():
    network = VirtualSite().join()
    network.report(1, b"bad")
    show(network, b"cup", cameras=(2, 3))
    network.run(0.1)
    assert network.contents() == [[b"cup"] * 2]
    assert network.host.statuses()[0].rejected == 1
