"""How the long-running commands learn that they should end."""

import os
import signal
import threading
import time

_PATIENCE = 20.0  # seconds


def stop_on_signals() -> threading.Event:
    """Return an event that SIGINT, SIGTERM or SIGHUP sets."""
    stop = threading.Event()

    def insist() -> None:
        stop.set()
        time.sleep(_PATIENCE)
        os._exit(1)  # stuck, as in writing to a pipe that nobody reads

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            # On another thread, because this one may have been interrupted inside `stop.wait`.
            signal.signal(number, lambda *_: threading.Thread(target=insist, daemon=True).start())
    return stop
