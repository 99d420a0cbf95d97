"""Elementwise operators of several inputs against NumPy, through the real server."""

import ml_dtypes
import numpy as np
import pytest
from arrays import (
    BOOL,
    BROADCASTS,
    COMPLEXES,
    FLOATS,
    INTEGERS,
    REALS,
    SHAPES,
    assert_identical,
    assert_refused,
    assert_within_ulps,
    precise,
    sample,
    special_values,
)

# Overflow and NaN are among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPE_PAIRS = [((), ()), ((0, 1), (5,)), ((2003,), (2003,)), ((), (67,)), ((4, 1, 6), (5, 1))]


def any_sample(rng, dtype, shape):
    """As `sample`, but a true bool is any nonzero byte."""
    if dtype == BOOL:
        return np.asarray(rng.choice(np.array([0, 0, 0, 1, 2, 128], "u1"), shape)).view(bool)
    return sample(rng, dtype, shape)


def truth(x):
    return x.view("u1") != 0 if x.dtype == BOOL else x


def pairs(rng, dtype):
    for shapes in SHAPE_PAIRS:
        yield tuple(any_sample(rng, dtype, shape) for shape in shapes)
    if dtype in REALS:
        special = special_values(dtype)
        values = np.concatenate([special, np.array([-7, -2, -1, 2, 3, 6, 100]).astype(dtype)])
        yield values[:, None], values


def in_float(formula, x1, x2):
    """Narrow floats are computed in float32 and rounded once."""
    wide = np.float32 if x1.itemsize == 2 else x1.dtype
    return np.asarray(formula(x1.astype(wide), x2.astype(wide))).astype(x1.dtype)


def maximum(x1, x2):
    """NumPy's, but for -0 being less than +0."""
    return np.where(x1 == x2, np.where(np.signbit(x1), x2, x1), np.maximum(x1, x2))


def minimum(x1, x2):
    return np.where(x1 == x2, np.where(np.signbit(x1), x1, x2), np.minimum(x1, x2))


def floor_mod(x1, x2):
    """NumPy's, but a zero has the sign of x1, as in TensorFlow."""
    rest = np.mod(x1, x2)
    return np.where(rest == 0, np.copysign(rest, x1), rest)


EXACT = [
    ("Add", np.add, REALS + COMPLEXES),
    ("Sub", np.subtract, REALS + COMPLEXES),
    ("Mul", np.multiply, REALS),
    ("RealDiv", np.divide, FLOATS),
    ("FloorDiv", lambda x1, x2: in_float(lambda a, b: np.floor(a / b), x1, x2), FLOATS),
    ("FloorMod", lambda x1, x2: in_float(floor_mod, x1, x2), FLOATS),
    ("Maximum", maximum, REALS),
    ("Minimum", minimum, REALS),
    ("Less", np.less, REALS),
    ("LessEqual", np.less_equal, REALS),
    ("Greater", np.greater, REALS),
    ("GreaterEqual", np.greater_equal, REALS),
    ("Equal", np.equal, [*REALS, *COMPLEXES, BOOL]),
    ("NotEqual", np.not_equal, [*REALS, *COMPLEXES, BOOL]),
    ("LogicalAnd", np.logical_and, [BOOL]),
    ("LogicalOr", np.logical_or, [BOOL]),
]


@pytest.mark.parametrize(("op_type", "formula", "dtypes"), EXACT, ids=[row[0] for row in EXACT])
def test_exact_formulas(client, rng, op_type, formula, dtypes):
    for dtype in dtypes:
        for x1, x2 in pairs(rng, dtype):
            expected = np.asarray(formula(truth(x1), truth(x2)))
            assert_identical(client.run(op_type, x1, x2)[0], expected)


@pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)
def test_broadcasting(client, rng, dtype):
    for shapes in BROADCASTS:
        x1, x2 = (sample(rng, dtype, shape) for shape in shapes)
        assert_identical(client.run("Add", x1, x2)[0], x1 + x2)
        if dtype in REALS:
            assert_identical(client.run("Less", x1, x2)[0], x1 < x2)


@pytest.mark.parametrize("name", ["float32", "int32", "int64"])
def test_add_block(client, rng, name):
    for shape in [*SHAPES, (1009, 503)]:
        x1, x2 = (sample(rng, np.dtype(name), shape) for _ in range(2))
        assert_identical(client.run("AddBlockCust", x1, x2)[0], x1 + x2)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division(client, rng, dtype):
    for x1, drawn in pairs(rng, dtype):
        for shift in (0, 4 * dtype.itemsize):
            x2 = np.where(drawn >> shift == 0, 5, drawn >> shift).astype(dtype)
            assert_identical(client.run("FloorDiv", x1, x2)[0], np.asarray(x1 // x2))
            assert_identical(client.run("FloorMod", x1, x2)[0], np.asarray(x1 % x2))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floor_mod_is_exact_at_any_quotient(client, rng, dtype):
    x2 = rng.uniform(-1, 1, 6000).astype(dtype)
    near_multiples = np.round(2 ** rng.uniform(0, 60, x2.shape)) * x2.astype("f8")
    any_bits = rng.integers(0, 256, (2, 6000 * dtype.itemsize), "u1").view(dtype)
    for a, b in [(near_multiples.astype(dtype), x2), (-near_multiples.astype(dtype), x2), any_bits]:
        assert_identical(client.run("FloorMod", a, b)[0], in_float(floor_mod, a, b))


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_products_and_quotients(client, rng, dtype):
    info = np.finfo(dtype)
    for shapes in SHAPE_PAIRS:
        x1, x2 = (np.asarray(rng.normal(size=s) + 1j * rng.normal(size=s), dtype) for s in shapes)
        for op_type, formula in [("Mul", np.multiply), ("RealDiv", np.divide)]:
            (y,) = client.run(op_type, x1, x2)
            assert y.dtype == dtype
            np.testing.assert_allclose(y, formula(x1.astype(np.clongdouble), x2), 3 * info.eps)
    huge = np.array([1 + 1j], dtype) * (info.max / 4)
    np.testing.assert_allclose(client.run("RealDiv", huge, huge)[0], [1], 3 * info.eps)
    assert np.isinf(client.run("RealDiv", huge, 0 * huge)[0]).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pow_of_floats(client, rng, dtype):
    info = ml_dtypes.finfo(dtype)
    bases = 2 ** rng.uniform(-8, 8, 20_000)
    # Results across the whole range, and at both of its ends.
    logs = np.concatenate(
        [
            rng.uniform(info.minexp, info.maxexp, 10_000),
            rng.uniform(info.minexp - info.nmant - 2, info.minexp, 5000),
            info.maxexp - rng.uniform(-1e-5, 1e-4, 5000),
        ]
    )
    spread = bases.astype(dtype), (logs / np.log2(bases)).astype(dtype)
    for x1, x2 in [*pairs(rng, dtype), spread]:
        (y,) = client.run("Pow", x1, x2)
        exact = np.asarray(np.power(precise(x1), precise(x2)))
        rounded = exact.astype("f8").astype(dtype)
        is_special = np.isinf(rounded) | (exact == 0)
        assert_identical(y[is_special], rounded[is_special])
        assert_within_ulps(y[~is_special], exact[~is_special], 2)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_pow_of_integers(client, rng, dtype):
    for x1, drawn in pairs(rng, dtype):
        x2 = np.where(drawn < 0, ~drawn, drawn)
        assert_identical(client.run("Pow", x1, x2)[0], np.asarray(np.power(x1, x2)))


TRIPLES = [
    ((), (), ()),
    ((0, 3), (3,), ()),
    ((1001,), (), ()),
    ((1001,), (1001,), (1001,)),
    ((3, 1, 1), (5, 1), (7,)),
    ((9, 1), (9, 200), (200,)),
]


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_clip_by_value(client, rng, dtype):
    for shapes in TRIPLES:
        x, low, high = (sample(rng, dtype, shape) for shape in shapes)
        assert_identical(client.run("ClipByValue", x, low, high)[0], maximum(minimum(x, high), low))


@pytest.mark.parametrize("dtype", [*REALS, *COMPLEXES, BOOL], ids=str)
def test_select(client, rng, dtype):
    for first, *others in TRIPLES:
        condition = any_sample(rng, BOOL, first)
        then, otherwise = (truth(any_sample(rng, dtype, shape)) for shape in others)
        (result,) = client.run("SelectV2", condition, then, otherwise)
        assert_identical(result, np.where(truth(condition), then, otherwise))


def test_an_empty_output_divides_by_nothing(client):
    assert client.run("FloorDiv", np.zeros((0, 2), "i4"), np.zeros(2, "i4"))[0].shape == (0, 2)


def ones_but(value, *positions):
    x = np.ones((3, 100_000), "i2")
    for position in positions:
        x[position] = value
    return x


@pytest.mark.parametrize(
    ("op_type", "inputs", "message"),
    [
        ("Sub", [np.zeros(2, "i4"), np.zeros(2, "u4")], "x1 is int32 but x2 is uint32"),
        ("Mul", [np.zeros((2, 3)), np.zeros(2)], "cannot broadcast x1 [2,3] with x2 [2]"),
        ("AddBlockCust", [np.zeros(2, "i4"), np.zeros(1, "i4")], "x1 is [2] but x2 is [1]"),
        ("RealDiv", [np.ones(2, "i4"), np.ones(2, "i4")], "int32"),
        ("FloorDiv", [np.int16(1), ones_but(0, (2, 5), (1, 7))], "x2[1,7] is 0, but integers"),
        ("FloorMod", [np.ones(2, "u8"), np.uint64(0)], "x2 is 0, but integers cannot be divided"),
        ("Pow", [np.int16(1), ones_but(-3, (2, 99_999))], "x2[2,99999] is -3"),
        ("Greater", [np.zeros(2, "c8"), np.zeros(2, "c8")], "complex64"),
        ("LogicalOr", [np.zeros(2, "u1"), np.zeros(2, "u1")], "bool"),
        ("ClipByValue", [np.zeros(2), 0.0, np.float32(1)], "clip_value_max is float32"),
        ("ClipByValue", [np.zeros(2), np.zeros(3), 1.0], "clip_value_min [3]"),
        ("SelectV2", [True, np.int8(1), np.uint8(1)], "then is int8 but else is uint8"),
        ("SelectV2", [np.ones(3, bool), np.zeros(2), 0.0], "condition [3] with then [2]"),
    ],
)
def test_refusals(client, op_type, inputs, message):
    assert_refused(client, op_type, inputs, {}, message)


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_floor_mod_is_exact_however_far_apart_the_exponents_are(client, rng, name):
    info = np.finfo(name)
    exponents = rng.integers(info.minexp - info.nmant + 1, info.maxexp, (2, 5000))
    x1, x2 = np.ldexp(rng.uniform(0.5, 1, (2, 5000)), exponents).astype(name)
    x1[::2] *= -1
    x2[::3] *= -1
    np.testing.assert_array_equal(client.run("FloorMod", x1, x2)[0], np.mod(x1, x2))


def test_tensors_larger_than_the_cache(client, rng):
    """Their results bypass it, except in a last piece that is not whole cache lines."""
    x1, x2 = rng.random((1100, 1), np.float32), rng.random(4096 * 4 + 5, np.float32)
    for columns in [x2[:-5], x2]:
        assert np.array_equal(client.run("Add", x1, columns)[0], x1 + columns)
