"""ONNX's convolutions, in the forms that its own tests lack."""

import itertools

import numpy as np
from serving import Refused, assert_agree, by_onnx_reference, node_case, results_of

f32 = np.float32
SAME = ["SAME_UPPER", "SAME_LOWER"]


def normal(rng, *shape, dtype=f32):
    return rng.standard_normal(shape).astype(dtype)


def random_window(rng, rank):
    return {
        "strides": rng.integers(1, 4, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 3, 2 * rank).tolist(),
    }


def test_convolutions(rng):
    cases = []
    for rank, (groups, taken, given), opset in itertools.product(
        [1, 2, 3], [(1, 3, 5), (2, 2, 3), (4, 1, 1), (3, 1, 2)], [7, 11, 22]
    ):
        x = normal(rng, 2, groups * taken, *rng.integers(5, 9, rank))
        kernel = rng.integers(1, 4, rank).tolist()
        bias = normal(rng, groups * given) if opset > 7 else None
        window = random_window(rng, rank)
        form = {"opset": opset, "group": groups, "fed": 1 + (opset == 22), "free": opset != 7}
        filters = normal(rng, groups * given, taken, *kernel)
        cases.append(node_case("Conv", x, filters, bias, kernel_shape=kernel, **window, **form))
        filters = normal(rng, groups * taken, given, *kernel)
        extra = [int(rng.integers(stride)) for stride in window["strides"]]
        cases.append(
            node_case("ConvTranspose", x, filters, bias, output_padding=extra, **window, **form)
        )
    assert_agree(cases)


def test_automatic_padding(rng):
    x, filters = normal(rng, 2, 3, 7, 8), normal(rng, 3, 3, 4, 3)
    cases = []
    for auto_pad, strides in itertools.product([*SAME, "VALID"], [[1, 1], [2, 3]]):
        for op_type in "Conv", "ConvTranspose":
            cases.append(node_case(op_type, x, filters, auto_pad=auto_pad, strides=strides))
    for auto_pad, shape in itertools.product([*SAME, "NOTSET"], [[15, 15], [14, 17]]):
        attrs = {"auto_pad": auto_pad, "strides": [2, 2], "output_shape": shape}
        cases.append(node_case("ConvTranspose", x, filters, **attrs))
    assert_agree(cases)


def test_forms_that_onnx_runtime_lacks(rng):
    x, filters, bias = (normal(rng, *s, dtype=float) for s in [(2, 2, 7), (2, 2, 3), (2,)])
    cases = [node_case("Conv", x, filters, bias, auto_pad=pad, dilations=[3]) for pad in SAME]
    # Strides beyond the kernel leave margins that only the bias reaches.
    cases += [node_case("ConvTranspose", x, filters, bias, auto_pad=p, strides=[5]) for p in SAME]
    assert_agree(cases, by_onnx_reference, 1e-12, 1e-12)


def test_integer_convolutions_are_exact(rng):
    def full_range(dtype, *shape):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    cases = []
    for x_type, w_type in itertools.product([np.uint8, np.int8], repeat=2):
        x, filters = full_range(x_type, 2, 4, 6, 7), full_range(w_type, 6, 2, 3, 2)
        zeros = full_range(x_type), full_range(w_type, 6)
        cases.append(node_case("ConvInteger", x, filters, *zeros, group=2, **random_window(rng, 2)))
        cases.append(node_case("ConvInteger", x, filters, None, zeros[1][0], group=2))
    # The sum is odd and beyond 2^24.
    bright = np.full((1, 1001, 1), 255, np.uint8)
    cases.append(node_case("ConvInteger", bright, bright))
    assert_agree(cases, by_onnx_reference)


def test_quantized_convolutions(rng):
    cases = []
    for dtype, rank, per_channel in itertools.product([np.uint8, np.int8], [1, 2, 3], [0, 1]):
        x = rng.integers(0, 128, (2, 4, *[5] * rank)).astype(dtype)
        filters = rng.integers(-60, 60, (6, 2, *[2] * rank), np.int8)
        # Powers of two keep the products exact, and make ties.
        scales = (2.0 ** rng.integers(-7, -3, [6] * per_channel)).astype(f32)
        quantized = [x, f32(0.5), dtype(61), filters, scales, np.zeros_like(scales, np.int8)]
        bias = rng.integers(-999, 999, 6, np.int32)
        attrs = {"group": 2, **random_window(rng, rank)}
        cases.append(node_case("QLinearConv", *quantized, f32(1), dtype(33), bias, **attrs))
    assert_agree(cases)


def test_deformable_convolutions(rng):
    x, filters, bias = normal(rng, 2, 4, 5, 6), normal(rng, 6, 2, 2, 3), normal(rng, 6)
    offsets, mask = 2 * normal(rng, 2, 24, 3, 4), normal(rng, 2, 12, 3, 4)
    attrs = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    attrs["pads"] = [1, 0, 0, 2]
    assert_agree(
        [
            node_case("DeformConv", x, filters, offsets, bias, mask, fed=5, **attrs),
            node_case("DeformConv", x, filters, offsets, free=False, **attrs),
        ]
    )


def test_whole_offsets_shift_a_convolution_of_any_rank(rng):
    cases, plain = [], {}
    for rank in 1, 3:
        x, filters = normal(rng, 2, 2, *[4] * rank), normal(rng, 3, 2, *[2] * rank)
        offsets = np.zeros((2, 2**rank, rank, *[3] * rank), f32)
        offsets[:, :, 0] = -1
        cases.append(node_case("DeformConv", x, filters, offsets.reshape(2, -1, *[3] * rank)))
        shifted = np.insert(x, 0, 0, axis=2)[:, :, :-1]
        plain[cases[-1].name] = by_onnx_reference(node_case("Conv", shifted, filters))
    assert_agree(cases, lambda case: plain[case.name])


def test_folding(rng):
    cases = []
    for rank, dtype in (2, f32), (3, np.float64), (2, np.int32), (4, f32):
        window, sides = random_window(rng, rank), rng.integers(3, 6, rank)
        room = sides + np.reshape(window["pads"], (2, -1)).sum(0) - window["dilations"] - 1
        x = (9 * normal(rng, 2, 2 * 2**rank, np.prod(room // window["strides"] + 1))).astype(dtype)
        cases.append(node_case("Col2Im", x, sides, np.full(rank, 2), **window))
    assert_agree(cases, by_onnx_reference)


def test_causal_convolutions(rng):
    cases = []
    for length, dilation, has_state in itertools.product([1, 9], [1, 3], [False, True]):
        state = normal(rng, 2, 3, 2 * dilation) if has_state else None
        inputs = normal(rng, 2, 3, length), normal(rng, 3, 1, 3), normal(rng, 3), state
        attrs = {"dilation": dilation, "activation": "silu" if has_state else "none"}
        cases.append(node_case("CausalConvWithState", *inputs, opset=29, outputs=2, **attrs))
    assert_agree(cases, by_onnx_reference)


def test_refusals():
    x, w, huge = np.ones((1, 2, 4), f32), np.ones((2, 2, 3), f32), 2**63 - 1
    refusals = {
        "not that of its weights": node_case("Conv", x, w, kernel_shape=[2]),
        '"strides" has 2 values': node_case("Conv", x, w, strides=[1, 1]),
        '"dilations" has the value': node_case("Conv", x, w, dilations=[huge]),
        "use one": node_case("Conv", x, w, pads=[1, 1], auto_pad="VALID"),
        "4 spatial axes": node_case("Conv", x[..., None, None, None], w[..., None, None, None]),
        "no spatial axis": node_case("Conv", x[0], w[0]),
        '"output_shape" has the value': node_case("ConvTranspose", x, w, output_shape=[-huge]),
        "int8 or uint8": node_case("ConvInteger", x, w),
        "input 2 must be [1,3,2]": node_case("DeformConv", x, w, x),
        "does not hold": node_case("Col2Im", x, np.array([3, 3]), np.array([1, 2])),
    }
    for message, result in zip(refusals, results_of(list(refusals.values())), strict=True):
        assert isinstance(result, Refused), message
        assert message in result.message
