"""Corners where a built-in's own rule is not ONNX's."""

import numpy as np
import pytest
from serving import assert_agree, assert_refused, by_onnx_reference, node_case

X = np.float32([[1, -2, 3], [-4, 5, -6]])
ONES = np.ones(3, np.float32)


def test_a_backward_slice_may_start_before_its_axis():
    assert_agree(
        [
            node_case("Slice", X, *np.array([[start], [-20], [1], [-1]], dtype), fed=fed)
            for start in (-10, -3, -2, 7)
            for dtype in ("i4", "i8")
            for fed in (1, 5)
        ]
    )


def test_a_crop_may_reach_into_the_padding_beyond():
    pads = [[0, -4, 0, 2], [0, 2, 0, -4], [-1, -1, 1, 0]]
    cases = [node_case("Pad", X, each, np.float32(9), fed=fed) for each in pads for fed in (1, 2)]
    assert_agree(cases, by_onnx_reference)


def test_what_exporters_write_loosely():
    assert_agree(
        [
            node_case("Clip", np.float32(5), np.float32([0]), np.float32([1])),
            node_case("Conv", X[None], X[None], auto_pad=""),
        ]
    )


def test_an_empty_batch_of_any_length_is_quick():
    weights = np.ones((1, 1, 1), np.float32)
    case = node_case("RNN", np.zeros((1 << 40, 0, 1), np.float32), weights, weights, hidden_size=1)
    assert_agree([case], lambda _: [np.zeros((1 << 40, 1, 0, 1), np.float32)])


@pytest.mark.parametrize(
    "case",
    [
        node_case("Gemm", X[:1, :2], X, np.ones((4, 3), np.float32)),
        node_case("BatchNormalization", X[:1, None], ONES, ONES, ONES, ONES),
        node_case("InstanceNormalization", X[:1, None], ONES, ONES),
        node_case("Clip", X, ONES),
        node_case("ScatterND", X, [[0], [1]], X.T),
        node_case("ScatterND", X, [[0, 3]], ONES[:1]),
        node_case("ScatterND", X, [[1, -4]], ONES[:1]),
        node_case("ReverseSequence", X, [1, -1, 1]),
        node_case("Split", X, [1, -1], outputs=2),
        node_case("Pad", X, [1, 1, 1, 1], None, [0, 0]),
    ],
    ids=lambda case: case.name,
)
def test_operands_that_do_not_fit_are_refused(case):
    assert_refused(case, f"({case.model.graph.node[0].op_type})")
