from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ommatid_node.camera.config import CameraConfig, load_config
from ommatid_node.errors import OmmatidError

CONFIG = CameraConfig('Tür "1" \\ 😀', 2, 7, 0x1234, 15, bytes(range(16)), snapshots=True)


def load(tmp_path, data):
    (tmp_path / "camera.toml").write_bytes(data.encode() if isinstance(data, str) else data)
    return load_config(tmp_path / "camera.toml")


def test_a_config_loads_as_written_and_after_notepad(tmp_path):
    assert load(tmp_path, CONFIG.to_toml()) == CONFIG
    assert load(tmp_path, "\ufeff" + CONFIG.to_toml().replace("\n", "\r\n")) == CONFIG


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "photos").mkdir()
    config = load(tmp_path, replace(CONFIG, profile="p.omp", source="photos").to_toml())
    assert (config.profile, config.source) == (tmp_path / "p.omp", str(tmp_path / "photos"))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("snapshots =", "snapshot =", "no setting 'snapshot'; did you mean snapshots"),
        ("snapshots = true", 'snapshots = "false"', "true or false, without quotes"),
        ("snapshots = true", "snapshots = True", r"line \d+"),
        ("channel = 15", "channel = 27", "channel must be a whole number from 11 to 26, not 27"),
        ("slot = 2", "slot = true", "slot must be a whole number"),
        ("slot = 2", "slot = " + "9" * 5000, "camera.toml"),
        ("slot = 2", "slot = " + "[" * 5000, "camera.toml"),
        ("slot = 2", "", "missing: slot"),
        ('capture = "motion"', 'capture = "movement"', '"motion" or "rest" or "trigger"'),
        ("loop = false", "rotate = 45", "rotate must be 0 or 90 or 180 or 270, not 45"),
        ("loop = false", "rotate = false", "rotate must be 0 or 90"),
        ("loop = false", "watch = [0, 0, 1, 1]", "watch must be a list of .x, y, width"),
        ("loop = false", "ignore = [[0, 0, 640, 40]]", "in shares of the frame"),
        ("loop = false", "ignore = [[0.5, 0, 0.6, 1]]", "in shares of the frame"),
        ("loop = false", "ignore = [[0, 0, nan, 1]]", "in shares of the frame"),
        ('"auto"', "“auto”", "straight quotes"),
        ("format = 1", "format = 2", "has format 2, newer"),
        ("format = 1", "#" * 70_000, "at most 65536 bytes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(tmp_path, old, new, complaint):
    with pytest.raises(OmmatidError, match=complaint):
        load(tmp_path, CONFIG.to_toml().replace(old, new))


def test_utf_16_is_named(tmp_path):
    with pytest.raises(OmmatidError, match="save it again as UTF-8"):
        load(tmp_path, CONFIG.to_toml().encode("utf-16"))


def test_the_key_stays_out_of_errors_and_logs(tmp_path):
    with pytest.raises(OmmatidError, match="32 hexadecimal digits") as error:
        load(tmp_path, CONFIG.to_toml().replace("0e0f", "0e"))
    assert "0102" not in str(error.value)
    assert "key" not in repr(CONFIG)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["name", "slot", "key", "capture", "profile", "source"]), st.data())
def test_any_value_loads_or_is_refused(tmp_path, key, data):
    odd = ["[]", "{a=1}", "1.5", "nan", "1979-05-27", '""', '"\\u0000"', '"' + "x" * 9000 + '"']
    value = data.draw(st.sampled_from(odd) | st.text())
    lines = [line for line in CONFIG.to_toml().split("\n") if not line.startswith(key)]
    with suppress(OmmatidError):
        assert load(tmp_path, "\n".join([*lines, f"{key} = {value}"])).address == CONFIG.address
