"""What can be wrong with a camera, in a form small enough for a heartbeat."""

from enum import IntFlag
from typing import NamedTuple

from ommatid_node.errors import OmmatidError


class Fault(IntFlag):
    """Sixteen bits that go over the air, so a bit never changes its meaning."""

    PORT_MISSING = 1 << 0
    PORT_DENIED = 1 << 1
    PORT_BUSY = 1 << 2
    PORT_CONSOLE = 1 << 3
    PORT_DEBUG_HEADER = 1 << 4
    PORT_NOISY = 1 << 5
    RADIO_SILENT = 1 << 6
    RADIO_REFUSES = 1 << 7
    RADIO_UNHEARD = 1 << 8
    CAMERA_MISSING = 1 << 9
    CAMERA_DENIED = 1 << 10
    CAMERA_NO_FRAMES = 1 << 11
    CAMERA_NO_DRIVER = 1 << 12
    PROFILE_BAD = 1 << 13
    LOW_VOLTAGE = 1 << 14
    FILES_BAD = 1 << 15


_CAUSES_AND_FIXES = {
    Fault.PORT_MISSING: (
        "the port is missing",
        "check the cable and the port's name; names under /dev/serial/by-id/ survive replugging",
    ),
    Fault.PORT_DENIED: ("the port may not be opened", "add this user to the dialout group"),
    Fault.PORT_BUSY: (
        "another program has the port",
        "stop that program; if it is the node, run `sudo systemctl stop ommatid-node`",
    ),
    Fault.PORT_CONSOLE: (
        "the Linux console is on the port",
        "run `sudo ommatid-free-uart`, or turn off the serial login shell in raspi-config",
    ),
    Fault.PORT_DEBUG_HEADER: (
        "the port is the Pi 5's debug header, not GPIO 14 and 15",
        "add dtoverlay=uart0-pi5 to config.txt and use /dev/ttyAMA0",
    ),
    Fault.PORT_NOISY: (
        "frames arrive damaged on the port",
        "shorten the wires, or add ?baud=57600 or ?rtscts=1 to the link",
    ),
    Fault.RADIO_SILENT: (
        "no XBee answers",
        "check its 3.3 V supply, and that TX goes to DIN and RX to DOUT",
    ),
    Fault.RADIO_REFUSES: (
        "the XBee refuses a setting",
        "load its 802.15.4 firmware, and keep to channels 12 to 23 and 115200 baud",
    ),
    Fault.RADIO_UNHEARD: (
        "many packets are not acknowledged",
        "move the radios closer, check that the other end runs, or try another channel",
    ),
    Fault.CAMERA_MISSING: ("the camera is missing", "check its cable and the source's name"),
    Fault.CAMERA_DENIED: ("the camera may not be opened", "add this user to the video group"),
    Fault.CAMERA_NO_FRAMES: (
        "the camera gives no frames",
        'stop other programs that use it; a ribbon camera needs source = "picamera2"',
    ),
    Fault.CAMERA_NO_DRIVER: (
        "Picamera2 is not installed",
        "run `sudo apt install python3-picamera2`; a venv needs --system-site-packages",
    ),
    Fault.PROFILE_BAD: (
        "the profile is missing or damaged",
        "copy profile.omp from the host's model, or let the host send it",
    ),
    Fault.FILES_BAD: ("the source cannot be read", "correct `source` in the config"),
    Fault.LOW_VOLTAGE: ("the supply voltage is low", "use a stronger supply or a shorter cable"),
}


class Finding(NamedTuple):
    """A fault, with the particulars that only the camera itself knows."""

    fault: Fault
    detail: str = ""

    def __str__(self) -> str:
        cause, fix = _CAUSES_AND_FIXES[self.fault]
        return f"{cause} ({self.detail}): {fix}" if self.detail else f"{cause}: {fix}"


class DeviceError(OmmatidError):
    """A port, radio or camera does not work."""

    def __init__(self, fault: Fault, detail: str) -> None:
        self.finding = Finding(fault, detail)
        super().__init__(str(self.finding))


def describe(bits: int) -> list[str]:
    """Return a line of cause and fix for each fault that a heartbeat reports."""
    return [str(Finding(fault)) for fault in Fault if bits & fault]
