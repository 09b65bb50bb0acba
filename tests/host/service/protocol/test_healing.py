import hashlib
from dataclasses import replace

import pytest

from ommatid_node.errors import OmmatidError
from ommatid_node.faults import Fault
from ommatid_node.profile import MAX_FILE_BYTES
from ommatid_node.protocol import messages as m
from ommatid_node.protocol import session
from ommatid_node.protocol.camera import MAX_QUEUED
from tests.support.network import NameReader, VirtualSite


def chunks_sent(network):
    return sum(m.message_type(packet) is m.Chunk for _, _, packet in network.sent)


def downloaded(camera):
    return camera.download and camera.download.done


def test_views_made_before_the_host_starts_arrive_with_their_own_time():
    network = VirtualSite(cameras=1)
    network.host = None
    network.run(5)
    network.report(1, b"cup")
    network.run(30)
    network.start_host()
    network.run(7)
    assert network.contents() == [[b"cup"]]
    assert network.sightings[0].time == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize("loss", [0, 0.1])
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_belt_loses_nothing_while_the_host_is_away_for_100_seconds(seed, tracked, loss):
    network = VirtualSite(seed=seed).join()
    rng = network.rng
    network.fate = lambda *_: [rng.uniform(0, 0.02)] * (rng.random() >= loss)
    network.host = None
    shown = [b"%d" % number for number in range(110)]
    for number, name in enumerate(shown):
        for address in network.cameras:
            report = (
                (network.track, address, name, 0.6) if tracked else (network.report, address, name)
            )
            network.at(1.2 * number + rng.uniform(0, 0.2), *report)
    network.run(100)
    network.start_host()
    network.run(60)
    assert sorted(map(set, network.contents()), key=min) == [{name} for name in sorted(shown)]
    if not loss:  # with it, a camera may be back too late to join the oldest sightings
        assert {len(views) for views in network.contents()} == {3}
    assert [camera.dropped for camera in network.cameras.values()] == [0] * 3


def test_views_past_the_queues_size_or_their_lifetime_are_counted():
    network = VirtualSite(cameras=1)
    network.host, camera = None, network.cameras[1]
    for _ in range(m.VIEWS_KEPT + MAX_QUEUED + 18):
        network.report(1, b"cup")
    assert (camera.unconfirmed, camera.dropped) == (m.VIEWS_KEPT + MAX_QUEUED, 18)
    network.run(m.VIEW_LIFETIME + 1)
    network.start_host()
    network.run(10)
    assert network.contents() == []
    assert network.host.statuses()[0].dropped == m.VIEWS_KEPT + MAX_QUEUED + 18


def test_a_restarted_host_gets_no_view_twice_and_every_new_one():
    network = VirtualSite(cameras=1).join()
    network.report(1, b"before")
    network.run(0.05)  # recorded, but not yet confirmed
    network.start_host()
    network.run(0.05)
    network.report(1, b"after")
    network.run(3)
    assert network.contents() == [[b"before"], [b"after"]]


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_each_object_is_stored_once_however_the_host_dies(seed, tracked):
    network = VirtualSite(seed=seed).join()
    rng = network.rng
    network.fate = lambda *_: [rng.uniform(0, 0.02)] * (rng.random() > 0.1)
    shown = [b"%d" % number for number in range(150)]
    for number, name in enumerate(shown):
        for address in network.cameras:
            report = (
                (network.track, address, name, 0.6) if tracked else (network.report, address, name)
            )
            network.at(1.5 * number + rng.uniform(0, 0.2), *report)
    for _ in range(9):
        network.run(rng.choice([1, 16, 20]))  # before all cameras are back, or after
        network.disk_stalls = rng.random() < 0.5
        network.run(rng.uniform(0, 3))
        if not network.disk_stalls and rng.random() < 0.5:
            network.store(network.host.close(network.now))
        network.host, network.disk_stalls = None, False
        network.run(rng.uniform(0, 10))
        network.start_host()
    network.run(150)
    assert sorted(map(set, network.contents()), key=min) == [{name} for name in sorted(shown)]
    assert sum(len(views) == 3 for views in network.contents()) > 0.85 * len(shown)
    assert [(camera.dropped, camera.delivered) for camera in network.cameras.values()] == [
        (0, True)
    ] * 3


def test_a_backlog_waits_for_other_cameras_only_until_they_are_back():
    network = VirtualSite().join()
    network.host = None
    network.track(1, b"cup", 1.0)
    network.run(2)
    network.start_host()
    network.fate = lambda address, *_: [0.005] * (address == 1 or network.host.statuses()[0].views)
    network.run_until(lambda: all(status.up for status in network.host.statuses()))
    network.run(network.settings.deadline + 0.5)
    assert network.contents() == [[b"cup"]]


def test_the_answer_to_a_dead_hosts_trigger_reaches_the_next_host():
    network = VirtualSite().join()
    network.shown, network.disk_stalls = dict.fromkeys(network.cameras, b"cup"), True
    network.host.trigger("s0", network.now)
    network.run(5)
    network.disk_stalls = False
    network.start_host()
    network.run(10)
    assert network.contents() == [[b"cup"] * 3]


def test_views_that_wait_for_the_disk_are_not_sent_again_but_lost_ones_are():
    network = VirtualSite(cameras=1).join()
    network.disk_stalls = True
    network.report(1, b"waits")
    network.fate = lambda *_: []
    network.report(1, b"lost")
    network.fate = lambda *_: [0.005]
    network.run(20)
    assert sum(m.message_type(packet) is m.TimedView for _, _, packet in network.sent) == 3
    assert (network.host.statuses()[0].views, network.cameras[1].unconfirmed) == (2, 2)


@pytest.mark.parametrize("broken", ["classify", "unsure"])
def test_sightings_close_with_their_payloads_whatever_goes_wrong(broken):
    network = VirtualSite().join()
    network.shown, reader = dict.fromkeys(network.cameras, b"cup"), network.host.recognizer

    def classify(sightings):
        answers = [reader.recognize(views) for views in sightings]
        for answer in answers:
            delattr(answer, broken)  # an error either here or where the answer is used
        return answers

    reader.classify = classify
    for _ in range(m.MAX_OPEN_TRIGGERS + 1):
        network.host.trigger("S0", network.now)
        network.run(0.1)
    assert network.contents() == [[b"cup"] * 3] * (m.MAX_OPEN_TRIGGERS + 1)


def test_a_profile_too_big_for_its_link_is_sent_only_when_asked_for():
    network = VirtualSite(cameras=1)
    network.start_host(network.rng.randbytes(40_000), link_rates=[100])
    network.run(10)
    assert chunks_sent(network) == 0
    assert "would take 13 minutes" in network.host.statuses()[0].findings[0]
    network.host.push_profile("c0", network.now)
    network.run_until(lambda: downloaded(network.cameras[1]))


def test_the_largest_profile_can_be_addressed():
    network = VirtualSite(cameras=1)
    profile = network.rng.randbytes(MAX_FILE_BYTES)
    network.start_host(profile)
    start = profile[: 79 * (3 * 65536 - 21)]  # just short of the last page of chunks
    network.cameras[1].resume = (hashlib.sha256(profile).digest()[:16], start)
    network.run_until(lambda: chunks_sent(network) > 100)
    data = network.cameras[1].download.data
    assert len(data) > len(start) + 79 * 80 and profile.startswith(data)


def test_random_restarts_always_heal_and_never_repeat_a_nonce(monkeypatch):
    used = []

    class Recorded:
        def __init__(self, key, tag_bytes):
            self._key, self._cipher = key, real(key, tag_bytes)
            self.decrypt = self._cipher.decrypt

        def encrypt(self, nonce, *rest):
            used.append((self._key, nonce))
            return self._cipher.encrypt(nonce, *rest)

    real = session.AESCCM
    monkeypatch.setattr(session, "AESCCM", Recorded)
    network = VirtualSite()
    rng = network.rng
    for number in range(200):
        network.fate = lambda *_: [rng.uniform(0, 0.5) for _ in range(rng.randrange(3))]
        for _ in range(rng.randint(1, 3)):
            victim = rng.randrange(4)
            network.start_camera(victim) if victim else network.start_host()
            network.run(rng.uniform(0, 1))
        network.fate = lambda *_: [0.005]
        network.run(10)
        network.shown = dict.fromkeys(network.cameras, b"%d" % number)
        network.host.trigger("s0", network.now)
        network.run(0.1)
        assert network.contents()[-1] == [b"%d" % number] * 3
    assert len(set(used)) == len(used) > 5000


def test_a_spent_counter_starts_a_new_session():
    network = VirtualSite(cameras=1).join()
    network.cameras[1]._uplink.session.sent = (1 << 24) - 1
    for name in (b"cup", b"hat"):
        network.report(1, name)
        network.run(5)
    assert network.contents() == [[b"cup"], [b"hat"]]


def test_status_follows_heartbeats_silence_and_goodbyes():
    network = VirtualSite().join()
    network.run(0.3)
    assert [status.up for status in network.host.statuses()] == [True] * 3
    network.cameras[1].set_faults(Fault.CAMERA_MISSING)
    network.cameras.pop(2).close()
    del network.cameras[3]
    network.run(1)
    assert "the camera is missing" in network.host.statuses()[0].findings[0]
    assert [status.up for status in network.host.statuses()] == [True, False, True]
    network.run(7)
    assert [status.up for status in network.host.statuses()] == [True, False, False]


def test_loss_is_measured():
    network = VirtualSite(cameras=1).join()
    network.fate = lambda *_: [0.005] * (network.rng.random() > 0.2)
    for _ in range(1000):
        network.report(1, b"cup")
        network.run(0.2)
    assert network.host.statuses()[0].loss == pytest.approx(0.2, abs=0.04)


def test_a_removed_camera_is_not_heard_and_the_others_go_on():
    network = VirtualSite().join()
    network.host.set_cameras([replace(network.site[0], key=bytes(16)), *network.site[1:]])
    for address in network.cameras:
        network.report(address, b"cup")
    network.run(20)
    assert [[view.camera for view in s.views] for s in network.sightings] == [["c1", "c2"]]


def test_a_new_profile_reaches_every_camera_over_a_bad_link():
    network = VirtualSite().join()
    profile = network.rng.randbytes(20_000)
    rng = network.rng
    network.fate = lambda *_: [rng.uniform(0, 0.03) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    network.host.set_recognizer(NameReader(profile), network.now)
    for camera in network.cameras.values():
        network.run_until(lambda camera=camera: downloaded(camera), patience=300)
        assert camera.download.data == profile
        camera.switch_profile(hashlib.sha256(profile).digest())
    network.join()
    assert all(status.profile_current for status in network.host.statuses())


@pytest.mark.parametrize("victim", ["host", "camera"])
def test_a_push_resumes_after_a_restart(victim):
    network = VirtualSite(cameras=1)
    profile = network.rng.randbytes(79 * 1000)
    network.start_host(profile)
    network.run_until(lambda: chunks_sent(network) > 600)
    if victim == "host":
        network.start_host(profile)
    else:
        download = network.cameras[1].download
        network.start_camera(1)
        network.cameras[1].resume = (download.offer.digest, bytes(download.data))
    network.run_until(lambda: downloaded(network.cameras[1]))
    assert network.cameras[1].download.data == profile
    assert chunks_sent(network) < 1030


def test_a_damaged_start_of_a_download_is_found_and_fetched_again():
    network = VirtualSite(cameras=1)
    profile = network.rng.randbytes(2000)
    network.start_host(profile)
    network.cameras[1].resume = (hashlib.sha256(profile).digest()[:16], bytes(2000))
    network.run_until(lambda: downloaded(network.cameras[1]))
    assert network.cameras[1].download.data == profile


def test_views_under_the_old_profile_are_read_by_the_old_model_or_not_at_all():
    network = VirtualSite().join()
    old = network.host.recognizer.model.profile.digest[:8].hex()
    network.report(1, b"open when the model changes")
    network.run(0.05)
    network.fate = lambda address, upward, packet: [5.0 if packet[:1] == b"\x26" else 0.005]
    network.report(2, b"still on its way when the camera changes")
    network.host.set_recognizer(NameReader(b"second"), network.now)
    network.run_until(lambda: downloaded(network.cameras[2]))
    network.report(2, b"queued")
    network.cameras[2].switch_profile(hashlib.sha256(b"second").digest())
    network.run(20)
    assert network.cameras[2].ready
    assert network.contents() == [[b"open when the model changes"]]
    assert network.sightings[0].profile == old


def test_a_snapshot_crosses_a_bad_link():
    network = VirtualSite(cameras=1, snapshots=True).join()
    camera, jpeg = network.cameras[1], network.rng.randbytes(4000)
    network.fate = lambda *_: [0.005] * (network.rng.random() > 0.2)
    future = network.host.snapshot("c0", network.now)
    network.run_until(lambda: camera.snapshot_request is not None)
    camera.share_snapshot(jpeg)
    network.run_until(future.done)
    assert future.result() == jpeg


def test_the_camera_itself_refuses_snapshots_by_default():
    network = VirtualSite(cameras=1).join()
    with pytest.raises(OmmatidError, match="allows no snapshots"):
        network.host.snapshot("c0", network.now).result(0)
    network.host._peers[1].send(m.Fetch(7))  # as a host that ignores the heartbeat's flag would
    network.run(1)
    assert network.cameras[1].snapshot_request is None
    assert chunks_sent(network) == 0


def test_a_snapshot_from_a_camera_that_dies_fails_in_time():
    network = VirtualSite(cameras=1, snapshots=True).join()
    network.cameras.clear()
    future = network.host.snapshot("c0", network.now)
    network.run(15)
    with pytest.raises(OmmatidError, match="in time"):
        future.result(0)
