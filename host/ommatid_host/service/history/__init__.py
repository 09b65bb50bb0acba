"""What was seen: the SQLite store of sightings, and the feed that publishes them."""

from ommatid_host.service.history.feed import Feed, Reader
from ommatid_host.service.history.store import FILE_NAME, Filter, History, Retention

__all__ = ["FILE_NAME", "Feed", "Filter", "History", "Reader", "Retention"]
