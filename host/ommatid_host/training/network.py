"""Fetches the `neural` recipe's pretrained weights, and makes the network that cameras run."""

import hashlib
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ommatid_host.progress import SHOWN
from ommatid_node.errors import AbsentError, DamagedError
from ommatid_node.words.neural_network import SIDE

# By Ross Wightman, under the Apache licence 2.0.
REPOSITORY, FILE_NAME = "timm/mobilenetv3_large_100.ra_in1k", "model.safetensors"
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"
SHA256 = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"
FOLDER_VARIABLE = "OMMATID_WEIGHTS"

_ADDRESS = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME}"
_WAY_OUT = f"download {_ADDRESS} (22 MB) into a folder, and set {FOLDER_VARIABLE} to that folder"
# Large kernels keep this many bits below each channel's largest weight. That halves the profile,
# and moves the pooled features by about 1%.
_KEPT_BITS, _LARGE_KERNEL = 10, 20_000


def fetch_network() -> bytes:
    """Return MobileNetV3-Large as ONNX."""
    from ommatid_host.training import graphs  # onnx is slow to import

    graph = graphs.Graph(fetch_weights(), _rounded)
    return graph.to_bytes(SIDE, graphs.mobilenet(graph))


def fetch_weights() -> dict[str, np.ndarray]:
    """Read them from the user's folder if one is named, or else from the hub, once."""
    from safetensors.numpy import load

    folder = os.environ.get(FOLDER_VARIABLE)
    path = _in_folder(Path(folder).expanduser()) if folder else _from_hub()
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise DamagedError(f"{path} is damaged, or is not {REPOSITORY}'s weights; {_WAY_OUT}")
    return load(data)


def _in_folder(folder: Path) -> Path:
    path = folder if folder.is_file() else folder / FILE_NAME
    if not path.is_file():
        raise AbsentError(f"{FOLDER_VARIABLE} is {folder}, which holds no {FILE_NAME}; {_WAY_OUT}")
    return path


def _from_hub() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache, utils

    if isinstance(path := try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION), str):
        return Path(path)
    shown = SHOWN.get() and sys.stderr.isatty()
    try:
        with nullcontext() if shown else utils.disable_progress_bars():
            return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        raise AbsentError(
            f"cannot fetch the network's weights from the Hugging Face hub "
            f"({type(error.__cause__ or error).__name__}); {_WAY_OUT}, or use the default recipe"
        ) from error


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Steps that are powers of two leave each float's low bytes zero, to be compressed away."""
    if kernel.size < _LARGE_KERNEL:
        return kernel
    _, exponents = np.frexp(np.abs(kernel).max((1, 2, 3), keepdims=True))
    return np.ldexp(np.rint(np.ldexp(kernel, _KEPT_BITS - exponents)), exponents - _KEPT_BITS)
