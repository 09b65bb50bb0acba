"""The XBee driver against the emulated module, in virtual time."""

import math
import random

import pytest

from ommatid_host.emulator import Channel, module
from ommatid_host.emulator.module import XBeeModule
from ommatid_node.faults import DeviceError, Fault
from ommatid_node.links import Counters, Packet
from ommatid_node.links.xbee import XBeeDriver
from ommatid_node.links.xbee_frames import BAUDS, frame
from tests.support.radios import damaged, settings


class Bench:
    """A driver wired to a module, and a second radio that hears what they send."""

    def __init__(self, **saved):
        self.channel, self.counters = Channel(), Counters()
        self.heard, self.received, self.inbox = [], [], b""
        self.connected = True
        self.peer = self.channel.attach(settings(0), self.heard.append)
        self.start_driver()
        self.module = XBeeModule(self.channel, self.from_module)
        self.module.saved |= saved
        self.module.power_cycle()

    def start_driver(self, api=2):
        self.driver = XBeeDriver(settings(7), 115200, api, self.counters, self.channel.now)

    def on_wire(self, data):
        return data if self.driver.baud == self.module.baud else bytes(len(data))

    def from_module(self, data):
        self.inbox += self.on_wire(data) * self.connected

    def run(self, seconds, until=lambda: False):
        channel, driver, end = self.channel, self.driver, self.channel.now + seconds
        while channel.now < end and not until():
            data, self.inbox = self.inbox, b""
            self.received += driver.advance(data, channel.now)
            if driver.output and self.connected:
                self.module.feed(self.on_wire(bytes(driver.output)))
            driver.output.clear()
            assert driver.deadline > channel.now
            next_time = channel.now + 0.001 if self.inbox else math.inf
            channel.run_until(min(next_time, driver.deadline, channel.next_event, end))

    def comes_up_within(self, seconds):
        self.run(seconds, lambda: self.driver.ready)
        if not self.driver.ready:
            return False
        self.driver.send(0, b"up", self.channel.now)
        self.run(0.1)
        self.peer.send(7, b"\x7edown")
        self.run(0.1)
        return (self.heard[-1:], self.received[-1:]) == (
            [Packet(7, b"up", -60)],
            [Packet(0, b"\x7edown", -60)],
        )


def test_factory_fresh_module_is_set_up_and_written_once():
    bench = Bench()
    assert bench.comes_up_within(3)
    wanted = {"ID": 0x1234, "CH": 15, "MY": 7, "AP": 2, "BD": 7, "MM": 2, "RN": 3}
    assert bench.module.saved.items() >= wanted.items()
    written = bench.module.saved
    bench.start_driver()
    assert bench.comes_up_within(0.1)
    assert bench.module.saved is written  # each WR makes a new one


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("rate", range(len(BAUDS)))
@pytest.mark.parametrize("api", [1, 2])
def test_module_is_found_at_any_rate_and_mode(rate, mode, api):
    bench = Bench(BD=rate, AP=mode, EE=1, CE=1)
    bench.start_driver(api)
    assert bench.comes_up_within(70)
    assert bench.module.saved.items() >= {"AP": api, "EE": 0, "CE": 0}.items()


def test_xbee_3_is_switched_to_the_frames_that_we_read(monkeypatch):
    monkeypatch.setitem(module._SETTINGS, "AO", (0, range(3)))
    bench = Bench()
    assert bench.comes_up_within(3)
    assert bench.module.saved["AO"] == 2


@pytest.mark.parametrize("moment", [0.2, 1, 1.5, *(2.51 + step / 500 for step in range(30))])
def test_restart_at_any_moment_of_the_set_up(moment):
    bench = Bench()
    bench.run(moment)
    bench.channel.run_until(bench.channel.now + 2)
    bench.start_driver()
    assert bench.comes_up_within(10)


def test_module_that_restarts_or_is_swapped_is_set_up_again():
    bench = Bench()
    factory = dict(bench.module.saved)
    assert bench.comes_up_within(3)
    for saved in (bench.module.saved | {"MY": 9}, factory):
        bench.module.saved = saved
        bench.module.power_cycle()
        bench.run(5, lambda: not bench.driver.ready)
        assert not bench.driver.ready
        assert bench.comes_up_within(3)


def test_silence_is_reported_and_outlasted():
    bench = Bench()
    bench.connected = False
    bench.run(100)
    assert bench.driver.finding.fault == Fault.RADIO_SILENT
    bench.connected = True
    assert bench.comes_up_within(15)
    assert bench.driver.finding is None


def test_other_firmware_is_named_and_left_unwritten(monkeypatch):
    bench = Bench()
    factory = bench.module.saved
    monkeypatch.delitem(module._SETTINGS, "MM")
    with pytest.raises(DeviceError, match=r"MM=2.*802\.15\.4 firmware"):
        bench.run(10)
    assert bench.module.saved is factory


def test_lost_status_holds_up_sending_only_briefly():
    bench = Bench()
    assert bench.comes_up_within(3)
    bench.connected, before = False, bench.counters.damaged
    bench.driver.send(0, b"x", bench.channel.now)
    assert not bench.driver.can_send
    bench.run(0.35)
    assert bench.driver.can_send
    assert bench.counters.damaged == before + 1


def test_unacknowledged_packets_are_counted():
    bench = Bench()
    assert bench.comes_up_within(3)
    bench.driver.send(99, b"nobody", bench.channel.now)
    bench.run(0.1)
    assert bench.counters.undelivered == 1


def test_mode_1_frame_behind_a_cut_off_one_arrives_when_the_line_rests():
    bench = Bench()
    bench.start_driver(api=1)
    assert bench.comes_up_within(3)
    bench.inbox = frame(bytes(100), False)[:9] + frame(b"\x81\x00\x00\x30\x00hi", False)
    bench.run(0.15)
    assert bench.received[-1] == Packet(0, b"hi", -48)


@pytest.mark.parametrize("seed", range(10))
def test_driver_and_module_outlast_noise(seed):
    rng, bench = random.Random(seed), Bench()
    for _ in range(300):
        kind = rng.choice(b"\x01\x08\x09\x81\x88\x89\x8a")
        whole = frame(bytes([kind]) + rng.randbytes(rng.randrange(8)), rng.random() < 0.5)
        noise = rng.choice([whole, damaged(whole, rng), b"+++", b"AT" + rng.randbytes(4) + b"\r"])
        if rng.random() < 0.5:
            bench.inbox += noise
        else:
            bench.module.feed(noise)
        bench.run(rng.choice([0.001, 0.01, 1.2]))
    bench.run(20)
    assert bench.comes_up_within(20)


def test_command_mode_needs_silence_on_both_sides():
    channel, output = Channel(), []
    radio = XBeeModule(channel, output.append)
    for time, data in [(0, b"x"), (0.5, b"+++"), (3, b"+++"), (3.5, b"x"), (6, b"+"), (6.1, b"++")]:
        channel.run_until(time)
        radio.feed(data)
    assert output == []
    channel.run_until(7.2)
    radio.feed(b"ATID\rATCH1F,ZZ,MY 2A\r")
    assert output == [b"OK\r", b"3332\r", b"ERROR\r", b"ERROR\r", b"OK\r"]
