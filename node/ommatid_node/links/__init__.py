"""Links carry short addressed packets over a serial line, an XBee radio or the emulated channel."""

from ommatid_node.links.link import Link, open_link
from ommatid_node.links.packets import BROADCAST, HOST, MAX_DATA, Counters, Packet, RadioSettings
from ommatid_node.links.url import DEFAULT_LINK, parse_url

__all__ = [
    "BROADCAST",
    "DEFAULT_LINK",
    "HOST",
    "MAX_DATA",
    "Counters",
    "Link",
    "Packet",
    "RadioSettings",
    "open_link",
    "parse_url",
]
