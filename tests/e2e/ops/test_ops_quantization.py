"""DynamicQuantizeLinear against NumPy, through the real server."""

import numpy as np
from arrays import SHAPES, assert_identical, special_values


@np.errstate(all="ignore")
def quantized(x):
    """In float32 throughout, since the rounding of the scale decides the bytes."""

    def as_bytes(levels):
        return np.asarray(np.nan_to_num(levels).clip(0, 255), np.uint8)

    lowest, highest = x.min(initial=0), x.max(initial=0)
    scale = np.float32(1) if lowest == highest else (highest - lowest) / np.float32(255)
    zero_point = as_bytes(np.rint(-lowest / scale))
    return as_bytes(np.rint(x / scale) + zero_point), np.asarray(scale), zero_point


def check(client, x):
    for actual, expected in zip(client.run("DynamicQuantizeLinear", x), quantized(x), strict=True):
        assert_identical(actual, expected)


def test_the_span_always_holds_zero(client, rng):
    for shape in SHAPES:
        x = rng.standard_normal(shape, np.float32)
        for each in [x, abs(x) + 1, -abs(x) - 1, 0 * x, 1e-42 * x, 1e30 * x]:
            check(client, np.asarray(each))


def test_ties_round_to_even_before_the_zero_point_is_added(client):
    for lowest in [0, -3, -3.5, -4.5]:
        check(client, np.arange(lowest, lowest + 255.5, 0.5, np.float32))


def test_an_extreme_counts_wherever_it_lies(client, rng):
    for count, place in [(67, 0), (67, 20), (67, 66), (70_001, 40_000)]:
        for value in special_values(np.dtype(np.float32)):
            x = rng.uniform(-0.5, 0.5, count).astype(np.float32)
            x[place] = value
            check(client, x)


def test_a_span_may_overflow_or_vanish(client):
    check(client, np.float32([-3e38, 1, 3e38]))
    check(client, np.float32([-1e-45, 0, 1e-45]))
