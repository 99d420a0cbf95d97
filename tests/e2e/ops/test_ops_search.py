"""Searching and sorting against NumPy, through the real server."""

import numpy as np
import pytest
from arrays import BOOL, COMPLEXES, FLOATS, REALS, SHAPES, assert_identical, assert_refused, sample
from harness import Client, Server

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def comparable(x):
    return x.astype(np.float64) if x.dtype in FLOATS else x


def stable_order(x, axis, descending):
    """NumPy sorts NaN last. Reversing before and after keeps ties in their order."""
    if not descending:
        return np.argsort(comparable(x), axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(stable_order(np.flip(x, axis), axis, False), axis)


def assert_ranked(outputs, x, order, axis):
    assert_identical(outputs[1], order.astype(np.int32))
    assert_identical(outputs[0], np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_unique(client, rng, dtype):
    for length, out_idx in [(0, np.int32), (17, np.int64), (5000, np.int32), (5000, np.int64)]:
        x = sample(rng, dtype, (length,))
        _, first, inverse, counts = np.unique(comparable(x), True, True, True, equal_nan=False)
        by_occurrence = np.argsort(first)
        expected = [
            x[np.sort(first)],
            np.argsort(by_occurrence)[inverse].astype(out_idx),
            counts[by_occurrence].astype(out_idx),
        ]
        for op_type, wanted in [("Unique", expected[:2]), ("UniqueWithCounts", expected)]:
            for actual, want in zip(client.run(op_type, x, out_idx=out_idx), wanted, strict=True):
                assert_identical(actual, want)


@pytest.mark.parametrize("name", ["int8", "uint16", "int32", "int64", "uint64"])
def test_unique_of_close_integers(client, rng, name):
    limits = np.iinfo(name)
    for middle in [0, limits.min, limits.max]:  # Around the last two, they wrap.
        x = rng.integers(-100, 100, 70_000).astype(name) + np.array(middle, name)
        y, idx = client.run("Unique", x)
        assert_identical(y, x[np.sort(np.unique(x, return_index=True)[1])])
        assert_identical(y[idx], x)


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique_of_any_rank(client, rng, dtype, index_type):
    for shape in SHAPES:
        x = sample(rng, dtype, shape)
        keys = comparable(x)
        _, first, inverse = np.unique(
            keys.ravel(), return_index=True, return_inverse=True, equal_nan=False
        )
        position = np.argsort(np.argsort(first))  # From sorted order to that of first occurrence.
        y, idx = client.run("UniqueCust", x, out_idx=np.dtype(index_type))
        assert_identical(y, x.ravel()[np.sort(first)])
        assert_identical(idx, position[inverse].reshape(shape).astype(index_type))


@pytest.mark.parametrize("dtype", [*REALS, *COMPLEXES, BOOL], ids=str)
def test_coordinates(client, rng, dtype):
    for shape in [*SHAPES[:-1], (41, 1, 600, 3)]:
        if dtype == BOOL:
            x = rng.choice(np.array([0, 0, 1, 2, 128], np.uint8), shape)
            expected = np.argwhere(x)
            x = np.asarray(x).view(bool)
        else:
            x = np.where(rng.random(shape) < 0.8, np.zeros((), dtype), sample(rng, dtype, shape))
            expected = np.argwhere(x != 0)
        assert_identical(client.run("Where", x)[0], expected)
        assert_identical(client.run("NonZero", x)[0], expected)
        (y,) = client.run("NonZero", x, transpose=True, dtype=np.int32)
        assert_identical(y, expected.T.astype(np.int32))


def test_masked_select_with_a_sparse_broadcast_mask(client, rng):
    for x_shape, mask_shape in [
        ((3, 1), (2000,)),
        ((5,), (2000, 1)),
        ((2, 1, 3, 50, 1, 2), (60, 1, 50, 1, 1)),
        ((1, 4, 1), (9, 1, 700)),
    ]:
        x, mask = rng.random(x_shape), rng.random(mask_shape) < 0.008
        whole_x, whole_mask = np.broadcast_arrays(x, mask)
        assert_identical(client.run("MaskedSelect", x, mask)[0], whole_x[whole_mask])


def test_masked_select_does_not_scan_the_broadcast(client):
    # It has 2 * 10^12 elements.
    x, mask = np.arange(10**6, dtype="i4").reshape(1, -1, 1), np.zeros((10**6, 1, 2), bool)
    assert client.run("MaskedSelect", x, mask)[0].shape == (0,)
    mask[777, 0, 1] = True
    assert_identical(client.run("MaskedSelect", x, mask)[0], x.ravel())


@pytest.mark.parametrize("name", ["int8", "float16", "float32", "uint64", "complex128"])
def test_masked_select(client, rng, name):
    for x_shape, mask_shape in [
        *((shape, shape) for shape in SHAPES),
        ((40, 50, 41), ()),
        ((40, 50, 41), (50, 1)),
        ((40, 50, 41), (40, 1, 41)),
        ((5, 1, 7, 1), (3, 1, 1)),
        ((), (9, 1)),
        ((3, 1), (0,)),
    ]:
        x = sample(rng, np.dtype(name), x_shape)
        mask = np.asarray(rng.choice(np.array([0, 1, 254], np.uint8), mask_shape))
        whole_x, whole_mask = np.broadcast_arrays(x, mask)
        (y,) = client.run("MaskedSelect", x, mask.view(bool))
        assert_identical(y, whole_x[whole_mask != 0])


def test_sparse_results_take_only_their_own_memory():
    mask = np.zeros((2, 1024, 1024), bool)
    mask[1, 5, 7] = True
    with Server("--memory-limit=16MiB") as server, Client(server.address) as client:
        assert client.run("Where", mask)[0].tolist() == [[1, 5, 7]]
        assert client.run("MaskedSelect", np.complex128(3j), mask)[0].tolist() == [3j]


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_sort_and_top_k(client, rng, dtype, descending):
    for shape, axis in [((0, 3), 1), ((1,), 0), ((3, 5, 7), -2), ((700, 3), 0), ((2, 3001), -1)]:
        x = sample(rng, dtype, shape)
        order = stable_order(x, axis, descending)
        assert_ranked(client.run("Sort", x, axis=axis, descending=descending), x, order, axis)
        for k in {0, 1, min(20, shape[axis]), shape[axis] // 2}:
            outputs = client.run("TopKV2", x, k, dim=axis, largest=descending, sorted=k != 20)
            assert_ranked(outputs, x, np.take(order, np.arange(k), axis), axis)


@pytest.mark.parametrize("kind", ["random", "ascending", "constant", "narrow int64"])
def test_lines_that_are_cut_into_pieces(client, rng, kind):
    length = 530_001
    x = {
        "random": lambda: sample(rng, np.dtype(np.float32), (length,)),
        "ascending": lambda: np.arange(length, dtype=np.float64),
        "constant": lambda: np.zeros(length, np.uint8),
        "narrow int64": lambda: rng.integers(-1000, 3000, length),
    }[kind]()
    order = stable_order(x, 0, True)
    assert_ranked(client.run("Sort", x, descending=True), x, order, 0)
    assert_ranked(client.run("TopKV2", x, np.int32(300)), x, order[:300], 0)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("Unique", [np.zeros((2, 2))], {}, "x is [2,2]; use a vector"),
        ("Unique", [np.zeros(2)], {"out_idx": np.int8}, '"out_idx" is int8'),
        ("UniqueWithCounts", [np.zeros(2)], {}, "out_idx"),
        ("NonZero", [np.zeros(2)], {"dtype": np.float32}, '"dtype" is float32'),
        ("NonZero", [np.zeros((0, 2**31))], {"dtype": np.int32}, "too large for int32"),
        ("MaskedSelect", [np.zeros(2), np.zeros(3, bool)], {}, "[3]"),
        ("Sort", [1.0], {}, "x is a scalar"),
        ("Sort", [np.zeros(2)], {"axis": -(2**63)}, "use a value in [-1, 0]"),
        ("Sort", [np.zeros((0, 2**31))], {}, "too many for int32"),
        ("TopKV2", [np.zeros(2), 3], {}, "k is 3, but x is [2]; use a value in [0, 2]"),
        ("TopKV2", [np.zeros(2), -1], {}, "k is -1"),
        ("TopKV2", [np.zeros(2), [1, 1]], {}, "k has shape [2]; use a scalar or one element"),
        ("TopKV2", [np.zeros(2), 1], {"dim": 1}, 'attribute "dim" names axis 1'),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
