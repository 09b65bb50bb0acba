"""The one image loader, for training and for cameras alike.

A picture is a uint8 array, H×W×3 BGR, or H×W×4 BGRA where alpha is the object's mask.
"""

import contextlib
import io
import os
import re
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ommatid_node.errors import OmmatidError

LONG_SIDE = 640
MAX_PIXELS = 120_000_000
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif"}
)
# Pillow's names for what may be opened, whatever a file is called.
FORMATS = ["PNG", "JPEG", "BMP", "WEBP", "TIFF"]

ImageLike = str | os.PathLike[str] | BinaryIO | Image.Image | np.ndarray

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


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that an operating system or a NAS leaves behind."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def is_image_name(name: str) -> bool:
    return not is_hidden(name) and name[name.rfind(".") :].lower() in SUFFIXES


def natural_order(name: object) -> tuple[list[int | str], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(name)


def load_image(source: ImageLike, name: object = None) -> np.ndarray:
    """Return an upright sRGB picture, at most LONG_SIDE long. `name` stands for it in errors."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    elif isinstance(source, str | os.PathLike):
        name = name or source
    elif not isinstance(source, Image.Image | io.IOBase):
        kind = type(source).__name__
        raise OmmatidError(f"an image is a path, a Pillow image or an RGB array, not {kind}")
    name = name or getattr(source, "filename", None)
    try:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:  # noqa: PTH123 (a Path costs 2% of a small image)
                return _decode(_open(file), file)
        return (
            _decode(source) if isinstance(source, Image.Image) else _decode(_open(source), source)
        )
    except UnidentifiedImageError:
        reason = "it is not a JPEG, PNG, WebP, HEIC, BMP or TIFF image"
    except ModuleNotFoundError:
        reason = "HEIC needs the host extra; install that, or convert it to JPEG"
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except Exception as error:  # decoders raise nearly every kind on damaged files
        reason = getattr(error, "strerror", None) or f"it is damaged ({str(error).strip()})"
    raise OmmatidError(f"cannot read {name or 'the image'}: {reason}")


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
    is_heif = file.read(8)[4:] == b"ftyp"
    file.seek(0)
    if is_heif:  # Registering the plug-in would change Pillow for the whole program.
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
        turn = _TO_UPRIGHT.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
        image = image if turn is None else image.transpose(turn)

    if image.mode == "RGB":
        return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)
    picture = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGBA2BGRA)
    if picture[..., 3].min() == 255:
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
    colours = deep[..., :3]
    brightest = colours.max()
    if deep.dtype.kind == "f":
        white = 1 if brightest <= 2 else max(255, brightest)
    elif brightest < 4096 and (colours % 257).any():  # a sensor's 10 or 12 bits, stored unscaled
        white = 1023 if brightest < 1024 else 4095
    else:
        white = max(65535, brightest)
    shallow = cv2.convertScaleAbs(deep, alpha=255 / float(white))
    if deep.shape[2] == 4:
        shallow[..., 3] = deep[..., 3] // 256
    return Image.fromarray(shallow)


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
