"""The operators that gather and scatter, against NumPy, through the real server."""

import math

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
    ints,
    precise,
    sample,
)

# Overflow and NaN are among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MIN, MAX = -(2**63), 2**63 - 1

# Gathering sees only the size of an element.
each_size = pytest.mark.parametrize(
    "dtype", [np.dtype(name) for name in ("u1", "f2", "f4", "i8", "c16")], ids=str
)
each_number = pytest.mark.parametrize("dtype", REALS + COMPLEXES, ids=str)


def indices(rng, low, high, shape):
    return rng.integers(low, high, shape).astype(rng.choice(["i4", "i8"]))


def coordinates(rng, dims, shape):
    high = np.array(dims, np.int64)
    return indices(rng, -high, high, (*shape, len(dims)))


def flat_rows(at, dims):
    """The row-major positions of coordinates."""
    strides = [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
    return (at % np.array(dims, np.int64)) @ np.array(strides, np.int64)


def element_key(index, axis):
    key = list(np.indices(index.shape))
    key[axis] = index
    return tuple(key)


def exact_terms(rng, dtype, shape):
    """Values whose sums and short products are exact in float64, and a few special ones."""
    if dtype in INTEGERS:
        return sample(rng, dtype, shape)
    if dtype in COMPLEXES:
        return exact_terms(rng, np.finfo(dtype).dtype, (*shape, 2)).view(dtype).reshape(shape)
    values = rng.integers(-8, 9, shape) / 4
    specials = rng.choice([np.nan, np.inf, -np.inf, -0.0], shape)
    return np.where(rng.random(shape) * values.size < 4, specials, values).astype(dtype)


def combined(ufunc, initial, key, terms):
    """ufunc.at, with floats rounded only at the end."""
    dtype = initial.dtype
    wide = dtype if dtype in INTEGERS else np.complex128 if dtype in COMPLEXES else np.float64
    result = initial.astype(wide)
    ufunc.at(result, key, terms.astype(wide))
    return result.astype(dtype)


@each_size
def test_gather(client, rng, dtype):
    for shape, index_shape, axis in [
        ((5,), (), 0),
        ((0, 3), (0,), 0),
        ((4, 0), (3,), 0),
        ((4, 5, 6), (2, 3), -2),
        ((300, 7), (2,), 1),
        ((1000,), (20_001,), -1),
        ((2, 70_001), (3,), 0),
        *(((9, width), (700,), 0) for width in (2, 3, 5, 7, 9, 16, 17, 33, 64, 65)),
    ]:
        x = sample(rng, dtype, shape)
        at = indices(rng, -shape[axis], max(shape[axis], 1), index_shape)
        assert_identical(client.run("GatherV2", x, at, np.int32(axis))[0], np.take(x, at, axis))


@pytest.mark.parametrize(
    ("axis", "batch_dims"), [(1, 1), (2, 1), (2, 2), (-1, -1), (3, -2), (3, 3)]
)
def test_gather_in_batches(client, rng, axis, batch_dims):
    x = sample(rng, np.dtype("f4"), (3, 4, 5, 6))
    at = indices(rng, -4, 4, (3, 4, 5))
    batch = x.shape[: batch_dims % 3 or 3]
    parts = [np.take(x[i], at[i], axis % 4 - len(batch)) for i in np.ndindex(batch)]
    (y,) = client.run("GatherV2", x, at, ints(axis), batch_dims=batch_dims)
    assert_identical(y, np.reshape(parts, batch + parts[0].shape))


@each_size
def test_gather_nd(client, rng, dtype):
    x = sample(rng, dtype, (4, 5, 6))
    for depth in range(4):
        for shape in [(), (0,), (3, 7), (1500,)]:
            at = coordinates(rng, x.shape[:depth], shape)
            expected = x.reshape(-1, *x.shape[depth:])[flat_rows(at, x.shape[:depth])]
            assert_identical(client.run("GatherNd", x, at)[0], expected)


# The shape of the indexed tensor, that of the indices, and the axis.
ELEMENT_CASES = [
    ((5,), (9,), 0),
    ((3, 4), (0, 4), 0),
    ((3, 0), (2, 0), 0),
    ((4, 5, 6), (4, 5, 6), 0),
    ((4, 5, 6), (3, 11, 2), -2),
    ((4, 5, 6), (4, 1, 9), 2),
    ((40, 500), (70, 499), 0),
    ((30_000,), (5,), -1),
]


@each_size
def test_gather_elements(client, rng, dtype):
    for shape, index_shape, axis in ELEMENT_CASES:
        x = sample(rng, dtype, shape)
        at = indices(rng, -shape[axis], shape[axis], index_shape)
        assert_identical(client.run("GatherElements", x, at, dim=axis)[0], x[element_key(at, axis)])


@each_size
def test_scatter_elements_keeps_the_last_update(client, rng, dtype):
    for shape, index_shape, axis in ELEMENT_CASES:
        data, updates = sample(rng, dtype, shape), sample(rng, dtype, index_shape)
        at = indices(rng, -shape[axis], shape[axis], index_shape)
        last = np.full(shape, -1)
        np.maximum.at(last, element_key(at, axis), np.arange(at.size).reshape(index_shape))
        expected = data.copy()
        expected[last >= 0] = updates.ravel()[last[last >= 0]]
        assert_identical(client.run("ScatterElements", data, at, updates, axis=axis)[0], expected)


@each_number
@pytest.mark.parametrize(("reduction", "ufunc"), [("add", np.add), ("mul", np.multiply)])
def test_scatter_elements_combines(client, rng, dtype, reduction, ufunc):
    for shape, index_shape, axis in ELEMENT_CASES:
        data, updates = exact_terms(rng, dtype, shape), exact_terms(rng, dtype, index_shape)
        at = indices(rng, -shape[axis], shape[axis], index_shape)
        (y,) = client.run("ScatterElements", data, at, updates, axis=axis, reduction=reduction)
        assert_identical(y, combined(ufunc, data, element_key(at, axis), updates))


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_every_narrow_float_survives_a_sum(client, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    zeros = np.full(2**16, -0.0, dtype)
    (y,) = client.run("ScatterElements", zeros, np.arange(2**16), values, reduction="add")
    assert_identical(y, values)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_sum_made_in_parts_keeps_minus_zero(client, dtype):
    data = np.array([-0.0, -0.0, 3], dtype)
    updates = np.full(50_000, -0.0, dtype)
    (y,) = client.run("ScatterElements", data, np.zeros(50_000, "i4"), updates, reduction="add")
    assert_identical(y, data)


@each_number
def test_scatter_nd(client, rng, dtype):
    for shape, depth, index_shape in [
        ((), 0, (3,)),
        ((4, 5), 2, ()),
        ((4, 5), 1, (0,)),
        ((4, 0), 1, (3,)),
        ((4, 5, 6), 2, (3, 17)),
        ((300, 301), 2, (40,)),
        ((700, 13), 1, (900,)),
        ((3, 9001), 1, (4,)),
    ]:
        at = coordinates(rng, shape[:depth], index_shape)
        x = exact_terms(rng, dtype, index_shape + shape[depth:])
        zeros = np.zeros((math.prod(shape[:depth]), *shape[depth:]), dtype)
        expected = combined(np.add, zeros, flat_rows(at, shape[:depth]), x).reshape(shape)
        assert_identical(client.run("ScatterNd", at, x, ints(*shape))[0], expected)


@each_size
@pytest.mark.parametrize("index_type", ["u1", "i4", "i8"])
def test_one_hot(client, rng, dtype, index_type):
    on, off = sample(rng, dtype, ()), sample(rng, dtype, ())
    for shape, depth, axis in [
        ((), 3, 0),
        ((0, 2), 3, 1),
        ((0,), 0, -1),
        ((5, 6), 7, 0),
        ((5, 6), 7, -2),
        ((9001,), 7, -1),
    ]:
        x = rng.integers(0 if index_type == "u1" else -depth, depth, shape, index_type)
        is_on = np.moveaxis(np.equal.outer(x, np.arange(depth)), -1, axis)
        (y,) = client.run("OneHot", x, np.int32(depth), on, off, axis=axis)
        assert_identical(y, np.where(is_on, on, off))


@each_number
def test_bincount(client, rng, dtype):
    for shape, size in [
        ((), 2),
        ((0,), 3),
        ((5,), 0),
        ((7, 9), 5),
        ((50_001,), 9),
        ((40_000,), 9000),
    ]:
        array = indices(rng, 0, size + 3, shape)
        weights = exact_terms(rng, dtype, shape)
        for given, terms in [(weights, weights), (np.zeros(0, dtype), np.ones(shape, dtype))]:
            expected = combined(np.add, np.zeros(size + 3, dtype), array, terms)[:size]
            assert_identical(client.run("Bincount", array, ints(size), given)[0], expected)


@each_number
def test_segment_sum(client, rng, dtype):
    for shape, id_rank, count in [
        ((3,), 0, 2),
        ((0, 3), 1, 2),
        ((0, 2), 1, 0),
        ((4, 5, 6), 2, 7),
        ((2100, 65), 1, 3),
        ((500, 33), 1, 400),
    ]:
        x = exact_terms(rng, dtype, shape)
        ids = indices(rng, -count, count, shape[:id_rank])
        zeros = np.zeros((count + 1, *shape[id_rank:]), dtype)
        expected = combined(np.add, zeros, np.where(ids < 0, count, ids), x)[:count]
        assert_identical(client.run("UnsortedSegmentSum", x, ids, np.int32(count))[0], expected)


@pytest.mark.parametrize("padding", [-1, -4, MIN])
def test_a_negative_id_is_padding(client, padding):
    (y,) = client.run("UnsortedSegmentSum", [1, 2, 100], ints(0, 1, padding), 2)
    assert y.tolist() == [1, 2]
    (y,) = client.run("OneHot", ints(0, 2, padding), 3, 5.0, 0.0)
    assert y.tolist() == [[5, 0, 0], [0, 0, 5], [0, 0, 0]]
    assert client.run("OneHot", ints(padding), 0, 5.0, 0.0)[0].shape == (1, 0)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", [3, 4500, 100_000])
def test_long_sums_stay_within_one_ulp(client, rng, dtype, count):
    x = rng.uniform(0, 0.1, 150_000).astype(dtype)
    ids = indices(rng, 0, 3, x.shape) * (count // 3)
    exact = np.zeros(count, np.longdouble)
    for segment in np.unique(ids):
        exact[segment] = precise(x[ids == segment]).sum()
    assert_within_ulps(client.run("UnsortedSegmentSum", x, ids, ints(count))[0], exact, 1)


X = np.zeros((2, 3), np.float32)
ONE = np.float32(1)
AT = np.zeros((2, 3), np.int64)
LATE = np.where(np.arange(200_000) < 70_000, 0, 9).astype(np.int32)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("GatherV2", [X, [[0, 1], [3, 4]], 1], {}, "indices[1,0] is 3, but the axis"),
        ("GatherV2", [X, ints(-3), 0], {}, "has size 2; use a value in [-2, 1]"),
        ("GatherV2", [X, MIN, 0], {}, f"indices is {MIN}"),
        ("GatherV2", [X, LATE, 0], {}, "indices[70000] is 9"),
        ("GatherV2", [X[:0], ints(0), 0], {}, "is empty"),
        ("GatherV2", [X[:0], ints(MAX), 1], {}, f"indices[0] is {MAX}"),
        ("GatherV2", [X, ints(0), 2], {}, "use a value in [-2, 1]"),
        ("GatherV2", [ONE, ints(0), 0], {}, "x is a scalar"),
        ("GatherV2", [X, AT, 0], {"batch_dims": 1}, "after the batch axes"),
        ("GatherV2", [X, AT, 1], {"batch_dims": MIN}, "use a value in [-2, 2]"),
        ("GatherV2", [X, AT.T, 1], {"batch_dims": 1}, "on the batch axis 0"),
        ("GatherNd", [X, [[1, 3], [2, 0]]], {}, "indices[0,1] is 3"),
        ("GatherNd", [X, AT], {}, "at most 2 coordinates"),
        ("GatherNd", [X, 0], {}, "indices is a scalar"),
        ("GatherElements", [X, AT + 2], {}, "index[0,0] is 2"),
        ("GatherElements", [X, ints(0)], {}, "same rank"),
        ("GatherElements", [X, AT.T], {"dim": 1}, "no larger on axis 0"),
        ("GatherElements", [X, AT], {"dim": -3}, '"dim" names axis -3'),
        ("ScatterElements", [X, AT - 3, X], {}, "indices[0,0] is -3"),
        ("ScatterElements", [X, AT, X.T], {}, "same shape"),
        ("ScatterElements", [X, AT, AT], {}, "same dtype"),
        ("ScatterElements", [X, AT, X], {"axis": 2}, '"axis" names axis 2'),
        ("ScatterElements", [X, AT, X], {"reduction": "max"}, '"reduction" is "max"'),
        ("ScatterElements", [X > 0, AT, X > 0], {"reduction": "add"}, "data is bool"),
        ("ScatterNd", [[[0], [4]], X, ints(4, 3)], {}, "indices[1,0] is 4"),
        ("ScatterNd", [[[0], [1]], X, ints(4, 2)], {}, "make x [2,2]"),
        ("ScatterNd", [[[0], [1]], X, ints(-1, 3)], {}, "shape[0] is -1"),
        ("ScatterNd", [AT, X, ints(4, 3)], {}, "at most 2 coordinates"),
        ("OneHot", [AT, -1, ONE, ONE], {}, "depth is -1"),
        ("OneHot", [AT, MAX, ONE, ONE], {}, "too many elements"),
        ("OneHot", [AT, 2, ONE, 0.0], {}, "same dtype"),
        ("OneHot", [AT, 2, ONE, X], {}, "off_value has shape [2,3]"),
        ("OneHot", [AT, 2, ONE, ONE], {"axis": 3}, "use a value in [-3, 2]"),
        ("Bincount", [ints(MAX, -1), 2, X[:0]], {}, "array[1] is -1; use 0 or more"),
        ("Bincount", [AT, -1, X], {}, "size is -1"),
        ("Bincount", [AT, 2, X.T], {}, "the same shape, or no elements"),
        ("OneHot", [ints(-2, 2), 2, ONE, ONE], {}, "x[1] is 2"),
        ("OneHot", [ints(-3, 3), 2, ONE, ONE], {}, "below 2, or a negative one for padding"),
        ("OneHot", [ints(0), 0, ONE, ONE], {}, "x[0] is 0"),
        ("UnsortedSegmentSum", [X, ints(MIN, MAX), 2], {}, f"segment_ids[1] is {MAX}"),
        ("UnsortedSegmentSum", [X, ints(-2, 2), 2], {}, "segment_ids[1] is 2"),
        ("UnsortedSegmentSum", [X, ints(0, 0, 0), 2], {}, "the first dims of x"),
        ("UnsortedSegmentSum", [X, ints(0, 0), -1], {}, "num_segments is -1"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
