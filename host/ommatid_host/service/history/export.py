"""The history as CSV."""

import re
from collections.abc import Iterator

from ommatid_host.service.history.rows import Summary
from ommatid_host.service.history.store import Filter, History

_NAME_START = "\x1f"  # no name holds a control character
# SQLite writes the lines, several times faster than Python and without holding up recognition.
# Its %w doubles quotation marks.
_LINES = f"""
SELECT max(id), group_concat(printf(
    '%d,%s,"{_NAME_START}%w","{_NAME_START}%w","{_NAME_START}%w",%.4f,%d,%d,%d,%s,"{_NAME_START}%w"\r\n',
    id, strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'), station, ifnull(label, ''),
    ifnull(best, ''), confidence, views, exact_views, bytes, "trigger", ifnull(given, '')
), '') FROM (SELECT * FROM sightings {{}} LIMIT 8192)
"""
# Where commas are decimal points, spreadsheets also start a cell after a semicolon.
_FORMULA = re.compile(rf"""[{_NAME_START};](?=[\s"]*[=+\-@])""")


def as_csv(history: History, wanted: Filter) -> Iterator[str]:
    """Pieces of a CSV file, oldest sighting first."""
    yield "\N{BYTE ORDER MARK}" + ",".join(Summary._fields) + "\r\n"  # Excel reads UTF-8 by it
    for ((_, lines),) in history.scan(_LINES, wanted):
        # An apostrophe keeps a spreadsheet from running the cell.
        yield _FORMULA.sub(r"\g<0>'", lines).replace(_NAME_START, "")
