import os

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from ommatid_host.training.photos import find_photos
from ommatid_node.errors import OmmatidError
from ommatid_node.sources.images import load_image


def found(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    photos = find_photos(folder)
    return [(name, [str(path.relative_to(folder)) for path in photos[name]]) for name in photos]


def test_a_folder_for_each_object_in_natural_order(tmp_path):
    names = "tin 10/a.png", "tin 9/10.JPG", "tin 9/2.jpeg", "tin 9/monday/1.HEIC", "кружка/1.webp"
    assert found(tmp_path, *names) == [
        ("tin 9", ["tin 9/2.jpeg", "tin 9/10.JPG", "tin 9/monday/1.HEIC"]),
        ("tin 10", ["tin 10/a.png"]),
        ("кружка", ["кружка/1.webp"]),
    ]


def test_a_model_among_the_photos_is_no_object(tmp_path):
    assert found(tmp_path, "mug/1.png", "model/profile.omp") == [("mug", ["mug/1.png"])]


def test_flat_names(tmp_path):
    assert found(tmp_path, "obj10__0.png", "obj2__10.png", "obj2__5.png", "convert.pl") == [
        ("obj2", ["obj2__5.png", "obj2__10.png"]),
        ("obj10", ["obj10__0.png"]),
    ]


def test_stray_files_and_looping_links_are_passed_over(tmp_path):
    strays = (
        ".DS_Store",
        "a/._1.jpg",
        "a/Thumbs.db",
        "__MACOSX/a/1.jpg",
        "a/@eaDir/1.jpg",
        "a/1.mov",
    )
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert found(tmp_path, "a/1.jpg", *strays) == [("a", ["a/1.jpg"])]


def test_names_are_composed_and_always_printable(tmp_path):
    photos = found(tmp_path, "cafe\u0301/1.png", "caf\u00e9/2.png", os.fsdecode(b"th\xe9/1.png"))
    assert [(name, len(paths)) for name, paths in photos] == [("café", 2), ("th\\xe9", 1)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no photos"),
        (["IMG_1.jpg"], "which object .*IMG_1.jpg"),
        (["a/1.jpg", "b/notes.txt"], "/b holds no JPEG"),
    ],
)
def test_an_unclear_layout_is_explained(tmp_path, names, message):
    with pytest.raises(OmmatidError, match=message):
        found(tmp_path, *names)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(OmmatidError, match="absent does not exist"):
        find_photos(tmp_path / "absent")


def test_heic_loads_upright(tmp_path):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:32, :32] = 220, 40, 30
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.register_heif_opener()  # for writing
    Image.fromarray(np.rot90(upright).copy()).save(tmp_path / "a.heic", exif=exif.tobytes())
    assert np.abs(load_image(tmp_path / "a.heic")[..., ::-1].astype(int) - upright).mean() < 4
