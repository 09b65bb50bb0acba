"""The one gate through which arrays reach the C."""

from typing import Any

import numpy as np

from ommatid_native._kernels import ffi

_C_TYPES: dict[Any, str] = {
    np.uint8: "uint8_t[]",
    np.int8: "int8_t[]",
    np.uint16: "uint16_t[]",
    np.int16: "int16_t[]",
    np.uint32: "uint32_t[]",
    np.int32: "int32_t[]",
    np.int64: "int64_t[]",
    np.float32: "float[]",
    np.float64: "double[]",
}


def pointer(array: np.ndarray, dtype: type, shape: tuple[int, ...]) -> Any:
    """Return a C pointer to `array`, which must be contiguous and of this type and shape."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        found = getattr(array, "dtype", type(array).__name__)
        raise TypeError(f"expected an array of {np.dtype(dtype)}, got {found}")
    if array.shape != shape:
        raise ValueError(f"expected an array of shape {shape}, got {array.shape}")
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned):
        raise ValueError("expected a contiguous, aligned array")
    return ffi.from_buffer(_C_TYPES[dtype], array)
