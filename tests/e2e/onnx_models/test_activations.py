"""ONNX's activations, where its own tests do not reach."""

import itertools

import numpy as np
from serving import assert_agree, by_onnx_runtime, node_case

ACTIVATIONS = [
    ("Celu", {"alpha": 0.5}),
    ("Elu", {"alpha": 2.0}),
    ("Gelu", {}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": -0.3, "beta": 0.1}),
    ("HardSwish", {}),
    ("LeakyRelu", {"alpha": 1.5}),
    ("Mish", {}),
    ("Selu", {}),
    ("Shrink", {"bias": 1.5, "lambd": 2.0}),
    ("Softplus", {}),
    ("Softsign", {}),
    ("ThresholdedRelu", {"alpha": -1.0}),
]
X = np.concatenate([np.linspace(-8, 8, 65), [-6e4, -200, 200, 1e4]]).astype("f4")


def cases_of(x):
    return [node_case(op_type, x, **attrs) for op_type, attrs in ACTIVATIONS]


def test_activations():
    cases = cases_of(X) + cases_of(np.float32(-0.7)) + cases_of(np.zeros((2, 0), "f4"))
    cases.append(node_case("Shrink", np.arange(-5, 6, dtype="i1"), bias=1.5, lambd=2.0))
    slopes = np.array([[0.5], [-2], [0]], "f4")
    cases += [node_case("PRelu", np.tile(X, (2, 3, 1)), slopes, opset=7, fed=fed) for fed in (1, 2)]
    assert_agree(cases)


def test_float16_is_computed_in_float32():
    wide = {case.name: case for case in cases_of(X)}

    def rounded(case):
        with np.errstate(over="ignore"):
            return [by_onnx_runtime(wide[case.name])[0].astype("f2")]

    assert_agree(cases_of(X.astype("f2")), rounded, rtol=2**-10, atol=1e-6)


def test_exponential_units_do_not_cancel_near_zero():
    x = -np.logspace(-30, -1, 30, dtype="f4")
    cases = [node_case(op_type, x) for op_type in ("Elu", "Celu")]
    assert_agree(cases, lambda _: [np.expm1(x)], rtol=1e-6, atol=0)


def test_softmax_and_its_kin_in_each_opset(rng):
    x = rng.integers(-3, 3, (2, 3, 4)).astype("f4")
    cases = []
    for op_type, opset in itertools.product(["Softmax", "LogSoftmax", "Hardmax"], [7, 11, 13]):
        cases += [node_case(op_type, x, opset=opset, axis=axis) for axis in (0, 1, 2, -1, -2)]
        cases += [node_case(op_type, each, opset=opset) for each in (x, x[:0], x[..., :0])]
    assert_agree(cases)
