"""Bitwise operators, TruncateDiv and Bitcast against NumPy, through the real server."""

import numpy as np
import pytest
from arrays import (
    BROADCASTS,
    COMPLEXES,
    INTEGERS,
    REALS,
    assert_identical,
    assert_refused,
    sample,
    special_values,
)


@pytest.mark.parametrize(
    ("op_type", "formula"),
    [("BitwiseAnd", np.bitwise_and), ("BitwiseOr", np.bitwise_or), ("BitwiseXor", np.bitwise_xor)],
)
def test_bitwise(client, rng, op_type, formula):
    for dtype in INTEGERS:
        for shapes in BROADCASTS:
            x1, x2 = (sample(rng, dtype, shape) for shape in shapes)
            assert_identical(client.run(op_type, x1, x2)[0], np.asarray(formula(x1, x2)))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_shifts_by_every_count(client, rng, dtype):
    x = sample(rng, dtype, (50, 1))
    counts = np.concatenate([np.arange(-2, 67).astype(dtype), special_values(dtype)])
    assert_identical(client.run("LeftShift", x, counts)[0], x << counts)
    assert_identical(client.run("RightShift", x, counts)[0], x >> counts)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_truncating_division(client, rng, dtype):
    small = np.array([-7, -2, -1, 2, 3, 6]).astype(dtype)
    values = np.concatenate([special_values(dtype), small, sample(rng, dtype, (30,))])
    x1, x2 = values[:, None], values[values != 0]
    with np.errstate(over="ignore"):
        expected = (x1 - np.fmod(x1, x2)) // x2
    assert_identical(client.run("TruncateDiv", x1, x2)[0], expected)


def test_bitcast(client, rng):
    for source in REALS + COMPLEXES:
        x = sample(rng, source, (3, 7))
        for target in REALS + COMPLEXES:
            if target.itemsize == source.itemsize:
                (y,) = client.run("Bitcast", x, type=target)
                assert (y.dtype, y.shape, y.tobytes()) == (target, x.shape, x.tobytes())


def test_refusals(client):
    x = np.array([1, 0], "i4")
    assert_refused(client, "TruncateDiv", [x, x], {}, "x2[1] is 0")
    assert_refused(client, "BitwiseOr", [x, x.astype("u4")], {}, "uint32")
    assert_refused(client, "Bitcast", [x], {"type": np.dtype("i8")}, "of the size of int32")
