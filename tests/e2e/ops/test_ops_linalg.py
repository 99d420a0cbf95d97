"""Matrix products and factorizations against NumPy, through the real server."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, INTEGERS, assert_identical, assert_refused, sample

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Rows, depth and columns that lead to each way of multiplying, and to several tiles and runs.
SIZES = [
    (0, 2, 3),
    (2, 0, 3),
    (3, 5, 7),
    (1, 2100, 1),
    (1, 70, 130),
    (130, 70, 1),
    (3, 1030, 21),
    (100, 1, 100),
    (31, 33, 35),
    (260, 3, 20),
    (17, 5, 520),
    (19, 300, 21),
]
TRANSPOSES = list(itertools.product([False, True], repeat=2))


def wide(x):
    return x.astype(np.complex128 if x.dtype in COMPLEXES else np.float64)


def normal(rng, dtype, shape):
    values = rng.normal(size=shape)
    if dtype in COMPLEXES:
        values = values + 1j * rng.normal(size=shape)
    return values.astype(dtype)


def epsilons(dtype):
    """That of the arithmetic, and that of rounding its result to the dtype."""
    stored = float(ml_dtypes.finfo(dtype).eps)
    return (2.0**-23, stored / 2) if dtype.itemsize == 2 else (stored, 0)


def adjoint_of(x):
    return np.conj(x.swapaxes(-1, -2))


def multiply(client, op_type, x1, x2, *bias, transposes=(False, False)):
    flag = "transpose" if op_type == "MatMulV2" else "adj"
    sent = [x.swapaxes(-1, -2) if t else x for x, t in zip((x1, x2), transposes, strict=True)]
    attrs = {f"{flag}_x1": transposes[0], f"{flag}_x2": transposes[1]}
    return client.run(op_type, *sent, *bias, **attrs)[0]


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_float_products(client, rng, dtype):
    epsilon, rounding = epsilons(dtype)
    for m, k, n in SIZES:
        x1, x2, bias = (normal(rng, dtype, shape) for shape in [(m, k), (k, n), (n,)])
        exact = wide(x1) @ wide(x2) + wide(bias)
        magnitude = abs(wide(x1)) @ abs(wide(x2)) + abs(wide(bias))
        bound = min(k + 1, 16) * epsilon * magnitude + rounding * np.maximum(abs(exact), 2.0**-14)
        for transposes in TRANSPOSES:
            y = multiply(client, "MatMulV2", x1, x2, bias, transposes=transposes)
            assert (y.dtype, y.shape) == (dtype, (m, n))
            assert np.all(abs(wide(y) - exact) <= bound), (m, k, n, transposes)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_products_wrap(client, rng, dtype):
    result = np.dtype(np.int32) if dtype == np.int8 else dtype
    for m, k, n in SIZES:
        x1, x2 = sample(rng, dtype, (m, k)), sample(rng, dtype, (k, n))
        bias = sample(rng, result, (n,))
        expected = x1.astype(result) @ x2.astype(result) + bias
        for transposes in TRANSPOSES:
            y = multiply(client, "MatMulV2", x1, x2, bias, transposes=transposes)
            assert_identical(y, expected)


def test_int8_sums_are_exact_until_they_wrap(client):
    x = np.full((1, 140_001), -128, np.int8)
    x[0, ::1000] = 127
    assert_identical(client.run("MatMulV2", x, x.T)[0], x.astype(np.int32) @ x.T.astype(np.int32))


def test_a_long_product_stays_accurate(client):
    x = np.full((1, 1 << 19), 0.1, np.float32)
    np.testing.assert_allclose(client.run("MatMulV2", x, x.T)[0], wide(x) @ wide(x).T, rtol=1e-5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_products_keep_special_values(client, rng, dtype):
    tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    for (m, k, n), transposes in itertools.product(SIZES[2:3] + SIZES[8:9], TRANSPOSES):
        x1, x2 = rng.integers(0, 3, (m, k)) * 1.0, rng.integers(-1, 2, (k, n)) * 1.0
        x1[0, 1], x1[1, 2], x2[3, 4] = np.nan, np.inf, -np.inf
        x1[2] *= tiny
        expected = (x1[:, :, None] * x2).sum(1).astype(dtype)
        y = multiply(client, "MatMulV2", x1.astype(dtype), x2.astype(dtype), transposes=transposes)
        np.testing.assert_array_equal(wide(y), wide(expected))


@pytest.mark.parametrize("name", ["float16", "float32", "complex64", "int16"])
def test_batches_broadcast(client, rng, name):
    batches = [
        ((), ()),
        ((5,), (5,)),
        ((2, 3), ()),
        ((), (4,)),
        ((2, 1, 3), (4, 1)),
        ((0, 1), (2,)),
    ]
    for (first, second), transposes in itertools.product(batches, TRANSPOSES):
        # Small whole numbers multiply exactly.
        x1, x2, bias = (
            np.round(2 * normal(rng, np.dtype(complex if "complex" in name else float), shape))
            for shape in [(*first, 6, 7), (*second, 7, 9), (9,)]
        )
        inputs = (x.astype(name) for x in (x1, x2, bias))
        y = multiply(client, "BatchMatMulV2", *inputs, transposes=transposes)
        np.testing.assert_array_equal(y, (x1 @ x2 + bias).astype(name), strict=True)


def test_concurrent_products_do_not_mix(client, rng):
    factors = [rng.integers(-9, 9, (300, 300)).astype(name) for name in ["f4", "f8", "c8"] * 3]
    with ThreadPoolExecutor(len(factors)) as pool:
        products = list(pool.map(lambda x: client.run("MatMulV2", x, x)[0], factors))
    for x, y in zip(factors, products, strict=True):
        np.testing.assert_array_equal(y, x @ x)


def assert_near(actual, exact, dtype):
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    epsilon, rounding = epsilons(dtype)
    bound = (4 * exact.shape[-2] * epsilon + rounding) * abs(exact).max(initial=0)
    assert abs(wide(actual) - exact).max(initial=0) <= bound


def square_shapes(dtype):
    large = [(210, 210)] if dtype in (np.float32, np.complex128) else []
    return [(0, 0), (0, 3, 3), (1, 1), (2, 3, 4, 4), (2, 9, 9), (16, 16), (2, 61, 61), *large]


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_inverse_and_solve(client, rng, dtype):
    for shape in square_shapes(dtype):
        # Unitary matrices are perfectly conditioned; the scaling makes inverse and adjoint differ.
        unitary = np.linalg.qr(wide(normal(rng, dtype, shape)))[0]
        x = (unitary * rng.uniform(1, 2, shape[-1])).astype(dtype)
        for adjoint in (False, True):
            inverse = np.linalg.inv(adjoint_of(wide(x)) if adjoint else wide(x))
            assert_near(client.run("MatrixInverse", x, adjoint=adjoint)[0], inverse, dtype)
            for columns in (0, 1, 5):
                rhs = normal(rng, dtype, (*shape[:-1], columns))
                (y,) = client.run("MatrixSolve", x, rhs, adjoint=adjoint)
                assert_near(y, inverse @ wide(rhs), dtype)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_cholesky_reads_only_the_lower_triangle(client, rng, dtype):
    for shape in square_shapes(dtype):
        order = shape[-1]
        root = wide(normal(rng, dtype, shape))
        x = (root @ adjoint_of(root) / max(order, 1) + np.eye(order)).astype(dtype)
        spoiled = np.where(np.tri(order, dtype=bool), x, np.array(np.nan, dtype))
        (y,) = client.run("Cholesky", spoiled)
        assert_near(y, np.linalg.cholesky(wide(x)), dtype)
        assert not np.triu(wide(y), 1).any()


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
@pytest.mark.parametrize("order", [0, 1, 2, 4, 9, 60])
def test_determinant(client, rng, dtype, order):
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


def test_inverse_of_extreme_values(client):
    x = np.array([[[0, 1], [np.nan, 1]], [[0, 2.0**-127], [2.0**127, 0]]], np.float32)
    (y,) = client.run("MatrixInverse", x)
    assert np.isnan(y[0]).all()
    np.testing.assert_array_equal(y[1], x[1])


def test_elimination_does_not_overflow(client):
    x = np.float32([[3e38, 3e38], [-3e38, 3e38]])
    np.testing.assert_allclose(client.run("MatrixSolve", x, np.float32([[3e38], [0]]))[0], 0.5)
    np.testing.assert_allclose(client.run("MatrixInverse", x)[0], np.linalg.inv(wide(x)), 1e-5)
    (y,) = client.run("MatrixSolve", np.sign(x), x[:, 1:])
    np.testing.assert_array_equal(y, np.float32([[0], [3e38]]))


@pytest.mark.parametrize("name", ["float32", "float64", "complex64", "complex128"])
def test_singular_matrices_are_refused_despite_rounding(client, rng, name):
    matrices = [np.arange(1, 10).reshape(3, 3).astype(name)]
    for order in (17, 40, 100):
        matrices.append(normal(rng, np.dtype(name), (order, order)))
        matrices[-1][-2] = matrices[-1][1]
    for x in matrices:
        assert_refused(client, "MatrixInverse", [x], {}, "is singular")
        assert_refused(client, "MatrixSolve", [x, x], {}, "is singular")


def test_badly_scaled_or_conditioned_matrices_are_not_singular(client, rng):
    hilbert = 1 / (np.add.outer(np.arange(8), np.arange(8)) + 1)
    rows, columns = 10.0 ** rng.integers(-60, 60, (2, 5))
    scaled = (np.eye(5) + 0.1) * np.outer(rows, columns)
    for x, inverse in [
        (np.diag([1e-30, 1]), np.diag([1e30, 1])),
        (hilbert, np.linalg.inv(hilbert)),
        (scaled, np.linalg.inv(np.eye(5) + 0.1) / np.outer(columns, rows)),
    ]:
        np.testing.assert_allclose(client.run("MatrixInverse", x)[0], inverse, 1e-5)


def identities_but(value, *positions):
    x = np.tile(np.eye(20), (3, 100, 1, 1))
    for position in positions:
        x[position][19, 19] = value
    return x


M = np.ones((2, 3), np.float32)
BYTES = np.ones((2, 2), np.int8)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("MatMulV2", [M, M], {}, "x1 is [2,3] and x2 is [2,3]; give x1 as many columns"),
        ("MatMulV2", [M, M.T], {"transpose_x1": True}, "x1 is [2,3] transposed"),
        ("MatMulV2", [M[None], M.T], {}, "x1 is [1,2,3]; use a matrix"),
        ("MatMulV2", [M, wide(M.T)], {}, "x1 is float32 but x2 is float64"),
        ("MatMulV2", [M, M.T, M[0]], {}, "bias is [3]; use [2]"),
        ("MatMulV2", [BYTES, BYTES, M[:, 0]], {}, "bias is float32; use the result's dtype, int32"),
        ("MatMulV2", [BYTES, BYTES], {"offset_x": 1}, '"offset_x" is 1'),
        ("MatMulV2", [BYTES, BYTES, np.ones(2, "i4"), BYTES], {}, "offset_w is given"),
        ("BatchMatMulV2", [M[0], M.T], {}, "x1 is [3]; use matrices"),
        ("BatchMatMulV2", [np.ones((2, 1, 1)), np.ones((3, 1, 1))], {}, "equal or 1"),
        ("MatrixDeterminant", [M], {}, "use square matrices"),
        ("MatrixInverse", [M], {}, "use square matrices"),
        ("MatrixInverse", [[[49.0, 3], [49, 3]]], {}, "x (batch index 0) is singular"),
        ("MatrixInverse", [identities_but(0, (1, 7), (2, 0))], {}, "x[1,7] (batch index 107) is"),
        ("MatrixSolve", [np.zeros((1, 2, 2)), np.ones((1, 2, 1))], {}, "matrix[0] (batch index 0)"),
        ("MatrixSolve", [np.eye(2), np.ones((3, 1))], {}, "rhs is [3,1]; use [2,?]"),
        ("MatrixSolve", [np.eye(2), M], {}, "matrix is float64 but rhs is float32"),
        ("Cholesky", [identities_but(-1, (2, 99))], {}, "(batch index 299) is not positive"),
        ("Cholesky", [[[np.nan]]], {}, "not positive definite"),
        ("Cholesky", [np.ones((2, 2))], {}, "not positive definite"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
