"""What every kind of link promises, from factory-fresh radios on."""

import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ommatid_host.emulator import Channel, Emulator
from ommatid_node.links import BROADCAST, HOST, MAX_DATA, Packet, open_link
from tests.support.radios import cable, settings, wait_for, wait_until_up

CAMERA = 0x7E11  # both bytes need escaping


@pytest.fixture(scope="module", params=["serial", "xbee-api-1", "xbee-api-2", "channel"])
def ends(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    paths, port = [folder / "host", folder / "camera"], 0
    with ExitStack() as links, ExitStack() as wiring:

        def plug():
            nonlocal port
            if request.param == "serial":
                wiring.enter_context(cable(*paths))
                return [str(path) for path in paths]
            emulator = wiring.enter_context(Emulator(Channel(), paths, port))
            port = emulator.port
            if request.param == "channel":
                return [emulator.url] * 2
            return [f"xbee:{path}?api={request.param[-1]}" for path in paths]

        urls = plug()
        yield SimpleNamespace(
            host=links.enter_context(open_link(urls[0], settings(HOST))),
            camera=links.enter_context(open_link(urls[1], settings(CAMERA))),
            plug=plug,
            unplug=wiring.close,
        )
        links.close()


@pytest.fixture(autouse=True)
def both_up(ends):
    wait_until_up(ends.host)
    wait_until_up(ends.camera)


def arrives(link):
    packet = link.receive(30)
    return Packet(packet.source, packet.data)


def test_packets_go_both_ways_whole_and_in_order(ends):
    sent = [b"", bytes(range(MAX_DATA)), b"\x7e" * MAX_DATA, b"\x7d\x11\x13", b"+++", b"OK\r"]
    for sender, receiver, source, address in [
        (ends.camera, ends.host, CAMERA, HOST),
        (ends.host, ends.camera, HOST, CAMERA),
    ]:
        for data in sent:
            sender.send(address, data)
        assert [arrives(receiver) for _ in sent] == [Packet(source, data) for data in sent]


def test_broadcasts_arrive_and_packets_for_others_do_not(ends):
    ends.host.send(77, b"for another")
    ends.host.send(BROADCAST, b"for all")
    assert arrives(ends.camera) == Packet(HOST, b"for all")


def test_packets_are_counted(ends):
    sent, received = ends.camera.counters.sent, ends.host.counters.received
    ends.camera.send(HOST, b"one")
    assert arrives(ends.host).data == b"one"
    assert (ends.camera.counters.sent, ends.host.counters.received) == (sent + 1, received + 1)


def test_an_empty_read_times_out(ends):
    assert ends.host.receive(0) is None
    assert ends.host.receive(0.02) is None


def test_it_states_its_packet_size_and_rate(ends):
    assert ends.camera.packet_size == MAX_DATA
    assert ends.camera.rate in (115200 / 10, 115200 / 11)  # with one stop bit, or two


def test_too_much_data_is_refused(ends):
    with pytest.raises(ValueError, match="96 bytes"):
        ends.camera.send(HOST, bytes(MAX_DATA + 1))


def test_threads_may_send_at_once(ends):
    def send(first):
        for number in range(first, first + 5):
            ends.camera.send(HOST, bytes([number]) * 50)

    for first in range(0, 20, 5):
        threading.Thread(target=send, args=(first,)).start()
    assert sorted(arrives(ends.host).data for _ in range(20)) == [
        bytes([number]) * 50 for number in range(20)
    ]


def test_it_heals_after_unplugging(ends):
    ends.unplug()
    wait_for(lambda: not ends.host.up and not ends.camera.up)
    assert ends.camera.finding
    ends.camera.send(HOST, b"stale")
    ends.plug()
    wait_for(lambda: ends.host.up and ends.camera.up)
    ends.camera.send(HOST, b"fresh")
    assert arrives(ends.host).data == b"fresh"
    assert ends.camera.finding is None


def test_closing_sends_what_is_queued_wakes_readers_and_may_be_repeated(ends):
    reader = threading.Thread(target=ends.camera.receive, args=(600,))
    reader.start()
    ends.camera.send(HOST, b"last")
    ends.camera.close()
    ends.camera.close()
    reader.join(30)
    assert not reader.is_alive()
    assert not ends.camera.up
    ends.camera.send(HOST, b"too late")
    assert arrives(ends.host).data == b"last"
