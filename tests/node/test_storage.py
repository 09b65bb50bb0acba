import os

import numpy as np
import pytest

from ommatid_node.errors import DamagedError, NewerFormatError, OlderFormatError, OmmatidError
from ommatid_node.storage import from_file_bytes, to_file_bytes, write_atomically

STORED = to_file_bytes("profile", 1, {"name": "é"}, {"numbers": np.arange(5)})


def test_round_trip():
    fields, arrays = from_file_bytes(STORED, "profile", 1, "file")
    assert fields == {"name": "é"}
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
