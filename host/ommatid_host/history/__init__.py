"""What was seen: records of sightings, their SQLite store, and the feed that publishes them."""

from ommatid_host.history.feed import Feed, Reader
from ommatid_host.history.record import Record
from ommatid_host.history.store import FILE_NAME, Filter, History, Retention

__all__ = [
    "FILE_NAME",
    "Feed",
    "Filter",
    "History",
    "Reader",
    "Record",
    "Retention",
]
