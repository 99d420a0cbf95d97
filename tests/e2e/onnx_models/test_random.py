"""ONNX's random operators. All but one test are seeded, so that they cannot fail by chance."""

import numpy as np
from graphs import run
from onnx import TensorProto, helper
from scipy import special, stats
from serving import (
    assert_agree,
    by_onnx_reference,
    make_graph,
    make_model,
    node_case,
    results_of,
    serving,
)

COUNT = 20_000
LEAST_P_VALUE = 1e-3


def test_uniform_and_normal_distributions():
    like = np.zeros((100, COUNT // 100), np.int8)
    double, half = TensorProto.DOUBLE, TensorProto.FLOAT16
    rows = [
        (node_case("RandomUniform", shape=like.shape, seed=0.0), "f4", stats.uniform()),
        (node_case("RandomUniformLike", like, dtype=half, seed=1.0), "f2", stats.uniform()),
        (
            node_case("RandomUniformLike", like.astype("f8"), low=-3.0, high=5.0, seed=1.5),
            "f8",
            stats.uniform(-3, 8),
        ),
        (node_case("RandomNormal", shape=like.shape, dtype=double, seed=2.0), "f8", stats.norm()),
        (
            node_case("RandomNormalLike", like.astype("f4"), mean=4.0, scale=0.5, seed=3.0),
            "f4",
            stats.norm(4, 0.5),
        ),
    ]
    for (y,), (_, dtype, law) in zip(results_of([row[0] for row in rows]), rows, strict=True):
        assert (y.dtype, y.shape) == (dtype, like.shape)
        draws = y.ravel().astype(np.float64)
        assert stats.kstest(draws, law.cdf).pvalue > LEAST_P_VALUE
        assert stats.pearsonr(draws[1:], draws[:-1]).pvalue > LEAST_P_VALUE
        assert law.support()[0] <= draws.min()
        assert draws.max() < law.support()[1]


def test_discrete_distributions():
    chances = np.tile(np.float32([0, 0.2, 1]), (COUNT, 1))
    logits = np.float32([[1000, 1001, -np.inf, 999], [0, 0, -np.inf, 0]])
    (coins,), (samples,) = results_of(
        [
            node_case("Bernoulli", chances, dtype=TensorProto.BOOL, seed=4.0),
            node_case("Multinomial", logits, opset=7, sample_size=COUNT, seed=5.0),
        ]
    )
    never, some, always = coins.sum(axis=0)
    assert (coins.dtype, never, always) == (bool, 0, COUNT)
    assert stats.binomtest(some, COUNT, 0.2).pvalue > LEAST_P_VALUE
    assert (samples.dtype, samples.shape) == (np.int32, (2, COUNT))
    for row, drawn in zip(logits.astype(np.float64), samples, strict=True):
        counts, is_possible = np.bincount(drawn), np.isfinite(row)
        expected = COUNT * special.softmax(row[is_possible])
        assert not counts[~is_possible].any()
        assert stats.chisquare(counts[is_possible], expected).pvalue > LEAST_P_VALUE


def test_only_seeded_draws_repeat():
    nodes = [
        helper.make_node("RandomUniform", [], ["seeded"], shape=[64], seed=0.0),
        helper.make_node("RandomUniform", [], ["first"], shape=[64]),
        helper.make_node("RandomUniform", [], ["second"], shape=[64]),
    ]
    model = make_model(make_graph(nodes, [], ["seeded", "first", "second"]))
    with serving({"draws": model}) as client:
        calls = [run(client, "draws") for _ in range(2)]
    np.testing.assert_array_equal(calls[0][0], calls[1][0])
    assert len({draws.tobytes() for call in calls for draws in call}) == 5


def test_dropout(rng):
    x, ratio = rng.standard_normal((50, 41), np.float32), np.float32(0.3)
    cases = [node_case("Dropout", x, opset=7, ratio=0.3), node_case("Dropout", x, outputs=2)]
    for fed in [1, 3]:
        for trains in [False, True]:
            cases.append(node_case("Dropout", x, ratio, trains, fed=fed, outputs=2, seed=fed - 1))

    def expected(case):
        y, *mask = by_onnx_reference(case)
        return [y.astype(np.float32), *mask]

    assert_agree(cases, expected)
