"""The URLs of links on a serial port: `[KIND:]PORT[?options]`."""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from ommatid_node.errors import OmmatidError

AUTO = "auto"
_NETWORK_SCHEMES = ("socket", "rfc2217")
_PYSERIAL_SCHEMES = (*_NETWORK_SCHEMES, "loop", "hwgrep", "spy", "alt")
_FORMS = "use xbee:/dev/ttyUSB0, xbee:auto, /dev/ttyUSB0, channel://HOST:PORT or a pyserial URL"


class PortAddress(NamedTuple):
    port: str  # a device, a pyserial URL, or AUTO
    baud: int = 115200
    api: int = 2
    rtscts: int = 0


def parse_port(url: str, port: str, choices: Mapping[str, Container[int]]) -> PortAddress:
    """`port` is `url` without its kind, and `choices` are the values that each option takes."""
    port, _, query = port.partition("?")
    _check_port(port, url)
    options, for_pyserial = {}, []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name in choices:
            if not (value.isdecimal() and len(value) < 9 and int(value) in choices[name]):
                allowed = "a rate" if isinstance(choices[name], range) else choices[name]
                raise OmmatidError(f"link {url}: {name} must be {allowed}, not {value!r}")
            options[name] = int(value)
        elif "://" in port and port in url:
            for_pyserial.append(option)
        else:
            raise OmmatidError(f"link {url}: {name!r} is not one of {', '.join(choices)}")
    if for_pyserial:
        port += "?" + "&".join(for_pyserial)
    return PortAddress(port, **options)


def _check_port(port: str, url: str) -> None:
    scheme, colon, rest = port.partition(":")
    if not colon or "/" in scheme:  # names under /dev/serial/by-path/ hold colons
        if port and "\0" not in port:
            return
    elif scheme.lower() in _PYSERIAL_SCHEMES and rest.startswith("//"):
        with suppress(ValueError):
            parts = urlsplit(port)
            if scheme.lower() not in _NETWORK_SCHEMES or (parts.hostname and parts.port):
                return
    raise OmmatidError(f"{url!r} is not a link: {_FORMS}")
