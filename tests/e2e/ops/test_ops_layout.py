"""The operators that move data without indices, against NumPy, through the real server."""

import itertools
import math

import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, INTEGERS, REALS, assert_identical, assert_refused, ints
from harness import assemble, failure, pb, request, tensor

DTYPES = [np.dtype(bool), *REALS, *COMPLEXES]
# The copy sees only the size of an element.
SIZES = [np.dtype(name) for name in ("u1", "f2", "f4", "i8", "c16")]
MIN, MAX = -(2**63), 2**63 - 1

each_size = pytest.mark.parametrize("dtype", SIZES, ids=str)


def noise(rng, dtype, shape):
    """Any bits, so NaNs of every kind too."""
    return np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def indices(rng, values):
    return np.array(values, rng.choice(["i4", "i8"]))


def random_shape(rng, min_rank=0):
    """Mostly short axes, with a long one now and then."""
    shape = rng.choice([0, 1, 2, 3, 5], rng.integers(min_rank, 6), p=[0.03, 0.17, 0.3, 0.3, 0.2])
    if shape.size:
        shape[rng.integers(shape.size)] = rng.choice([1, 4, 9, 17, 70])
    return tuple(shape.tolist())


def random_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def assert_same_bytes(actual, expected):
    assert len(actual) == len(expected)
    for one, other in zip(actual, expected, strict=True):
        assert (one.dtype, one.shape) == (other.dtype, other.shape)
        assert one.tobytes() == other.tobytes()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_views(client, rng, dtype):
    x = noise(rng, dtype, (4, 1, 6, 1))
    for (op_type, *inputs), attrs, expected in [
        (["Identity"], {}, x),
        (["Reshape", indices(rng, [3, -1, 2])], {}, x.reshape(3, 4, 2)),
        (["Reshape", ints(2, -1)], {"axis": -2}, x.reshape(4, 1, 2, 3)),
        (["Reshape", ints(2, 2)], {"num_axes": 2}, x.reshape(2, 2, 6, 1)),
        (["Reshape", ints(1)], {"axis": 4, "num_axes": 0}, x[..., None]),
        (["Reshape", ints(0, -1, 0)], {"allowzero": False}, x.reshape(4, 1, 6)),
        (["Squeeze"], {}, x.squeeze()),
        (["Squeeze"], {"axis": [-1]}, x.squeeze(-1)),
        (["Unsqueeze"], {}, x),
        (["Unsqueeze"], {"axes": [-1, 0, 3]}, np.expand_dims(x, (-1, 0, 3))),
        (["ExpandDims", indices(rng, -2)], {}, np.expand_dims(x, -2)),
        (["Shape"], {}, np.array(x.shape, np.int32)),
        (["Shape"], {"dtype": np.int64}, ints(*x.shape)),
    ]:
        assert_same_bytes(client.run(op_type, x, *inputs, **attrs), [expected])


@pytest.mark.parametrize("name", ["bool", "float16", "uint32", "complex128"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_reshape_cust(client, rng, name, index_type):
    x = rng.integers(0, 9, (4, 5, 6)).astype(name)
    for shape in [(120,), (-1,), (3, -1, 8), (1, 10, 1, 12)]:
        (y,) = client.run("ReshapeCust", x, np.array(shape, index_type))
        assert_identical(y, x.reshape(shape))


@each_size
def test_transpose(client, rng, dtype):
    cases = [((17, 3, 19, 18), perm) for perm in itertools.permutations(range(4))]
    cases += [(shape, (1, 0)) for shape in [(131, 259), (16, 16), (3, 9001), (9001, 2)]]
    cases += [((5, 6, inner), (1, 0, 2)) for inner in (2, 3, 5, 7, 9, 16, 17, 33, 64, 65)]
    cases += [((2,) * 15, rng.permutation(15))]
    for shape in (random_shape(rng) for _ in range(20)):
        cases.append((shape, rng.permutation(len(shape)) - rng.choice([0, len(shape)], len(shape))))
    for shape, perm in cases:
        x = noise(rng, dtype, shape)
        assert_same_bytes(client.run("Transpose", x, indices(rng, perm)), [x.transpose(perm)])


@each_size
def test_tile_broadcast_and_fill(client, rng, dtype):
    for shape in [*(random_shape(rng) for _ in range(20)), (101, 131)]:
        x = noise(rng, dtype, shape)
        multiples = rng.choice([0, 1, 2, 3], x.ndim, p=[0.05, 0.45, 0.3, 0.2])
        assert_same_bytes(client.run("Tile", x, indices(rng, multiples)), [np.tile(x, multiples)])

        thin = [dim if rng.random() < 0.5 else 1 for dim in shape[rng.integers(2) :]]
        x = noise(rng, dtype, thin)
        y = client.run("BroadcastTo", x, indices(rng, shape))
        assert_same_bytes(y, [np.broadcast_to(x, shape)])

        other = [dim if rng.random() < 0.5 else 1 for dim in shape[rng.integers(3) :]]
        expected = np.broadcast_to(x, np.broadcast_shapes(thin, other))
        assert_same_bytes(client.run("Expand", x, indices(rng, other)), [expected])

        value = noise(rng, dtype, ())
        y = client.run("Fill", indices(rng, shape), value)
        assert_same_bytes(y, [np.broadcast_to(value, shape)])


@each_size
def test_join_and_split(client, rng, dtype):
    long = 140_001 // dtype.itemsize
    for shape in [*(random_shape(rng, 1) for _ in range(15)), (long, 2), (2, long)]:
        x = noise(rng, dtype, shape)
        axis = random_axis(rng, x.ndim) if long not in shape else shape.index(2)
        dim = indices(rng, axis)
        parts = np.split(x, np.sort(rng.integers(0, shape[axis] + 1, rng.integers(5))), axis)
        sizes = [part.shape[axis] for part in parts]
        if rng.random() < 0.5:
            sizes[rng.integers(len(sizes))] = -1
        assert_same_bytes(client.run("ConcatV2", *parts, dim), [x])
        y = client.run("SplitV", x, indices(rng, sizes), dim, num_split=len(sizes))
        assert_same_bytes(y, parts)

        count = int(rng.choice([n for n in range(1, 6) if shape[axis] % n == 0]))
        assert_same_bytes(client.run("Split", dim, x, num_split=count), np.split(x, count, axis))

        layers = [np.take(x, [i], axis).squeeze(axis) for i in range(shape[axis])]
        assert_same_bytes(client.run("Unpack", x, num=len(layers), axis=axis), layers)
        if layers:
            assert_same_bytes(client.run("Pack", *layers, axis=axis, N=len(layers)), [x])


def test_concat_of_many_tensors_of_unlike_sizes(client, rng):
    parts = [noise(rng, np.dtype("f4"), (size,)) for size in rng.choice([0, 1, 50, 9000], 300)]
    assert_same_bytes(client.run("ConcatV2", *parts, ints(0)), [np.concatenate(parts)])


@each_size
def test_slice(client, rng, dtype):
    for shape in [*(random_shape(rng) for _ in range(25)), (700, 701)]:
        x = noise(rng, dtype, shape)
        offsets = [int(rng.integers(-dim, dim // 2 + 1)) for dim in shape]
        rest = x[(*(slice(offset, None) for offset in offsets), ...)]
        sizes = [int(rng.choice([-1, dim, (dim + 1) // 2])) for dim in rest.shape]
        expected = rest[(*(slice(None if size < 0 else size) for size in sizes), ...)]
        y = client.run("Slice", x, indices(rng, offsets), indices(rng, sizes))
        assert_same_bytes(y, [expected])


def strided_slice(client, x, key):
    """Runs x[key]. The values that a mask overrides are ones that would give another result."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    rows = []
    for i, entry in enumerate(key):
        if isinstance(entry, slice):
            flags = ["begin"] * (entry.start is None) + ["end"] * (entry.stop is None)
            rows.append([1 if v is None else v for v in (entry.start, entry.stop, entry.step)])
        elif isinstance(entry, int):
            flags = ["shrink_axis", "begin", "end"]
            rows.append([entry, 0, 1])
        else:
            flags = ["new_axis", "shrink_axis"] + ["ellipsis"] * (entry is ...)
            rows.append([1, 1, 0])
        for flag in flags:
            masks[flag] |= 1 << i
    attrs = {f"{name}_mask": mask for name, mask in masks.items()}
    return client.run("StridedSlice", x, *np.array(rows, np.int64).reshape(-1, 3).T, **attrs)


def random_key(rng, shape):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def entry(dim):
        if dim and rng.random() < 0.2:
            return random_axis(rng, dim)
        low, high = (int(bound) for bound in np.sort(rng.integers(0, dim + 2, 2)))
        low, high = pick(None, MIN, low, low - dim), pick(None, MAX, high, high - dim)
        step = pick(1, 1, 2, 3, -1, -1, -2, MIN, MAX)
        return slice(low, high, step) if step > 0 else slice(high, low, step)

    key = [entry(dim) for dim in shape]
    first, last = np.sort(rng.integers(0, len(key) + 1, 2))
    key = pick(key, key[:first], [*key[:first], ..., *key[last:]])
    for _ in range(rng.integers(3)):
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


@each_size
def test_strided_slice(client, rng, dtype):
    cases = [(shape, random_key(rng, shape)) for shape in (random_shape(rng) for _ in range(80))]
    cases += [((301, 603), np.s_[::-1, ::step]) for step in (1, -1, 2, 3)]
    for shape, key in cases:
        x = noise(rng, dtype, shape)
        expected = x[key if ... in key else (*key, ...)]
        assert_same_bytes(strided_slice(client, x, key), [expected])


@each_size
def test_strided_slice_along_axes(client, rng, dtype):
    for shape in (random_shape(rng) for _ in range(40)):
        x = noise(rng, dtype, shape)
        axes = rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)]
        begins, ends = rng.choice([MIN, -7, -2, -1, 0, 1, 2, 7, MAX], (2, len(axes)))
        steps = rng.choice([MIN, -2, -1, 1, 1, 3, MAX], len(axes))
        key = [slice(None)] * x.ndim
        for axis, *bounds in zip(axes, begins, ends, steps, strict=True):
            key[axis] = slice(*bounds)
        y = client.run("StridedSliceV2", x, begins, ends, axes - x.ndim * rng.integers(2), steps)
        assert_same_bytes(y, [x[(*key, ...)]])


@each_size
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_pad(client, rng, dtype, mode):
    for shape in [*(random_shape(rng, 1)[:4] for _ in range(15)), (300, 301)]:
        x = noise(rng, dtype, shape)
        crops = np.array([rng.integers(0, dim // 2 + 1, 2) for dim in shape])
        crops *= rng.random(crops.shape) < 0.25
        kept = x[tuple(slice(a, dim - b) for (a, b), dim in zip(crops, shape, strict=True))]
        most = {
            "constant": [4] * x.ndim,
            "reflect": [max(dim - 1, 0) for dim in kept.shape],
            "edge": [4 * (dim > 0) for dim in kept.shape],
        }[mode]
        pads = np.array([rng.integers(0, count + 1, 2) for count in most]) * (crops == 0)
        # Positions are padded in place of values, so that NumPy changes no NaN. 0 is the constant.
        positions = np.pad(np.arange(1, kept.size + 1).reshape(kept.shape), pads, mode)
        constant = [noise(rng, dtype, (1,))] if mode == "constant" and rng.random() < 0.7 else []
        expected = np.concatenate([*(constant or [np.zeros(1, dtype)]), kept.ravel()])[positions]

        contiguous = bool(rng.integers(2))
        paddings = indices(rng, pads - crops if contiguous else (pads - crops).T)
        if rng.random() < 0.5:
            paddings = paddings.ravel()
        y = client.run("PadV3", x, paddings, *constant, mode=mode, paddings_contiguous=contiguous)
        assert_same_bytes(y, [expected])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_range(client, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    cases = [(5, 5, 1), (0, min(high, 70_001), 1), (low, high, high), (low, high, high // 50)]
    if low < 0:
        cases += [(high, low, low), (9, -9, -4), (5, 5, -1)]
    for case in cases:
        (y,) = client.run("Range", *(np.array(value, dtype) for value in case))
        assert_identical(y, np.array(range(*case), dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float_range(client, dtype):
    wide = np.float64 if dtype == np.float64 else np.float32
    for case in [(1, 1, 1), (0, 1, 0.1), (0, 0.3, 0.1), (5, -3, -0.7), (-900, 900, 0.02)]:
        inputs = [np.array(value, dtype) for value in case]
        start, limit, delta = (value.astype(wide) for value in inputs)
        steps = np.arange(math.ceil((limit - start) / delta))
        expected = (float(start) + steps * float(delta)).astype(wide).astype(dtype)
        assert_identical(client.run("Range", *inputs)[0], expected)


def test_range_whose_length_underflows_keeps_its_start(client):
    (y,) = client.run("Range", *np.array([0, 1e-45, 1e30], np.float32))
    assert_identical(y, np.zeros(1, np.float32))


def run_on_empty(client, op_type, shapes, *inputs, **attrs):
    """The output shapes for empty inputs whose other dims may be more than NumPy can hold."""
    call = request(op_type, **attrs)
    call.inputs.extend(pb.Tensor(dtype="DT_DOUBLE", shape=shape) for shape in shapes)
    call.inputs.extend(map(tensor, inputs))
    return [
        list(chunk.shape) for reply in client.run_op(call, timeout=60) for chunk in reply.outputs
    ]


def test_empty_tensors_with_huge_dims(client):
    for op_type, inputs, attrs, expected in [
        ("Transpose", [ints(1, 0)], {}, [[0, MAX]]),
        ("Tile", [ints(1, MAX)], {}, [[MAX, 0]]),
        ("Reshape", [ints(7, -1)], {"num_axes": 1}, [[7, MAX // 7, 0]]),
        ("Slice", [ints(MAX - 2, 0), ints(-1, -1)], {}, [[2, 0]]),
        ("StridedSlice", [ints(MAX), ints(MIN), ints(-1)], {}, [[MAX, 0]]),
        ("SplitV", [ints(1, -1), ints(0)], {"num_split": 2}, [[1, 0], [MAX - 1, 0]]),
        ("PadV3", [ints(-1, 0, 0, 0)], {"mode": "edge"}, [[MAX - 1, 0]]),
        ("PadV3", [ints(1 - MAX, 0, 1, 1)], {}, [[1, 2]]),
    ]:
        assert run_on_empty(client, op_type, [[MAX, 0]], *inputs, **attrs) == expected
    for op_type, shapes, inputs, message in [
        ("ConcatV2", [[MAX, 0], [1, 0]], [ints(0)], "overflows"),
        ("Shape", [[2**31, 0]], [], 'set "dtype" to int64'),
    ]:
        error = failure(lambda call=(op_type, shapes, *inputs): run_on_empty(client, *call))
        assert message in error.details()


@pytest.mark.parametrize("name", ["DT_QINT8", "DT_QUINT8", "DT_QINT16", "DT_QUINT16", "DT_QINT32"])
def test_quantized_dtypes_move_as_their_bits(client, rng, name):
    x = noise(rng, np.dtype(name.removeprefix("DT_Q").lower()), (5, 7))
    call = request("Transpose", x, ints(1, 0))
    plain = call.inputs[0].dtype
    call.inputs[0].dtype = name
    (reply,) = client.run_op(call, timeout=60)
    assert reply.outputs[0].dtype == call.inputs[0].dtype
    reply.outputs[0].dtype = plain
    assert_same_bytes(assemble([reply]), [x.T])


X = np.zeros((2, 3), np.float32)
ONE = np.float32(1)
WHOLE = [X, ints(0), ints(2), ints(1)]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("ReshapeCust", [np.zeros(6), ints(4, -1)], {}, "does not fit shape [4,-1]"),
        ("Reshape", [X, ints(4, -1)], {}, "x [2,3] does not fit shape [4,-1]"),
        ("Reshape", [X, ints(6)], {"axis": 1}, "span [3] does not fit shape [6]"),
        ("Reshape", [X, ints(6)], {"axis": MIN}, "use a value in [-2, 2]"),
        ("Reshape", [X, ints(6)], {"num_axes": 3}, "use at most 2"),
        ("Reshape", [X, ints(6)], {"num_axes": -2}, '"num_axes" is -2'),
        ("Shape", [X], {"dtype": np.float32}, "use int32 or int64"),
        ("Shape", [X], {"dtype": 3}, "must be of type"),
        ("Squeeze", [X], {"axis": [1]}, "list only axes of size 1"),
        ("Unsqueeze", [X], {"axes": [0, -4]}, "names axis 0 twice"),
        ("Unsqueeze", [X], {"axes": list(range(31))}, "would give y rank 33"),
        ("ExpandDims", [X, ints(3)], {}, "y has rank 3; use a value in [-3, 2]"),
        ("ExpandDims", [X, ints(0, 1)], {}, "use a scalar or one element"),
        ("Transpose", [X, ints(0)], {}, "one value for each axis"),
        ("Transpose", [X, ints(1, -1)], {}, "perm names axis 1 twice"),
        ("Transpose", [X, ints(0, MIN)], {}, "use a value in [-2, 1]"),
        ("Tile", [X, ints(1, -1)], {}, "multiples[1] is -1"),
        ("Tile", [X, ints(MAX, 0)], {}, "overflows"),
        ("BroadcastTo", [X, ints(3)], {}, "at least that rank"),
        ("BroadcastTo", [X, ints(1, 3)], {}, "must be equal or 1"),
        ("BroadcastTo", [X, ints(-1, 3)], {}, "shape[0] is -1"),
        ("ConcatV2", [ints(0)], {}, "give one or more"),
        ("ConcatV2", [X, X.T, ints(0)], {}, "same size on axis 1"),
        ("ConcatV2", [X, X[0], ints(0)], {}, "same rank"),
        ("ConcatV2", [X, X.astype("f8"), ints(0)], {}, "x0 is float32 but x1 is float64"),
        ("ConcatV2", [ONE, ONE, ints(0)], {}, "x0 is a scalar"),
        ("Pack", [X, X.T], {}, "x0 is [2,3] but x1 is [3,2]"),
        ("Pack", [X], {"axis": 3}, "use a value in [-3, 2]"),
        ("Unpack", [X], {"num": 3}, "use the size of axis 0"),
        ("Split", [ints(1), X], {"num_split": 2}, "use a divisor"),
        ("Split", [ints(1), X], {"num_split": 0}, "use 1 or more"),
        ("SplitV", [X, ints(1, 1), ints(1)], {"num_split": 2}, "add up"),
        ("SplitV", [X, ints(MAX, MAX, 5), ints(1)], {"num_split": 3}, "add up"),
        ("SplitV", [X, ints(-1, -1), ints(1)], {"num_split": 2}, "at most one -1"),
        ("SplitV", [X, ints(3), ints(1)], {"num_split": 2}, "one size for each part"),
        ("Slice", [X, ints(0, MIN), ints(1, 1)], {}, "use a value in [-3, 3]"),
        ("Slice", [X, ints(0, 1), ints(1, 3)], {}, "size[1] is 3"),
        ("Slice", [X, ints(0, 0), ints(-2, 1)], {}, "size[0] is -2"),
        ("StridedSlice", [X, ints(0), ints(1), ints(0)], {}, "strides[0] is 0"),
        ("StridedSlice", [X, ints(0), ints(1, 1), ints(1)], {}, "same length"),
        ("StridedSlice", [X, *[ints(1, 1, 1)] * 3], {}, "slice at most 2"),
        ("StridedSlice", [X, *[ints(1, 1)] * 3], {"ellipsis_mask": 3}, "at most one bit"),
        ("StridedSlice", [X, *[ints(2)] * 3], {"shrink_axis_mask": 1}, "begin[0] is 2"),
        ("StridedSlice", [X, *[ints(-1)] * 3], {"shrink_axis_mask": 1}, "strides[0] is -1"),
        ("StridedSlice", WHOLE, {"end_mask": 2}, '"end_mask" is 2'),
        ("StridedSlice", WHOLE, {"begin_mask": -1}, '"begin_mask" is -1'),
        ("PadV3", [X, ints(1, 1)], {}, "two counts for each axis"),
        ("PadV3", [X, ints(0, 0, 0, 0).reshape(4, 1)], {}, "[rank,2]"),
        ("PadV3", [X, ints(0, 0, -2, -2)], {}, "crop no more"),
        ("PadV3", [X, ints(0, 0, MIN, 0)], {}, "crop no more"),
        ("PadV3", [X, ints(0, 0, MAX, 0)], {}, "overflows"),
        ("PadV3", [X, ints(0, 0, -1, 2)], {"mode": "reflect"}, "the crop leaves 2; reflect at"),
        ("PadV3", [X, ints(0, 0, -3, 2)], {"mode": "edge"}, "to repeat after the crop"),
        ("PadV3", [X, ints(2, 0, 0, 0)], {"mode": "reflect"}, "reflect at most 1"),
        ("PadV3", [X, ints(-2, 1, 0, 0)], {"mode": "edge"}, "no element to repeat"),
        ("PadV3", [X, ints(0, 0, 0, 0)], {"mode": "circular"}, '"mode" is "circular"'),
        ("PadV3", [X, ints(0, 0, 0, 0), ONE], {"mode": "edge"}, "leave it out"),
        ("PadV3", [X, ints(0, 0, 0, 0), 1.0], {}, "same dtype"),
        ("PadV3", [X, ints(0, 0, 0, 0), X], {}, "one element"),
        ("Fill", [ints(2, -1), ONE], {}, "dims[1] is -1"),
        ("Fill", [ints(2**40, 2**40), ONE], {}, "too many elements"),
        ("Fill", [ints(2), X], {}, "one element"),
        ("Range", [0, 5, 0], {}, "start is 0, limit 5 and delta 0"),
        ("Range", [0.0, 5.0, -1.0], {}, "leads from start to limit"),
        ("Range", [0.0, np.nan, 1.0], {}, "use finite values"),
        ("Range", [0.0, 1.0, np.inf], {}, "use finite values"),
        ("Range", [0.0, 1.0, 5e-324], {}, "too many elements"),
        ("Range", [MIN, MAX, 1], {}, "too many elements"),
        ("Range", [0, 5.0, 1], {}, "same dtype"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
