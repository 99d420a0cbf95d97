"""The built-in operators against NumPy, through the real server, on seeded random inputs."""

from typing import Any

import grpc
import ml_dtypes
import numpy as np
import pytest
from arrays import (
    BROADCASTS,
    COMPLEXES,
    FLOATS,
    REALS,
    SHAPES,
    Array,
    assert_identical,
    assert_within_ulps,
    precise,
    sample,
)

# Overflow and NaN are among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_acos(client: Any, rng: np.random.Generator, dtype: np.dtype[Any]) -> None:
    for shape in SHAPES:
        x = sample(rng, dtype, shape)
        (y,) = client.run("Acos", x)
        assert y.dtype == dtype
        assert_within_ulps(y, np.arccos(precise(x)), 4)


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_add(client: Any, rng: np.random.Generator, dtype: np.dtype[Any]) -> None:
    for shapes in BROADCASTS:
        x1, x2 = (sample(rng, dtype, shape) for shape in shapes)
        assert_identical(client.run("Add", x1, x2)[0], x1 + x2)


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_less(client: Any, rng: np.random.Generator, dtype: np.dtype[Any]) -> None:
    for shapes in BROADCASTS:
        x1, x2 = (sample(rng, dtype, shape) for shape in shapes)
        assert_identical(client.run("Less", x1, x2)[0], x1 < x2)


@pytest.mark.parametrize("name", ["float32", "int32", "int64"])
def test_add_block(client: Any, rng: np.random.Generator, name: str) -> None:
    for shape in [*SHAPES, (1009, 503)]:
        x1, x2 = (sample(rng, np.dtype(name), shape) for _ in range(2))
        assert_identical(client.run("AddBlockCust", x1, x2)[0], x1 + x2)


@pytest.mark.parametrize("name", ["bool", "float16", "uint32", "complex128"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_reshape(client: Any, rng: np.random.Generator, name: str, index_type: str) -> None:
    x = rng.integers(0, 9, (4, 5, 6)).astype(name)
    for shape in [(120,), (-1,), (3, -1, 8), (1, 10, 1, 12)]:
        (y,) = client.run("ReshapeCust", x, np.array(shape, index_type))
        assert_identical(y, x.reshape(shape))


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique(
    client: Any, rng: np.random.Generator, dtype: np.dtype[Any], index_type: str
) -> None:
    for shape in SHAPES:
        x = sample(rng, dtype, shape)
        keys = precise(x) if dtype in FLOATS else x
        _, first, inverse = np.unique(
            keys.ravel(), return_index=True, return_inverse=True, equal_nan=False
        )
        position = np.argsort(np.argsort(first))  # From sorted order to that of first occurrence.
        y, idx = client.run("UniqueCust", x, out_idx=np.dtype(index_type))
        assert_identical(y, x.ravel()[np.sort(first)])
        assert_identical(idx, position[inverse].reshape(shape).astype(index_type))


def softmax(x: Array, axes: list[int]) -> Array:
    powers: Array = np.exp(precise(x) - precise(x).max(tuple(axes), keepdims=True))
    return np.divide(powers, powers.sum(tuple(axes), keepdims=True))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axes", [[-1], [0], [1], [0, 2], [-2, 0], [0, 1, 2]], ids=str)
def test_softmax(
    client: Any, rng: np.random.Generator, dtype: np.dtype[Any], axes: list[int]
) -> None:
    x = rng.uniform(-4, 4, (5, 37, 131)).astype(dtype)
    masked = np.where(rng.random(x.shape) < 0.4, np.array(-np.inf, dtype), x)
    spoiled = x.copy()
    spoiled[0, 0, 0], spoiled[1, 1, 1] = np.nan, np.inf
    for logits in (x, masked, spoiled):
        (y,) = client.run("SoftmaxV2", logits, axes=axes)
        assert y.dtype == dtype
        assert_within_ulps(y, softmax(logits, axes), 8 + 8)


def test_softmax_half_to_float(client: Any, rng: np.random.Generator) -> None:
    x = rng.uniform(-4, 4, (9, 1000)).astype(np.float16)
    (y,) = client.run("SoftmaxV2", x, half_to_float=True)
    assert y.dtype == np.float32
    assert_within_ulps(y, softmax(x, [-1]), 8 + 8)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
@pytest.mark.parametrize("order", [0, 1, 2, 4, 9, 60])
def test_determinant(
    client: Any, rng: np.random.Generator, dtype: np.dtype[Any], order: int
) -> None:
    # Unitary matrices are perfectly conditioned, and their determinants have magnitude 1.
    gaussian = rng.normal(size=(2, 3, order, order))
    if dtype in COMPLEXES:
        gaussian = gaussian + 1j * rng.normal(size=gaussian.shape)
    x = np.linalg.qr(gaussian)[0].astype(dtype)
    (y,) = client.run("MatrixDeterminant", x)
    assert (y.dtype, y.shape) == (dtype, (2, 3))
    ulps = 1 if dtype.itemsize == 2 else 4 * order
    np.testing.assert_allclose(
        y.astype(gaussian.dtype),
        np.linalg.det(x.astype(gaussian.dtype)),
        rtol=ulps * float(ml_dtypes.finfo(dtype).eps),
    )


@pytest.mark.parametrize(
    ("op_type", "inputs", "message"),
    [
        ("Add", [np.zeros(2, "f4"), np.zeros(2, "f8")], "x1 is float32 but x2 is float64"),
        ("Less", [np.zeros((2, 3)), np.zeros(4)], "[2,3]"),
        ("AddBlockCust", [np.zeros(2, "i4"), np.zeros(1, "i4")], "x1 is [2] but x2 is [1]"),
        ("ReshapeCust", [np.zeros(6), np.array([4, -1])], "does not fit shape [4,-1]"),
        ("MatrixDeterminant", [np.zeros((2, 3))], "use square matrices"),
    ],
)
def test_refusals(client: Any, op_type: str, inputs: list[Array], message: str) -> None:
    with pytest.raises(grpc.RpcError) as refusal:
        client.run(op_type, *inputs)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert refusal.value.details().startswith(op_type)
    assert message in refusal.value.details()
