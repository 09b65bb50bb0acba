"""A site: a folder with the host's settings, and its cameras with their keys."""

import hashlib
import secrets
import unicodedata
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ommatid_host.names import name_key, tidy
from ommatid_node.camera import config
from ommatid_node.errors import AbsentError, OmmatidError
from ommatid_node.links import DEFAULT_LINK, RadioSettings, link_at
from ommatid_node.projection.payload import SLOTS
from ommatid_node.settings import (
    check_settings,
    choice,
    format_settings,
    is_one_line,
    read_settings,
    seconds,
)
from ommatid_node.storage import (
    clear_drafts,
    from_file_bytes,
    locked,
    to_file_bytes,
    write_atomically,
)

MAX_NAME = 64
_KIND, _VERSION = "cameras", 1
_RULES = {
    "pan": config.RULES["pan"],
    "channel": config.RULES["channel"],
    "opening": choice(
        '"full" sends a whole view at once; "small" starts small and asks for more if unsure.',
        "full",
        "small",
    ),
    "window": seconds("Times that differ by at most this many seconds count as one.", 0.01, 10),
    "deadline": seconds("How many seconds a sighting waits for a missing view.", 0.05, 30),
}
_CAMERA_OPTIONS = {
    key: rule for key, rule in config.RULES.items() if key == "channel" or not rule.required
}


@dataclass(frozen=True)
class Settings:
    pan: int
    channel: int = 15  # lies between Wi-Fi channels 1 and 6, and every XBee has it
    opening: str = "full"
    window: float = 0.5
    deadline: float = 2.0


@dataclass(frozen=True)
class Camera:
    name: str
    station: str
    slot: int
    address: int
    channel: int
    key: bytes = field(repr=False)


class Site:
    """Several processes may share one; each change is locked and atomic."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._registry = folder / "cameras.omc"
        self._settings = folder / "site.toml"

    @classmethod
    def open(cls, folder: Path) -> "Site":
        site = cls(folder)
        if not site._settings.exists():
            raise AbsentError(f"{folder} is not a site; `ommatid camera add` makes one")
        return site

    @classmethod
    def create(cls, folder: Path) -> "Site":
        """Open the site in `folder`, making it first if need be."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        site = cls(folder)
        with locked(folder):
            if site._registry.exists():
                return cls.open(folder)  # a new PAN id would cut off its cameras
            if not site._settings.exists():
                # Clear of the ids that radios have when they leave the factory.
                site.save_settings(Settings(pan=0x4000 + secrets.randbelow(0xB000)))
        return site

    @property
    def settings(self) -> Settings:
        return Settings(**read_settings(self._settings, _RULES))

    def save_settings(self, settings: Settings) -> None:
        check_settings(asdict(settings), _RULES)
        toml = format_settings("An Ommatid site.", asdict(settings), _RULES)
        write_atomically(self._settings, toml.encode())

    @property
    def radio(self) -> RadioSettings:
        settings = self.settings
        return RadioSettings(settings.pan, settings.channel, 0)

    def stamp(self) -> object:
        """Return something that changes whenever the settings or the cameras do."""
        files = [path.stat() for path in (self._settings, self._registry) if path.exists()]
        return [(file.st_ino, file.st_mtime_ns, file.st_size) for file in files]

    def cameras(self) -> dict[str, Camera]:
        return {
            entry["name"]: Camera(**entry | {"key": bytes.fromhex(entry["key"])})
            for entry in self._load()["cameras"]
        }

    def camera(self, name: str) -> Camera:
        try:
            return self.cameras()[_tidy(name)]
        except KeyError:
            raise AbsentError(f"{self.folder} has no camera named {name!r}") from None

    def stations(self) -> set[str]:
        return {camera.station for camera in self.cameras().values()}

    def clear_drafts(self) -> None:
        """What a killed writer left may hold the keys of cameras that have since been removed."""
        for folder in (self.folder, self.folder / "cameras"):
            clear_drafts(folder)

    def config_path(self, name: str) -> Path:
        """Where the camera's config is written. The host itself does not need that file."""
        stem = quote(_tidy(name), safe="")
        if len(stem) > 3 * MAX_NAME:  # long names outside ASCII would pass the file system's limit
            stem = hashlib.sha256(stem.encode()).hexdigest()
        return self.folder / "cameras" / f"{stem}.toml"

    def provide_profile(self, data: bytes) -> Path:
        """Put a profile beside the configs, to be copied to cameras along with them."""
        path = self.folder / "cameras" / "profile.omp"
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, data)
        return path

    def add_camera(self, name: str, station: str, **options: Any) -> Camera:
        """Give a new camera a slot, an address and a key. `options` go into its config."""
        name, station = _checked_name("camera", name), _checked_name("station", station)
        check_settings(options, _CAMERA_OPTIONS)
        link_at(options.get("link", DEFAULT_LINK))
        with locked(self.folder):
            cameras, settings = list(self.cameras().values()), self.settings
            for other in cameras:
                if name_key(other.name) == name_key(name):
                    raise OmmatidError(f"{self.folder} already has a camera named {other.name!r}")
            station = station_named(station, self.stations())
            taken = {other.slot for other in cameras if other.station == station}
            slot = min(set(range(1, len(taken) + 2)) - taken)
            if slot not in SLOTS:
                raise OmmatidError(f"station {station!r} is full: it has {len(SLOTS)} cameras")
            # Never used again: a removed camera's radio may still be answering to its address.
            address = self._load()["last_address"] + 1
            if address > config.MAX_ADDRESS:
                raise OmmatidError(f"{self.folder} has given out all its addresses")
            channel = options.pop("channel", settings.channel)
            key = secrets.token_bytes(config.KEY_BYTES)
            own = config.CameraConfig(name, slot, address, settings.pan, channel, key, **options)
            self.config_path(name).parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self.config_path(name), own.to_toml().encode(), mode=0o600)
            camera = Camera(name, station, slot, address, channel, key)
            self._save([*cameras, camera], address)
        return camera

    def remove_camera(self, name: str) -> None:
        with locked(self.folder):
            removed = self.camera(name)
            kept = [camera for camera in self.cameras().values() if camera != removed]
            self._save(kept, self._load()["last_address"])
            self.config_path(name).unlink(missing_ok=True)

    def _load(self) -> dict[str, Any]:
        if not self._registry.exists():
            return {"cameras": [], "last_address": 0}
        return from_file_bytes(self._registry.read_bytes(), _KIND, _VERSION, self._registry)[0]

    def _save(self, cameras: list[Camera], last_address: int) -> None:
        entries = [vars(camera) | {"key": camera.key.hex()} for camera in cameras]
        data = to_file_bytes(
            _KIND, _VERSION, {"cameras": entries, "last_address": last_address}, {}
        )
        write_atomically(self._registry, data, mode=0o600)
        self.clear_drafts()


def station_named(name: str, stations: Collection[str]) -> str:
    """Return the station that a name stands for, however it is spelt; else the name, tidied."""
    if _tidy(name) in stations:
        return _tidy(name)
    alike = [station for station in stations if name_key(station) == name_key(name)]
    if len(alike) > 1:
        raise OmmatidError(f"{name!r} could mean {' or '.join(map(repr, sorted(alike)))}")
    return alike[0] if alike else tidy(name)


def rival_stations(stations: Collection[str]) -> str | None:
    """Tell of stations that differ only in spelling, as the first release allowed."""
    seen: dict[str, str] = {}
    for station in sorted(stations):
        if (other := seen.setdefault(name_key(station), station)) != station:
            return (
                f"the stations {other!r} and {station!r} differ only in spelling, and are not "
                "fused; remove the cameras of one, and add them again"
            )
    return None


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _checked_name(kind: str, name: str) -> str:
    name = _tidy(name)
    if len(name) > MAX_NAME or not is_one_line(name):
        raise OmmatidError(f"a {kind}'s name must have 1 to {MAX_NAME} printable characters")
    return name
