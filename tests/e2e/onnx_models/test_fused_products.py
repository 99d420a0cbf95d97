"""Products by packed weights, in floats and in integers, and what joins them."""

import numpy as np
from onnx import TensorProto
from sketches import (
    SINGLE,
    SPECIAL,
    USUAL,
    Sketch,
    as_output,
    by_numpy,
    check,
    gelu,
    grid,
    kernels_of,
    layer_norm,
    linear,
    measured,
    result_of,
    self_attention,
    serving_all,
    sketches,
    touching,
    untouched,
)


def test_sizes_around_the_tiles():
    def formula(g, depth, columns):
        return g.Relu(linear(g.input("length", depth), depth, columns) + g.input("length", columns))

    calls = [{"length": rows} for rows in [*range(14), 263, 264, 265]]
    check(grid(formula, depth=[7], columns=[16, 33, 48, 65]), calls)
    cases = grid(formula, depth=[7], columns=[1, 15, 16, 17, 63, 64, 65, 129, 260])
    cases += grid(formula, depth=[1, 511, 512, 513, 1030], columns=[19])
    check(cases, [{"length": rows} for rows in [1, 13, 277]], only={"PackedMatMul"})


def tied(g, rows=70, depth=9, axis=0, transposed=True, touch=untouched, ids=None):
    table = touch(g.weights(rows, depth))
    ids = np.int64([[0, rows - 1, -1], [-rows, rows // 2, 0]]) if ids is None else ids
    g.output(g.Gather(table, g.given(ids), axis=axis))
    if transposed:
        return g.input("length", depth) @ g.Transpose(table)
    return g.input("length", rows) @ table


def test_a_tied_embedding_is_read_from_the_packed_weights():
    cases = grid(tied, rows=[16, 17, 70, 260], depth=[80, 600])
    cases += grid(tied, rows=[300], ids=[np.array(299), np.int32([7]), np.zeros((0, 2), np.int64)])
    check(cases, has="PackedGather")
    misses = grid(tied, rows=[70], depth=[80], axis=[1])
    misses += grid(tied, rows=[70], depth=[80], transposed=[False])
    misses += grid(tied, rows=[70], depth=[80], touch=[as_output])
    check(misses, lacks="PackedGather")


def test_a_tied_embedding_refuses_an_index_beyond_it():
    cases = grid(tied, rows=[300], ids=[np.int64([1, 300]), np.int64([-301])])
    with serving_all(cases) as client:
        for g, index in zip(cases, ["300", "-301"], strict=True):
            assert f" {index}" in str(result_of(client, g, g.feed()))


def test_each_spelling_is_one_step():
    def gemm(g, bias, **attrs):
        weights = g.weights(*((20, 12) if attrs["transB"] else (12, 20)))
        return g.Gemm(g.input("length", 12), weights, bias and g.weights(*bias), **attrs)

    def epilogue(g, steps):
        y = g.input("batch", "length", 12) @ g.weights(12, 20, fan_in=12)
        for step in steps.split():
            if step == "relu":
                y = g.Relu(y)
            elif step == "residual":
                y = g.input("batch", "length", 20) + y
            else:
                y = g.add(step, y, g.weights(20))
        return y

    cases = grid(
        gemm, bias=[None, (20,), (1, 20), (1,)], transB=[0, 1], alpha=[1.0, 0.5], beta=[2.0]
    )
    cases += grid(gemm, bias=[(20,)], transB=[0, 1])
    # A tile takes these in the first order only.
    orders = ["Mul Add residual relu", "relu residual Add Mul", "Add Mul", "residual Add", "Sub"]
    cases += grid(epilogue, steps=[*orders, "Add Add relu relu", "residual residual"])
    cases += sketches(
        lambda g: g.input("length", 12) @ g.Transpose(g.weights(20, 12)),
        lambda g: g.input(12) @ g.weights(12, 20),
        lambda g: g.input("length", 12) @ g.weights(12),
        lambda g: (y := linear(g.input("length", 12), 12, 20)) + y,
        lambda g: (y := linear(g.input("length", 12), 12, 20)) + g.Relu(y),
        lambda g: (x := g.input("length", 12)) + linear(x, 12, 12),
        lambda g: g.Reshape(linear(g.input("length", 12), 12, 20), [-1, 2, 10]) + g.weights(10),
    )
    check(cases, [USUAL, SINGLE], has="PackedMatMul")


def test_weights_may_have_other_uses():
    def formula(g, use):
        x, weights = g.input("length", 12), g.weights(12, 12)
        g.output(use(g, x, weights))
        return x @ weights

    uses = [
        lambda g, x, weights: g.Cos(x) @ weights,
        lambda g, x, weights: x @ g.Transpose(weights),
        lambda g, x, weights: weights @ g.Transpose(x),
        lambda g, x, weights: g.Gemm(g.input(12, 3), weights, transA=1),
        lambda g, x, weights: g.Gather(weights, g.given(np.int64([3, 1]))),
        lambda g, x, weights: g.Identity(weights),
        lambda g, x, weights: g.input(2, 3, 12) @ g.weights(2, 12, 5),
        lambda g, x, weights: g.Compress(x, g.input("length", dtype=bool), axis=0) @ weights,
        lambda g, x, weights: g.Expand(1.0, g.Shape(x)) @ weights,
        lambda g, x, weights: g.input(3, 0) @ g.weights(0, 4) + 1.0,
    ]
    check(grid(formula, use=uses), has="PackedMatMul")


def test_weights_in_bodies():
    def formula(g, kind, is_shared):
        x, weights = g.input("length", 12), g.weights(12, 12, fan_in=12)
        if is_shared:
            x = x @ weights
        if kind == "Loop":
            kinds = [(np.int64, []), (bool, []), (np.float32, None)]
            body = g.body(lambda _, go, y: [g.Identity(go), g.Tanh(y @ weights) + x], *kinds)
            return g.Loop(np.int64(3), np.bool_(True), x, body=body)
        return g.If(
            g.given(np.array(kind == "then")),
            then_branch=g.body(lambda: [gelu(x @ weights)]),
            else_branch=g.body(lambda: [linear(x @ g.Transpose(weights), 12, 12)]),
        )

    cases = grid(formula, kind=["Loop", "then", "else"], is_shared=[False, True])
    check(cases, [USUAL, SINGLE], has="PackedMatMul")


def test_an_overflow_on_the_way_does_not_spoil_a_sum_that_fits():
    def formula(g, depth):
        x = np.ones((14, depth), "f4")
        x[9], x[9, :2], x[9, -3:], x[13] = 0, 2.0**127, [-(2.0**127)] * 2 + [2.0**126], 2.0**127
        return g.Relu(g.given(x) @ np.ones((depth, 70), "f4") * np.full(70, 0.5, "f4"))

    cases = grid(formula, depth=[5, 600])
    assert kernels_of(cases) == [{"PackedMatMul"}] * 2
    with serving_all(cases) as client:
        for g, depth in zip(cases, [5, 600], strict=True):
            expected = np.full((14, 70), depth / 2)
            expected[9], expected[13] = 2.0**125, np.inf
            np.testing.assert_array_equal(result_of(client, g, g.feed())[0], expected)


def test_special_values(rng):
    x = rng.standard_normal((len(SPECIAL), 5), "f4")
    x[:, 3] = SPECIAL
    cases = sketches(
        lambda g: g.Relu(linear(g.given(x), 5, 20)), lambda g: g.input(3, 5) @ x.T.copy()
    )
    check(cases, only={"PackedMatMul"}, reference=by_numpy)


def integer_product(g, depth, columns=19, x="u1", weights=("i1", -128, 127), zeros=None):
    dtype, lowest, highest = weights
    matrix = g.rng.integers(lowest, highest, (depth, columns), dtype, endpoint=True)
    points = []
    if zeros is not None:
        points = [g.input(dtype=np.dtype(x)), g.rng.integers(1, 99, zeros, dtype)]
    return g.MatMulInteger(g.input("length", depth, dtype=np.dtype(x)), matrix, *points)


def test_integer_products_are_exact():
    # Instructions that add pairs of products in 16 bits serve only weights within 7 bits.
    ranges = [("i1", -128, 127), ("i1", -64, 64), ("i1", -65, 65), ("u1", 0, 255)]
    cases = grid(integer_product, depth=[6, 64], x=["u1", "i1"], weights=ranges)
    cases += grid(integer_product, depth=[7], x=["u1", "i1"], weights=ranges[::3], zeros=[(), 19])
    cases += grid(integer_product, depth=[1, 1027, 2049], weights=ranges[:2])
    cases += grid(integer_product, depth=[5], columns=[1, 16, 63, 65], weights=ranges[:2])
    calls = [{"length": rows} for rows in [0, 1, 29]]
    check(cases, calls, has="PackedMatMulInt8", reference=by_numpy)


def test_integer_products_do_not_saturate():
    def formula(g, x, pair, repeats):
        weights = np.tile(np.int8(pair)[:, None], (repeats, 1))
        return g.MatMulInteger(g.given(np.full((1, 2 * repeats), x)), weights)

    pairs = [(127, 127), (-128, -128), (64, 64), (64, 65), (-64, -64), (-128, 0), (-128, -1)]
    cases = grid(formula, x=[np.uint8(255), np.int8(-128), np.int8(127)], pair=pairs, repeats=[1])
    cases += grid(formula, x=[np.uint8(255)], pair=pairs, repeats=[300])
    check(cases, has="PackedMatMulInt8", reference=by_numpy)


def quantized_layer(g, scales=(), zeros=0, ending=untouched):
    x, scale, zero = g.DynamicQuantizeLinear(g.input("batch", "length", 22), outputs=3)
    weights = g.rng.integers(-64, 64, (22, 19), np.int8)
    product = g.MatMulInteger(x, weights, zero, np.full(scales, zeros, np.int8))
    steps = np.float32(g.rng.uniform(0.002, 0.004, scales))
    return ending(g.Cast(product, to=TensorProto.FLOAT) * (scale * steps) + g.weights(19))


def test_dynamically_quantized_layers():
    def corrected(g, shape, is_first):
        terms = [integer_product(g, 8, weights=("i1", -9, 9)), g.input(*shape, dtype=np.int32)]
        return g.Cast(g.Sub(*terms[:: 1 if is_first else -1]), to=TensorProto.FLOAT)

    cases = grid(quantized_layer, scales=[(), (19,)], zeros=[0, 3], ending=[untouched, gelu])
    cases += touching(quantized_layer, [as_output, measured])
    shapes = [(), (19,), ("length", 1), ("length", 19), (1, 1, 19)]
    cases += grid(corrected, shape=shapes, is_first=[True, False])
    check(cases, [USUAL, SINGLE], has="PackedMatMulInt8")


def last_layer(g, row=0, axis=1, middle=gelu, shape=("batch", "length", 8)):
    x = g.input(*shape)
    y = layer_norm(linear(middle(linear(x, 8, 8)), 8, 8) + x, epsilon=0.1) * g.weights(8)
    return g.Gather(y, np.int64(row), axis=axis)


def test_rows_taken_from_the_last_layer():
    cases = grid(last_layer, row=[0, -1, [1], [[1]], [1, 0]], axis=[0, 1, -2, 2])
    middles = [
        lambda x: x + x.g.input("length", 1),
        lambda x: x * x.g.input("one", 8),
        lambda x: x + x.g.input("batch", 1, 8),
        lambda x: x.g.Softmax(x, axis=1),
        lambda x: x - x.g.ReduceMean(x, [1]),
        lambda x: self_attention(x, 8),
        lambda x: x + x.g.Gather(x, [1], axis=1),
    ]
    cases += grid(last_layer, row=[-2], middle=middles)
    in_a_cube = [
        lambda x: x + x.g.weights(8, 8),
        lambda x: x @ x / 8.0,
        lambda x: x.g.weights(8, 8, fan_in=8) @ x,
        lambda x: x.g.LayerNormalization(x, x.g.weights(8, 8), axis=1),
        lambda x: x.g.LayerNormalization(x, x.g.weights(8, 8)),
        lambda x: x.g.output(x.g.LayerNormalization(x, x.g.weights(8), outputs=2)[1]) + x,
    ]
    cases += grid(last_layer, row=[5], axis=[0, 1], middle=in_a_cube, shape=[(8, 8, 8)])
    cases += touching(last_layer, [as_output, measured], row=3, middle=untouched)
    check(cases, [USUAL, {"batch": 3, "length": 4}])


def test_a_row_beyond_the_last_layer_is_refused():
    g = Sketch(last_layer, row=7)
    with serving_all([g]) as client:
        assert "7" in result_of(client, g, g.feed({"length": 7})).message
