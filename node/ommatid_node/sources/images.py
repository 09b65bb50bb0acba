"""The one image loader, for training and for cameras alike.

A picture is a uint8 array, H×W×3 BGR, or H×W×4 BGRA where alpha is the object's mask.
"""

import contextlib
import io
import logging
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ommatid_node.errors import OmmatidError
from ommatid_node.sources.salvage import rebuilt

log = logging.getLogger(__name__)

LONG_SIDE = 640
MAX_PIXELS = 120_000_000
KINDS = "JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF"
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".gif", ".bmp"}
    | {".tif", ".tiff"}
)
# Pillow's names for what may be opened, whatever a file is called.
FORMATS = ["PNG", "JPEG", "BMP", "WEBP", "TIFF", "GIF"]


@dataclass(frozen=True)
class Still:
    """An image file in memory, such as a frame taken from a video."""

    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


ImageLike = str | os.PathLike[str] | BinaryIO | Still | Image.Image | np.ndarray

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}
_NAMED_SKIPS = 5
_LARGEST_SALVAGED = 64 << 20  # bytes
# The white of a 16-bit picture, by its highlights: these themselves up to a sensor's 14 bits, and
# the format's own from five eighths of its range.
_HIGHLIGHTS, _WHITES = (255, 16383, 40960), (255, 16383, 65535)
_HIGHLIGHT_PERCENTILE = 99.9  # passes over hot pixels


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that an operating system or a NAS leaves behind."""
    return name.startswith(".") or name in _LITTER


def is_image_name(name: str) -> bool:
    return not is_hidden(name) and name[name.rfind(".") :].lower() in SUFFIXES


def natural_order(name: object) -> tuple[list[int | str], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(name)


def entries(folder: Path) -> list[Path]:
    """What a folder shows, in natural order."""
    visible = [path for path in folder.iterdir() if not is_hidden(path.name)]
    return sorted(visible, key=lambda path: natural_order(path.name))


def files_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield all but folders, following links, and entering no folder that has been `visited`."""
    if (real := folder.resolve()) not in visited:
        visited.add(real)
        for path in entries(folder):
            yield from files_below(path, visited) if path.is_dir() else [path]


def is_image(path: Path) -> bool:
    """Whether it is named as one, and is not a pipe, a device or a broken link."""
    return is_image_name(path.name) and path.is_file()


def images_below(folder: Path) -> list[Path]:
    """Return the images in a folder and its subfolders, in natural order, and log what is not."""
    usable = {path: is_image(path) for path in files_below(folder, set())}
    report_skipped(folder, [path for path in usable if not usable[path]])
    return [path for path in usable if usable[path]]


def report_skipped(folder: Path, paths: Sequence[Path]) -> None:
    if not paths:
        return
    # One of each kind comes first, so that a hundred sidecar files cannot hide a raw photo.
    firsts = {path.suffix.lower(): path for path in reversed(paths)}.values()
    named = list(dict.fromkeys([*sorted(firsts), *paths]))[: max(_NAMED_SKIPS, len(firsts))]
    names = ", ".join(str(path.relative_to(folder)) for path in named)
    rest = f" and {len(paths) - len(named)} more" if len(paths) > len(named) else ""
    what = "file that is not a photo" if len(paths) == 1 else "files that are not photos"
    log.warning("skipped %d %s in %s: %s%s", len(paths), what, folder, names, rest)


def load_image(source: ImageLike, name: object = None) -> np.ndarray:
    """Return an upright sRGB picture, at most LONG_SIDE long. `name` stands for it in errors."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    elif isinstance(source, Still):
        source, name = io.BytesIO(source.data), name or source
    elif isinstance(source, str | os.PathLike):
        name = name or source
    elif not isinstance(source, Image.Image | io.IOBase):
        kind = type(source).__name__
        raise OmmatidError(f"an image is a path, a Pillow image or an RGB array, not {kind}")
    name = name or getattr(source, "filename", None)
    try:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb", opener=_without_waiting) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise OmmatidError("it is a pipe or a device, and not a file")
                return _read(file)
        return _decode(source) if isinstance(source, Image.Image) else _read(source)
    except OmmatidError as error:
        reason = str(error)
    except UnidentifiedImageError:
        reason = f"it is not a {KINDS} image"
    except ModuleNotFoundError:
        reason = "HEIC needs the host extra; install that, or convert it to JPEG"
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except Exception as error:  # decoders raise nearly every kind on damaged files
        reason = getattr(error, "strerror", None) or f"it is damaged ({str(error).strip()})"
    raise OmmatidError(f"cannot read {name or 'the image'}: {reason}")


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # Opening a pipe waits for a writer.


def _read(file: BinaryIO) -> np.ndarray:
    opened = None
    try:
        return _decode(opened := _open(file), file)
    except Image.DecompressionBombError:
        raise
    except Exception:
        with contextlib.suppress(Exception):  # The first error says more.
            if (picture := _salvaged(file, opened.info if opened else {})) is not None:
                return picture
        raise


def _salvaged(file: BinaryIO, metadata: dict) -> np.ndarray | None:
    """Return the picture if every pixel is there, under what `metadata` could be read."""
    file.seek(0)
    pictures = []
    for bare in map(io.BytesIO, rebuilt(file.read(_LARGEST_SALVAGED))):
        opened = _open(bare)
        opened.info = metadata | opened.info
        pictures.append(_decode(opened, bare))
    return pictures[0] if pictures and np.array_equal(pictures[0], pictures[-1]) else None


def _from_array(array: np.ndarray) -> Image.Image:
    if (
        array.dtype != np.uint8
        or array.shape[2:] not in {(), (3,), (4,)}
        or array.ndim < 2
        or not array.size
    ):
        raise OmmatidError(
            "an image array is uint8, of height × width × 3 for RGB, × 4 for RGBA or alone for "
            f"grey; this one is {array.dtype}, of shape {array.shape}"
        )
    return Image.fromarray(array)


def _open(file: BinaryIO) -> Image.Image:
    file.seek(0)
    head = file.read(32)
    file.seek(0)
    if head[4:8] == b"ftyp" and (b"avif" in head or b"avis" in head):
        if ".avif" not in Image.registered_extensions():
            raise OmmatidError("AVIF needs Pillow 11.3 or later; upgrade, or convert it to JPEG")
        return Image.open(file, formats=["AVIF"])
    if head[4:8] == b"ftyp":  # Registering the plug-in would change Pillow for the whole program.
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)
    return Image.open(file, formats=FORMATS)


def _decode(opened: Image.Image, file: BinaryIO | None = None) -> np.ndarray:
    """With no `file`, the image is a caller's, and is left as it is."""
    if opened.width * opened.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if file and max(opened.size) > LONG_SIDE:
        opened.draft(None, _reduced_size(opened))  # JPEG can skip most of the decoding
    image = _from_deep(opened, file) if _is_deep(opened, file) else opened
    image.load()

    if "transparency" in image.info or image.mode in {"LA", "PA"}:
        image = image.convert("RGBA")
    elif image.mode not in {"RGB", "RGBA", "CMYK"}:
        image = image.convert("RGB")
    if max(image.size) > LONG_SIDE:
        image = image.resize(_reduced_size(image), Image.Resampling.BOX)  # weighs by alpha
    image = _in_srgb(image, opened.info.get("icc_profile"))
    # Both decoders of TIFF have already turned it.
    if opened.format != "TIFF" and not opened.info.keys().isdisjoint(("exif", "xmp")):
        with contextlib.suppress(Exception):  # no orientation, or unreadable metadata
            image = image.transpose(_TO_UPRIGHT[opened.getexif()[ExifTags.Base.Orientation]])

    if image.mode == "RGB":
        return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)
    picture = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGBA2BGRA)
    if picture[..., 3].min() > 127:  # It masks nothing.
        return cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR)
    picture[picture[..., 3] == 0] = 0
    return picture


def _reduced_size(image: Image.Image) -> tuple[int, int]:
    scale = LONG_SIDE / max(image.size)
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _is_deep(image: Image.Image, file: BinaryIO | None) -> bool:
    if file is None:
        return image.mode[0] in "IF"
    if image.format == "TIFF":
        return image.mode != "CMYK" and np.max(image.getexif().get(258, 8)) > 8  # BitsPerSample
    return image.format == "PNG" and ";16" in str(getattr(image, "tile", ""))


def _from_deep(image: Image.Image, file: BinaryIO | None) -> Image.Image:
    """Bring more than 8 bits a channel down to 8. Pillow would keep only a colour's high byte."""
    if file and image.mode in {"RGB", "RGBA"}:
        file.seek(0)
        deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise ValueError("its pixels do not decode")
        deep = deep[..., [2, 1, 0, 3][: deep.shape[2]]]
    else:
        deep = np.atleast_3d(np.asarray(image))
    shallow = cv2.convertScaleAbs(deep, alpha=255 / _white(deep[..., :3]))
    if deep.shape[2] == 4:
        shallow[..., 3] = deep[..., 3] // 256
    return Image.fromarray(shallow)


def _white(colours: np.ndarray) -> float:
    """Files do not say how many of their bits a sensor filled, so dark ones are brightened.

    The gain changes smoothly with the picture, so that like photos load alike.
    """
    if colours.dtype.kind != "f" and not (colours % 257).any():  # 8 bits, widened
        return 65535
    step = max(1, max(colours.shape) // LONG_SIDE)
    highlights = float(np.nanpercentile(colours[::step, ::step], _HIGHLIGHT_PERCENTILE))
    if colours.dtype.kind == "f":
        return max(1, highlights)
    return max(highlights, float(np.interp(highlights, _HIGHLIGHTS, _WHITES)))


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Cameras deliver sRGB, while phones save wider colours, which would load too dull."""
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    if profile and b"sRGB" not in profile:
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):  # as viewers do, ignore an unfit profile
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
                or image
            )
    return image if image.mode == mode else image.convert(mode)
