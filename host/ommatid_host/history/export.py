"""The history as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from ommatid_host.history.rows import Summary
from ommatid_host.history.store import Filter, History

_SELECT = (
    "SELECT id, strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'), station, label, best, "
    "printf('%.4f', confidence), views, exact_views, bytes FROM sightings"
)
# Where commas are decimal points, spreadsheets also start a cell after a semicolon.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")


@lru_cache(maxsize=4096)
def _as_text(name: str | None) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return _FORMULA.sub(r"\1'", name or "")


def as_csv(history: History, wanted: Filter) -> Iterator[str]:
    """Pieces of a CSV file, oldest sighting first."""
    yield "\N{BYTE ORDER MARK}" + ",".join(Summary._fields) + "\r\n"  # Excel reads UTF-8 by it
    for rows in history.scan(_SELECT, wanted, after=0, batch=4096):
        piece = io.StringIO()
        csv.writer(piece).writerows(
            (id, time, _as_text(station), _as_text(label), _as_text(best), *numbers)
            for id, time, station, label, best, *numbers in rows
        )
        yield piece.getvalue()
