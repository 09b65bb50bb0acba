"""Fetches the public image sets that the benchmarks use."""

import hashlib
import http.client
import re
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from ommatid_node.errors import OmmatidError

MAX_BYTES = 1 << 30  # of an archive, and of what is unpacked from it
_TIMEOUT = 30  # seconds of silence
_NAME = r"\w[\w.-]*"  # no slash and no leading dot, so nothing can land outside its folder
_GROCERY = "https://github.com/marcusklasson/GroceryStoreDataset/archive/HEAD.zip"
_GROCERY_CREDIT = (
    "the Grocery Store Dataset by M. Klasson, C. Zhang and H. Kjellström (WACV 2019), "
    "under the MIT licence."
)


@dataclass(frozen=True)
class Dataset:
    folder: str
    url: str
    sha256: str | None
    members: str  # matches the files to keep; its groups, joined, are the path to give them
    images: int
    credit: str


DATASETS = {
    "coil-100": Dataset(
        "coil-100",
        "http://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-100/coil-100.zip",
        "fcb4b8b01c0778f416d8d7a09f45082c4f7075cc74743dcddd5c44307bd4afe7",
        r"(?:.*/)?(obj\d+__\d+\.png)",
        7200,
        "COIL-100 is by S. A. Nene, S. K. Nayar and H. Murase (Columbia University, report "
        "CUCS-006-96), and is offered for research.",
    ),
    "cartons": Dataset(
        "grocery",
        _GROCERY,
        None,  # GitHub builds its archives on demand, and their bytes may change
        rf"[^/]+/(?:dataset/(train|test)/Packages/[^/]+/({_NAME})/({_NAME}\.jpg)|(LICENSE))",
        1645,
        f"The cartons are part of {_GROCERY_CREDIT}",
    ),
    "vegetables": Dataset(
        "vegetables",
        _GROCERY,
        None,
        rf"[^/]+/(?:dataset/(train|test)/Vegetables/(?:[^/]+/)?({_NAME})/({_NAME}\.jpg)|(LICENSE))",
        1221,
        f"The vegetables are part of {_GROCERY_CREDIT}",
    ),
    "dreambooth": Dataset(
        "dreambooth",
        "https://github.com/google/dreambooth/archive/HEAD.zip",
        None,
        rf"[^/]+/dataset/(?:({_NAME})/({_NAME}\.jpg)|(references_and_licenses\.txt))",
        158,
        "The DreamBooth dataset is by N. Ruiz and others (2022), under CC BY 4.0. Each photo's "
        "credit is in references_and_licenses.txt.",
    ),
}


def fetch(dataset: Dataset, parent: Path, source: str | None = None) -> Path:
    """Return the set's folder in `parent`. It appears only once it is whole."""
    folder = parent / dataset.folder
    if folder.exists() and any(folder.iterdir()):
        if _count_images(folder) != dataset.images:
            raise OmmatidError(f"{folder} exists and holds something else; move it, or give --to")
        return folder
    source = source or dataset.url
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=parent) as scratch:
        archive, draft = Path(source), Path(scratch) / "images"
        if source.lower().startswith(("http://", "https://")):
            archive = _download(source, Path(scratch) / "archive.zip")
        with archive.open("rb") as file:
            if dataset.sha256 not in {None, hashlib.file_digest(file, "sha256").hexdigest()}:
                raise OmmatidError(f"{source} is damaged or has changed: its checksum is wrong")
        try:
            _unpack(archive, dataset.members, draft)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise OmmatidError(f"cannot unpack {source}: {error}") from error
        if (count := _count_images(draft)) != dataset.images:
            raise OmmatidError(f"{source} holds {count} of the set's images, not {dataset.images}")
        draft.replace(folder)
    return folder


def _count_images(folder: Path) -> int:
    return sum(path.suffix in {".png", ".jpg"} for path in folder.rglob("[!.]*"))


def _download(url: str, path: Path) -> Path:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), DownloadColumn()
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT) as response,
            path.open("wb") as file,
            Progress(*columns, console=console, disable=not console.is_terminal) as progress,
        ):
            task = progress.add_task("Downloading", total=response.length)
            while chunk := response.read(1 << 16):
                progress.advance(task, file.write(chunk))
                if file.tell() > MAX_BYTES:
                    raise OmmatidError(f"{url} is larger than {MAX_BYTES >> 20} MB")
            if response.length:
                raise OmmatidError(f"the download of {url} broke off; try again")
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise OmmatidError(f"cannot fetch {url}: {reason}; --from takes another source") from error
    return path


def _unpack(archive: Path, members: str, folder: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        if sum(member.file_size for member in packed.infolist()) > MAX_BYTES:
            raise zipfile.BadZipFile(f"it holds more than {MAX_BYTES >> 20} MB")
        for member in packed.infolist():
            if wanted := re.fullmatch(members, member.filename):
                path = folder.joinpath(*filter(None, wanted.groups()))
                path.parent.mkdir(parents=True, exist_ok=True)
                with packed.open(member) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
