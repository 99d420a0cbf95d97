"""ONNX's normalizations and losses, where its own tests do not reach."""

import itertools

import numpy as np
import pytest
from serving import assert_agree, assert_refused, by_onnx_reference, node_case


@pytest.fixture
def draw(rng):
    return lambda *shape: rng.uniform(0.5, 2, shape).astype("f4")


def test_batch_normalization(draw):
    cases = []
    for shape, fed in itertools.product([(2, 3), (2, 3, 4), (2, 3, 2, 4, 2)], [1, 5]):
        operands = draw(*shape), *draw(4, 3)
        cases += [
            node_case("BatchNormalization", *operands, opset=each, fed=fed) for each in (7, 9, 15)
        ]
        cases.append(
            node_case(
                "BatchNormalization", *operands, fed=5, outputs=3, training_mode=1, momentum=0.7
            )
        )
    cases.append(node_case("BatchNormalization", draw(5), *draw(4, 1)))
    cases.append(node_case("BatchNormalization", draw(2, 3, 4), *draw(4, 3, 4), opset=7, spatial=0))
    assert_agree(cases)


def test_layer_and_rms_normalization(draw):
    x = draw(2, 3, 4)
    cases = []
    shapes = [(4,), (3, 4), (3, 1), (1,), (), (2, 1, 4)]
    for axis, shape, fed in itertools.product([0, 1, -1], shapes, [1, 3]):
        scale, bias = draw(*shape), draw(*shape)
        cases += [
            node_case("LayerNormalization", x, scale, bias, fed=fed, axis=axis, epsilon=0.1),
            node_case("LayerNormalization", x, scale, fed=fed, axis=axis),
            node_case("LayerNormalization", x, scale, draw(4), fed=fed, axis=axis, outputs=3),
            node_case("RMSNormalization", x, scale, opset=23, fed=fed, axis=axis, epsilon=0.1),
        ]
    assert_agree(cases, by_onnx_reference)


def test_statistics_of_float16_are_float32(draw):
    x, scale = (draw(2, 8) * 1000).astype("f2"), draw(8).astype("f2")
    cases = [node_case("LayerNormalization", x, scale, outputs=outputs) for outputs in (1, 3)]
    cases.append(node_case("RMSNormalization", x, scale, opset=23))
    assert_agree(cases, rtol=2**-10)


def test_normalizations_by_channel(draw):
    cases = []
    for x in (draw(2, 6, 5), draw(1, 6, 3, 4)):
        cases.append(node_case("InstanceNormalization", x, *draw(2, 6), opset=7, epsilon=0.1))
        for groups in (1, 3, 6):
            attrs = {"num_groups": groups, "epsilon": 0.1}
            cases.append(node_case("GroupNormalization", x, *draw(2, groups), opset=18, **attrs))
            cases.append(node_case("GroupNormalization", x, *draw(2, 6), **attrs))
        cases.append(node_case("MeanVarianceNormalization", x, axes=[0, 2]))
        x[:, :, 0] = 0
        cases += [node_case("LpNormalization", -x, axis=1, p=p) for p in (1, 2)]
    assert_agree(cases)


def test_local_response_normalization(draw):
    x = draw(2, 5, 3)
    cases = [
        node_case("LRN", x, size=size, alpha=0.5, beta=0.6, bias=2.0) for size in (1, 2, 3, 4, 13)
    ]
    assert_agree(cases, by_onnx_reference)


def test_losses(rng, draw):
    cases = []
    for op_type, shape, reduction, ignored, weights in itertools.product(
        ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"],
        [(6,), (2, 3, 2)],
        ["none", "sum", "mean"],
        [{}, {"ignore_index": -100}],
        [(), (draw(4),)],
    ):
        classes = rng.integers(0, 4, shape)
        classes.flat[1] = ignored.get("ignore_index", 0)
        scores = draw(shape[0], 4, *shape[1:])
        cases.append(
            node_case(op_type, scores, classes, *weights, fed=2, reduction=reduction, **ignored)
        )
    assert_agree(cases)


def test_an_ignored_infinity_adds_no_loss():
    scores = np.array([[-np.inf, 0], [-1, -2]], "f4")
    case = node_case("NegativeLogLikelihoodLoss", scores, np.array([0, 1], "i4"), ignore_index=0)
    assert_agree([case], lambda _: [np.float32(2)])


def test_refusals(draw):
    x, ones = draw(2, 6, 2), np.ones(6, "f4")
    assert_refused(
        node_case("GroupNormalization", x, ones, ones, num_groups=0), '"num_groups" is 0'
    )
    assert_refused(node_case("GroupNormalization", x, ones, ones, num_groups=4), "Reshape")
    assert_refused(node_case("LRN", x, size=2**62), "use 1 to 256")
    assert_refused(node_case("LpNormalization", x, p=3), '"p" is 3')
    assert_refused(node_case("BatchNormalization", x, *[ones] * 4, opset=9, outputs=5), "output 1")
