"""Reductions, running sums and normalization against NumPy, through the real server."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from arrays import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    REALS,
    assert_identical,
    assert_refused,
    assert_within_ulps,
    precise,
    sample,
)

# Overflow and NaN are among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Short and long axes, with rows that are single elements, narrow, or wider than a tile.
SMALL = [((1,), 0), ((0, 3), 1), ((50, 3), -1), ((4, 131), 1), ((3, 9, 5), 1), ((17, 70), -2)]
LARGE = [((2, 33_001), 1), ((2, 6001, 3), 1), ((131, 600), 0), ((2, 9, 4099), 1), ((7000, 5), 1)]
WITH_LARGE = [np.dtype(name) for name in ("f2", "f4", "i1", "u8", "c8", "bool")]
SEVERAL = [
    ((), []),
    ((5, 3), []),
    ((3, 0, 2), [1]),
    ((0, 0), [0, 1]),
    ((6, 5, 1, 4, 7), [4, 0, -3]),
    ((6, 5, 4, 7), [0, 2]),
    ((6, 5, 4), [2, 1, 0]),
]


def along_one_axis(dtype):
    return SMALL + LARGE * (dtype in WITH_LARGE)


def reductions(dtype):
    cases = SEVERAL + [(shape, [axis]) for shape, axis in along_one_axis(dtype)]
    for i, (shape, axes) in enumerate(cases):
        yield shape, np.array(axes, "i4" if i % 3 else "i8"), i % 2 == 0


def spoil(rng, x):
    """Puts NaN and infinities in a few places, so that most groups have none."""
    if x.size > 100:
        x.flat[rng.integers(0, x.size, 4)] = [np.nan, np.inf, -np.inf, np.inf]
    return x


def exact_terms(rng, dtype, shape):
    """Values whose sums are the same in any order."""
    if dtype in INTEGERS:
        return sample(rng, dtype, shape)
    if dtype in COMPLEXES:
        return exact_terms(rng, np.finfo(dtype).dtype, (*shape, 2)).view(dtype).reshape(shape)
    return spoil(rng, rng.integers(-8, 9, shape).astype(dtype))


def widened(x):
    return x if x.dtype in INTEGERS else x.astype("c16" if x.dtype in COMPLEXES else "f8")


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_sum(client, rng, dtype):
    for shape, axes, keep in reductions(dtype):
        x = exact_terms(rng, dtype, shape)
        expected = np.asarray(widened(x).sum(tuple(axes), keepdims=keep)).astype(dtype)
        assert_identical(client.run("ReduceSum", x, axes, keep_dims=keep)[0], expected)


def mean(x, axes, keep):
    count = np.prod([x.shape[axis] for axis in axes], dtype=int).item()
    if x.dtype in COMPLEXES:
        parts = np.stack([mean(x.real, axes, keep), mean(x.imag, axes, keep)], -1)
        return parts.view(x.dtype)[..., 0]
    if x.dtype in INTEGERS:
        total = np.asarray(x.astype(object).sum(tuple(axes), keepdims=keep), object)
        means = [abs(each) // max(count, 1) * (-1 if each < 0 else 1) for each in total.flat]
        return np.array(means, x.dtype).reshape(total.shape)
    total = np.asarray(widened(x).sum(tuple(axes), keepdims=keep))
    return np.asarray(total / count).astype("f8" if x.itemsize == 8 else "f4").astype(x.dtype)


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_mean(client, rng, dtype):
    for shape, axes, keep in reductions(dtype):
        x = exact_terms(rng, dtype, shape)
        assert_identical(client.run("ReduceMean", x, axes, keep_dims=keep)[0], mean(x, axes, keep))
    x = exact_terms(rng, dtype, (4, 5))
    (y,) = client.run("ReduceMean", x, np.zeros(0, "i4"), noop_with_empty_axes=False)
    assert_identical(y, mean(x, [0, 1], False))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_product(client, rng, dtype):
    for shape, axes, keep in reductions(dtype):
        if dtype in INTEGERS:
            x = np.asarray(sample(rng, dtype, shape) | 1)  # Even factors would soon give 0.
        else:
            x = np.array(rng.choice([-1.0, 1.0], shape), dtype)
            x.flat[rng.integers(0, max(x.size, 1), min(x.size, 5))] = [3, 0.5, 5, -0.0, 7]
            spoil(rng, x)
        expected = np.asarray(widened(x).prod(tuple(axes), keepdims=keep)).astype(dtype)
        assert_identical(client.run("ReduceProd", x, axes, keep_dims=keep)[0], expected)


def contenders(rng, dtype, shape):
    """Mostly ordinary values, since special ones would win in every long group."""
    if np.prod(shape) < 500:
        return sample(rng, dtype, shape)
    if dtype in INTEGERS:
        return rng.integers(0, 2**64, shape, "u8").astype(dtype)
    return spoil(rng, np.round(rng.normal(size=shape), 1).astype(dtype))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_max_and_min(client, rng, dtype):
    ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTEGERS else (-np.inf, np.inf)
    for shape, axes, keep in reductions(dtype):
        x = contenders(rng, dtype, shape)
        for op_type, extreme, end in zip(
            ("ReduceMax", "ReduceMin"), (np.max, np.min), ends, strict=True
        ):
            (y,) = client.run(op_type, x, axes, keep_dims=keep)
            expected = extreme(widened(x), tuple(axes), keepdims=keep, initial=end)
            assert (y.dtype, y.shape) == (dtype, expected.shape)
            np.testing.assert_array_equal(widened(y), expected)


def test_signed_zeros_and_denormals(client):
    zeros = np.array([[0.0, -0.0], [-0.0, 0.0], [-0.0, -0.0]], "f4")
    assert_identical(client.run("ReduceMax", zeros, 1)[0], np.array([0.0, 0.0, -0.0], "f4"))
    assert_identical(client.run("ReduceMin", -zeros, 1)[0], np.array([-0.0, -0.0, 0.0], "f4"))
    tiny = np.full(100, 1e-45, "f4")
    assert_identical(client.run("ReduceSum", tiny, 0)[0], np.asarray(tiny[0] * 100))


def test_all_and_any(client, rng):
    for shape, axes, keep in reductions(np.dtype(bool)):
        length = np.prod([shape[axis] for axis in axes])
        is_rare = rng.random(shape) < 0.7 / max(length, 1)
        true_bytes = rng.choice(np.array([1, 2, 128], "u1"), shape)
        for op_type, formula, x in [
            ("ReduceAny", np.any, is_rare),
            ("ReduceAll", np.all, ~is_rare),
        ]:
            (y,) = client.run(op_type, np.asarray(x * true_bytes).view(bool), axes, keep_dims=keep)
            assert_identical(y, np.asarray(formula(x, tuple(axes), keepdims=keep)))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_arg_max_and_min(client, rng, dtype):
    for shape, axis in along_one_axis(dtype):
        x = contenders(rng, dtype, shape)
        assert_identical(client.run("ArgMaxV2", x, axis)[0], np.asarray(widened(x).argmax(axis)))
        (y,) = client.run("ArgMin", x, np.array([axis], "i4"), dtype=np.int32)
        assert_identical(y, np.asarray(widened(x).argmin(axis), "i4"))


def test_every_short_length(client, rng):
    for length in range(1, 41):
        x = rng.integers(-3, 4, (70, length)).astype("f4")
        assert_identical(client.run("ReduceSum", x, 1)[0], x.sum(1))
        assert_identical(client.run("ArgMin", x, 1)[0], x.argmin(1))
        assert_identical(client.run("Cumsum", x, 1)[0], x.cumsum(1))
        assert_identical(client.run("Cumsum", x, 0)[0], x.cumsum(0))


def test_arg_max_through_three_passes(client, rng):
    x = rng.integers(0, 100, (70_000, 2), "i1")
    x[[69_000, 69_999], 0] = x[[300, 66_000], 1] = 100
    assert client.run("ArgMaxV2", x, 0)[0].tolist() == [69_000, 300]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_only_the_final_product_can_leave_the_range(client, dtype):
    big = float(2 ** (ml_dtypes.finfo(dtype).maxexp - 2))
    for factors, product in [
        (range(100), 0),
        ([2, 0.5] * 1024, 1),
        ([big] * 9001 + [-3] + [1 / big] * 9001, -3),
        ([big] * 99, np.inf),
        ([-1 / big] * 99, -0.0),
    ]:
        (y,) = client.run("ReduceProd", np.array(factors, float).astype(dtype), 0)
        assert_identical(y, np.array(product, dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_cumsum_keeps_negative_zero(client, dtype):
    for (shape, axis), reverse in itertools.product(SMALL + LARGE, [False, True]):
        x = np.full(shape, -0.0, dtype)
        assert_identical(client.run("Cumsum", x, axis, reverse=reverse)[0], x)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=str)
def test_cumsum_of_probabilities_never_falls(client, rng, dtype):
    (y,) = client.run("Cumsum", np.array([0.1] * 7 + [0] * 25, dtype), 0)
    assert np.all(y[7:] == y[6])
    for (shape, axis), exclusive, reverse in itertools.product(LARGE, *[[False, True]] * 2):
        x = (rng.random(shape) ** 8 * (rng.random(shape) < 0.5)).astype(dtype)
        (y,) = client.run("Cumsum", x, axis, exclusive=exclusive, reverse=reverse)
        terms, sums = (
            np.moveaxis(widened(a).real, axis, 0)[:: -1 if reverse else 1] for a in (x, y)
        )
        steps = np.diff(sums, axis=0)
        assert steps.min() >= 0
        assert not steps[(terms[:-1] if exclusive else terms[1:]) == 0].any()


def running_sum(x, axis, exclusive, reverse):
    terms = np.moveaxis(widened(x), axis, 0)[:: -1 if reverse else 1]
    sums = np.cumsum(terms, 0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis).astype(x.dtype)


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_cumsum(client, rng, dtype):
    rows_pages_apart = [((70, 1280), 0), ((2, 33, 256), 1), ((40, 1024), 0)]
    for shape, axis in [*along_one_axis(dtype), *rows_pages_apart]:
        x = exact_terms(rng, dtype, shape)
        for exclusive, reverse in itertools.product([False, True], repeat=2):
            (y,) = client.run("Cumsum", x, axis, exclusive=exclusive, reverse=reverse)
            assert_identical(y, running_sum(x, axis, exclusive, reverse))


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_add_n(client, rng, dtype):
    for shape, count in [((), 2), ((0, 3), 3), ((7,), 1), ((3, 5), 20), ((5001,), 3), ((600,), 67)]:
        terms = exact_terms(rng, dtype, (count, *shape))
        expected = np.asarray(widened(terms).sum(0)).astype(dtype)
        assert_identical(client.run("AddN", *terms)[0], expected)


@pytest.mark.parametrize("name", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(400_000,), (130_000, 3), (2000, 200)], ids=str)
def test_long_sums_stay_accurate(client, rng, name, shape):
    # Added one by one, these would be off by thousands of ULP.
    x = rng.uniform(0.1, 0.1001, shape).astype(name)
    # Each column's first element is taken out, so that the reference's own sums stay small.
    first = precise(x[0])
    sums = np.cumsum(precise(x) - first, 0) + np.multiply.outer(np.arange(1, len(x) + 1), first)
    assert_within_ulps(client.run("ReduceSum", x, 0)[0], sums[-1], 4)
    assert_within_ulps(client.run("Cumsum", x, 0)[0][::7], sums[::7], 16)


def assert_near(actual, exact, ulps, scale):
    """As assert_within_ulps, but no ULP is smaller than that of `scale`."""
    assert actual.shape == exact.shape
    is_finite = np.isfinite(exact)
    np.testing.assert_array_equal(precise(actual[~is_finite]), exact[~is_finite])
    wide_eps = np.finfo("f8" if actual.itemsize == 8 else "f4").eps
    bound = ulps * wide_eps * np.maximum(np.abs(exact), scale)
    if actual.itemsize == 2:
        info = ml_dtypes.finfo(actual.dtype)
        bound += float(info.eps) / 2 * np.maximum(np.abs(exact), float(info.smallest_normal))
    assert np.max(np.abs(precise(actual) - exact) / bound, where=is_finite, initial=0) <= 1


def softmax(x, axes):
    powers = np.exp(precise(x) - precise(x).max(tuple(axes), keepdims=True))
    return np.divide(powers, powers.sum(tuple(axes), keepdims=True))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axes", [[-1], [0], [1], [0, 2], [-2, 0], [0, 1, 2]], ids=str)
def test_softmax(client, rng, dtype, axes):
    x = rng.uniform(-4, 4, (5, 37, 131)).astype(dtype)
    masked = np.where(rng.random(x.shape) < 0.4, np.array(-np.inf, dtype), x)
    spoiled = x.copy()
    spoiled[0, 0, 0], spoiled[1, 1, 1] = np.nan, np.inf
    for logits in (x, masked, spoiled):
        (y,) = client.run("SoftmaxV2", logits, axes=axes)
        assert y.dtype == dtype
        assert_within_ulps(y, softmax(logits, axes), 8 + 8)


def test_softmax_half_to_float(client, rng):
    x = rng.uniform(-4, 4, (9, 1000)).astype(np.float16)
    (y,) = client.run("SoftmaxV2", x, half_to_float=True)
    assert y.dtype == np.float32
    assert_within_ulps(y, softmax(x, [-1]), 8 + 8)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_log_softmax(client, rng, dtype):
    cases = [((40, 3), [-1]), ((9, 1031), [1]), ((37, 131), [0]), ((5, 7, 9), [0, -1]), ((3,), [])]
    for (shape, axes), spread in itertools.product(cases, [2, 1000]):
        x = spoil(rng, rng.uniform(-spread, spread, shape).astype(dtype))
        shifted = precise(x) - precise(x).max(tuple(axes), keepdims=True)
        exact = shifted - np.log(np.exp(shifted).sum(tuple(axes), keepdims=True))
        (y,) = client.run("LogSoftmaxV2", x, axes=axes)
        assert y.dtype == dtype
        assert_near(y, exact, 4, 1)


@pytest.mark.parametrize(("dtype", "margin"), [("f4", 32), ("f8", 64)])
@pytest.mark.parametrize("shape", [(3, 1), (1000, 1), (40, 33), (300_000, 1)])
def test_log_softmax_of_a_near_certainty(client, dtype, margin, shape):
    x = np.full(shape, -margin, dtype)
    x[1] = 0
    (y,) = client.run("LogSoftmaxV2", x, axes=[0])
    exact = -np.log1p((shape[0] - 1) * np.exp(-np.longdouble(margin)))
    assert_within_ulps(y[1], np.full(shape[1], exact), 8)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(3, 1), (13, 1), (1000, 1), (40, 33), (300_000, 1)])
@pytest.mark.parametrize("maxima", [[1], [0, -1], [0, 1, 2]])
def test_log_softmax_of_equals_among_masked_logits(client, dtype, shape, maxima):
    x = np.full(shape, -np.inf, dtype)
    x[maxima] = 5
    (y,) = client.run("LogSoftmaxV2", x, axes=[0])
    assert_within_ulps(
        y[maxima], np.full(y[maxima].shape, -np.log(len(maxima))), 2 * (len(maxima) > 1)
    )
    assert np.array_equal(y == -np.inf, x == -np.inf)


def check_layer_norm(client, rng, x, **attrs):
    params = x.shape[attrs.get("begin_params_axis", 0) :]
    gamma, beta = rng.uniform(-1, 1, (2, *params)).astype(x.dtype)
    axes = tuple(range(attrs.get("begin_norm_axis", 0) % x.ndim, x.ndim))
    rough_mean = precise(x).mean(axes, keepdims=True)
    centered = precise(x) - rough_mean
    centered -= centered.mean(axes, keepdims=True)
    variance = (centered**2).mean(axes, keepdims=True)
    epsilon = np.float32(attrs.get("epsilon", 1e-7))
    y = centered / np.sqrt(variance + epsilon) * precise(gamma) + precise(beta)

    outputs = client.run("LayerNorm", x, gamma, beta, **attrs)
    assert [output.dtype for output in outputs] == [x.dtype] * 3
    assert_near(outputs[0], y, 8, 1)
    assert_near(outputs[1], rough_mean, 4, 1)
    assert_near(outputs[2], variance, 8, 1e-30)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_layer_norm(client, rng, dtype):
    for shape, norm_axis, params_axis in [
        ((3, 1), 1, 1),
        ((0, 3), 1, 1),
        ((3, 0), 1, 1),
        ((20, 77), -1, -1),
        ((9, 5, 7), 1, 2),
        ((9, 5, 7), 2, -3),
        ((6, 9001), 1, 1),
    ]:
        x = spoil(rng, rng.normal(size=shape).astype(dtype))
        check_layer_norm(
            client, rng, x, begin_norm_axis=norm_axis, begin_params_axis=params_axis, epsilon=0.01
        )
    check_layer_norm(client, rng, rng.normal(size=(4, 5)).astype(dtype))


@pytest.mark.parametrize(("name", "offset"), [("float32", 1e6), ("float64", 1e14)])
def test_layer_norm_does_not_cancel(client, rng, name, offset):
    for shape in [(5, 3, 100), (2, 9, 1000), (2, 70, 1000)]:
        x = (offset + rng.normal(size=shape)).astype(name)
        x[0] = x[0, 0, 0]
        check_layer_norm(client, rng, x, begin_norm_axis=1, begin_params_axis=2)


MATRIX = np.zeros((2, 3), "f4")
ROW = MATRIX[0]
LAST = {"begin_norm_axis": 1, "begin_params_axis": 1}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("ReduceSum", [MATRIX, [2]], {}, "axes names axis 2, but x has rank 2"),
        ("ReduceMean", [MATRIX, -(2**63)], {}, "use a value in [-2, 1]"),
        ("ReduceMax", [MATRIX, [1, -1]], {}, "names axis 1 twice"),
        ("ReduceMin", [MATRIX, [[0]]], {}, "axes has shape [1,1]; use a scalar or a vector"),
        ("ReduceProd", [1.0, [0]], {}, "x has rank 0"),
        ("ReduceAll", [MATRIX, [0]], {}, "bool"),
        ("ArgMaxV2", [MATRIX, [0, 1]], {}, "dimension has shape [2]"),
        ("ArgMaxV2", [np.zeros((2, 0)), 1], {}, "axis 1 has no element"),
        ("ArgMaxV2", [1.0, 0], {}, "x is a scalar"),
        ("ArgMin", [MATRIX, 0], {"dtype": np.int16}, '"dtype" is int16; use int32 or int64'),
        ("ArgMin", [np.zeros((0, 2**32)), 1], {"dtype": np.int32}, "too small for axis 1"),
        ("Cumsum", [MATRIX, -3], {}, "axis names axis -3"),
        ("AddN", [MATRIX, MATRIX, ROW], {}, "x2 is [3], but those before it are [2,3]"),
        ("AddN", [ROW, np.zeros(3)], {}, "x0 is float32 but x1 is float64"),
        ("AddN", [ROW, ROW], {"N": 3}, '"N" is 3'),
        ("AddN", [], {}, "at least one"),
        ("LogSoftmaxV2", [MATRIX], {"axes": [2]}, '"axes" names axis 2'),
        ("LayerNorm", [MATRIX, ROW, ROW], {}, "gamma is [3], but the dims of x"),
        ("LayerNorm", [MATRIX, ROW, ROW], {}, "both begin_norm_axis=1 and begin_params_axis=1"),
        ("LayerNorm", [np.stack([MATRIX] * 4), ROW, ROW], {}, "begin_norm_axis=2 and begin_para"),
        ("LayerNorm", [MATRIX, ROW[:2], ROW[:2]], {}, "both begin_norm_axis and begin_params_axis"),
        ("LayerNorm", [MATRIX, ROW, ROW[:1]], LAST, "beta is [1]"),
        ("LayerNorm", [MATRIX, ROW, np.zeros(3)], LAST, "beta is float64"),
        (
            "LayerNorm",
            [MATRIX, ROW, ROW],
            LAST | {"begin_norm_axis": 2},
            '"begin_norm_axis" names axis 2',
        ),
        ("LayerNorm", [MATRIX, ROW, ROW], LAST | {"epsilon": np.inf}, '"epsilon" is inf'),
        ("LayerNorm", [MATRIX, ROW, ROW], LAST | {"epsilon": -1.0}, '"epsilon" is -1'),
        ("LayerNorm", [1.0, 1.0, 1.0], {}, "x is a scalar"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)


@pytest.mark.parametrize(("lines", "length"), [(513, 8), (410, 10), (513, 64), (1025, 640)])
def test_a_sum_does_not_depend_on_its_place_in_the_batch(client, rng, lines, length):
    x = np.tile(rng.normal(size=length) * 10.0 ** rng.integers(0, 16, length), (lines, 1))
    for array, axis in [(x, 1), (x.T, 0)]:
        assert len(set(client.run("ReduceSum", array, np.int32([axis]))[0])) == 1


def test_roundings_do_not_pile_up_in_sums_of_constant_rows(client, rng):
    values = rng.uniform(1, 2, 200).astype(np.float32)
    (sums,) = client.run("ReduceSum", np.repeat(values[:, None], 8192, 1), np.int32([1]))
    np.testing.assert_array_max_ulp(sums, values * 8192, 4)
