"""ONNX's elementwise operators and generators, where its own tests do not reach."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from arrays import FLOATS, INTEGERS, special_values
from onnx import TensorProto, helper, numpy_helper
from serving import (
    Case,
    assert_agree,
    assert_refused,
    by_onnx_reference,
    make_graph,
    make_model,
    node_case,
)

# Overflow and NaN are among the cases under test.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HYPERBOLIC = {
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
}


def in_long_double(case):
    (x,) = case.inputs.values()
    function = HYPERBOLIC[case.model.graph.node[0].op_type]
    return [function(x.astype("f8").astype(np.longdouble)).astype("f8").astype(x.dtype)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_hyperbolic_functions_over_the_whole_range(dtype):
    info = ml_dtypes.finfo(dtype)
    powers = 2 ** np.linspace(info.minexp, info.maxexp - 0.1, 2000)
    near_one = 2.0 ** -np.arange(1, 54)
    near_overflow = np.log(float(info.max)) + np.linspace(-1, 1, 21)
    sizes = np.concatenate([powers, 1 + near_one, 1 - near_one, near_overflow]).astype(dtype)
    x = np.concatenate([sizes, -sizes, special_values(dtype)])
    cases = [node_case(op_type, x, opset=22) for op_type in HYPERBOLIC]
    ulps = 1 if dtype.itemsize == 2 else 6
    assert_agree(cases, in_long_double, ulps * float(info.eps), float(info.smallest_subnormal))


def test_division_and_remainders_are_exact():
    cases = []
    for dtype in INTEGERS:
        x = np.array([-100, -7, -6, -1, 0, 1, 6, 7, np.iinfo(dtype).max // 2]).astype(dtype)
        operands = x[:, None], x[x != 0]
        cases.append(node_case("Div", *operands, fed=2))
        cases += [node_case("Mod", *operands, fmod=fmod) for fmod in (0, 1)]
        cases.append(node_case("BitwiseNot", x))
    for dtype, fmod in itertools.product(["f2", "f4", "f8"], [0, 1]):
        x = np.array([-6e4, -7.3, -0.1, 0.3, 1, 6, 1e4], dtype)
        x = np.concatenate([x, special_values(x.dtype)])
        cases.append(node_case("Mod", x[:, None], x, opset=28, fed=2, fmod=fmod))
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_powers_of_mixed_dtypes():
    x = np.array([[-2.5, -1, 0, 0.3, 7, np.inf, np.nan]], "f4")
    exponents = [
        np.float32(2),
        np.int64(3),
        np.float64(0.5),
        np.int32(-1),
        np.full((1, 1, 1), 2, "f4"),
    ]
    cases = [node_case("Pow", x, y, fed=fed) for y in exponents for fed in (1, 2)]
    cases.append(node_case("Pow", np.float32(-1), np.int64(2**24 + 1)))
    cases.append(node_case("Pow", x, np.float32(3), opset=7))
    bases = np.arange(-20, 21)[:, None]
    cases += [node_case("Pow", bases, np.arange(12).astype(each)) for each in ("f4", "f8", "i4")]
    cases.append(node_case("Pow", np.arange(2000, dtype="i4") ** 2, np.float32(0.5)))
    assert_agree(cases, rtol=1e-6, atol=0)


def test_clipping_and_variadic_operators(rng):
    x = np.array([-np.inf, -3, 0.5, 4, np.inf], "f4")
    low, high = np.float32(-1), np.float32(2)
    bounds = [(), (low,), (None, high), (low, high), (high, low)]
    cases = [node_case("Clip", x, *each, fed=fed) for each in bounds for fed in (1, 3)]
    cases += [node_case("Clip", x, opset=7, **each) for each in ({}, {"min": 0.0}, {"max": 1.0})]
    for dtype in map(np.dtype, ["i1", "u1", "i8", "u8"]):
        cases.append(node_case("Clip", special_values(dtype), dtype.type(1)))
        cases.append(node_case("Clip", special_values(dtype), None, dtype.type(1)))
    parts = [rng.normal(size=shape).astype("f4") for shape in [(2, 1, 4), (3, 1), ()]]
    for op_type, count in itertools.product(["Sum", "Mean", "Min", "Max"], [1, 2, 3]):
        cases.append(node_case(op_type, *parts[:count], opset=8, fed=2))
    for negative, positive in itertools.product([0, 1], repeat=2):
        cases.append(node_case("IsInf", x, detect_negative=negative, detect_positive=positive))
    assert_agree(cases)


def test_narrow_floats_are_rounded_once():
    parts = np.array([[6e4, 2048], [6e4, 1], [-6e4, 1]], "f2")
    total = parts.astype("f4").sum(0).astype("f2")
    assert_agree([node_case("Sum", *parts, fed=3)], lambda _: [total], 0, 0)


def test_generators():
    cases = []
    for dtype, bounds, fed in itertools.product(
        ["i2", "i8", "f4"], [(1, 9, 3), (9, 1, 3), (1, 9, -2), (9, 1, -2), (4, 4, 1)], [2, 3]
    ):
        cases.append(node_case("Range", *np.array(bounds, dtype), fed=fed))
    for shape, k in itertools.product([(3, 5), (4, 2), (0, 3)], [-9, -1, 0, 2]):
        cases.append(node_case("EyeLike", np.zeros(shape, "i4"), k=k, dtype=TensorProto.DOUBLE))
    value = numpy_helper.from_array(np.array([2**62 + 1]))
    for shape, attrs in itertools.product([[], [2, 0], [2, 3]], [{}, {"value": value}]):
        cases.append(node_case("ConstantOfShape", np.array(shape, "i8"), **attrs))
    values = {
        "value_int": 2**62 + 1,
        "value_ints": [1, -2],
        "value_float": 0.1,
        "value_floats": [0.5],
    }
    for name, each in values.items():
        node = helper.make_node("Constant", [], ["y"], **{name: each})
        cases.append(Case(make_model(make_graph([node], [], ["y"])), {}, name))
    assert_agree(cases, rtol=0, atol=0)


def test_refusals():
    x = np.array([4, 0])
    assert_refused(node_case("Div", x, x), "cannot be divided by zero")
    assert_refused(node_case("Mod", x, x, fmod=2), '"fmod" is 2')
    assert_refused(node_case("BitShift", x, x, opset=28), '"direction" is missing')
    assert_refused(node_case("BitCast", x, opset=26, to=TensorProto.FLOAT), "the size of int64")
    assert_refused(node_case("EyeLike", x), "give it a matrix")
