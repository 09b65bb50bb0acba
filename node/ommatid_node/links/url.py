"""Link URLs: `[xbee:]PORT[?options]`, or `channel://HOST:PORT` for the emulated channel."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from ommatid_node.errors import OmmatidError
from ommatid_node.links.xbee_frames import BAUDS

AUTO = "auto"
DEFAULT_LINK = f"xbee:{AUTO}"
_NETWORK_SCHEMES = ("socket", "rfc2217")
_PYSERIAL_SCHEMES = (*_NETWORK_SCHEMES, "loop", "hwgrep", "spy", "alt")
_FORMS = "use xbee:/dev/ttyUSB0, xbee:auto, /dev/ttyUSB0, channel://HOST:PORT or a pyserial URL"


@dataclass(frozen=True)
class LinkAddress:
    port: str  # a device, a pyserial URL, or AUTO
    xbee: bool
    baud: int = 115200
    api: int = 2
    rtscts: int = 0


def parse_url(url: str) -> LinkAddress:
    port, _, query = url.strip().partition("?")
    kind, _, rest = port.partition(":")
    kind = kind.lower()
    if kind == "channel":
        port = f"socket:{rest}"
    elif kind in ("xbee", "serial"):
        port = rest.removeprefix("//") or AUTO
    xbee = kind in ("xbee", "channel")
    if not _is_port(port):
        raise OmmatidError(f"{url!r} is not a link: {_FORMS}")

    choices = {"baud": BAUDS if xbee else range(50, 4_000_001), "rtscts": (0, 1)}
    choices |= {"api": (1, 2)} if xbee else {}
    options, for_pyserial = {}, []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name in choices:
            if not (value.isdecimal() and len(value) < 9 and int(value) in choices[name]):
                allowed = "a rate" if isinstance(choices[name], range) else choices[name]
                raise OmmatidError(f"link {url}: {name} must be {allowed}, not {value!r}")
            options[name] = int(value)
        elif "://" in port and kind != "channel":
            for_pyserial.append(option)
        else:
            raise OmmatidError(f"link {url}: {name!r} is not one of {', '.join(choices)}")
    if for_pyserial:
        port += "?" + "&".join(for_pyserial)
    return LinkAddress(port, xbee, **options)


def _is_port(port: str) -> bool:
    scheme, colon, rest = port.partition(":")
    if not colon or "/" in scheme:  # names under /dev/serial/by-path/ hold colons
        return bool(port) and "\0" not in port
    if scheme.lower() not in _PYSERIAL_SCHEMES or not rest.startswith("//"):
        return False
    try:
        parts = urlsplit(port)
        return scheme.lower() not in _NETWORK_SCHEMES or bool(parts.hostname and parts.port)
    except ValueError:
        return False
