import os

import numpy as np
import pytest

from ommatid_node.errors import DamagedError, NewerFormatError, OlderFormatError, OmmatidError
from ommatid_node.storage import clear_drafts, from_file_bytes, to_file_bytes, write_atomically

STORED = to_file_bytes("profile", 1, {"name": "é"}, {"numbers": np.arange(5)})


def test_round_trip():
    fields, arrays = from_file_bytes(STORED, "profile", 1, "file")
    assert fields == {"name": "é", "format": 1}
    assert arrays["numbers"].tolist() == [0, 1, 2, 3, 4]


def test_any_truncation_or_change_to_the_body_is_refused():
    for place in range(16, len(STORED)):
        flipped = STORED[:place] + bytes([STORED[place] ^ 1]) + STORED[place + 1 :]
        for damaged in (flipped, STORED[:place]):
            with pytest.raises(OmmatidError):
                from_file_bytes(damaged, "profile", 1, "file")


def test_damaged_older_and_newer_files_can_be_told_apart():
    with pytest.raises(DamagedError, match="checksum"):
        from_file_bytes(STORED[:-1], "profile", 1, "file")
    with pytest.raises(OlderFormatError, match="format 0"):
        from_file_bytes(to_file_bytes("profile", 0, {}, {}), "profile", 1, "file")
    with pytest.raises(NewerFormatError, match="upgrade"):
        from_file_bytes(to_file_bytes("profile", 2, {}, {}), "profile", 1, "file")


def test_a_private_umask_keeps_files_private(tmp_path):
    usual = os.umask(0o077)
    try:
        write_atomically(tmp_path / "photos", b"")
    finally:
        os.umask(usual)
    assert (tmp_path / "photos").stat().st_mode & 0o777 == 0o600


def test_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("kept", b"old")]


def test_an_older_format_opens_and_says_which_it_is():
    assert from_file_bytes(STORED, "profile", 2, "file")[0]["format"] == 1


@pytest.mark.parametrize(
    ("before", "asked", "after"),
    [(0o600, 0o644, 0o600), (0o664, 0o644, 0o664), (0o640, 0o600, 0o640), (0o644, 0o600, 0o600)],
)
def test_a_replaced_file_keeps_its_mode_unless_that_shows_a_secret(tmp_path, before, asked, after):
    old, new = tmp_path / "old", tmp_path / "new"
    old.touch()
    old.chmod(before)
    write_atomically(new, b"", asked, like=old)
    write_atomically(old, b"", asked)
    assert [path.stat().st_mode & 0o777 for path in (old, new)] == [after, after]


def test_only_the_drafts_of_dead_writers_are_cleared(tmp_path, monkeypatch):
    kept = [".gitignore", ".site.toml.20240131", "cameras.0123abcd"]
    for name in [*kept, ".cameras.0123abcd", ".door.toml.20240131.draft"]:
        (tmp_path / name).write_text("key")
    monkeypatch.setattr(os, "fsync", lambda _: clear_drafts(tmp_path))  # amid the write
    write_atomically(tmp_path / "written", b"whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == [*kept, "written"]
    clear_drafts(tmp_path / "missing")
