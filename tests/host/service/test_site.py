import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.service.site import Site, rival_stations, station_named
from ommatid_node.camera.config import load_config
from ommatid_node.errors import OmmatidError


@pytest.fixture
def site(tmp_path):
    return Site.create(tmp_path / "site")


def test_a_camera_gets_a_private_config_that_matches_the_host(site):
    camera = site.add_camera("left", "gate")
    config = load_config(site.config_path("left"))
    assert (config.key, config.slot, config.address) == (camera.key, camera.slot, camera.address)
    assert (config.pan, config.channel, config.snapshots) == (site.radio.pan, 15, False)
    for path in (site.config_path("left"), site.folder / "cameras.omc"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_cameras_added_at_once_share_no_slot_address_or_key(site):
    def add(number):
        Site.create(site.folder).add_camera(f"c{number}", f"s{number % 2}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(32)))
    cameras = site.cameras().values()
    assert len({c.key for c in cameras}) == len({c.address for c in cameras}) == 32
    assert len({(c.station, c.slot) for c in cameras}) == 32
    with pytest.raises(OmmatidError, match="is full"):
        site.add_camera("one more", "s0")


def test_removing_frees_the_slot_and_forgets_the_key(site):
    first, second = site.add_camera("a", "gate"), site.add_camera("b", "gate")
    site.remove_camera("a")
    assert not site.config_path("a").exists()
    assert site.cameras() == {"b": second}
    again = site.add_camera("a", "gate")
    assert again.slot == first.slot
    assert again.key != first.key
    assert again.address not in (first.address, second.address)


@pytest.mark.parametrize("name", ["../../escape", "/etc/x", "..", 'a"\\b', "門" * 64])
def test_a_name_stays_text(site, name):
    site.add_camera(name, name)
    (path,) = (site.folder / "cameras").iterdir()
    assert load_config(path).name == site.camera(name).station == name


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("LEFT ", {}, "already has a camera named 'left'"),
        (" ", {}, "1 to 64 printable"),
        ("a\nb", {}, "1 to 64 printable"),
        ("new", {"channel": 5}, "from 11 to 26"),
        ("new", {"key": "00" * 16}, "key"),
        ("new", {"link": "zigbee://x"}, "zigbee"),
    ],
)
def test_a_bad_camera_changes_nothing(site, name, options, complaint):
    left = site.add_camera("left", "gate")
    with pytest.raises(OmmatidError, match=complaint):
        site.add_camera(name, "gate", **options)
    assert site.cameras() == {"left": left}
    assert load_config(site.config_path("left")).key == left.key


def test_a_damaged_site_is_reported_and_never_overwritten(site):
    site.add_camera("left", "gate")
    registry = site.folder / "cameras.omc"
    registry.write_bytes(damaged := registry.read_bytes()[:-1])
    with pytest.raises(OmmatidError, match="damaged"):
        site.add_camera("right", "gate")
    assert registry.read_bytes() == damaged


def test_the_commands(tmp_path):
    def camera(*arguments):
        arguments = ["camera", *arguments, "--site", str(tmp_path / "site")]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    with pytest.raises(OmmatidError, match="is not a site"):
        camera("list")
    path = camera("add", "left", "--station", "gate", "--capture", "trigger", "--channel", "20")
    assert load_config(tmp_path / path.strip()).capture == "trigger"
    camera("add", "right", "--station", "gate")
    camera("remove", "right")
    listed = {"name": "left", "station": "gate", "slot": 1, "address": 1, "channel": 20}
    assert json.loads(camera("list", "--json")) == listed
    assert camera("list").split()[5:] == ["left", "gate", "1", "1", "20"]
    with pytest.raises(OmmatidError, match="no camera named 'right'"):
        camera("remove", "right")


def test_a_station_has_one_name_however_it_is_spelt(tmp_path):
    site = Site.create(tmp_path)
    cameras = [site.add_camera(str(n), name) for n, name in enumerate(["Back  door", "back DOOR"])]
    assert [(camera.station, camera.slot) for camera in cameras] == [
        ("Back door", 1),
        ("Back door", 2),
    ]


def test_stations_of_an_old_site_that_differ_only_in_spelling_stay_apart_and_are_named():
    stations = {"Door", "door", "gate"}
    assert [station_named(name, stations) for name in ("door", "GATE")] == ["door", "gate"]
    with pytest.raises(OmmatidError, match="could mean 'Door' or 'door'"):
        station_named("DOOR", stations)
    assert "'Door' and 'door'" in rival_stations(stations)
    assert rival_stations({"door", "gate"}) is None


def test_removing_a_camera_clears_the_drafts_that_may_hold_its_key(tmp_path):
    site = Site.create(tmp_path)
    key = site.add_camera("left", "gate").key.hex().encode()
    for name in (".cameras.omc.0badf00d", "cameras/.left.toml.0badf00d.draft"):
        (tmp_path / name).write_bytes(key)
    site.remove_camera("left")
    assert not [path for path in tmp_path.rglob("*.*") if key in path.read_bytes()]
