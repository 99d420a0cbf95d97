"""ONNX's pools, in the forms that its own tests lack."""

import itertools

import numpy as np
from serving import Refused, assert_agree, node_case, results_of

f32 = np.float32


def random_pool(rng, rank, padding, dilates):
    kernel = rng.integers(2, 4, rank)
    attrs = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 3, rank).tolist()}
    if isinstance(padding, str):
        return attrs | {"auto_pad": padding}
    if dilates:
        attrs["dilations"] = rng.integers(1, 3, rank).tolist()
    return attrs | {"pads": rng.integers(0, 2, 2 * rank).tolist(), "ceil_mode": padding}


def test_pools(rng):
    cases = []
    for rank, padding, choice in itertools.product(
        [1, 2, 3], [0, 1, "SAME_UPPER", "SAME_LOWER", "VALID"], [0, 1]
    ):
        x = rng.standard_normal((2, 3, *rng.integers(5, 9, rank)), f32)
        attrs = random_pool(rng, rank, padding, choice) | {"opset": 22}
        cases += [
            node_case("MaxPool", x, **attrs),
            node_case("MaxPool", np.round(x), outputs=2, storage_order=choice, **attrs),
            node_case("AveragePool", x, **attrs),
            node_case("LpPool", x, p=2 + choice, **attrs),
        ]
        # ONNX Runtime fails ONNX's own test of dilations with ceil_mode and count_include_pad.
        if not (choice and padding == 1):
            cases.append(node_case("AveragePool", x, count_include_pad=1, **attrs))
    assert_agree(cases)


def test_older_opsets_and_other_dtypes(rng):
    x = rng.standard_normal((2, 3, 6, 7), f32)
    attrs = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    cases = [node_case(op, x, opset=7, **attrs) for op in ["MaxPool", "AveragePool", "LpPool"]]
    for dtype in np.int8, np.uint8, np.float64:
        values = rng.integers(-128, 128, x.shape).astype(dtype)
        cases += [node_case("MaxPool", values, outputs=count, **attrs) for count in (1, 2)]
    for op_type in "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool":
        cases += [node_case(op_type, each, opset=7) for each in (x[0], x, x[None])]
    rois = f32([[1, 1, 2, 9, 8], [0, -3, 0, 30, 5], [1, 4, 4, 1, 1]])
    cases.append(node_case("MaxRoiPool", x, rois, fed=2, pooled_shape=[2, 3], spatial_scale=0.5))
    assert_agree(cases)


def test_a_norm_does_not_overflow_on_its_way():
    case = node_case("GlobalLpPool", f32([[[3e30, -4e30]]]))
    assert_agree([case], lambda _: [f32([[[5e30]]])])


def test_unpooling(rng):
    cases = []
    for rank, opset in (1, 9), (2, 11), (3, 22):
        x = rng.standard_normal((2, 3, *[3] * rank), f32)
        places = rng.permutation(6 * 6**rank)[: x.size].reshape(x.shape)
        attrs = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * rank + [0] * rank}
        cases.append(node_case("MaxUnpool", x, places, opset=opset, fed=2, **attrs))
    assert_agree(cases)


def test_refusals():
    x = np.ones((1, 1, 4), f32)
    refusals = {
        "no spatial axis": node_case("MaxPool", x),
        '"kernel_shape" has the value 0': node_case("AveragePool", x, kernel_shape=[0]),
        '"dilations" is not supported': node_case(
            "AveragePool", x, opset=18, kernel_shape=[2], dilations=[2]
        ),
        '"p" is 0': node_case("GlobalLpPool", x, p=0),
        "indices[3] is 9": node_case("MaxUnpool", x, np.array([[[0, 1, 2, 9]]]), kernel_shape=[2]),
    }
    for message, result in zip(refusals, results_of(list(refusals.values())), strict=True):
        assert isinstance(result, Refused), message
        assert message in result.message
