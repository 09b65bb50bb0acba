import shutil
import subprocess
import sys
from contextlib import closing

import pytest
import serial
from digi.xbee.devices import Raw802Device
from digi.xbee.models.address import XBee16BitAddress

from ommatid_host.emulator import Channel, Emulator
from ommatid_node.errors import OmmatidError
from ommatid_node.links import open_link
from tests.support.radios import dissect, settings, wait_until_up


def test_digis_own_library_talks_to_our_driver_through_the_emulator(tmp_path):
    with (
        Emulator(Channel(), [tmp_path / "digi"], port=0) as emulator,
        open_link(emulator.url, settings(0)) as host,
    ):
        with open_link(f"xbee:{tmp_path}/digi", settings(5)) as setting_up:
            wait_until_up(setting_up)
        wait_until_up(host)
        with closing(Raw802Device(str(tmp_path / "digi"), 115200)) as device:
            device.set_sync_ops_timeout(3)  # it sleeps this long if a reply beats its wait
            device.open()
            address = XBee16BitAddress.from_bytes(0, 0)
            assert (str(device.get_16bit_addr()), device.get_pan_id()) == ("0005", b"\x12\x34")
            device.send_data_16(address, bytearray(b"\x7eup"))
            packet = host.receive(30)
            assert (packet.source, packet.data) == (5, b"\x7eup")
            device.set_sync_ops_timeout(0.1)  # its reader first asks the sender's name, in vain
            host.send(5, b"\x11down")
            assert device.read_data(30).data == b"\x11down"


def test_a_pty_at_the_wrong_rate_gets_no_answer(tmp_path):
    path = tmp_path / "radio"
    with Emulator(Channel(), [path]), serial.Serial(str(path), 115200, timeout=1.3) as port:
        port.write(b"+++")
        assert port.read(3) == b""


def test_paths_and_ports_in_use_are_left_alone(tmp_path):
    (tmp_path / "notes").write_text("keep me")
    with Emulator(Channel(), [tmp_path / "radio"], port=0) as first:
        for paths, port, message in [
            ([tmp_path / "new", tmp_path / "notes"], None, "notes exists already"),
            ([tmp_path / "radio"], None, "radio exists already"),
            ([], first.port, "already in use"),
        ]:
            with pytest.raises(OmmatidError, match=message), Emulator(Channel(), paths, port):
                pass
        assert (tmp_path / "radio").is_char_device()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["keep me"]


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_command_keeps_its_paths_across_a_kill_and_writes_a_clean_capture(tmp_path):
    radio, pcap = tmp_path / "radio", tmp_path / "air.pcap"
    command = [sys.executable, "-m", "ommatid_host", "channel", "--port=0"]
    command += [f"--pty={radio}", f"--pcap={pcap}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == f"xbee:{radio}\n"
        first.kill()
    assert radio.is_symlink()
    assert not radio.exists()  # so that nobody opens a stranger's terminal

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as second:
        try:
            with (
                open_link(second.stdout.readline(), settings(0)) as host,
                open_link(second.stdout.readline(), settings(1)) as camera,
            ):
                wait_until_up(host)
                wait_until_up(camera)
                camera.send(0, b"\x20hello")
                assert host.receive(30).data == b"\x20hello"
        finally:
            second.terminate()
    assert second.returncode == 0
    assert not radio.is_symlink()
    rows = dissect(pcap)
    assert ("0x0001", "0x1234", "1", "") in rows
    assert {row[2:] for row in rows} == {("1", "")}
