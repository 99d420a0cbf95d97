"""ONNX's own tests of single nodes, from the onnx package.

OPSERVE_ONNX_CASES is a regular expression that picks some by name.
"""

import os
import re
import warnings

import numpy as np
import onnx
from harness import IS_SANITIZED
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import softmax
from serving import Case, Refused, difference, results_of

PASSED_BY_ONNX_RUNTIME = 1580
# Not the spelled-out functions and the refused dtypes, which are slow there and add no operator.
UNDER_SANITIZERS = r"(?i)^(?!.*(expanded|float[48]|int[24]|e[458]m|e2m1))"
# What opserve refuses: any other refusal is a failure.
REFUSALS = re.compile(
    r"the dtype (float8|float4|u?int4|u?int2)\w* is not supported"
    r"|not supported: (ai\.onnx\.(ml|preview)\.|ImageDecoder|TfIdfVectorizer)"
    r"|training is not supported"
)
# Their expected values are one generator's draws; test_random.py has those operators.
DRAWS = re.compile(r"test_bernoulli")
# They expect 1.9e-7, a rounding error of NumPy's float32 transform, where the exact result is 0.
INEXACT = re.compile(r"test_dft_inverse")
# They expect the operator's own result, which its steps cannot give if each is rounded correctly.
STEPWISE = re.compile(
    r"test_(logsoftmax_small_log_probability.*|attention_4d_causal_fp16)_expanded"
)


class Softmax(OpRun):
    """Rounded once, where ONNX's reference rounds the powers and their sum too."""

    def _run(self, x, axis):
        return (softmax(x.astype(np.float64), axis).astype(x.dtype),)


def is_dense_and_numeric(case):
    values = [*case.model.graph.input, *case.model.graph.output]
    types = [value.type for value in values]
    return all(
        each.HasField("tensor_type") and each.tensor_type.elem_type != onnx.TensorProto.STRING
        for each in types
    )


def as_arrays(values):
    return [
        numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each)
        for each in values
    ]


def difference_from_test(actual, test, inputs):
    expected = as_arrays(test.data_sets[0][1])
    if STEPWISE.match(test.name):
        expected = ReferenceEvaluator(test.model, new_ops=[Softmax]).run(None, inputs)
    if INEXACT.match(test.name):
        exact = np.fft.ifft(test.data_sets[0][0][0].astype(np.float64) @ [1, 1j], axis=1)
        expected = [np.stack([exact.real, exact.imag], axis=-1).astype(np.float32)]
    if DRAWS.match(test.name) and not isinstance(actual, Refused):
        actual, expected = ([np.zeros_like(each) for each in side] for side in (actual, expected))
    # As in ONNX's own runner, which holds bfloat16 to two units of its last place.
    is_bfloat16 = any(each.dtype.name == "bfloat16" for each in expected)
    return difference(actual, expected, max(test.rtol, 2**-6 * is_bfloat16), test.atol)


def test_every_node_test_passes_or_is_refused():
    chosen = os.environ.get("OPSERVE_ONNX_CASES", UNDER_SANITIZERS if IS_SANITIZED else "")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = [each for each in collect_testcases(None) if is_dense_and_numeric(each)]
    tests = [each for each in tests if re.search(chosen, each.name)]
    cases = []
    for test in tests:
        names = [each.name for each in test.model.graph.input]
        inputs = dict(zip(names, as_arrays(test.data_sets[0][0]), strict=True))
        cases.append(Case(test.model, inputs, test.name))

    passed, failures = 0, []
    for test, case, actual in zip(tests, cases, results_of(cases), strict=True):
        found = difference_from_test(actual, test, case.inputs)
        passed += found is None and not any(
            other.match(test.name) for other in (DRAWS, INEXACT, STEPWISE)
        )
        if found and not (isinstance(actual, Refused) and REFUSALS.search(found)):
            failures.append(f"{test.name}: {found}")
    print(f"{passed} of {len(tests)} give the stored outputs")
    assert not failures, f"{len(failures)} of {len(tests)}:\n" + "\n".join(failures)
    assert passed > (0 if chosen else PASSED_BY_ONNX_RUNTIME)
