import io
import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from ommatid_node.errors import OmmatidError
from ommatid_node.sources.images import (
    LONG_SIDE,
    images_below,
    is_image_name,
    load_image,
    natural_order,
)

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")

BLOCKS = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8)
BGR = np.kron(BLOCKS, np.ones((32, 32, 1), np.uint8))
RGB = np.ascontiguousarray(BGR[..., ::-1])
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return io.BytesIO(file.getvalue())


def encoded(pixels, suffix):
    return io.BytesIO(cv2.imencode(suffix, pixels)[1].tobytes())


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def orientation(number):
    exif = Image.Exif()
    exif[0x0112] = number
    return exif


def assert_close(picture, expected, tolerance=3):
    assert picture.dtype == np.uint8
    assert picture.shape == expected.shape
    assert np.abs(picture.astype(int) - expected).mean() <= tolerance


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "JPEG", "WEBP"])
def test_formats_load_under_any_name(tmp_path, kind):
    path = tmp_path / "café 写真.JPG"
    path.write_bytes(
        saved(RGB, kind, quality=95).read() if kind != "TIFF" else saved(RGB, kind).read()
    )
    assert_close(load_image(path), BGR, 3 if kind in {"JPEG", "WEBP"} else 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("number", STORED)
def test_exif_orientation(kind, number):
    file = saved(np.ascontiguousarray(STORED[number](RGB)), kind, exif=orientation(number))
    assert_close(load_image(file), BGR, 5)


def test_exif_orientation_at_16_bits_and_after_the_pixels():
    png = encoded(np.rot90(BGR).astype(np.uint16) * 257, ".png").read()
    exif = chunk(b"eXIf", orientation(6).tobytes()[6:])
    assert_close(load_image(io.BytesIO(png[:33] + exif + png[33:])), BGR, 0)
    png = encoded(np.rot90(BGR), ".png").read()
    assert_close(load_image(io.BytesIO(png[:-12] + exif + png[-12:])), BGR, 0)


@pytest.mark.parametrize("number", [3, 6])
def test_a_16_bit_colour_tiff_is_turned_once(number):
    stored = STORED[number](RGB).astype("<u2") * 257
    height, width = stored.shape[:2]
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2, 273: 8, 274: number, 277: 3}
    tags |= {278: height, 279: stored.nbytes}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + stored.nbytes)
    tiff = header + stored.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)
    assert_close(load_image(io.BytesIO(tiff)), BGR, 0)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "JPEG"), ("1", "PNG"), ("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_colour_modes(mode, kind):
    image = Image.fromarray(RGB).convert(mode)
    expected = BGR if mode == "CMYK" else np.asarray(image.convert("RGB"))[..., ::-1]
    assert_close(load_image(saved(image, kind)), expected, 4)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [BGR, BGR[..., 0], BGR // 20], ids=["colour", "grey", "dark"])
def test_16_bits(suffix, pixels):
    picture = load_image(encoded(pixels.astype(np.uint16) * 257, suffix))
    assert_close(picture, np.broadcast_to(np.atleast_3d(pixels), BGR.shape), 0)


@pytest.mark.parametrize("white", [1023, 4095, 16383])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_sensor_s_unscaled_values_fill_the_range(white, suffix):
    pixels = BGR.copy()
    pixels[:8, :8] = 255
    deep = (pixels / 255 * white).round().astype(np.uint16)
    assert_close(load_image(encoded(deep, suffix)), pixels, 0)
    deep[0, 0] = 65535  # a hot pixel
    assert_close(load_image(encoded(deep, suffix)), pixels, 0)


def test_brightness_at_16_bits_has_no_cliff():
    gains = np.geomspace(1, 256, 100)  # 6% apart
    means = [load_image(encoded((BGR * gain).astype(np.uint16), ".png")).mean() for gain in gains]
    assert np.abs(np.diff(np.log(means))).max() < 0.1
    assert min(means) > 0.55 * BGR.mean()
    assert means[-1] == pytest.approx(BGR.mean(), abs=1)


def test_floating_point_runs_from_0_to_1():
    grey = BGR[..., 0]
    assert_close(load_image(saved(grey / np.float32(255), "TIFF")), np.dstack([grey] * 3), 0)


@pytest.mark.parametrize("scale", [1, 20])
@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_hidden_pixels_count_for_nothing(scale, depth):
    pictures = []
    for hidden in (0, 255):
        pixels = np.dstack([BGR, np.full(BGR.shape[:2], 255, np.uint8)])
        pixels[:, :41] = hidden, hidden, 0, 0
        pixels = pixels.repeat(scale, axis=1)
        pictures.append(load_image(encoded(pixels * depth, ".png")))
    assert np.array_equal(*pictures)
    assert pictures[0][0, 0].tolist() == [0, 0, 0, 0]
    assert pictures[0][0, -1].tolist() == [*BGR[0, -1], 255]


def test_a_palette_s_transparent_colour_is_a_mask_and_full_opacity_is_none():
    palette = Image.fromarray(RGB).quantize(6)
    picture = load_image(saved(palette, "PNG", transparency=palette.getpixel((0, 0))))
    assert picture[0, 0, 3] == 0
    assert picture[-1, -1, 3] == 255
    assert_close(load_image(saved(Image.fromarray(RGB).convert("RGBA"), "PNG")), BGR, 0)


def test_alpha_that_hides_nothing_is_no_mask():
    pixels = np.dstack([BGR, np.full(BGR.shape[:2], 255, np.uint8)])
    pixels[5, 5, 3] = 254
    assert_close(load_image(encoded(pixels, ".png")), BGR, 0)


def test_gif_and_avif():
    assert_close(load_image(saved(RGB, "GIF")), BGR, 0)
    if ".avif" in Image.registered_extensions():
        turned = saved(np.rot90(RGB).copy(), "AVIF", quality=95, exif=orientation(6))
        assert_close(load_image(turned), BGR, 5)
    else:
        with pytest.raises(OmmatidError, match="AVIF needs Pillow"):
            load_image(io.BytesIO(b"\0\0\0\x20ftypavif" + bytes(99)))


NOISE = np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8)
ENDINGS = {"none": b"", "zeros": bytes(99), "trailer": b"\0\0\1\n" + NOISE.tobytes()}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("kind", "end", "options"),
    [("JPEG", 2, {}), ("JPEG", 2, {"progressive": True}), ("PNG", 12, {})],
)
def test_whole_pixels_are_read_whatever_the_ending(kind, end, options, ending):
    whole = saved(NOISE, kind, exif=orientation(6), **options).read()
    picture = load_image(io.BytesIO(whole[:-end] + ENDINGS[ending]))
    assert np.array_equal(picture, load_image(io.BytesIO(whole)))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 0.99])
@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})]
)
def test_missing_pixels_are_never_made_up(kind, options, share):
    whole = saved(NOISE, kind, **options).read()
    with pytest.raises(OmmatidError):
        load_image(io.BytesIO(whole[: int(share * len(whole))]))


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


METADATA = {
    "unreadable EXIF": ("JPEG", segment(0xE1, b"Exif\0\0nonsense")),
    "short JFIF": ("JPEG", segment(0xE0, b"JFIF\0")),
    "short profile": ("JPEG", segment(0xE2, b"ICC_PROFILE\0")),
    "short Adobe": ("JPEG", segment(0xEE, b"Adobe")),
    "wrong checksum": ("PNG", chunk(b"tEXt", b"a\0b")[:-1] + b"?"),
    "huge text": ("PNG", chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2 << 20)))),
    "short resolution": ("PNG", chunk(b"pHYs", b"1")),
    "unreadable eXIf": ("PNG", chunk(b"eXIf", b"nonsense")),
}


@pytest.mark.parametrize("fault", METADATA)
def test_unsound_metadata_is_passed_over(fault):
    kind, metadata = METADATA[fault]
    whole, at = saved(NOISE, kind).read(), 2 if kind == "JPEG" else 33
    picture = load_image(io.BytesIO(whole[:at] + metadata + whole[at:]))
    assert np.array_equal(picture, load_image(io.BytesIO(whole)))


def test_a_folder_is_walked_through_links_and_what_is_skipped_is_named(tmp_path, caplog):
    for name in ["in/10.png", "in/9.gif", "in/.hidden.png", "in/a.cr2", "out/1.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    folder = tmp_path / "in"
    for number in range(9):
        (folder / f"{number}.xmp").touch()
    os.mkfifo(folder / "pipe.jpg")
    (folder / "linked").symlink_to(tmp_path / "out")
    (folder / "linked" / "back").symlink_to(folder)
    (folder / "broken.png").symlink_to("absent")
    found = [str(path.relative_to(folder)) for path in images_below(folder)]
    assert found == ["9.gif", "10.png", "linked/1.jpg"]
    assert caplog.messages == [
        f"skipped 12 files that are not photos in {folder}: "
        "0.xmp, a.cr2, broken.png, pipe.jpg, 1.xmp and 7 more"
    ]


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    assert_close(load_image(saved(RGB, "PNG", icc_profile=swapped)), RGB, 1)
    assert_close(load_image(saved(RGB, "PNG", icc_profile=b"nonsense")), BGR, 0)


@pytest.mark.native_only
def test_a_50_megapixel_photo_is_reduced_and_turned():
    large = Image.fromarray(np.rot90(RGB).copy()).resize((5800, 8704), Image.Resampling.NEAREST)
    picture = load_image(saved(large, "JPEG", exif=orientation(6)))
    assert_close(picture, cv2.resize(BGR, (LONG_SIDE, 426), interpolation=cv2.INTER_NEAREST))


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_too_many_pixels_are_refused_before_decoding(side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    with pytest.raises(OmmatidError, match="120 megapixels"):
        load_image(io.BytesIO(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")))


def test_errors_name_the_file_and_the_cause(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "short.jpg").write_bytes(saved(RGB, "JPEG").read()[:-150])
    os.mkfifo(tmp_path / "pipe.jpg")
    causes = {
        "pipe.jpg": "a pipe",
        "empty.png": "not a JPEG",
        "folder.png": "directory",
        "short.jpg": "damaged",
    }
    for name, cause in {**causes, "absent.png": "No such file"}.items():
        with pytest.raises(OmmatidError, match=f"{name}: .*{cause}"):
            load_image(tmp_path / name)


@given(
    st.sampled_from(["PNG", "JPEG", "BMP", "WEBP", "TIFF"]),
    st.integers(0, 200),
    st.binary(max_size=4),
)
def test_damage_gives_a_picture_or_our_error(kind, place, junk):
    data = saved(RGB, kind).read()
    try:
        picture = load_image(io.BytesIO(data[:place] + junk + data[place + len(junk) :]))
    except OmmatidError:
        return
    assert picture.dtype == np.uint8
    assert picture.shape[2] in {3, 4}


def test_names():
    assert all(map(is_image_name, ["a.JPG", "b.c.Tiff", "写真.heic"]))
    assert not any(map(is_image_name, ["._a.jpg", ".DS_Store", "Thumbs.db", "jpg", "a.jpg.xmp"]))
    assert sorted(["b1", "a10", "A9", "a²", "7"], key=natural_order) == [
        "7",
        "A9",
        "a10",
        "a²",
        "b1",
    ]
