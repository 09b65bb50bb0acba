"""How the long-running commands learn that they should end."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 20.0  # seconds


class Stop(threading.Event):
    """Set by SIGINT, SIGTERM or SIGHUP, from the moment that the main thread makes it."""

    def __init__(self) -> None:
        super().__init__()
        self._at_once = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that cannot look at the event: a signal unwinds it, and exits with 0."""
        self._at_once = True
        try:
            yield
        finally:
            self._at_once = False

    def _on_signal(self, *_: object) -> None:
        # On another thread, because this one may have been interrupted inside `wait`.
        threading.Thread(target=self._insist, daemon=True).start()
        if self._at_once:
            raise SystemExit(0)

    def _insist(self) -> None:
        self.set()
        time.sleep(_PATIENCE)
        os._exit(1)  # stuck, as in writing to a pipe that nobody reads
