"""ONNX's operators that read, write or find elements by their indices."""

import itertools

import numpy as np
from serving import Refused, assert_agree, by_onnx_reference, node_case, results_of


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def test_gathering_and_selecting(rng):
    x = normal(rng, 2, 3, 4, 5)
    cases = [
        node_case("Gather", x, np.int32(-1), opset=7, axis=2),
        node_case("Gather", x, [[0, -2], [1, 1]], fed=2, axis=-1),
        node_case("Gather", x, np.zeros(0, np.int64), fed=2),
        node_case("GatherElements", x, rng.integers(-3, 3, (2, 7, 4, 5)), opset=11, axis=1),
        node_case("GatherND", x, [[1, -1]], opset=11),
        node_case("Compress", x, [False, True, True], opset=9, fed=2),
        node_case("Compress", x, [False, False], fed=2, axis=-2),
        node_case("NonZero", x > 1, opset=9),
        node_case("TopK", x, opset=9, outputs=2, k=2, axis=1),
        node_case("TopK", x.round(), [3], opset=10, fed=2, outputs=2),
        node_case("TopK", (3 * x).astype(np.int64), [2], outputs=2, axis=0, largest=0),
    ]
    for batch_dims, fed in itertools.product([1, 2], [1, 2]):
        indices = rng.integers(-3, 3, (2, 3, 6, 2))
        cases.append(node_case("GatherND", x, indices, fed=fed, batch_dims=batch_dims))
    for k, upper in itertools.product([None, -9, -1, 2, 2**62], [0, 1]):
        cases.append(node_case("Trilu", x, k, fed=2, upper=upper))
    cases.append(node_case("Trilu", x > 0))
    for axis in [0, 1, -1, -3]:
        ids = [[0, -1, 4], [-5, 2, -4]]
        cases.append(node_case("OneHot", ids, 4, np.float32([2, 7]), opset=11, axis=axis))
    assert_agree(cases, rtol=0, atol=0)


def test_negative_ids_are_off_before_opset_11():
    case = node_case("OneHot", [-1, 1], 2, [0, 1], opset=9)
    assert_agree([case], lambda _: [[[0, 0], [0, 1]]])


def test_scattering(rng):
    cases = []
    reductions = ["add", "mul", "max", "min", "mean"]
    for dtype, reduction in itertools.product(["f4", "f8", "i4"], reductions):
        data = (5 * normal(rng, 3, 4, 2)).astype(dtype)
        updates = (5 * normal(rng, 2, 7, 2)).astype(dtype)
        options = {"opset": 29, "fed": 3, "reduction": reduction}
        at = rng.integers(-4, 4, updates.shape)
        cases.append(node_case("ScatterElements", data, at, updates, axis=-2, **options))
        cases.append(
            node_case("ScatterND", data, rng.integers(-3, 3, (2, 7, 2)), updates, **options)
        )
    x = normal(rng, 3, 4, 2)
    cases.append(node_case("ScatterND", x, [[2], [0]], -x[:2], opset=11))
    cases.append(node_case("ScatterND", x, np.zeros((0, 3), np.int64), np.float32([]), fed=3))
    for mode, starts in [("linear", None), ("linear", [2, 0, 1]), ("circular", [3, 9, 0])]:
        cases.append(node_case("TensorScatter", x, -x[:, :2], starts, opset=24, fed=3, mode=mode))
    assert_agree(cases, by_onnx_reference)


def test_scattering_keeps_nans_and_does_not_overflow():
    at, most = [0, 0, 1, 1], np.iinfo(np.int64).max
    nans = np.float32([1, np.nan, 3]), np.float32([np.nan, 2, 0, 9])
    bools = [False, True, False], [False, True, True, False]
    rows = [
        ("max", *nans, np.float32([np.nan, np.nan, 3])),
        ("min", *nans, np.float32([np.nan, np.nan, 3])),
        ("add", *bools, [True, True, False]),
        ("mul", *bools, [False, False, False]),
        ("mean", [most, -1, 3], [most, most - 1, -1, 0], [most - 1, -1, 3]),
        ("mean", [1e308, 0, 3], [1e308, 1e308, np.inf, 0], [1e308, np.inf, 3]),
    ]
    cases = [
        node_case("ScatterElements", x, at, new, opset=29, reduction=r) for r, x, new, _ in rows
    ]
    expected = {id(case): row[-1] for case, row in zip(cases, rows, strict=True)}
    assert_agree(cases, lambda case: [expected[id(case)]], rtol=1e-15, atol=0)


def test_unique(rng):
    x = rng.integers(-1, 1, (9, 2, 2))
    cases = [
        node_case("Unique", x, outputs=4, sorted=is_sorted, **axis)
        for is_sorted in [0, 1]
        for axis in [{}, {"axis": 0}, {"axis": -1}]
    ]
    for flat in [x < 0, np.float32([]), np.float16([np.nan, 2, np.nan, -np.inf]), np.uint8(3)]:
        cases.append(node_case("Unique", flat, outputs=4))
    assert_agree(cases, by_onnx_reference)


def test_places_out_of_range_are_refused(rng):
    x = normal(rng, 2, 3, 2)
    cases = [
        node_case("ScatterND", x, [[0, 3]], x[0, :1], fed=2),
        node_case("GatherND", x, [[3], [0]], fed=2, batch_dims=1),
        node_case("GatherND", x, [[0], [0]], batch_dims=2**62),
        node_case("TensorScatter", x, x[:, :2], [0, 2], opset=24, fed=3),
        node_case("TensorScatter", x, x[:, :2], [0, -2], opset=24, fed=3),
        node_case("Compress", x, [False, False, True], fed=2, axis=0),
    ]
    assert all(isinstance(result, Refused) for result in results_of(cases))
