"""The channel in real time, behind ptys and loopback sockets that behave as XBee modules."""

import os
import selectors
import socket
import termios
import threading
import time
import tty
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn, Self

from ommatid_host.emulator.channel import Channel
from ommatid_host.emulator.module import XBeeModule
from ommatid_node.errors import OmmatidError

MAX_CONNECTIONS = 512
_LOOPBACK = "127.0.0.1"
_LONGEST_SLEEP = 0.1  # seconds, and so the time that stopping may take


class _Wire:
    """A module and the descriptor that is its serial port."""

    def __init__(self, channel: Channel, descriptor: int) -> None:
        self.descriptor = descriptor
        self.is_pty = os.isatty(descriptor)
        self.plugged = True
        os.set_blocking(descriptor, False)
        self.module = XBeeModule(channel, self._write)

    def read(self) -> None:
        try:
            data = os.read(self.descriptor, 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.module.feed(self._as_heard(data))
        else:
            self.plugged = False

    def _write(self, data: bytes) -> None:
        if self.plugged:
            with suppress(OSError):  # like a UART, it does not wait for a reader
                os.write(self.descriptor, self._as_heard(data))

    def _as_heard(self, data: bytes) -> bytes:
        """Bytes are noise to a UART at another rate. A socket has no rate."""
        rate = getattr(termios, f"B{self.module.baud}")
        if self.is_pty and termios.tcgetattr(self.descriptor)[tty.OSPEED] != rate:
            return b"?" * len(data)
        return data


class Emulator:
    """Runs `channel` in a thread, for as long as its `with` block lasts.

    Each path in `ptys` becomes a symbolic link to a pty with a factory-fresh module behind it.
    Each connection to `port`, on the loopback address, gets one too. Port 0 takes a free port.
    """

    def __init__(
        self, channel: Channel, ptys: Sequence[Path] = (), port: int | None = None
    ) -> None:
        self.channel = channel
        self.port = port
        self._paths = ptys
        self._wires: set[_Wire] = set()
        self._stopping = threading.Event()
        self._failure: Exception = OmmatidError("the emulator has stopped")
        self._thread = threading.Thread(target=self._run, name="emulator", daemon=True)

    @property
    def url(self) -> str:
        return f"channel://{_LOOPBACK}:{self.port}"

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._selector = cleanup.enter_context(selectors.DefaultSelector())
            if self.port is not None:
                self._listen(self.port, cleanup)
            cleanup.callback(self._unplug_all)
            for path in self._paths:
                self._offer_pty(Path(path), cleanup)
            self._thread.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._cleanup.close()

    def wait(self) -> NoReturn:
        """Block until a signal interrupts, or raise what stopped the emulator's thread."""
        self._stopping.wait()
        raise self._failure

    def _listen(self, port: int, cleanup: ExitStack) -> None:
        try:
            self._server = cleanup.enter_context(socket.create_server((_LOOPBACK, port)))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise OmmatidError(f"cannot listen on port {port}: {reason}") from error
        self._server.setblocking(False)
        self.port = self._server.getsockname()[1]
        self._selector.register(self._server, selectors.EVENT_READ)

    def _offer_pty(self, path: Path, cleanup: ExitStack) -> None:
        if path.is_symlink() and path.readlink().is_relative_to("/proc") and not path.exists():
            path.unlink()  # left by an emulator that was killed
        elif os.path.lexists(path):
            raise OmmatidError(f"{path} exists already; stop its emulator, or choose another path")
        ours, theirs = os.openpty()
        cleanup.callback(os.close, theirs)  # held open, so that users of the port may come and go
        tty.setraw(theirs)
        self._plug(ours)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A link to /dev/pts/N would outlive a kill, and lead to whichever terminal gets N next.
        path.symlink_to(f"/proc/{os.getpid()}/fd/{theirs}")
        cleanup.callback(path.unlink, missing_ok=True)

    def _accept(self) -> None:
        with suppress(OSError), self._server.accept()[0] as connection:
            if len(self._wires) < MAX_CONNECTIONS:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._plug(connection.detach())

    def _plug(self, descriptor: int) -> None:
        wire = _Wire(self.channel, descriptor)
        self._wires.add(wire)
        self._selector.register(descriptor, selectors.EVENT_READ, wire)

    def _unplug(self, wire: _Wire) -> None:
        wire.plugged = False
        wire.module.unplug()
        self._wires.remove(wire)
        self._selector.unregister(wire.descriptor)
        os.close(wire.descriptor)

    def _unplug_all(self) -> None:
        for wire in list(self._wires):
            self._unplug(wire)

    def _run(self) -> None:
        try:
            self._keep_time()
        except OSError as error:  # such as a full disk under the capture
            self._failure = error
        finally:
            self._stopping.set()

    def _keep_time(self) -> None:
        origin = time.monotonic() - self.channel.now
        while not self._stopping.is_set():
            sleep = origin + self.channel.next_event - time.monotonic()
            ready = self._selector.select(min(sleep, _LONGEST_SLEEP))
            self.channel.run_until(time.monotonic() - origin)
            for key, _ in ready:
                if (wire := key.data) is None:
                    self._accept()
                    continue
                wire.read()
                if not wire.plugged:
                    self._unplug(wire)
