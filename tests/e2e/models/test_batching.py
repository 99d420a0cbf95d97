"""A call in a group gets the very bits that it gets alone."""

import numpy as np
import pytest
from graphs import graph, graph_request, node, on_a_stream
from harness import wait_for
from onnx_models.serving import serving
from repositories import WORDS, Encoder, text

MODELS = {"float": Encoder().model, "quantized": Encoder(quantized=True).model}
each_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(scope="module")
def alone():
    with serving(MODELS, "--max-group-rows=1") as client:
        yield client


@pytest.fixture(scope="module")
def together():
    with serving(MODELS, "--threads=3") as client:
        yield client


def parts_of(source, texts):
    return [{"id": i, "graph_call": graph_request(source, **each)} for i, each in enumerate(texts)]


def outcome(answer):
    return answer.code, answer.message, [(y.shape, y.tobytes()) for y in answer.outputs]


def compare(alone, together, parts, *, disturbances=(), disturbed=()):
    """Repeats the calls until most have been in groups. Gives each round's answers."""
    expected = on_a_stream(alone, [{**part, "timeout_ms": 0} for part in parts])
    assert all(answer.stats.calls_in_group <= 1 for answer in expected.values())
    rounds = []

    def were_grouped():
        rounds.append(answers := on_a_stream(together, parts, disturbances))
        assert answers.keys() == expected.keys()
        for call, answer in answers.items():
            if call not in disturbed or answer.code not in ("CANCELLED", "DEADLINE_EXCEEDED"):
                assert outcome(answer) == outcome(expected[call]), call
        sizes = [each.stats.calls_in_group for each in answers.values() if each.code == "OK"]
        return len(rounds) >= 2 and np.median(sizes) > 1

    wait_for(were_grouped, "groups", seconds=120)
    return rounds


@each_model
def test_mixed_lengths_and_magnitudes(alone, together, rng, name):
    texts = [text(rng, length, 10.0 ** rng.integers(-3, 4)) for length in rng.integers(1, 30, 40)]
    answers = compare(alone, together, parts_of(name, texts))[-1]
    assert {answer.code for answer in answers.values()} == {"OK"}
    if name == "float":
        expected = Encoder().reference(**texts[0])
        assert np.linalg.norm(answers[0].outputs[0] - expected) <= 1e-4 * np.linalg.norm(expected)


@each_model
def test_failing_overflowing_and_empty_calls_touch_no_other(alone, together, rng, name):
    gains = [1, 1, 1, 1e37, 1, 1, 1e35, np.nan, np.inf, 1e-42, 0] * 4
    texts = [text(rng, rng.integers(1, 9), gain) for gain in gains]
    for each in texts[1::11]:
        each["ids"][-1] = WORDS
    texts[4::11] = [text(rng, 0)] * 4
    answers = compare(alone, together, parts_of(name, texts))[-1]
    assert [answers[i].code for i in range(4)] == ["OK", "INVALID_ARGUMENT", "OK", "OK"]
    assert "Gather" in answers[1].message
    assert np.isfinite(answers[2].outputs[0]).all()


@each_model
def test_cancelled_and_late_calls_touch_no_other(alone, together, rng, name):
    parts = parts_of(name, [text(rng, length) for length in rng.integers(20, 60, 60)])
    cancelled, late = range(1, 60, 4), range(3, 60, 4)
    for call in late:
        parts[call]["timeout_ms"] = 1 + call % 3
    cancels = [{"id": call, "cancel": True} for call in cancelled]

    def have_both_happened():
        rounds = compare(alone, together, parts, disturbances=cancels, disturbed=range(1, 60, 2))
        codes = {answer.code for answers in rounds for answer in answers.values()}
        return codes == {"OK", "CANCELLED", "DEADLINE_EXCEEDED"}

    wait_for(have_both_happened, "a cancellation and a timeout", seconds=120)


def test_a_long_call_goes_alone_and_a_group_is_bounded(alone, together, rng):
    lengths = [40] * 10 + [200] + [40] * 10
    parts = parts_of("float", [text(rng, length) for length in lengths])
    for answers in compare(alone, together, parts):
        assert answers[10].stats.calls_in_group == 1
        assert max(answer.stats.calls_in_group for answer in answers.values()) <= 256 // 40


def test_a_model_in_a_pipeline_is_grouped_too(alone, together, rng):
    pipeline = graph([node("encode", "quantized", "ids", "gain"), node("y", "Neg", "encode")])
    texts = [text(rng, length) for length in rng.integers(5, 30, 30)]
    compare(alone, together, parts_of(pipeline, texts))
