import os
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.errors import OmmatidError
from ommatid_node.faults import DeviceError, Fault
from ommatid_node.links import Packet, RadioSettings, link, link_at, open_link, plain
from ommatid_node.links.plain import PlainLink
from ommatid_node.links.port import default_port
from ommatid_node.links.url import PortAddress
from ommatid_node.links.xbee import XBeeLink
from tests.support.radios import pty_at, settings, wait_for, wait_until_up

BY_PATH = "/dev/serial/by-path/pci-0000:00:14.0-usb-0:1:1.0-port0"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/dev/ttyUSB0", (PlainLink, PortAddress("/dev/ttyUSB0"))),
        (" serial:///dev/ttyS0?baud=921600 ", (PlainLink, PortAddress("/dev/ttyS0", 921600))),
        (BY_PATH, (PlainLink, PortAddress(BY_PATH))),
        ("xbee:auto", (XBeeLink, PortAddress("auto"))),
        ("xbee", (XBeeLink, PortAddress("auto"))),
        (
            "XBee:///dev/serial0?api=1&rtscts=1",
            (XBeeLink, PortAddress("/dev/serial0", 115200, 1, 1)),
        ),
        ("channel://127.0.0.1:9750", (XBeeLink, PortAddress("socket://127.0.0.1:9750"))),
        (
            "xbee:rfc2217://localhost:7000?ign_set_control&baud=9600",
            (XBeeLink, PortAddress("rfc2217://localhost:7000?ign_set_control", 9600)),
        ),
    ],
)
def test_urls(url, expected):
    found = link_at(url)
    assert isinstance(found, expected[0]) and found.address == expected[1]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "is not a link"),
        ("zigbee:/dev/ttyUSB0", "is not a link"),
        ("channel://127.0.0.1", "is not a link"),
        ("socket://127.0.0.1:99999", "is not a link"),
        ("xbee:/dev/ttyS0?baud=100000", "baud must be"),
        ("xbee:/dev/ttyS0?api=3", "api must be"),
        ("/dev/ttyS0?baudrate=9600", "'baudrate' is not one of baud"),
    ],
)
def test_bad_urls_name_the_mistake(url, message):
    with pytest.raises(OmmatidError, match=message):
        link_at(url)


@given(
    st.lists(st.sampled_from([*"?&=:/[]", "xbee:", "socket://", "baud=", "9"]) | st.text("aé٣\0 %"))
)
def test_any_url_parses_or_is_refused(parts):
    try:
        assert link_at("".join(parts)).address.port
    except OmmatidError as error:
        assert "link" in str(error)


def test_radio_settings_are_checked():
    with pytest.raises(OmmatidError, match="channel must be 11 to 26, not 6"):
        RadioSettings(1, 6, 1)


def board(root, model, *devices):
    for name in ("proc/device-tree/model", *(f"dev/{device}" for device in devices)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(model + "\0")
    return root


@pytest.mark.parametrize(
    ("model", "devices", "expected"),
    [
        ("Raspberry Pi 5 Model B Rev 1.0", ["serial0", "ttyAMA0"], "ttyAMA0"),
        ("Raspberry Pi 4 Model B Rev 1.4", ["serial0", "ttyAMA0"], "serial0"),
        ("Raspberry Pi 3 Model B", ["ttyS1", "ttyAMA0"], "ttyS1"),
        ("Raspberry Pi 3 Model B", ["serial0", "ommatid-radio"], "ommatid-radio"),
        ("A laptop", ["ttyS1", "serial/by-id/usb-FTDI"], "serial/by-id/usb-FTDI"),
    ],
)
def test_default_port_follows_the_board(tmp_path, model, devices, expected):
    assert default_port(board(tmp_path, model, *devices)) == str(tmp_path / "dev" / expected)


@pytest.mark.parametrize(
    ("model", "devices", "fix"),
    [
        ("Raspberry Pi 5 Model B Rev 1.0", ["serial0"], "dtoverlay=uart0-pi5"),
        ("Raspberry Pi Zero 2 W", ["ttyAMA0"], "enable_uart=1"),
        ("A laptop", ["serial/by-id/a", "serial/by-id/b"], "name one of .*/a, .*/b"),
    ],
)
def test_no_default_port_names_the_fix(tmp_path, model, devices, fix):
    with pytest.raises(DeviceError, match=fix):
        default_port(board(tmp_path, model, *devices))


def test_missing_port_gives_one_line_and_is_waited_for(tmp_path, caplog):
    with open_link(str(tmp_path / "port"), settings(0)) as waiting:
        wait_for(lambda: waiting.finding)
        assert re.search(r"port is missing \(.*/port: No such file", str(waiting.finding))
        time.sleep(0.4)  # for it to try again
        waiting.send(1, b"lost")
        assert waiting.counters.dropped == 1
        assert len([r for r in caplog.records if r.levelname == "WARNING"]) == 1
        with pty_at(tmp_path / "port") as far:
            wait_until_up(waiting)
            os.write(far, b"\xff\x00" + plain.frame(0, 1, b"after junk"))
            assert waiting.receive(30) == Packet(1, b"after junk")


def test_a_file_is_not_a_port(tmp_path):
    (tmp_path / "notes").write_text("keep me")
    with open_link(f"xbee:{tmp_path}/notes", settings(0)) as wrong:
        assert "is not a serial port" in str(wait_for(lambda: wrong.finding))
    assert (tmp_path / "notes").read_text() == "keep me"


def test_port_is_locked(tmp_path):
    url = str(tmp_path / "port")
    with pty_at(tmp_path / "port"), open_link(url, settings(0)) as first:
        wait_until_up(first)
        with open_link(url, settings(0)) as second:
            assert wait_for(lambda: second.finding).fault == Fault.PORT_BUSY
            first.close()
            wait_until_up(second)


def test_slow_reader_loses_the_oldest_packets(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "RECEIVE_QUEUE", 10)
    with pty_at(tmp_path / "port") as far, open_link(str(tmp_path / "port"), settings(0)) as slow:
        wait_until_up(slow)
        os.write(far, b"".join(plain.frame(0, 1, bytes([number])) for number in range(25)))
        wait_for(lambda: slow.counters.received == 25)
        assert [slow.receive(1).data[0] for _ in range(10)] == list(range(15, 25))
        assert slow.counters.dropped == 15


def test_port_that_takes_no_bytes_blocks_nobody_and_is_reopened(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("ommatid_node.links.port._STUCK_AFTER", 0.2)
    with pty_at(tmp_path / "port"), open_link(str(tmp_path / "port"), settings(0)) as stuck:
        wait_until_up(stuck)

        def flood():
            for _ in range(300):
                stuck.send(1, bytes(95))
            return "takes no bytes" in caplog.text

        wait_for(flood)
        assert stuck.counters.dropped > 0


def test_pyserial_url_without_a_descriptor():
    with open_link("loop://", settings(1)) as looped:
        wait_until_up(looped)
        looped.send(1, b"echo")
        assert looped.receive(30) == Packet(1, b"echo")
