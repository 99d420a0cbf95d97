"""Convolutions and pools against their definitions in NumPy, through the real server."""

import itertools

import grpc
import numpy as np
import pytest
from arrays import FLOATS, assert_identical, assert_refused, assert_within_ulps, ints, sample
from harness import assemble, failure, pb, request

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# x, the channels of y, groups, kernel, strides, dilations, pads.
CONVOLUTIONS = [
    ((2, 3, 5, 7), 4, 1, (1, 1), (1, 1), (1, 1), (0, 0, 0, 0)),
    ((2, 4, 9, 8), 6, 2, (3, 2), (2, 3), (1, 2), (1, 0, 2, 3)),
    ((2, 5, 70, 66), 5, 5, (3, 3), (1, 2), (2, 1), (2, 2, 1, 1)),
    ((1, 61, 13, 14), 70, 1, (3, 3), (1, 1), (1, 1), (1, 1, 1, 1)),
    ((1, 600, 3, 50), 9, 1, (1, 1), (1, 1), (1, 1), (0, 0, 0, 0)),
    ((1, 1, 1, 700), 1, 1, (1, 600), (1, 3), (1, 1), (0, 0, 5, 0)),
    ((1, 0, 2, 2), 3, 1, (2, 2), (1, 1), (1, 1), (0, 0, 0, 0)),
    ((2, 4, 5, 4, 6), 2, 2, (2, 3, 2), (2, 1, 2), (2, 1, 1), (1, 0, 1, 1, 0, 2)),
]


def windows_of(x, kernel, strides, dilations, pads, fill=0):
    """[N, C, positions..., taps...]"""
    padded = np.pad(x, [(0, 0), (0, 0), *np.reshape(pads, (-1, 2))], constant_values=fill)
    extents = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, extents, range(2, x.ndim))
    return view[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]


def convolve(x, weights, groups, *window):
    rank = x.ndim - 2
    parts = np.split(windows_of(x, weights.shape[2:], *window), groups, 1)
    axes = [1, *range(-rank, 0)]
    pairs = zip(parts, np.split(weights, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*p, (axes, axes)) for p in pairs], -1), -1, 1)


def convolve_transposed(x, weights, groups, strides, dilations, pads):
    kernel = np.array(weights.shape[2:])
    reach = (np.array(x.shape[2:]) - 1) * strides + 1
    y = np.zeros((len(x), weights.shape[1] * groups, *(reach + (kernel - 1) * dilations)))
    pairs = list(zip(np.split(x, groups, 1), np.split(weights, groups), strict=True))
    for tap in np.ndindex(*kernel):
        terms = [np.einsum("nc...,cm->nm...", part, w[(..., *tap)]) for part, w in pairs]
        start = np.multiply(tap, dilations)
        y[(..., *map(slice, start, start + reach, strides))] += np.concatenate(terms, 1)
    return y[(..., *map(slice, pads[::2], np.subtract(y.shape[2:], pads[1::2])))]


class Layout:
    def __init__(self, rank, channels_last):
        self.order = [0, *range(2, rank), 1] if channels_last else list(range(rank))
        self.filter_order = [*range(2, rank), 1, 0] if channels_last else self.order
        self.name = "".join(("NCHW" if rank == 4 else "NCDHW")[axis] for axis in self.order)

    def __call__(self, x):
        return x.transpose(self.order)

    def attrs(self, **lists):
        listed = {name: [(1, 1, *each)[i] for i in self.order] for name, each in lists.items()}
        return {"data_format": self.name, **listed}


def whole_numbers(rng, *shape):
    """Their sums are exact, so results are right to the last bit."""
    return rng.integers(-4, 5, shape).astype(np.float64)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype(np.int32)], ids=str)
def test_convolutions(client, rng, dtype, channels_last):
    for shape, channels, groups, kernel, strides, dilations, pads in CONVOLUTIONS:
        layout = Layout(len(shape), channels_last)
        attrs = layout.attrs(strides=strides, dilations=dilations) | {"groups": groups}
        forward = "Conv2D" if len(shape) == 4 else "Conv3D"
        backward = "Conv2DTranspose" if len(shape) == 4 else "Conv3DTranspose"
        x, bias = whole_numbers(rng, *shape), whole_numbers(rng, channels)
        for op_type, first, reference, filters in [
            (forward, [], convolve, (channels, shape[1] // groups)),
            (backward, [ints(*[0] * x.ndim)], convolve_transposed, (shape[1], channels // groups)),
        ][: 2 if dtype in FLOATS else 1]:
            weights = whole_numbers(rng, *filters, *kernel)
            inputs = [
                a.astype(dtype) for a in (layout(x), weights.transpose(layout.filter_order), bias)
            ]
            (y,) = client.run(op_type, *first, *inputs, pads=pads, **attrs)
            sums = reference(x, weights, groups, strides, dilations, pads)
            assert y.dtype == dtype
            expected = layout(sums + bias.reshape(-1, *[1] * len(kernel))).astype(dtype)
            np.testing.assert_array_equal(
                y.astype(np.float64), expected.astype(np.float64), strict=True
            )


@pytest.mark.parametrize(
    ("name", "order"), [("NCHW", (0, 1, 2, 3)), ("NHWC", (0, 2, 3, 1)), ("HWCN", (2, 3, 1, 0))]
)
def test_a_filter_has_the_layout_that_it_states(client, rng, name, order):
    x, weights = whole_numbers(rng, 1, 3, 6, 7), whole_numbers(rng, 5, 3, 2, 4)
    expected = convolve(x, weights, 1, (2, 2), (1, 1), (0, 0, 1, 2))
    for layout in Layout(4, False), Layout(4, True):
        attrs = layout.attrs(strides=(2, 2))
        call = request("Conv2D", layout(x), weights.transpose(order), pads=[-1] * 4, **attrs)
        call.inputs[1].format = pb.Tensor(format=f"FORMAT_{name}").format
        np.testing.assert_array_equal(assemble(client.run_op(call))[0], layout(expected))


@pytest.mark.parametrize("pads", [(1, 0, 0, 1), (-1, -1, -1, -1)])
def test_a_transposed_convolution_is_the_adjoint_for_any_input_size(client, rng, pads):
    weights, attrs = whole_numbers(rng, 3, 2, 2, 4), {"strides": [1, 3, 2, 1], "pads": pads}
    for height, width in itertools.product([6, 7, 8], [4, 5]):
        x = whole_numbers(rng, 2, height, width, 2)
        (y,) = client.run("Conv2D", x, weights, **attrs)
        other = whole_numbers(rng, *y.shape)
        (back,) = client.run("Conv2DTranspose", ints(*x.shape), other, weights, **attrs)
        assert back.shape == x.shape
        assert np.sum(back * x) == np.sum(other * y)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pools_of_images(client, rng, dtype, channels_last):
    layout = Layout(4, channels_last)
    odd, plain = sample(rng, dtype, (2, 3, 8, 9)), rng.uniform(1, 2, (2, 3, 8, 9)).astype(dtype)
    # The kernel and the padding that the attributes come to, and what hangs over that.
    for attrs, kernel, pads, overhang in [
        ({"pads": [1, 2, 0, 1]}, (3, 2), (1, 2, 0, 1), (0, 0, 0, 0)),
        ({"pads": [0, 0, 1, 1], "ceil_mode": True}, (3, 2), (0, 0, 1, 1), (0, 1, 0, 0)),
        ({"padding_mode": "SAME"}, (3, 2), (0, 1, 0, 1), (0, 0, 0, 0)),
        ({"padding_mode": "VALID"}, (3, 2), (0, 0, 0, 0), (0, 0, 0, 0)),
        ({"global_pooling": True}, (8, 9), (0, 0, 0, 0), (0, 0, 0, 0)),
    ]:
        given = attrs | layout.attrs(ksize=(3, 2), strides=(2, 2))
        window, both = (kernel, (2, 2), (1, 1)), np.add(pads, overhang)
        largest = windows_of(odd.astype(np.float64), *window, both, -np.inf).max((-2, -1))
        (y,) = client.run("MaxPoolV3", layout(odd), **given)
        np.testing.assert_array_equal(y.astype(np.float64), layout(largest), strict=True)

        exact = plain.astype(np.float64)
        padded = np.pad(exact, [(0, 0), (0, 0), pads[:2], pads[2:]])
        for exclusive, values, outside in (True, exact, both), (False, padded, overhang):
            means = np.nanmean(windows_of(values, *window, outside, np.nan), (-2, -1))
            (y,) = client.run("AvgPoolV2", layout(plain), exclusive=exclusive, **given)
            assert_within_ulps(y, layout(means), 8 if dtype == np.float64 else 0.501)


@pytest.mark.parametrize("channels_last", [False, True])
def test_pools_of_volumes(client, rng, channels_last):
    layout = Layout(5, channels_last)
    window = kernel, strides, dilation, pads = (2, 3, 2), (1, 2, 2), (2, 1, 3), (1, 0, 1, 1, 2, 0)
    attrs = layout.attrs(ksize=kernel, strides=strides, dilation=dilation) | {"pads": pads}
    x = whole_numbers(rng, 2, 3, 4, 5, 6)
    x[rng.random(x.shape) < 0.05] = np.nan

    def flat_windows(values, fill):
        windows = windows_of(values, *window, fill)
        return windows.reshape(*windows.shape[:5], -1).transpose(*layout.order, 5)

    places = flat_windows(np.broadcast_to(np.arange(120).reshape(4, 5, 6), x.shape), -1)
    values = flat_windows(x, -np.inf)
    y, argmax = client.run("MaxPool3DWithArgmax", layout(x), **attrs)
    assert_identical(y, values.max(-1))
    assert_identical(argmax, np.take_along_axis(places, values.argmax(-1)[..., None], -1)[..., 0])
    sums = flat_windows(x, 0).sum(-1)
    for more, divisor in [
        ({}, 12),
        ({"count_include_pad": False}, (places >= 0).sum(-1)),
        ({"divisor_override": 5}, 5),
    ]:
        assert_identical(client.run("AvgPool3D", layout(x), **attrs, **more)[0], sums / divisor)


def test_taps_in_the_padding_cost_nothing(client):
    most = 2**31 - 1
    attrs = {"ksize": [1, 1, most, most], "strides": [1, 1, most - 1, most - 1]}
    (y,) = client.run("MaxPoolV3", np.full((1, 1, 1, 1), 7.0), pads=[most - 1] * 4, **attrs)
    assert_identical(y, np.full((1, 1, 2, 2), 7.0))


def test_a_long_convolution_stops_at_the_deadline(client):
    x = np.zeros((1, 700, 700, 1), np.float32)
    call = request("Conv2D", x, x.reshape(700, 700, 1, 1), strides=[1] * 4, pads=[699] * 4)
    error = failure(lambda: list(client.run_op(call, timeout=0.2)))
    assert error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    # It would take minutes, and all the threads.
    small = request("Conv2D", x, x[:, :1, :1], strides=[1] * 4, pads=[0] * 4)
    assert assemble(client.run_op(small, timeout=20))[0].shape == x.shape


X = np.ones((1, 4, 4, 2), np.float32)
W = np.ones((3, 3, 2, 2), np.float32)
CONV = {"strides": [1] * 4, "pads": [0] * 4}
POOL = {"strides": [1] * 4, "ksize": [1, 1, 2, 2]}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("Conv2D", [X, W], CONV | {"strides": [2, 1, 1, 1]}, "1 for N and C"),
        ("Conv2D", [X, W], CONV | {"dilations": [1, 2**31, 1, 1]}, '"dilations"'),
        ("Conv2D", [X, W], CONV | {"dilations": [1, 3, 1, 1]}, "spans 7 on a side of 4"),
        ("Conv2D", [X, W], CONV | {"pads": [0, -1, 0, 0]}, '"pads"'),
        ("Conv2D", [X, W], CONV | {"groups": 2}, "takes 4 channels"),
        ("Conv2D", [X, W], CONV | {"groups": 0}, '"groups" is 0'),
        ("Conv2D", [X, W], CONV | {"offset_x": 1}, "offset_x"),
        ("Conv2D", [X, W], CONV | {"data_format": "HWCN"}, '"data_format"'),
        ("Conv2D", [X, W[:0]], CONV, "sides in [1, 2^31)"),
        ("Conv2D", [X, W, np.ones(3, np.float32)], CONV, "one value for each channel"),
        ("Conv2D", [X, W.astype(np.float64)], CONV, "the same dtype"),
        ("Conv2DTranspose", [ints(1, 7, 6, 2), X, W], CONV, "use [1,6,6,2]"),
        ("Conv2DTranspose", [ints(0, 0, 0, 0), X, W], CONV | {"pads": [4] * 4}, "would be -2"),
        ("MaxPoolV3", [X], POOL | {"padding_mode": "SAME", "pads": [1] * 4}, "CALCULATED"),
        ("AvgPoolV2", [X], POOL | {"ksize": [1, 1, 0, 2]}, '"ksize"'),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
