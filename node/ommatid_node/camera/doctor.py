"""Names what is wrong with a camera's port, radio, camera, profile or power, and the fix."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ommatid_node.camera.config import load_config
from ommatid_node.errors import OmmatidError
from ommatid_node.faults import DeviceError, Fault, Finding
from ommatid_node.links import HOST, Counters, Link, RadioSettings, link_at
from ommatid_node.links.port import board_model, resolve_port
from ommatid_node.links.serial_link import SerialLink
from ommatid_node.profile import load_profile
from ommatid_node.sources import Source, open_source

PATIENCE = 35.0  # seconds; enough to try the rates from 9600 up, and to outwait a stalled camera
_ROOT = Path("/")

Results = Iterator[Finding | str]  # a string says what works


def current_faults(link: Link, source: Source) -> int:
    """Return a running node's `Fault` bits. It opens no device, so each heartbeat can afford it."""
    findings = [link.finding, source.finding, *_traffic_findings(link.recent), *_power_findings()]
    findings += _port_findings(link.port)
    return sum({finding.fault for finding in findings if finding})


def check_link(url: str, settings: RadioSettings) -> Results:
    link = link_at(url)
    try:
        device = resolve_port(link.address) if isinstance(link, SerialLink) else url
    except DeviceError as error:
        yield error.finding
        return
    if obstacles := [*_port_findings(device), *_other_users(device)]:
        yield from obstacles  # and write nothing to a port that is someone else's
        return
    with link.open(settings):
        deadline = time.monotonic() + PATIENCE
        while not link.up and time.monotonic() < deadline and _may_yet_come_up(link):
            time.sleep(0.05)
        if not link.up:
            yield link.finding or Finding(Fault.RADIO_SILENT, device)
            return
        yield f"{device} is open, and carries up to {link.rate:,.0f} bytes a second"
        if link.acknowledged:
            yield f"the XBee is on PAN {settings.pan:#06x}, channel {settings.channel}"
            if any(_is_acknowledged(link) for _ in range(3)):
                yield "the host's radio answers"
            else:
                yield Finding(Fault.RADIO_UNHEARD, "the host's radio does not answer")


def check_source(spec: str) -> Results:
    try:
        with open_source(spec) as source:
            deadline = time.monotonic() + PATIENCE
            frame = None
            while not (frame or source.finding or source.finished) and time.monotonic() < deadline:
                frame = source.read(0.1)
            if frame:
                yield f"it gives frames of {frame.picture.shape[1]}×{frame.picture.shape[0]}"
            else:
                yield source.finding or Finding(Fault.CAMERA_NO_FRAMES)
    except (OmmatidError, OSError) as error:
        yield Finding(Fault.FILES_BAD, str(error))


def check_profile(path: Path | None) -> Results:
    if path is None:
        yield "none is provisioned, so the host will send one"
        return
    try:
        profile = load_profile(path)
    except (OmmatidError, OSError) as error:
        yield Finding(Fault.PROFILE_BAD, str(error))
    else:
        yield f"{path} has tag {profile.tag:04x} and {profile.budget} bytes a view"


def examine(path: Path, link: str | None = None, source: str | None = None) -> None:
    """Print a line for each check, and raise if any found a fault."""
    config = load_config(path)
    radio = RadioSettings(config.pan, config.channel, config.address)
    checks = {
        "link": check_link(link or config.link, radio),
        "camera": check_source(source or config.source),
        "profile": check_profile(config.profile),
        "power": _power_findings(),
    }
    faults = 0
    for part, results in checks.items():
        for result in results:
            is_fault = isinstance(result, Finding)
            faults += is_fault
            print(f"{'FAULT' if is_fault else 'ok':5} {part:7} {result}", flush=True)
    if faults:
        raise OmmatidError(f"found {faults} fault{'s' * (faults > 1)}")


def _may_yet_come_up(link: Link) -> bool:
    return link.finding is None or link.finding.fault in (Fault.RADIO_SILENT | Fault.PORT_NOISY)


def _is_acknowledged(link: Link) -> bool:
    undelivered = link.counters.undelivered
    link.send(HOST, b"??")  # no message of ours, so the host drops it
    time.sleep(0.5)
    return link.up and link.counters.undelivered == undelivered


def _traffic_findings(recent: Counters) -> Iterator[Finding]:
    if recent.damaged >= max(3, (recent.sent + recent.received) / 20):
        yield Finding(Fault.PORT_NOISY)
    if recent.undelivered >= max(3, recent.sent / 4):
        yield Finding(Fault.RADIO_UNHEARD)


def _port_findings(device: str, root: Path = _ROOT) -> Iterator[Finding]:
    name = Path(device).name
    if name in _read(root / "sys/class/tty/console/active").split():
        yield Finding(Fault.PORT_CONSOLE, device)
    if name == "ttyAMA10" and board_model(root).startswith("Raspberry Pi"):
        yield Finding(Fault.PORT_DEBUG_HEADER, device)


def _other_users(device: str) -> Iterator[Finding]:
    """Programs that take no lock share a port silently. Only root sees those of other users."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            opened = {str(descriptor.readlink()) for descriptor in (process / "fd").iterdir()}
            if device in opened and "/dev/ptmx" not in opened:  # a pty's maker holds both ends
                name = _read(process / "comm").strip()
                yield Finding(Fault.PORT_BUSY, f"{name}, process {process.name}, has {device}")
                return


def _power_findings(root: Path = _ROOT) -> Iterator[Finding]:
    for sensor in root.glob("sys/class/hwmon/hwmon*"):
        if _read(sensor / "name") == "rpi_volt\n" and _read(sensor / "in0_lcrit_alarm") == "1\n":
            yield Finding(Fault.LOW_VOLTAGE)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
