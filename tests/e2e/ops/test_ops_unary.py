"""The unary operators and Cast against NumPy and SciPy, through the real server."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from arrays import (
    BOOL,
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

# Any nonzero byte is true.
BOOL_BYTES = np.array([0, 1, 2, 0x80, 0xFF, 0] * 23, np.uint8)


def whole_range(rng, dtype, count=1500):
    """Special values, any bits, and moderate values out to where exponentials underflow."""
    parts = [sample(rng, dtype, (count,)), np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)]
    if dtype in FLOATS:
        parts += [rng.uniform(-bound, bound, count).astype(dtype) for bound in (6, 40, 110, 760)]
        parts.append((np.arange(-9, 10) / 2).astype(dtype))
    return np.concatenate([special_values(dtype), *parts])


def assert_accurate(y, dtype, exact, ulps):
    """Also holds infinities to be where the dtype overflows, and zeros to have their sign."""
    assert y.dtype == dtype
    assert y.shape == exact.shape
    rounded = exact.astype(np.float64).astype(dtype)
    is_special = np.isinf(rounded) | (exact == 0)
    assert_identical(y[is_special], rounded[is_special])
    assert_within_ulps(y[~is_special], exact[~is_special], ulps)


def gated(x, gate):
    return np.where(gate == 0, np.copysign(0, x), x * gate)


def by_element(function, x):
    """For erf and erfc, which in SciPy are several ULP off."""
    return precise(np.vectorize(function)(x.astype(np.float64)))


def normal_cdf(x):
    """erfc, corrected for the rounding of its argument; far out, its asymptotic series."""
    z = -x / np.sqrt(np.longdouble(2))
    slope = 2 * np.exp(-z * z) / np.sqrt(np.arccos(np.longdouble(-1)))
    near = by_element(math.erfc, z) - np.nan_to_num(z - precise(z)) * slope
    series = 1 + np.cumprod([-odd / (x * x) for odd in range(1, 24, 2)], axis=0).sum(axis=0)
    return np.where(z > 20, slope / (2 * z) * series, near) / 2


MATH = {
    "Acos": (np.arccos, 4),
    "Asin": (np.arcsin, 4),
    "Atan": (np.arctan, 4),
    "Cos": (np.cos, 4),
    "Sin": (np.sin, 4),
    "Tan": (np.tan, 4),
    "Tanh": (np.tanh, 4),
    "Erf": (lambda x: by_element(math.erf, x), 4),
    "Exp": (np.exp, 4),
    "Expm1": (np.expm1, 4),
    "Log": (np.log, 4),
    "Log1p": (np.log1p, 4),
    "Sqrt": (np.sqrt, 0.5),
    "Rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "Reciprocal": (np.reciprocal, 0.5),
    "Sigmoid": (scipy.special.expit, 4),
    "Swish": (lambda x: gated(x, scipy.special.expit(x)), 6),
    "Softplus": (lambda x: np.logaddexp(0, x), 4),
    "Gelu": (lambda x: gated(x, normal_cdf(x)), 8),
}


@pytest.mark.parametrize("op_type", MATH)
def test_math(client, rng, op_type):
    reference, ulps = MATH[op_type]
    for dtype in FLOATS:
        x = whole_range(rng, dtype)
        assert_accurate(client.run(op_type, x)[0], dtype, reference(precise(x)), ulps)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_shapes(client, rng, dtype):
    for shape in SHAPES:
        x = sample(rng, dtype, shape)
        (y,) = client.run("Acos", x)
        assert y.dtype == dtype
        assert_within_ulps(y, np.arccos(precise(x)), 4)


def in_decimal(formula, x, *attrs):
    """Long doubles are too short for an exponent's product, or for a sum that cancels."""
    with decimal.localcontext(prec=30, traps=[]):
        attrs = [Decimal(float(np.float32(value))) for value in attrs]
        return np.array([str(formula(Decimal(float(each)), *attrs)) for each in x], np.longdouble)


def log_of(base):
    return 1 if base == -1 else base.ln()


def power_of_line(x, base, scale, shift):
    return (x.fma(scale, shift) * log_of(base)).exp()


def log_of_line(x, base, scale, shift):
    line = x.fma(scale, shift)
    if line.is_finite() and abs(line - 1) < 1e-9:
        excess = x.fma(scale, shift - 1)
        return (excess - excess * excess / 2 + excess**3 / 3) / log_of(base)
    return line.ln() / log_of(base)


BASES_AND_LINES = [
    (2.0, 1.0, 0.0),
    (10.0, 0.3, -1.7),
    (0.5, -7.1, 3.0),
    (-1.0, 1e-3, 1.0),
    (1.0001, 1e20, 1.0),
    (-1.0, 1e-20, 0.0),
]


@pytest.mark.parametrize(("base", "scale", "shift"), BASES_AND_LINES)
@pytest.mark.parametrize(
    ("op_type", "formula", "ulps"), [("Exp", power_of_line, 4), ("Log", log_of_line, 6)]
)
def test_base_and_line(client, rng, op_type, formula, ulps, base, scale, shift):
    for dtype in FLOATS:
        # The line is 0 and 1 near these, where its terms cancel.
        roots = np.outer([-shift / scale, (1 - shift) / scale], 1 + np.arange(-4, 5) * 2.0**-23)
        x = np.concatenate([whole_range(rng, dtype, 30), roots.ravel().astype(dtype)])
        (y,) = client.run(op_type, x, base=base, scale=scale, shift=shift)
        assert_accurate(y, dtype, in_decimal(formula, x, base, scale, shift), ulps)


def test_powers_of_two_and_one_are_exact(client):
    exponents = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))
    assert_identical(client.run("Exp", exponents, base=2)[0], powers)
    assert_identical(client.run("Log", powers, base=2)[0], exponents)
    assert_identical(client.run("Exp", powers, base=1, scale=1e30)[0], np.ones_like(powers))


@pytest.mark.parametrize("scale", [1.702, -0.3, 0.0, 1e-20, 1e30])
def test_swish_with_a_scale(client, rng, scale):
    def gate(x, scale):
        return 1 / (1 + (-scale * x).exp())

    for dtype in FLOATS:
        x = whole_range(rng, dtype, 40)
        x = np.concatenate([x, (x.astype(np.float64) / (scale or 1)).astype(dtype)])
        exact = gated(precise(x), in_decimal(gate, x, scale))
        assert_accurate(client.run("Swish", x, scale=scale)[0], dtype, exact, 6)


def rectified(x):
    return np.where(x <= 0, np.zeros_like(x), x)


def on_floats_only(function):
    return lambda x: function(x) if x.dtype in FLOATS else x


EXACT = {
    "Neg": (np.negative, REALS),
    "Abs": (np.abs, REALS),
    "Sign": (lambda x: np.sign(x) + np.zeros_like(x), REALS),
    "Floor": (on_floats_only(np.floor), REALS),
    "Ceil": (on_floats_only(np.ceil), REALS),
    "Round": (on_floats_only(np.rint), REALS),
    "Relu": (rectified, REALS),
    "LeakyRelu": (rectified, FLOATS),
    "IsNan": (np.isnan, FLOATS),
    "IsInf": (np.isinf, FLOATS),
    "IsFinite": (np.isfinite, FLOATS),
}


@pytest.mark.parametrize("op_type", EXACT)
def test_exact(client, rng, op_type):
    reference, dtypes = EXACT[op_type]
    for dtype in dtypes:
        x = whole_range(rng, dtype)
        if dtype.itemsize == 2:
            x = np.arange(2**16, dtype=np.uint16).view(dtype)
        assert_identical(client.run(op_type, x)[0], reference(x))


@pytest.mark.parametrize("slope", [0.01, -3.0])
def test_leaky_relu(client, rng, slope):
    for dtype in FLOATS:
        x = whole_range(rng, dtype)
        wide = x.astype(np.float32) if dtype.itemsize == 2 else x
        expected = np.where(wide < 0, wide * np.float32(slope), wide).astype(dtype)
        assert_identical(client.run("LeakyRelu", x, negative_slope=slope)[0], expected)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex(client, rng, dtype):
    real = np.finfo(dtype).dtype
    values, special = whole_range(rng, real), special_values(real)
    re = np.concatenate([values, values, np.repeat(special, special.size)])
    im = np.concatenate([values[::-1], values / 3, np.tile(special, special.size)])
    x = np.stack([re, im], -1).view(dtype)
    assert_identical(client.run("Neg", x)[0], -x)
    assert_accurate(client.run("Abs", x)[0], real, np.hypot(precise(re), precise(im))[:, None], 2)


def test_logical_not(client):
    assert_identical(client.run("LogicalNot", BOOL_BYTES.view(BOOL))[0], BOOL_BYTES == 0)


def cast_number(value, dtype):
    """In Python's exact arithmetic, since NumPy rounds twice and does not saturate."""
    if dtype == BOOL:
        return value != 0
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        if isinstance(value, int):
            return (value - limits.min) % 2**limits.bits + limits.min
        return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))
    if value == 0 or not math.isfinite(value):
        return float(value)
    info = ml_dtypes.finfo(dtype)
    exponent = abs(value).bit_length() if isinstance(value, int) else math.frexp(value)[1]
    ulp = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    magnitude = round(abs(Fraction(value)) / ulp) * ulp
    return math.copysign(math.inf if magnitude > float(info.max) else magnitude, value)


def awkward_to_cast(rng, dtype):
    """Has the ends of each integer range, and ties of each float type with their neighbours."""
    if dtype == BOOL:
        return BOOL_BYTES.view(BOOL)
    centers = [2**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)] + [65520]
    centers += [
        (2**digits + odd) << (top - digits)
        for digits in (8, 11, 24, 53)
        for top in (14, 30, 53, 62, 63)
        for odd in (1, 3)
        if top >= digits
    ]
    if dtype in INTEGERS:
        near = [sign * (each + step) for each in centers for step in (-1, 0, 1) for sign in (1, -1)]
        limits = np.iinfo(dtype)
        edges = np.array([each for each in near if limits.min <= each <= limits.max], dtype)
    else:
        denormal_ties = [odd * 2.0**exponent for exponent in (-25, -134, -150) for odd in (1, 3)]
        bits = (
            np.array(centers + denormal_ties, np.float64).astype(dtype).view(f"u{dtype.itemsize}")
        )
        edges = np.concatenate([bits - 1, bits, bits + 1]).view(dtype)
        edges = np.concatenate([edges, -edges])
    return np.concatenate([edges, whole_range(rng, dtype, 20)])


@pytest.mark.parametrize("source", [*REALS, BOOL], ids=str)
def test_cast(client, rng, source):
    x = awkward_to_cast(rng, source)
    if source == BOOL:
        values = [int(byte != 0) for byte in BOOL_BYTES]
    else:
        values = (x.astype(np.float64) if source in FLOATS else x).tolist()
    for target in [*REALS, BOOL]:
        expected = np.array([cast_number(value, target) for value in values], target)
        # Repeated, to span several chunks.
        (y,) = client.run("Cast", np.tile(x, (20, 1)), dst_type=target)
        assert_identical(y, np.tile(expected, (20, 1)))


ONE = np.ones(1, np.float32)


@pytest.mark.parametrize(
    ("op_type", "x", "attrs", "message"),
    [
        ("Exp", ONE, {"base": 0.0}, '"base" is 0; use a positive number, or -1 for e'),
        ("Exp", ONE, {"base": math.nan}, '"base" is nan; use a finite number'),
        ("Exp", ONE, {"shift": -math.inf}, '"shift" is -inf'),
        ("Log", ONE, {"base": -2.0}, '"base" is -2'),
        ("Log", ONE, {"base": 1.0}, '"base" is 1; use another positive number'),
        ("Log", ONE, {"scale": math.inf}, '"scale" is inf'),
        ("Swish", ONE, {"scale": math.nan}, '"scale" is nan'),
        ("LeakyRelu", ONE, {"negative_slope": math.inf}, '"negative_slope" is inf'),
        ("Sqrt", np.ones(1, np.int32), {}, "int32"),
        ("Sign", np.ones(1, np.complex64), {}, "complex64"),
        ("Neg", np.ones(1, BOOL), {}, "bool"),
        ("LogicalNot", np.ones(1, np.uint8), {}, "uint8"),
        ("Cast", ONE, {}, '"dst_type" (Type) is missing'),
        ("Cast", ONE, {"dst_type": 3}, "must be of type Type"),
        ("Cast", ONE, {"dst_type": np.complex64}, '"dst_type" is complex64; use a float type'),
        ("Cast", np.ones(1, np.complex64), {"dst_type": np.float32}, "complex64"),
    ],
)
def test_refusals(client, op_type, x, attrs, message):
    assert_refused(client, op_type, [x], attrs, message)
