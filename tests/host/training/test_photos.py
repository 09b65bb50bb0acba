import os

import cv2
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


def test_names_that_look_alike_are_one_object(tmp_path):
    photos = found(
        tmp_path, "Mug/1.png", "mug/2.png", "MUG__3.png", "oat  milk/1.png", "oat milk /2.png"
    )
    assert [(name, len(paths)) for name, paths in photos] == [("Mug", 3), ("oat milk", 2)]


def test_what_is_skipped_is_counted_and_named(tmp_path, caplog):
    os.mkfifo(tmp_path / "p.jpg")
    photos = found(tmp_path, "a/1.avif", "a/2.gif", "a/3.dng", "a/.DS_Store")
    assert photos == [("a", ["a/1.avif", "a/2.gif"])]
    assert caplog.messages == [f"skipped 2 files that are not photos in {tmp_path}: a/3.dng, p.jpg"]


def film(path, count):
    """Every third frame is sharp, and the left edge brightens with time."""
    squares = np.kron(np.indices((6, 8)).sum(axis=0) % 2 * 255, np.ones((12, 12))).astype(np.uint8)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (96, 72))
    for number in range(count):
        frame = squares.copy() if number % 3 == 1 else cv2.blur(squares, (9, 9))
        frame[:, :16] = 255 * number // count
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()


def test_a_video_gives_sharp_frames_from_all_of_its_length(tmp_path):
    (tmp_path / "tin").mkdir()
    film(tmp_path / "mug.avi", 420)
    film(tmp_path / "tin" / "round.AVI", 30)
    photos = find_photos(tmp_path)
    assert {name: len(stills) for name, stills in photos.items()} == {"mug": 35, "tin": 10}
    assert photos == find_photos(tmp_path)
    assert str(photos["tin"][0]) == f"{tmp_path}/tin/round.AVI at 0.04 s"
    pictures = [load_image(still) for still in photos["mug"]]
    assert min(picture[:, 24:].std() for picture in pictures) > 120
    times = [picture[:, :8].mean() for picture in pictures]
    assert np.diff([0, *times, 255]).max() < 15


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no photos"),
        (["IMG_1.jpg"], "which object .*IMG_1.jpg"),
        (["mug.mp4"], "mug.mp4: it is not a video"),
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
