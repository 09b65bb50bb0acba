"""Choosing, opening and locking a serial port."""

import errno
import io
import os
import select
import socket
import termios
import time
from pathlib import Path

import serial

from ommatid_node.faults import DeviceError, Fault
from ommatid_node.links.url import AUTO, PortAddress

# pyserial wraps most failures in an OSError, but lets these through.
PORT_ERRORS = (OSError, termios.error, ValueError)
_POLL = 0.005  # seconds between looks at a port that has no file descriptor
_GATHER = 0.002  # seconds
_READ_SIZE = 4096
_STUCK_AFTER = 5.0  # seconds for which a port may take no bytes
_FAULTS = {
    errno.EACCES: Fault.PORT_DENIED,
    errno.EPERM: Fault.PORT_DENIED,
    errno.EAGAIN: Fault.PORT_BUSY,
    errno.EBUSY: Fault.PORT_BUSY,
}


def board_model(root: Path = Path("/")) -> str:
    model = root / "proc/device-tree/model"
    return model.read_text().rstrip("\0") if model.exists() else ""


def default_port(root: Path = Path("/")) -> str:
    """Return the UART on a Pi's GPIO 14 and 15, or another machine's only USB serial adapter."""
    if (named := root / "dev/ommatid-radio").exists():  # by the udev rule of our image and .deb
        return str(named)
    model = board_model(root)
    if model.startswith(("Raspberry Pi 5", "Raspberry Pi Compute Module 5")):
        names, setting = ["ttyAMA0"], "dtoverlay=uart0-pi5"  # its serial0 is the debug header
    elif model.startswith("Raspberry Pi"):  # Debian's kernel has no serial0
        names, setting = ["serial0", "ttyS1"], "enable_uart=1"
    else:
        adapters = sorted(map(str, root.glob("dev/serial/by-id/*")))
        if len(adapters) == 1:
            return adapters[0]
        found = f"name one of {', '.join(adapters)}" if adapters else "no USB serial adapter found"
        raise DeviceError(Fault.PORT_MISSING, found)
    for name in names:
        if (path := root / "dev" / name).exists():
            return str(path)
    raise DeviceError(Fault.PORT_MISSING, f"/dev/{names[0]} needs {setting} in config.txt")


def resolve_port(address: PortAddress) -> str:
    """Return the real device behind a link's port, or its pyserial URL."""
    port = default_port() if address.port == AUTO else address.port
    return os.path.realpath(port) if os.access(port, os.F_OK) else port


def port_error(name: str, error: Exception) -> DeviceError:
    cause = error.__context__ if isinstance(error.__context__, PORT_ERRORS) else error
    fault = _FAULTS.get(getattr(cause, "errno", 0), Fault.PORT_MISSING)
    if fault != Fault.PORT_MISSING:
        return DeviceError(fault, name)
    if cause.args[:1] == (errno.ENOTTY,):
        return DeviceError(fault, f"{name} is not a serial port")
    return DeviceError(fault, f"{name}: {cause.args[-1] if cause.args else 'failed'}")


class Port:
    """An open, locked port that never blocks for longer than it is told to."""

    def __init__(self, address: PortAddress, stop_bits: int) -> None:
        self.name = resolve_port(address)
        self._last_clear = self._last_read = time.monotonic()
        self._trickling = False
        try:
            self._serial = serial.serial_for_url(
                self.name,
                baudrate=address.baud,
                rtscts=bool(address.rtscts),
                stopbits=stop_bits,
                exclusive=True,
                timeout=_POLL,
            )
        except Exception as error:  # its URL handlers raise several kinds
            raise port_error(self.name, error) from error
        try:
            self._descriptors = [self._serial.fileno()]
        except io.UnsupportedOperation:  # loop:// and rfc2217://
            self._descriptors = []
        else:
            self._serial.timeout = self._serial.write_timeout = 0
        if connection := getattr(self._serial, "_socket", None):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def exchange(self, output: bytearray, baud: int, timeout: float, wake: socket.socket) -> bytes:
        """Write what the port takes of `output`, and return what it has to read.

        Waits until either is possible, `wake` is readable, or `timeout` has passed.
        """
        if self._serial.baudrate != baud:
            self._serial.baudrate = baud
        readable = writable = True
        if self._descriptors:
            reads, writes, _ = select.select(
                [*self._descriptors, wake], self._descriptors if output else [], [], timeout
            )
            readable, writable = self._descriptors[0] in reads, bool(writes)
            if wake in reads:
                wake.recv(4096)
        now = time.monotonic()
        if writable and output:
            del output[: self._serial.write(bytes(output))]
        if writable or not output:
            self._last_clear = now
        elif now > self._last_clear + _STUCK_AFTER:
            raise DeviceError(Fault.PORT_MISSING, f"{self.name} takes no bytes")
        data = self._serial.read(_READ_SIZE) if readable else b""
        self._trickling = 0 < len(data) < _READ_SIZE / 2 and now < self._last_read + 2 * _GATHER
        if data:
            self._last_read = now
        return data

    def let_bytes_gather(self) -> None:
        """Waking costs more than parsing, so pause while bytes come often and few at a time."""
        if self._trickling:
            time.sleep(_GATHER)

    def close(self) -> None:
        self._serial.close()
