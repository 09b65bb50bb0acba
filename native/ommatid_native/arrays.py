"""The one gate through which arrays reach the C."""

import math
from typing import Any

import numpy as np

from ommatid_native._kernels import ffi

_C_NAMES = {"float32": "float", "float64": "double"} | {
    name: f"{name}_t" for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")
}
# Looked up once, since the smallest calls take only microseconds.
_TYPES = {
    np.dtype(name).type: (np.dtype(name), ffi.typeof(f"{c_name}[]"))
    for name, c_name in _C_NAMES.items()
}


def pointer(array: np.ndarray, dtype: type, shape: tuple[int, ...]) -> Any:
    """Return a C pointer to `array`, which must be contiguous and of this type and shape."""
    wanted, c_type = _TYPES[dtype]
    if not isinstance(array, np.ndarray) or array.dtype != wanted:
        found = getattr(array, "dtype", type(array).__name__)
        raise TypeError(f"expected an array of {wanted}, got {found}")
    if array.shape != shape:
        raise ValueError(f"expected an array of shape {shape}, got {array.shape}")
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned):
        raise ValueError("expected a contiguous, aligned array")
    return ffi.from_buffer(c_type, array)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return an array that starts a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape, array.dtype.type)
    copy[...] = array
    return copy
