"""Awkward inputs for the built-in operators, and strict ways to compare their outputs."""

from typing import Any

import grpc
import ml_dtypes
import numpy as np
from harness import failure
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

BOOL = np.dtype(bool)
FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
COMPLEXES = [np.dtype(np.complex64), np.dtype(np.complex128)]
REALS = FLOATS + INTEGERS

SHAPES: list[Shape] = [(), (0, 3), (17,), (3, 5, 7), (70_001,)]
BROADCASTS: list[tuple[Shape, Shape]] = [
    *((shape, shape) for shape in SHAPES),
    ((), (67,)),
    ((0, 1), (5,)),
    ((1000, 3), (3,)),
    ((40, 1), (1, 300)),
    ((4, 1, 6, 1), (5, 1, 7)),
]


def special_values(dtype: np.dtype[Any]) -> Array:
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([0, 1, limits.min, limits.max, limits.max - 1], dtype)
    info = ml_dtypes.finfo(dtype)
    magnitudes = np.array([0, 1, np.inf, np.nan, info.max, info.smallest_subnormal], dtype)
    return np.concatenate([magnitudes, -magnitudes])


def sample(rng: np.random.Generator, dtype: np.dtype[Any], shape: Shape) -> Array:
    """Random values, of which about a quarter are special ones, so that ties are common too."""
    if dtype in COMPLEXES:
        parts = sample(rng, np.finfo(dtype).dtype, (*shape, 2))
        return parts.view(dtype).reshape(shape)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    else:
        values = rng.uniform(-1.1, 1.1, shape).astype(dtype)
    return np.where(rng.random(shape) < 0.25, rng.choice(special_values(dtype), shape), values)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def precise(x: Array) -> Array:
    return x.astype(np.float64).astype(np.longdouble)


def assert_identical(actual: Array, expected: Array) -> None:
    """The same dtype, shape and bits, but for which NaN a NaN is."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.ravel(), expected.ravel()
    if actual.dtype in COMPLEXES:
        actual, expected = actual.view(actual.real.dtype), expected.view(actual.real.dtype)
    is_nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), is_nan)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual[~is_nan].view(bits), expected[~is_nan].view(bits))


def assert_within_ulps(actual: Array, exact: Array, ulps: float) -> None:
    """`ulps` is the bound for float32 and float64; narrow floats are float32 rounded once."""
    assert actual.shape == exact.shape
    if actual.itemsize == 2:
        ulps = 0.5 + ulps / 2**13
    info = ml_dtypes.finfo(actual.dtype)
    _, exponent = np.frexp(np.maximum(np.abs(exact), float(info.smallest_normal)))
    ulp = np.ldexp(np.longdouble(1), exponent - 1 - info.nmant)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(exact))
    assert np.max(np.abs(precise(actual) - exact) / ulp, where=~np.isnan(exact), initial=0) <= ulps


def assert_refused(
    client: Any, op_type: str, inputs: list[Any], attrs: dict[str, Any], message: str
) -> None:
    error = failure(lambda: client.run(op_type, *inputs, **attrs))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert error.details().startswith(op_type)
    assert message in error.details()
