"""Packed convolutions, whose images keep their channels last, and all that stands between them."""

import functools

import numpy as np
from sketches import (
    SINGLE,
    USUAL,
    Sketch,
    as_output,
    attend,
    batch_norm,
    check,
    conv,
    gelu,
    grid,
    interrupted,
    kernels_of,
    layer_norm,
    linear,
    measured,
    rms_norm,
    touching,
    with_second_user,
)

# A fast convolution may round more than the plain sum does.
check_images = functools.partial(check, atol=1e-4)
CALLS = [USUAL, {"batch": 1, "height": 17, "width": 21}]


def image(g, channels=8):
    """One whose channels come last."""
    return conv(g.input("batch", 3, "height", "width"), 3, channels, (1, 1))


def convolved(g, channels=8, filters=20, kernel=(3, 3), **attrs):
    x = g.input("batch", channels, *["height", "width"][-len(kernel) :])
    return conv(x, channels, filters, kernel, **attrs)


def windows(**options):
    pads = [[0, 0, 0, 0], [2, 0, 1, 4]]
    steps = {"strides": [[1, 1], [2, 3]], "dilations": [[1, 1], [2, 3]]}
    options = {name: [value] for name, value in options.items()}
    return [
        *grid(convolved, kernel=[(1, 1), (3, 2)], pads=pads, **steps, **options),
        *grid(convolved, kernel=[(2, 4)], auto_pad=["SAME_UPPER"], strides=[[2, 1]], **options),
        *grid(convolved, kernel=[(1,), (3,)], strides=[[1], [2]], dilations=[[2]], **options),
    ]


def test_convolutions():
    cases = windows(channels=3) + windows(channels=33) + windows(group=2, bias=False)
    cases += grid(convolved, channels=[31, 32, 64], filters=[1, 65])
    cases += grid(convolved, channels=[1], filters=[2, 65])
    cases += grid(convolved, channels=[4], filters=[16], group=[4])
    cases += grid(convolved, channels=[520], kernel=[(1, 2)])
    check_images(cases, CALLS, has="PackedConv")


def test_depthwise_convolutions():
    cases = windows(channels=19, filters=19, group=19)
    cases += [Sketch(convolved, channels=n, filters=n, group=n) for n in [1, 2, 16, 64, 83]]
    check_images(cases, CALLS, has="DepthwiseConv")


def test_small_and_empty_images():
    cases = grid(
        convolved, channels=[32], filters=[32], group=[1, 2, 16, 32], kernel=[(3, 3), (5, 5)]
    )
    cases += grid(convolved, group=[1, 8], filters=[8], auto_pad=["SAME_LOWER"], strides=[[2, 2]])
    sizes = [(1, 1), (1, 5), (2, 2), (5, 1)]
    check_images(cases, [{"batch": 0}, *({"height": h, "width": w} for h, w in sizes)])


def transposed(g, kernel, shape=("batch", 6, "height", "width"), group=1, **attrs):
    weights = g.weights(6, 18 // group, *kernel, fan_in=6)
    y = g.ConvTranspose(g.input(*shape), weights, g.weights(18), group=group, **attrs)
    return g.LeakyRelu(batch_norm(y, 18))


def test_transposed_convolutions():
    kernels, strides = [(2, 3), (3, 3), (5, 4)], [[1, 1], [2, 2], [2, 3]]
    cases = grid(transposed, kernel=kernels, strides=strides, pads=[[0, 0, 0, 0], [1, 2, 0, 0]])
    cases += grid(transposed, kernel=kernels, strides=[[2, 3]], output_padding=[[1, 2], [0, 1]])
    cases += grid(
        transposed, kernel=kernels, strides=[[2, 2]], auto_pad=["SAME_UPPER", "SAME_LOWER"]
    )
    cases += grid(transposed, kernel=[(3,), (4,)], shape=[("batch", 6, "width")], strides=[[2]])
    # Some classes of taps reach no position.
    cases += grid(
        transposed, kernel=[(3, 3)], shape=[(1, 6, 1, 1)], strides=[[3, 3]], pads=[[1] * 4]
    )
    check_images(cases, CALLS, has="PackedConvTranspose")

    misses = [{"strides": [4, 1]}, {"dilations": [2, 1]}, {"group": 2}]
    cases = [Sketch(transposed, kernel=(3, 3), **each) for each in misses]
    check_images(cases, lacks="PackedConvTranspose")


def block(g, group=1, channels=32):
    x = image(g, channels)
    return g.Relu(batch_norm(conv(x, channels, channels, group=group), channels) + x)


def test_what_follows_joins_a_convolution():
    def formula(g, group, ending):
        x = image(g, 32)
        return ending(g, conv(x, 32, 32, group=group), x)

    endings = [
        lambda g, y, x: g.Relu(batch_norm(y, 32) + x),
        lambda g, y, x: g.Clip(batch_norm(y, 32), 0.0, 6.0),
        lambda g, y, x: y * g.Sigmoid(y) - x,
        lambda g, y, x: gelu(y),
    ]
    cases = grid(formula, group=[1, 4, 32], ending=endings)
    check_images(cases, CALLS)
    for g, ran in zip(cases, kernels_of(cases), strict=True):
        assert ran <= {"PackedConv", "DepthwiseConv", "Transpose"}, g.name


def test_operands_broadcast_over_images():
    def formula(g, shape, is_apart, rank):
        y = conv(g.input(*[8] * rank), 8, 8, [3] * (rank - 2))
        y = as_output(y) if is_apart else y
        return g.Relu(y * g.weights(*shape) + g.input(*shape))

    # With all dims alike, an operand fits along the wrong axis too.
    shapes = [(), (8,), (8, 1), (8, 1, 1), (8, 8, 8), (8, 1, 1, 1), (8, 1, 8, 8), (8, 8, 1, 1)]
    shapes += [(8, 8, 8, 8), (1, 1, 1, 1, 1)]
    check_images(grid(formula, shape=shapes, is_apart=[False, True], rank=[3, 4]))


def test_pools():
    def pooled(g, op_type, channels=19, **attrs):
        return g.add(op_type, image(g, channels), **attrs)

    options = {"kernel_shape": [[2, 3]], "strides": [[1, 1], [2, 3]], "ceil_mode": [0, 1]}
    options["pads"] = [[0, 0, 0, 0], [1, 2, 1, 0]]
    cases = grid(pooled, op_type=["MaxPool"], **options)
    cases += grid(pooled, op_type=["AveragePool"], count_include_pad=[0, 1], **options)
    both = {"op_type": ["MaxPool", "AveragePool"], "kernel_shape": [[2, 3]]}
    cases += grid(pooled, channels=[64, 83], auto_pad=["SAME_UPPER", "SAME_LOWER"], **both)
    check_images(cases, CALLS, has="Pool")
    check_images(grid(pooled, dilations=[[2, 2]], **both))


BETWEEN = [
    *(lambda g, x, axis=axis: g.Concat(x, g.Relu(x), axis=axis) for axis in [0, 2, -1]),
    lambda g, x: g.Slice(g.Concat(g.input(8, 3, 8, 8), x, x, axis=1), [1], [9], [1]),
    lambda g, x: g.Concat(g.input(8, 0, 8, 8), x, axis=-3),
    lambda g, x: g.Slice(x, [1, 7], [6, 0], [-1, 2], [2, -1]),
    lambda g, x: g.Slice(x, [1, 0, 2], [3, 8, 7]),
    lambda g, x: g.Slice(x, [-1], [-99], [1], [-1]),
    lambda g, x: g.Concat(*g.Split(x, [3, 5], axis=1, outputs=2)[::-1], axis=1),
    lambda g, x: g.Sub(*g.Split(x, axis=3, num_outputs=2, outputs=2)),
    *(
        lambda g, x, order=order: g.Transpose(x, perm=order) + x
        for order in [(0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2), (1, 0, 2, 3), (0, 1, 2, 3)]
    ),
    lambda g, x: g.Transpose(
        linear(layer_norm(g.Transpose(x, perm=[0, 2, 3, 1]), epsilon=0.1), 8, 8), perm=[0, 3, 1, 2]
    ),
    lambda g, x: g.Reshape(
        g.Transpose(g.Reshape(x, [8, 2, 4, 8, 8]), perm=[0, 2, 1, 3, 4]), [8] * 4
    ),
    lambda g, x: g.Reshape(x, [8, 8, 4, 16]),
    lambda g, x: g.Reshape(x, [4, 8, 16, 8]),
    lambda g, x: g.Reshape(g.Softmax(g.Reshape(x, [8, 8, 64])), g.Shape(x)),
    lambda g, x: g.Reshape(g.Flatten(x) * g.weights(512), [8] * 4),
    lambda g, x: g.Squeeze(g.Unsqueeze(x, [2]) + g.weights(8, 1, 1, 1), [2]),
    lambda g, x: g.Resize(x, None, np.float32([1, 1, 2, 2])),
    lambda g, x: g.Resize(x, None, None, [8, 8, 5, 11], mode="linear"),
    lambda g, x: x * g.Sigmoid(conv(g.GlobalAveragePool(x), 8, 8, (1, 1))),
    lambda g, x: g.GlobalMaxPool(x),
    *(lambda g, x, axes=axes: x - g.ReduceMean(x, axes) for axes in [[1], [0, -1], [2]]),
    lambda g, x: x - g.ReduceMax(x, [1], keepdims=0),
    lambda g, x: x - g.ReduceSum(x) / 4096.0,
    lambda g, x: g.ReduceSum(x, noop_with_empty_axes=1),
    lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    lambda g, x: g.PRelu(x, g.weights(8, 1, 1)),
    lambda g, x: g.InstanceNormalization(x, g.weights(8), g.weights(8)),
    lambda g, x: rms_norm(x, epsilon=0.1),
    lambda g, x: attend(x @ g.Transpose(x, perm=[0, 1, 3, 2]) * 0.1, x),
    lambda g, x: g.Compress(x, g.input(8, dtype=bool), axis=2),
    lambda g, x: g.Slice(x, g.given(np.int64([2])), [7], g.given(np.int64([3]))),
    lambda g, x: g.If(
        g.given(np.array(True)),
        then_branch=g.body(lambda: [conv(x, 8, 8)]),
        else_branch=g.body(lambda: [g.Neg(x)]),
    ),
]


def test_nodes_between_convolutions():
    def formula(g, index):
        return conv(as_output(BETWEEN[index](g, conv(g.input(8, 8, 8, 8), 8, 8))), 8, 5)

    check_images(grid(formula, index=range(len(BETWEEN))), has="PackedConv")


def test_a_transpose_may_only_change_the_layout():
    def formula(g, order, dtype):
        x = g.Transpose(
            g.input(*["batch", 3, "length", 4, 2][: len(order)], dtype=dtype), perm=order
        )
        return g.Slice(g.Concat(as_output(x), x, axis=1), [1], [9], [-1])

    orders = [(0, 2, 1), (0, 3, 1, 2), (0, 2, 3, 1), (2, 3, 1, 0), (0, 4, 1, 2, 3)]
    check(grid(formula, order=orders, dtype=[np.float32, np.int64, bool]), [USUAL, SINGLE])


def test_inner_values_may_be_needed_elsewhere():
    check_images(touching(block, [as_output, with_second_user, measured]))


def test_a_plan_may_end_within_a_block():
    check_images(touching(lambda g: g.Cos(block(g)), [interrupted]))


def test_special_values_reach_only_their_windows(rng):
    def formula(g, group, value):
        x = rng.standard_normal((1, 32, 8, 8), "f4")
        x[0, 5, 3, 4] = value
        return conv(g.given(x), 32, 32, group=group)

    check_images(grid(formula, group=[1, 2, 32], value=[np.nan, np.inf]))


def test_a_huge_pixel_spoils_no_result_whose_window_lacks_it():
    def formula(g, huge, region):
        x = np.float32(g.rng.normal(size=(1, 32, 16, 16)))
        x[0, 3][region] = huge
        return g.Clip(conv(g.given(x), 32, 32), -9.0, 9.0)

    regions = [np.s_[4, 4], np.s_[15, 0], np.s_[0, 7]]
    check_images(grid(formula, huge=[1e4, 1e9, -3e30], region=regions), has="PackedConv")


def test_one_filter_may_serve_convolutions_of_several_kinds():
    def formula(g):
        x, filters = image(g), g.weights(8, 8, 3, 3, fan_in=72)
        same = [g.Conv(each, filters, pads=[1] * 4) for each in (x, g.Cos(x))]
        g.output(g.Conv(x, filters, strides=[2, 2]))
        g.output(g.ConvTranspose(x, filters))
        return same[0] + same[1]

    check_images([Sketch(formula)], CALLS, has="PackedConv")
