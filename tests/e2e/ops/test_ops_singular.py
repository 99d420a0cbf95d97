"""Singular matrices are refused, and regular ones are solved however they are scaled."""

import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, assert_refused

FULL_WIDTH = [np.dtype(np.float32), np.dtype(np.float64), *COMPLEXES]
each_full_width = pytest.mark.parametrize("dtype", FULL_WIDTH, ids=str)


def integers(rng, dtype, bound, shape):
    real, imag = rng.integers(-bound, bound + 1, (2, *shape))
    return real + 1j * imag if dtype in COMPLEXES else real * 1.0


def singular(rng, dtype, order):
    bound = 2 if dtype.itemsize == 2 else 9
    thin = (order, order - 1)
    return integers(rng, dtype, bound, thin) @ integers(rng, dtype, bound, thin).T


def powers_of_two(rng, spread, count):
    return 2.0 ** rng.integers(-spread, spread + 1, count)


def assert_not_solved(client, x, adjoint):
    assert_refused(client, "MatrixInverse", [x], {"adjoint": adjoint}, "is singular")
    assert_refused(client, "MatrixSolve", [x, x[:, :1]], {"adjoint": adjoint}, "is singular")


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_singular_integer_matrices(client, rng, dtype):
    assert_not_solved(client, np.array([[-5, 4, 4], [9, -7, 6], [-4, 3, -10]], dtype), False)
    for i in range(150):
        assert_not_solved(client, singular(rng, dtype, 2 + i % 9).astype(dtype), i % 2 == 0)


@each_full_width
def test_large_or_scaled_singular_matrices(client, rng, dtype):
    for i, order in enumerate([3, 5, 8, 20, 40, 64, 65, 100, 200] * 3):
        rows, columns = powers_of_two(rng, [0, 4, 40][i // 9], (2, order))
        x = singular(rng, dtype, order) * np.outer(rows, columns)
        assert_not_solved(client, x.astype(dtype), i % 2 == 0)


@each_full_width
def test_cholesky_refuses_singular_gram_matrices(client, rng, dtype):
    for order in [*range(2, 12)] * 10 + [30, 70, 150] * 3:
        root = integers(rng, dtype, 9, (order, order - 1)) * powers_of_two(rng, 20, (order, 1))
        x = (root @ root.conj().T).astype(dtype)
        assert_refused(client, "Cholesky", [x], {}, "not positive definite")


@each_full_width
@pytest.mark.parametrize("pattern", ["dense", "triangular", "sparse"])
def test_badly_scaled_regular_matrices(client, rng, dtype, pattern):
    info = np.finfo(dtype)
    for order in (2, 3, 8, 20, 70):
        for spread in (12, info.maxexp // 2 - 12):
            shape = (20 if order < 20 else 2, order, order)
            core = integers(rng, dtype, 9, shape)
            if pattern == "triangular":
                core = np.triu(core)
            if pattern == "sparse":
                core *= rng.random(shape) < 2 / order
            core = (core + 16 * order * np.eye(order))[:, rng.permutation(order)]
            rows = powers_of_two(rng, spread, (len(core), order, 1))
            columns = powers_of_two(rng, spread, (len(core), 1, order))
            x = (core * rows * columns).astype(dtype)
            inverse = np.linalg.inv(core)
            # Rows and columns within a factor of 32 are left as they are.
            bound = 32 * order * info.eps
            (y,) = client.run("MatrixInverse", x)
            unscaled = y * columns.swapaxes(1, 2) * rows.swapaxes(1, 2)
            assert abs(unscaled - inverse).max() <= bound * abs(inverse).max()
            solution = integers(rng, dtype, 9, (len(core), order, 2))
            rhs = (core @ solution * rows).astype(dtype)
            (y,) = client.run("MatrixSolve", x.conj().swapaxes(1, 2), rhs, adjoint=True)
            assert abs(y * columns.swapaxes(1, 2) - solution).max() <= bound * 9


@each_full_width
def test_cholesky_of_badly_scaled_matrices(client, rng, dtype):
    info = np.finfo(dtype)
    for order in (2, 9, 40):
        root = integers(rng, dtype, 3, (order, order))
        core = root @ root.conj().T + 4 * order * np.eye(order)
        tiny = np.full((order, 1), 2.0 ** ((info.minexp - info.nmant + 1) // 2))
        for scales in (powers_of_two(rng, info.maxexp // 2 - 12, (order, 1)), tiny):
            (y,) = client.run("Cholesky", (core * scales * scales.T).astype(dtype))
            exact = np.linalg.cholesky(core)
            assert abs(y / scales - exact).max() <= 4 * order * info.eps * abs(exact).max()


@each_full_width
@pytest.mark.parametrize("order", [3, 30, 150])
def test_a_matrix_with_a_few_good_digits_is_solved(client, rng, dtype, order):
    eps = np.finfo(dtype).eps
    left, right = (np.linalg.qr(rng.normal(size=(order, order)))[0] for _ in range(2))
    values = np.append(np.ones(order - 1), 1000 * eps)
    solution = rng.uniform(1, 2, (order, 1))
    for adjoint in (False, True):
        x = (left * values @ right).astype(dtype)
        rhs = ((x.T if adjoint else x) @ solution).astype(dtype)
        (y,) = client.run("MatrixSolve", x, rhs, adjoint=adjoint)
        np.testing.assert_allclose(y, solution, rtol=0.02)
    client.run("Cholesky", (left * values @ left.T).astype(dtype))
