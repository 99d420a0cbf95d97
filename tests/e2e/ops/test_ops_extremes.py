"""Results that fit their dtype, though plain arithmetic leaves its range on the way."""

import itertools
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, assert_identical, assert_within_ulps, ints, precise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_complex = pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
LAYOUTS = [((2,), 0), ((50, 3), 1), ((3, 131), 1), ((70, 600), 0), ((2, 9001), 1), ((3001, 3), 0)]


def top(dtype):
    """The largest power of two."""
    return 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 1)


def rounded(exact, dtype):
    return np.asarray(exact).astype("f8").astype(dtype)


def cancelling(rng, dtype, count, columns):
    """Terms that first pile up far beyond the range and then cancel, with each column's sum."""
    rising = rng.integers(4, 8, (count, columns)) * (top(dtype) / 4)
    total = rng.integers(-7, 8, (1, columns)) * (top(dtype) / 4)
    return np.concatenate([rising, total, -rising]).astype(dtype), total[0].astype(dtype)


@each_float
def test_means(client, rng, dtype):
    info = ml_dtypes.finfo(dtype)
    scales = [float(info.max), -float(info.max), 8 * float(info.smallest_subnormal)]
    for (shape, axis), scale in itertools.product(LAYOUTS, scales):
        x = (rng.uniform(0.5, 1, shape) * scale).astype(dtype)
        assert_within_ulps(client.run("ReduceMean", x, axis)[0], precise(x).mean(axis), 4)
    x = np.full((5, 4, 3), info.max, dtype)
    assert_identical(client.run("ReduceMean", x, [0, 2])[0], x[0, :, 0])


@each_float
def test_sums(client, rng, dtype):
    for count, columns in [(2, 1), (9, 70), (3000, 2)]:
        x, total = cancelling(rng, dtype, count, columns)
        assert_identical(client.run("ReduceSum", x, 0)[0], total)
        assert_identical(client.run("ReduceSum", x.T, 1)[0], total)
        ids = np.zeros(len(x), "i4")
        assert_identical(client.run("UnsortedSegmentSum", x, ids, 1)[0][0], total)
        assert_identical(client.run("ScatterNd", ids[:, None], x, ints(5000, columns))[0][0], total)
        assert_identical(client.run("Bincount", ids, 1, x[:, 0])[0], total[:1])
        assert_identical(client.run("MatMulV2", np.ones((1, len(x)), dtype), x)[0][0], total)
        if count < 10:
            assert_identical(client.run("AddN", *x)[0], total)


@each_complex
def test_complex_sums(client, rng, dtype):
    x, total = (each.view(dtype) for each in cancelling(rng, np.finfo(dtype).dtype, 8, 6))
    assert_identical(client.run("ReduceSum", x, 0)[0], total)
    assert_identical(client.run("AddN", *x)[0], total)
    assert_identical(client.run("Cumsum", x, 0)[0][-1], total)
    assert_identical(client.run("ReduceMean", np.tile(x[:1], (4, 1)), 0)[0], x[0])
    assert_identical(client.run("UnsortedSegmentSum", x, [0] * len(x), 1)[0][0], total)
    assert_identical(client.run("MatMulV2", np.ones((1, len(x)), dtype), x)[0][0], total)


@each_float
def test_running_sums_come_back_into_range(client, rng, dtype):
    for (count, columns), reverse in itertools.product([(2, 1), (40, 70), (5000, 2)], [0, 1]):
        x, _ = cancelling(rng, dtype, count, columns)
        flip = slice(None, None, -1 if reverse else 1)
        sums = rounded(np.cumsum(precise(x[flip]), 0), dtype)
        assert_identical(client.run("Cumsum", x, 0, reverse=bool(reverse))[0][flip], sums)
        (y,) = client.run("Cumsum", x.T, 1, reverse=bool(reverse), exclusive=True)
        assert_identical(y.T[flip][1:], sums[:-1])


@each_float
def test_only_rows_that_overflow_are_redone(client, rng, dtype):
    x = rng.normal(size=(4, 300)).astype(dtype)
    x[1, 200], x[2, 7] = np.inf, np.nan
    beside = x.copy()
    beside[3] = top(dtype)
    beside[3, 150:] *= -1
    for op_type in ("ReduceSum", "ReduceMean", "Cumsum"):
        assert_identical(client.run(op_type, beside, 1)[0][:3], client.run(op_type, x, 1)[0][:3])


@each_float
def test_an_overflow_does_not_cancel_an_infinity(client, dtype):
    x = np.array([top(dtype)] * 4 + [-np.inf], dtype)
    assert client.run("ReduceSum", x, 0)[0] == -np.inf
    assert client.run("Cumsum", x, 0)[0][-1] == -np.inf
    assert client.run("ReduceSum", x[:4], 0)[0] == np.inf


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_scattered_products(client, dtype):
    big = top(dtype) / 2
    for factors in ([big] * 99 + [1 / big] * 99, [1 / big] * 99 + [big] * 99):
        data, updates = np.array([-3, 5], dtype), np.array(factors, dtype)
        (y,) = client.run("ScatterElements", data, [0] * len(updates), updates, reduction="mul")
        np.testing.assert_array_equal(y, data)


@each_complex
def test_complex_products(client, dtype):
    root = 2.0 ** (np.finfo(dtype).maxexp // 2)
    x = np.full(37, (1.0625 + 0.4375j) * root, dtype)
    expected = np.full(37, (1.0625 + 0.4375j) ** 2 * root * root, dtype)
    assert np.isfinite(expected).all()
    assert_identical(client.run("Mul", x, x)[0], expected)
    assert_identical(client.run("BatchMatMulV2", *[x[:, None, None]] * 2)[0].ravel(), expected)


@each_float
def test_a_bias_brings_a_product_back_into_range(client, dtype):
    x = np.full((3, 1), top(dtype), dtype)
    (y,) = client.run("MatMulV2", x, np.full((1, 3), 2, dtype), -x[:, 0])
    assert_identical(y, np.tile(x, 3))


def assert_close(actual, exact, scale):
    """Within 8 epsilon of `scale`, or correctly rounded to an infinity."""
    info = ml_dtypes.finfo(actual.dtype)
    bound = (1 if actual.itemsize == 2 else 8) * float(info.eps) * scale
    is_near = abs(precise(actual) - exact) <= bound + float(info.smallest_subnormal)
    assert np.all(is_near | (actual == rounded(exact, actual.dtype)))


@each_float
@pytest.mark.parametrize("epsilon", [0.0, 1e-7])
def test_layer_norm_at_every_scale(client, rng, dtype, epsilon):
    info = ml_dtypes.finfo(dtype)
    least, most = info.minexp - info.nmant + 2, info.maxexp - 1
    for size, rows in [(2, 300), (77, 100), (5000, 9), (70_000, 3)]:
        exponents = np.linspace(least, most, rows).astype(int)[:, None]
        values = rng.uniform(-1.9, 1.9, (rows, size))
        values[:, :2] = -1, 1.5
        x = np.ldexp(values, exponents).astype(dtype)
        gamma, beta = rng.uniform(-1, 1, (2, size)).astype(dtype)
        mean = precise(x).mean(1, keepdims=True)
        variance = ((precise(x) - mean) ** 2).mean(1, keepdims=True)
        normal = (precise(x) - mean) / np.sqrt(variance + np.float32(epsilon))
        outputs = client.run(
            "LayerNorm", x, gamma, beta, begin_norm_axis=1, begin_params_axis=1, epsilon=epsilon
        )
        assert_close(outputs[0], normal * precise(gamma) + precise(beta), 2)
        assert_close(outputs[1], mean, np.sqrt(variance))
        assert_close(outputs[2], variance, variance)


@each_float
def test_layer_norm_of_constant_stretches(client, dtype):
    ones = np.ones(8192, dtype)
    signs = np.repeat([-1.0, 1.0], 4096)
    y, mean, _ = client.run("LayerNorm", (signs * top(dtype)).astype(dtype), ones, 0 * ones)
    assert_identical(y, signs.astype(dtype))
    assert mean == 0
    y, mean, variance = client.run("LayerNorm", np.full(8192, top(dtype), dtype), ones, ones)
    assert_identical(y, ones)
    assert (float(mean[0]), float(variance[0])) == (top(dtype), 0)


@pytest.mark.parametrize("name", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 2, 1, 1), (1, 1, 2, 1)], ids=str)
def test_interpolation(client, name, shape):
    size = ints(*(2 * side if side > 1 else 1 for side in shape[1:3]))
    big = top(np.float32)
    cases = [([-big, big], [-big, 0, big, big]), ([np.inf, np.inf], [np.inf] * 4)]
    cases += [([np.inf, 1], [np.inf, np.inf, 1, 1])]
    if name == "float64":
        cases += [([-8 * big, 9 * big], [-np.inf, big / 2, np.inf, np.inf])]
    for pixels, expected in cases:
        x = np.array(pixels, name).reshape(shape)
        assert client.run("ResizeBilinearV2", x, size)[0].ravel().tolist() == expected
        (y,) = client.run("CropAndResize", x, np.float32([[0, 0, 1, 1]]), [0], [1, 1])
        assert y.item() == expected[1]


@each_float
def test_suppression_does_not_depend_on_the_scale(client, dtype):
    boxes = np.array([[0, 0, 4, 4], [0, 1, 4, 5], [0, 3, 4, 7], [5, 5, 6, 6]])
    scores = np.array([4, 3, 2, 1], dtype)
    for scale in (1, top(dtype) / 4, float(ml_dtypes.finfo(dtype).smallest_subnormal)):
        x = (boxes * scale).astype(dtype)
        (y,) = client.run("NonMaxSuppressionV3", x, scores, 4, np.float32(0.5), np.float32(0))
        assert y.tolist() == [0, 2, 3]


@pytest.mark.parametrize("scale", [1e-21, 1e-36, -2e-39])
def test_swish_with_a_tiny_scale(client, rng, scale):
    x = np.clip(rng.uniform(-200, 20, 500) / scale, -3.4e38, 3.4e38).astype("f4")
    exact = precise(x) / (1 + np.exp(-np.float32(scale) * precise(x)))
    assert_within_ulps(client.run("Swish", x, scale=scale)[0], exact, 6)


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_determinants_that_hang_on_tiny_elements(client, rng, name):
    most = np.finfo(name).maxexp - 4
    xs, determinants = [], []
    while len(xs) < 300:
        x = np.ldexp(rng.uniform(1, 2, (4, 4)), rng.integers(-most, most, (4, 4))).astype(name)
        x[rng.random((4, 4)) < 0.3] = 0
        terms = []
        for columns in itertools.permutations(range(4)):
            term = Fraction((-1) ** sum(a > b for a, b in itertools.combinations(columns, 2)))
            for factor in x[range(4), columns]:
                term *= Fraction(float(factor))
            terms.append(term)
        if 2.0**-most < abs(sum(terms)) < 2.0**most and 2 * abs(sum(terms)) > sum(map(abs, terms)):
            xs.append(x)
            determinants.append(float(sum(terms)))
    (y,) = client.run("MatrixDeterminant", np.array(xs))
    np.testing.assert_allclose(y, determinants, rtol=16 * np.finfo(name).eps)
