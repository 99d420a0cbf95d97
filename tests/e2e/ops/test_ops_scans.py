"""Running products and log-sum-exps against NumPy, through the real server."""

import itertools

import numpy as np
import pytest
from arrays import (
    FLOATS,
    INTEGERS,
    assert_identical,
    assert_refused,
    assert_within_ulps,
    ints,
    precise,
    sample,
)

# NaN is among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LINES = [((1,), 0), ((0, 3), 1), ((3, 0), 1), ((4, 12), -1), ((2, 7, 70), 1), ((9, 3000), 0)]
ORDERS = [
    {"exclusive": exclusive, "reverse": reverse}
    for exclusive, reverse in itertools.product([False, True], repeat=2)
]


def scanned(function, x, axis, exclusive, reverse):
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    start = np.full((1, *x.shape[1:]), function.identity, x.dtype)
    y = function.accumulate(np.concatenate([start, x]), dtype=x.dtype)
    return np.moveaxis((y[:-1] if exclusive else y[1:])[:: -1 if reverse else 1], 0, axis)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_running_product(client, rng, dtype):
    for (shape, axis), order in itertools.product(LINES, ORDERS):
        x = sample(rng, dtype, shape)
        (y,) = client.run("Cumprod", x, ints(axis), **order)
        if dtype in INTEGERS:
            assert_identical(y, scanned(np.multiply, x, axis, **order))
        else:
            exact = scanned(np.multiply, x.astype("f8"), axis, **order)
            assert_identical(y, exact.astype("f4" if dtype.itemsize == 2 else dtype).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_running_log_sum_exp(client, rng, dtype):
    for (shape, axis), scale in itertools.product(LINES, [3, 3000]):
        x = rng.uniform(1, scale, shape).astype(dtype)
        (y,) = client.run("CumulativeLogsumexp", x, ints(axis))
        assert y.dtype == dtype
        assert_within_ulps(y, np.logaddexp.accumulate(precise(x), axis), 4)


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_running_log_sum_exp_of_special_values(client, order):
    x = np.array(list(itertools.product([-np.inf, np.inf, np.nan, -1e30, 2], repeat=3)), "f4")
    expected = scanned(np.logaddexp, x.astype("f8"), 1, **order).astype("f4")
    assert_identical(client.run("CumulativeLogsumexp", x, ints(1), **order)[0], expected)


def test_refusals(client):
    for op_type in ("Cumprod", "CumulativeLogsumexp"):
        assert_refused(client, op_type, [np.ones(3), ints(1)], {}, "axis")
