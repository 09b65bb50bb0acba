import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from ommatid_node.camera import doctor
from ommatid_node.camera.config import CameraConfig
from ommatid_node.errors import OmmatidError
from ommatid_node.faults import Fault, Finding, describe
from ommatid_node.links import Counters
from tests.support.radios import pty_at, settings, wait_for


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


def config(folder, **fields):
    write(folder, "camera.toml", CameraConfig("c", 1, 1, 1, 15, bytes(16), **fields).to_toml())
    return folder / "camera.toml"


def test_every_fault_fits_a_heartbeat_and_has_a_fix():
    lines = describe(0xFFFF)
    assert len(set(lines)) == len(Fault) <= 16
    assert all(line.partition(": ")[2] for line in lines)
    assert describe(0) == []


def test_a_sound_camera_passes(tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((30, 40, 3), np.uint8))
    doctor.examine(config(tmp_path, link="loop://", source="a.png"))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", p] for p in ("link", "camera", "profile")
    ]
    assert "40×30" in lines[1]


def test_each_fault_gets_one_line(tmp_path, capsys):
    write(tmp_path, "profile.omp", "cut off")
    broken = {"link": f"xbee:{tmp_path}/gone", "source": "/dev/video987"}
    with pytest.raises(OmmatidError, match="found 3 faults"):
        doctor.examine(config(tmp_path, **broken, profile=tmp_path / "profile.omp"))
    link, camera, profile = capsys.readouterr().out.splitlines()
    assert f"the port is missing ({tmp_path}/gone" in link
    assert "the camera is missing (/dev/video987)" in camera
    assert "profile.omp is damaged" in profile


def test_a_port_without_a_radio(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "PATIENCE", 0.3)
    with pty_at(tmp_path / "port"):
        (finding,) = doctor.check_link(f"xbee:{tmp_path}/port", settings(1))
    assert finding.fault == Fault.RADIO_SILENT


@pytest.mark.skipif(not any(Path("/proc").glob("[0-9]*")), reason="qemu-user hides /proc")
def test_a_program_that_shares_the_port_is_named(tmp_path):
    with pty_at(tmp_path / "port"), (tmp_path / "port").open("rb", buffering=0) as port:
        other = subprocess.Popen([shutil.which("sleep"), "600"], stdin=port)
        try:
            wait_for(lambda: doctor._read(Path(f"/proc/{other.pid}/comm")) == "sleep\n")
            (finding,) = doctor.check_link(f"xbee:{tmp_path}/port", settings(1))
        finally:
            other.kill()
            other.wait()
    assert finding.fault == Fault.PORT_BUSY
    assert f"sleep, process {other.pid}, has /dev/pts/" in finding.detail


def test_console_debug_header_and_low_voltage_on_a_pi(tmp_path):
    write(tmp_path, "proc/device-tree/model", "Raspberry Pi 5 Model B Rev 1.0\0")
    write(tmp_path, "sys/class/tty/console/active", "ttyAMA10 tty1\n")
    write(tmp_path, "sys/class/hwmon/hwmon1/name", "rpi_volt\n")
    write(tmp_path, "sys/class/hwmon/hwmon1/in0_lcrit_alarm", "1\n")
    findings = doctor._port_findings("/dev/ttyAMA10", tmp_path)
    assert [finding.fault for finding in findings] == [Fault.PORT_CONSOLE, Fault.PORT_DEBUG_HEADER]
    assert list(doctor._port_findings("/dev/ttyAMA1", tmp_path)) == []
    assert list(doctor._power_findings(tmp_path)) == [Finding(Fault.LOW_VOLTAGE)]


@pytest.mark.parametrize(
    ("recent", "expected"),
    [
        (Counters(sent=100, damaged=2, undelivered=17), 0),
        (Counters(sent=100, damaged=9), Fault.PORT_NOISY),
        (Counters(sent=30, undelivered=20), Fault.RADIO_UNHEARD),
    ],
)
def test_heartbeat_bits_join_the_link_and_the_camera(recent, expected):
    link = SimpleNamespace(finding=None, recent=recent, port="loop://")
    source = SimpleNamespace(finding=Finding(Fault.CAMERA_NO_FRAMES))
    assert doctor.current_faults(link, source) == expected | Fault.CAMERA_NO_FRAMES
