"""ONNX's reductions and scans, where its own tests do not reach."""

import itertools

import numpy as np
from serving import assert_agree, by_onnx_reference, node_case

KINDS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def test_axes_as_attribute_and_as_input(rng):
    x = rng.uniform(0.5, 2, (2, 3, 4)).astype("f4")
    cases = []
    for kind, keepdims in itertools.product(KINDS, [0, 1]):
        op_type = f"Reduce{kind}"
        cases += [
            node_case(op_type, x, opset=7, keepdims=keepdims),
            node_case(op_type, x, opset=11, keepdims=keepdims, axes=[-1, 0]),
            node_case(op_type, x, np.array([1]), keepdims=keepdims),
            node_case(op_type, x, np.array([2, -3]), fed=2, keepdims=keepdims),
            node_case(op_type, x, keepdims=keepdims, noop_with_empty_axes=1),
            node_case(op_type, np.float32(3), keepdims=keepdims),
        ]
    cases.append(node_case("ReduceSum", x, np.array([1]), opset=13))
    cases.append(node_case("ReduceMean", x, opset=17, axes=[1]))
    assert_agree(cases)


def test_integers(rng):
    x = rng.integers(1, 9, (3, 4), "i4")
    kinds = [kind for kind in KINDS if not kind.startswith("Log")]
    assert_agree([node_case(f"Reduce{kind}", x, np.array([0])) for kind in kinds])


def test_log_sum_exp_neither_overflows_nor_loses_infinities():
    x = np.array([[1e4, 1e4], [-1e4, -1e4], [-np.inf] * 2, [np.inf, 0], [np.nan, 0]], "f4")
    expected = np.array([1e4 + np.log(2), -1e4 + np.log(2), -np.inf, np.inf, np.nan], "f4")
    case = node_case("ReduceLogSumExp", x, np.array([1]), keepdims=0)
    assert_agree([case], lambda _: [expected], rtol=1e-7)


def test_squares_of_float16_do_not_overflow():
    case = node_case("ReduceL2", np.array([3000, 4000], "f2"), keepdims=0)
    assert_agree([case], lambda _: [np.float16(5000)])


def test_places_of_extremes(rng):
    x = rng.integers(0, 3, (3, 4, 5), "i4")
    cases = [
        node_case(op_type, x, axis=axis, keepdims=keepdims, select_last_index=last)
        for op_type in ("ArgMax", "ArgMin")
        for axis, keepdims, last in itertools.product([0, -1, -2], [0, 1], [0, 1])
    ]
    assert_agree([*cases, node_case("ArgMax", x, opset=7)])


def test_scans(rng):
    x = rng.integers(-3, 4, (3, 4))
    cases = [
        node_case(op_type, x, np.int32(axis), opset=26, exclusive=exclusive, reverse=reverse)
        for op_type in ("CumSum", "CumProd")
        for axis, exclusive, reverse in itertools.product([0, -1], [0, 1], [0, 1])
    ]
    cases.append(node_case("LogCumSumExp", x * 500.0, opset=29, axis=-1))
    assert_agree(cases, by_onnx_reference)
