"""Python numbers, and lists of them, which have no dtype of their own."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ._arrays import Array, as_array, holds_only_integers
from ._dtypes import DType
from ._errors import InvalidArgumentError

INTEGER, REAL = 1, 2  # Of width_of_kind.


def is_literal(value: object) -> bool:
    while isinstance(value, list | tuple | range):
        if len(value) == 0:
            return True
        value = value[0]
    return type(value) in (bool, int, float, complex)


def width_of_kind(dtype: DType) -> int:
    """Each kind holds the values of those before it. bfloat16 is of kind V."""
    return {"b": 0, "i": INTEGER, "u": INTEGER, "f": REAL, "V": REAL, "c": 3}.get(dtype.kind, 4)


def notation_of(exact: Array) -> int:
    """As width_of_kind. An empty list suits any dtype."""
    if exact.size == 0:
        return -1
    is_huge = exact.dtype == object and holds_only_integers(exact)
    return INTEGER if is_huge else width_of_kind(exact.dtype)


def _lost(exact: Array, converted: Array) -> Array:
    """Where more than rounding was."""
    if width_of_kind(converted.dtype) < REAL:
        return np.asarray(converted != exact)
    if converted.dtype.kind == "c":
        return np.asarray(_lost(exact.real, converted.real) | _lost(exact.imag, converted.imag))
    overflows = np.isfinite(converted) != np.isfinite(exact)
    return np.asarray(overflows | ((converted == 0) != (exact == 0)))


def converted(exact: Array, dtype: DType) -> Array:
    """Refuses to lose anything but rounding."""
    if notation_of(exact) > width_of_kind(dtype):
        raise InvalidArgumentError(f"{exact.flat[0]} does not fit {dtype}")
    try:
        if exact.dtype == object and width_of_kind(dtype) >= REAL:
            exact = exact.astype(np.float64)
        with np.errstate(all="ignore"):
            result = exact.astype(dtype)
    except OverflowError:
        raise InvalidArgumentError(f"these integers do not fit {dtype}") from None
    if (lost := _lost(exact, result)).any():
        raise InvalidArgumentError(f"{exact[lost][0]} does not fit {dtype}")
    return result


def holds(dtype: DType, literals: Iterable[Array]) -> bool:
    try:
        for exact in literals:
            converted(exact, dtype)
    except InvalidArgumentError:
        return False
    return True


def holds_exactly(dtype: DType, exact: Array) -> bool:
    if not holds(dtype, [exact]):
        return False
    result = converted(exact, dtype)
    if notation_of(exact) == INTEGER:  # NumPy would compare them as floats.
        return bool(result.tolist() == exact.tolist())
    return np.array_equal(result.astype(np.complex128), exact, equal_nan=True)


def as_declared(value: Any, dtype: DType, name: str) -> Array:
    try:
        return converted(as_array(value), dtype)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f'input "{name}": {error}') from error.__cause__
