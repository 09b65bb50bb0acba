"""Progress bars where there is a terminal, and work spread over threads."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track

In = TypeVar("In")
Out = TypeVar("Out")

SHOWN = ContextVar("progress", default=False)  # the commands ask for it, and the library may
_MOST_THREADS = 4  # more would only wait for the GIL, each holding a decoded photo


def progress(items: Iterable[In], description: str, total: int | None = None) -> Iterable[In]:
    hidden = not (SHOWN.get() and sys.stderr.isatty())
    return track(items, description, total, console=Console(stderr=True), disable=hidden)


def each(work: Callable[[In], Out], items: Sequence[In], description: str) -> list[Out]:
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        return list(progress(pool.map(work, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)  # so that a broken photo or Ctrl-C ends it at once
