"""From what a caller passes to a NumPy array."""

import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ._errors import InvalidArgumentError

Array: TypeAlias = np.ndarray[Any, Any]


def _from_torch(tensor: Any, torch: Any) -> Array:
    plain = tensor.detach().resolve_conj().resolve_neg()
    if plain.dtype == torch.bfloat16:  # NumPy's DLPack lacks it.
        bits: Array = np.from_dlpack(plain.view(torch.int16)).view(ml_dtypes.bfloat16)
        return bits
    return np.from_dlpack(plain)


def holds_only_integers(objects: Array) -> bool:
    return all(isinstance(each, int) for each in objects.flat)


def _from_list(value: Any) -> Array:
    """NumPy would round integers to floats if only some of them fit int64."""
    array = np.asarray(value)
    if array.dtype != np.float64 or not (array >= 2.0**63).any():
        return array
    objects = np.array(value, object)
    if not holds_only_integers(objects):
        return array
    return objects.astype(np.uint64) if array.min() >= 0 else objects


def as_array(value: Any) -> Array:
    """Shares the value's memory where it can."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise InvalidArgumentError("a masked array would lose its mask; pass its filled()")
    torch = sys.modules.get("torch")
    try:
        if torch is not None and isinstance(value, torch.Tensor):
            return _from_torch(value, torch)
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        return _from_list(value) if isinstance(value, list | tuple | range) else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise InvalidArgumentError(
            f"this {type(value).__name__} is no dense array in main memory: {cause}"
        ) from cause


def holds_tensors(value: object) -> bool:
    """Whether it is a collection, and no tensor itself."""
    is_tensor = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return isinstance(value, Iterable) and not is_tensor and not isinstance(value, str | memoryview)


def bytes_of(array: Array) -> memoryview:
    """Row-major and little-endian. It is a copy only if the array is not."""
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"), order="C")
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
