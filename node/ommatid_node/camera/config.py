"""A camera's config file: who it is, its key, its radio and where its frames come from."""

import os
import re
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ommatid_node.links import DEFAULT_LINK
from ommatid_node.projection.payload import SLOTS
from ommatid_node.settings import (
    Rule,
    choice,
    flag,
    format_settings,
    read_settings,
    text,
    whole_number,
    zones,
)
from ommatid_node.watching.reports import WatchSettings, Zone

KEY_BYTES = 16
MAX_ADDRESS = 0xFFFD  # IEEE 802.15.4 reserves the two above

RULES = {
    "name": text("The camera's name at the host.", required=True),
    "slot": whole_number("Its place in its station. Must match the host's.", 1, SLOTS[-1]),
    "address": whole_number("Its radio address. Must match the host's.", 1, MAX_ADDRESS),
    "pan": whole_number("The IEEE 802.15.4 network id.", 0, 0xFFFE),
    "channel": whole_number("The IEEE 802.15.4 channel.", 11, 26),
    "key": Rule(
        "Secret: whoever has it can pose as this camera, or as its host.",
        f"{2 * KEY_BYTES} hexadecimal digits in quotes",
        lambda value: isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{32}", value),
        required=True,
    ),
    "link": text("The URL of the radio or serial port."),
    "source": text("A camera, a stream's URL, a video file or a folder of images."),
    "capture": choice(
        '"motion" reports what rests or passes, "rest" what rests; "trigger" waits for the host.',
        "motion",
        "rest",
        "trigger",
    ),
    "rotate": choice("Degrees clockwise that make the picture upright.", 0, 90, 180, 270),
    "watch": zones("Only objects in these zones are reported."),
    "ignore": zones("Nothing in these zones is looked at."),
    "loop": flag("Whether a video file or a folder starts again at its end."),
    "snapshots": flag("Whether the host may fetch small pictures, for aiming."),
    "profile": text("The profile to start with. Without one, the host sends it."),
    "state": text("A writable folder that keeps profiles sent by the host."),
}


@dataclass(frozen=True)
class CameraConfig:
    name: str
    slot: int
    address: int
    pan: int
    channel: int
    key: bytes = field(repr=False)
    link: str = DEFAULT_LINK
    source: str = "auto"
    capture: str = "motion"
    loop: bool = False
    snapshots: bool = False
    profile: Path | None = None
    state: Path | None = None
    rotate: int = 0
    watch: tuple[Zone, ...] = ()
    ignore: tuple[Zone, ...] = ()

    @property
    def watching(self) -> WatchSettings:
        return _watching(vars(self))

    def to_toml(self) -> str:
        values = asdict(self) | {"key": self.key.hex()}
        # What is not written can be added at the end of the file, where TOML refuses a repeat.
        values |= {key: values[key] or None for key in ("rotate", "watch", "ignore")}
        return format_settings("An Ommatid camera. Keep this file private.", values, RULES)


def load_config(path: Path) -> CameraConfig:
    """Read a config. Paths in it are relative to the file."""
    values = _frozen(read_settings(path, RULES))
    values["key"] = bytes.fromhex(values["key"])
    for key in values.keys() & {"profile", "state"}:
        values[key] = path.parent / values[key]
    if "source" in values and os.path.lexists(beside := path.parent / values["source"]):
        values["source"] = str(beside.absolute())
    return CameraConfig(**values)


def load_watch_settings(path: Path) -> WatchSettings:
    """Read a whole config, or a file with only the settings for watching."""
    optional = {key: replace(rule, required=False) for key, rule in RULES.items()}
    return _watching(_frozen(read_settings(path, optional)))


def _frozen(values: dict[str, Any]) -> dict[str, Any]:
    lists = values.keys() & {"watch", "ignore"}
    return values | {key: tuple(map(tuple, values[key])) for key in lists}


def _watching(values: dict[str, Any]) -> WatchSettings:
    keys = values.keys() & {setting.name for setting in fields(WatchSettings)}
    return WatchSettings(**{key: values[key] for key in keys})
