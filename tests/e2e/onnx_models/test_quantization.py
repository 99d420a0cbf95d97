"""ONNX's operators on quantized and packed numbers."""

import itertools

import numpy as np
from onnx import TensorProto
from serving import assert_agree, assert_refused, by_onnx_reference, node_case

# The elements and the bytes of a block.
GGUF_BLOCKS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
}


def codes(rng, dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(rng, *shape):
    return rng.uniform(0.01, 0.03, shape).astype(np.float32)


def test_linear_quantization_has_the_bits_of_onnx_runtime(rng):
    x = 3 * rng.standard_normal((4, 7, 5), np.float32)
    forms = [
        ((), {"opset": 10}),
        ((7,), {"opset": 13}),
        ((5,), {"axis": -1}),
        ((4, 3, 5), {"block_size": 3}),
    ]
    cases = []
    for (shape, options), dtype, fed in itertools.product(forms, ["u1", "i1"], [1, 3]):
        parameters = scales(rng, *shape), codes(rng, dtype, *shape)
        cases.append(node_case("QuantizeLinear", x, *parameters, fed=fed, **options))
        quantized = codes(rng, dtype, *x.shape)
        cases.append(node_case("DequantizeLinear", quantized, *parameters, fed=fed, **options))
    ties = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, np.inf, -np.inf])
    cases.append(node_case("QuantizeLinear", ties, np.float32(1), np.int8(3)))
    cases.append(node_case("DequantizeLinear", codes(rng, "i4", 9), scales(rng)))
    for each in [x, abs(x), -abs(x), 0 * x, x[0, 0, 0], rng.standard_normal(50_000, np.float32)]:
        cases.append(node_case("DynamicQuantizeLinear", each, opset=11, outputs=3))
    assert_agree(cases, rtol=0, atol=0)


def test_precisions_and_output_dtypes(rng):
    x, half = 300 * rng.standard_normal(200, np.float32), np.float16(0.03)
    int16, float16 = TensorProto.INT16, TensorProto.FLOAT16
    cases = [
        node_case("QuantizeLinear", x.astype("f2"), half, output_dtype=int16),
        node_case(
            "QuantizeLinear", x, scales(rng), opset=23, output_dtype=int16, precision=float16
        ),
        node_case("DequantizeLinear", codes(rng, "u1", 99), half, np.uint8(7)),
        node_case("DequantizeLinear", codes(rng, "i2", 99), half, opset=23, output_dtype=1),
    ]
    assert_agree(cases, by_onnx_reference, rtol=0, atol=0)


def exact_product(a, b, a_zero, b_zero):
    a_zero = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    return np.asarray((a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero), np.int32)


def test_integer_products_are_exact(rng):
    shapes = [
        [(2, 5, 1100), (1100, 3), (), ()],
        [(5, 9), (9, 5), (5,), (5,)],
        [(2, 5, 9), (2, 9, 3), (2, 5, 1), (2, 1, 3)],
        [(9,), (2, 9, 3), (), ()],
        [(9,), (9,), (), ()],
        [(2, 0), (0, 3), (), ()],
    ]
    cases = [node_case("MatMulInteger", np.uint8([[255, 255]]), np.int8([[127], [127]]))]
    expected = {id(cases[0]): np.int32([[64770]])}
    for four, dtypes in itertools.product(shapes, itertools.product(["u1", "i1"], repeat=2)):
        arrays = [codes(rng, dtype, *shape) for dtype, shape in zip(2 * dtypes, four, strict=True)]
        cases.append(node_case("MatMulInteger", *arrays, opset=10, fed=rng.choice([1, 4])))
        expected[id(cases[-1])] = exact_product(*arrays)
    assert_agree(cases, lambda case: [expected[id(case)]])


def test_quantized_products(rng):
    cases = []
    for dtype, columns in itertools.product(["u1", "i1"], [(), (6,)]):
        a = codes(rng, dtype, 2, 5, 40), scales(rng), codes(rng, dtype)
        b = codes(rng, "i1", 40, 6), scales(rng, *columns), codes(rng, "i1", *columns)
        cases.append(node_case("QLinearMatMul", *a, *b, np.float32(0.9), codes(rng, dtype)))
    assert_agree(cases, by_onnx_reference)


def test_packing(rng):
    spellings = [{"bits": bits} for bits in [1, 3, 8]]
    spellings += [{"radix": r, "group_size": g} for r, g in [(3, 5), (3, 39), (256, 7), (16, 2)]]
    cases = []
    for spelling, word in itertools.product(spellings, [TensorProto.UINT8, TensorProto.UINT32]):
        radix = spelling.get("radix") or 2 ** spelling["bits"]
        x = rng.integers(0, radix, (2, 43, 3), np.uint8)
        cases.append(node_case("Pack", x, opset=29, axis=1, output_type=word, **spelling))
        (packed,) = by_onnx_reference(cases[-1])
        cases.append(node_case("Unpack", packed, 43, opset=29, axis=-2, **spelling))
    assert_agree(cases, by_onnx_reference)


def test_gguf_blocks(rng):
    cases = [
        node_case(
            "DequantizePacked",
            codes(rng, "u1", 6 * size),
            opset=29,
            format=f"gguf:{name}",
            shape=[3, 2 * elements],
        )
        for name, (elements, size) in GGUF_BLOCKS.items()
    ]
    with np.errstate(all="ignore"):
        assert_agree(cases, by_onnx_reference, rtol=0, atol=0)


def test_a_format_with_a_codebook_is_refused():
    block = np.zeros(50, np.uint8)
    case = node_case("DequantizePacked", block, opset=29, format="gguf:iq1_s", shape=[256])
    assert_refused(case, 'the format "gguf:iq1_s" is not supported')
