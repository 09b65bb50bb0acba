"""Links carry short addressed packets. A kind is a subclass of `Link`, and a line in this table."""

import re
from pkgutil import resolve_name

from ommatid_node.links.link import Link
from ommatid_node.links.packets import BROADCAST, HOST, MAX_DATA, Counters, Packet, RadioSettings

__all__ = ["BROADCAST", "HOST", "MAX_DATA", "Counters", "Link", "Packet", "RadioSettings"]

DEFAULT_LINK = "xbee:auto"
LINKS = {  # by how their URLs begin; any other is a serial port
    "serial": "plain:PlainLink",
    "xbee": "xbee:XBeeLink",
    "channel": "xbee:ChannelLink",
}


def link_at(url: str) -> Link:
    """Return the link that `url` names, not yet open. Only a malformed URL raises."""
    kind = re.split("[:?]", url.strip().lower())[0]
    return resolve_name(f"{__name__}.{LINKS.get(kind, LINKS['serial'])}")(url)


def open_link(url: str, settings: RadioSettings) -> Link:
    return link_at(url).open(settings)
