"""Operator calls as plain data, and random inputs for them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy the name "bfloat16")
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Call:
    op: str
    inputs: dict[str, Array]
    attrs: dict[str, object] = field(default_factory=dict)
    is_nchw: bool = False


@dataclass(frozen=True)
class Workload:
    name: str
    # Takes a factor for the size. Inputs are made late, so that few exist at a time.
    make_call: Callable[[int], Call]
    is_compute_bound: bool = False


def uniform(shape: Shape, dtype: str = "float32", seed: int = 0) -> Array:
    """In [-1, 1)."""
    return (np.random.default_rng(seed).random(shape, np.float32) * 2 - 1).astype(dtype)


def integers(shape: Shape, below: int, dtype: str = "int64") -> Array:
    return np.random.default_rng(1).integers(0, below, shape).astype(dtype)


def truths(shape: Shape, share: float) -> Array:
    return uniform(shape, seed=2) < 2 * share - 1


def boxes(count: int) -> Array:
    corners = (uniform((count, 2), seed=3) + 1) * 300
    return np.hstack([corners, corners + 70 + 50 * uniform((count, 2), seed=4)])


def ints(*values: int) -> Array:
    return np.array(values, np.int32)


def scalar(value: float, dtype: str = "int32") -> Array:
    return np.array(value, dtype)
