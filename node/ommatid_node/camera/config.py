"""A camera's config file: who it is, its key, its radio and where its frames come from."""

import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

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
)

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
        '"motion" reports whatever appears; "trigger" waits for the host.', "motion", "trigger"
    ),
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

    def to_toml(self) -> str:
        values = asdict(self) | {"key": self.key.hex()}
        return format_settings("An Ommatid camera. Keep this file private.", values, RULES)


def load_config(path: Path) -> CameraConfig:
    """Read a config. Paths in it are relative to the file."""
    values = read_settings(path, RULES)
    values["key"] = bytes.fromhex(values["key"])
    for key in values.keys() & {"profile", "state"}:
        values[key] = path.parent / values[key]
    if "source" in values and os.path.lexists(beside := path.parent / values["source"]):
        values["source"] = str(beside.absolute())
    return CameraConfig(**values)
