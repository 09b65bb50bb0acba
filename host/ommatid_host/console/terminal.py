"""Sightings on standard output: a live table on a terminal, and otherwise a line each."""

import json
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from ommatid_host.names import printable
from ommatid_host.service.history import Reader
from ommatid_host.service.host import Host
from ommatid_host.service.records import Sighting

log = logging.getLogger(__name__)

_POLL = 0.1  # seconds
_REDRAW = 0.5
_ROWS = 15


def show(host: Host, url: str, stop: threading.Event, as_json: bool = False) -> None:
    """Return once `stop` is set. However slowly the output is read, the host does not wait."""
    reader = Reader(host.feed, after=host.feed.first_id - 1)
    console = Console(markup=False, emoji=False, highlight=False)
    print(f"The console is at {url}", file=sys.stderr, flush=True)
    if console.is_terminal and not as_json:
        _show_table(host, url, stop, console)
        return
    warned = False
    while True:
        stopped = stop.is_set()
        lines = (json.dumps(r.as_dict()) if as_json else _line(r) for r in reader.take(_POLL))
        try:
            print("".join(f"{line}\n" for line in lines), end="", flush=True)
        except BrokenPipeError:
            raise
        except OSError as error:  # a log file on a full disk must not stop recognition
            if not warned:
                log.error("standard output cannot be written (%s); going on without it", error)
            warned = True
        if stopped:
            return


def _show_table(host: Host, url: str, stop: threading.Event, console: Console) -> None:
    recent: deque[Sighting] = deque(maxlen=_ROWS)
    position = 0
    with Live(console=console, auto_refresh=False) as live, _logs_above_table():
        while True:
            stopped = stop.is_set()
            sightings, position = host.feed.since(position)
            recent.extend(sightings)
            room = max(1, console.height - 10)
            live.update(_screen(host, url, list(recent)[::-1][:room]), refresh=True)
            if stopped:
                return
            stop.wait(_REDRAW)


@contextmanager
def _logs_above_table() -> Iterator[None]:
    """Live has replaced sys.stderr with a stream that keeps the table whole."""
    handlers = [h for h in logging.root.handlers if type(h) is logging.StreamHandler]
    streams = [handler.stream for handler in handlers]
    for handler in handlers:
        handler.setStream(sys.stderr)
    try:
        yield
    finally:
        for handler, stream in zip(handlers, streams, strict=True):
            handler.setStream(stream)


def _screen(host: Host, url: str, sightings: Sequence[Sighting]) -> Group:
    table = Table(
        Column("Time", no_wrap=True, min_width=8),
        Column("Station", no_wrap=True, max_width=14),
        Column("Answer", no_wrap=True, max_width=24),
        Column("Confidence", justify="right", no_wrap=True),
        "Bytes",
        "Recovery",
        box=box.SIMPLE_HEAD,
    )
    for sighting in sightings:
        exact = all(view.exact for view in sighting.views)
        table.add_row(
            time.strftime("%H:%M:%S", time.localtime(sighting.time)),
            Text(printable(sighting.station)),
            Text(_answer(sighting), "bold" if sighting.label else "yellow italic"),
            f"{sighting.confidence:.1%}" if sighting.label else "",
            _sizes(sighting),
            Text(_recovery(sighting), "green" if exact else "yellow"),
        )
    totals, cameras = host.feed.totals, host.network.statuses()
    figures = [f"{sum(camera.up for camera in cameras)} of {len(cameras)} cameras up"]
    figures.append(f"{totals['sightings']:,} sightings")
    if views := totals["views"]:
        figures.append(f"{totals['payload_bytes'] / views:.1f} B a view")
        figures.append(f"{totals['exact_views'] / views:.1%} exact")
    problems = host.problems() + [f"{c.name}: {found}" for c in cameras for found in c.findings]
    if not cameras:
        problems.append("No cameras yet: add one in the console, or with `ommatid camera add`.")
    return Group(
        table,
        Text("  " + ", ".join(figures), "bold"),
        *(Text(f"  {printable(problem)}", "red") for problem in problems[:3]),
        Text(f"  Console: {url}   Ctrl-C stops.", "dim"),
    )


def _line(sighting: Sighting) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(sighting.time))
    answer = _answer(sighting) + (f" {sighting.confidence:.1%}" if sighting.label else "")
    evidence = f"{_sizes(sighting)} B  {_recovery(sighting)}"
    return f"{when}  {printable(sighting.station)}  {answer}  {evidence}"


def _answer(sighting: Sighting) -> str:
    return printable(sighting.label or ("unknown" if sighting.views else "no views"))


def _sizes(sighting: Sighting) -> str:
    return "+".join(str(view.size) for view in sighting.views) or "0"


def _recovery(sighting: Sighting) -> str:
    return f"{sum(view.exact for view in sighting.views)}/{len(sighting.views)} exact"
