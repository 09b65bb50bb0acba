"""The package's shell scripts and setup.py, on stand-ins for a Pi's files."""

import platform
import runpy
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
FREE_UART = PROJECT / "board/deb/usr/sbin/ommatid-free-uart"
FEATURES = {
    "armv6l": "half thumb fastmult vfp edsp java tls",
    "armv7l": "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva",
    "aarch64": "fp asimd evtstrm crc32 cpuid",
}


def settings_for(config, filters):
    """Read config.txt as the firmware of a board that matches these filters does."""
    active, lines = True, []
    for line in config.splitlines():
        if line.startswith("["):
            active = line.strip("[]") in ("all", *filters)
        elif active and line and not line.startswith("#"):
            lines.append(line)
    return lines


@pytest.mark.parametrize("console", ["serial0,115200", "ttyAMA0", "ttyS0,115200n8"])
def test_freeing_the_uart_suits_each_model_and_can_be_repeated(tmp_path, console):
    (tmp_path / "cmdline.txt").write_text(f"console={console} console=tty1 root=PARTUUID=1-02\n")
    (tmp_path / "config.txt").write_text("camera_auto_detect=1\n[cm4]\notg_mode=1")
    for _ in range(2):
        subprocess.run([FREE_UART, tmp_path], check=True)
    assert (tmp_path / "cmdline.txt").read_text() == "console=tty1 root=PARTUUID=1-02\n"
    config = (tmp_path / "config.txt").read_text()
    older = ["camera_auto_detect=1", "enable_uart=1", "dtoverlay=disable-bt"]
    for filters in (["pi3", "pi3+"], ["pi4"], ["pi0", "pi0w", "pi02"]):
        assert settings_for(config, filters) == older
    assert settings_for(config, ["pi5"])[1:] == ["enable_uart=0", "dtoverlay=uart0-pi5"]
    assert "otg_mode=1" in settings_for(config, ["cm4"])


def test_freeing_the_uart_names_a_missing_file(tmp_path):
    result = subprocess.run([FREE_UART, tmp_path], capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "config.txt" in result.stderr


@pytest.mark.parametrize("machine", FEATURES)
def test_the_package_refuses_only_armv6(tmp_path, machine):
    (cpuinfo := tmp_path / "cpuinfo").write_text(f"Features\t: {FEATURES[machine]}\n")
    script = (PROJECT / "board/deb/DEBIAN/preinst").read_text()
    command = ["sh", "-c", script.replace("/proc/cpuinfo", str(cpuinfo)), "preinst", "install"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(result.returncode) == ("Zero 2 W" in result.stderr) == (machine == "armv6l")


def test_pip_refuses_armv6(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "armv6l")
    with pytest.raises(SystemExit, match="ARMv6 boards"):
        runpy.run_path(PROJECT / "setup.py")
