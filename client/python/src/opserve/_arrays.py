"""From what a caller passes to a NumPy array."""

import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ._dtypes import DType
from ._errors import InvalidArgumentError

Array: TypeAlias = np.ndarray[Any, Any]


def is_literal(value: object) -> bool:
    """Whether it is a Python number, or lists of them, and so has no dtype of its own."""
    while isinstance(value, list | tuple | range):
        if len(value) == 0:
            return True
        value = value[0]
    return type(value) in (bool, int, float, complex)


def _from_torch(tensor: Any, torch: Any) -> Array:
    plain = tensor.detach().resolve_conj().resolve_neg()
    if plain.dtype == torch.bfloat16:  # NumPy's DLPack lacks it.
        bits: Array = np.from_dlpack(plain.view(torch.int16)).view(ml_dtypes.bfloat16)
        return bits
    return np.from_dlpack(plain)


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
        return np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise InvalidArgumentError(
            f"this {type(value).__name__} is no dense array in main memory: {cause}"
        ) from cause


def width_of_kind(dtype: DType) -> int:
    """Each kind holds the values of those before it. bfloat16 is of kind V."""
    return {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}.get(dtype.kind, 4)


def holds_tensors(value: object) -> bool:
    """Whether it is a collection, and no tensor itself."""
    is_tensor = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return isinstance(value, Iterable) and not is_tensor and not isinstance(value, str | memoryview)


def literal_as(value: Any, candidates: Iterable[DType]) -> Array:
    """In the first of the dtypes that loses nothing but rounding, else in NumPy's own choice."""
    exact = as_array(value)
    for dtype in candidates:
        if exact.size > 0 and width_of_kind(exact.dtype) > width_of_kind(dtype):
            continue
        with np.errstate(over="ignore"):
            converted = exact.astype(dtype)
        if width_of_kind(dtype) < 2:
            fits = np.array_equal(converted, exact)
        else:
            fits = np.array_equal(np.isfinite(converted), np.isfinite(exact))
        if fits:
            return converted
    return exact


def bytes_of(array: Array) -> memoryview:
    """Row-major and little-endian. It is a copy only if the array is not."""
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"), order="C")
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
