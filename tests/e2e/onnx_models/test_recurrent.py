"""ONNX's RNN, GRU and LSTM."""

import itertools

import numpy as np
from serving import Refused, assert_agree, by_onnx_reference, node_case, results_of

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BATCH, WIDTH, HIDDEN = 3, 4, 5


def layer(rng, op_type, direction="forward", steps=6, lengths=None, dtype="f4", bare=False, **more):
    """With `bare`, it has no optional input."""
    directions, rows = 1 + (direction == "bidirectional"), GATES[op_type] * HIDDEN

    def normal(*shape):
        return (0.5 * rng.standard_normal(shape)).astype(dtype)

    def in_layout(x):
        return x.swapaxes(0, 1) if more.get("layout") else x

    states = [in_layout(normal(directions, BATCH, HIDDEN)) for _ in range(1 + (op_type == "LSTM"))]
    inputs = [
        in_layout(normal(steps, BATCH, WIDTH)),
        normal(directions, rows, WIDTH),
        normal(directions, rows, HIDDEN),
        normal(directions, 2 * rows),
        None if lengths is None else np.int32(lengths),
        *states,
        *([normal(directions, 3 * HIDDEN)] if op_type == "LSTM" else []),
    ]
    options = {"outputs": 1 + len(states), "direction": direction, "hidden_size": HIDDEN, **more}
    return node_case(op_type, *(inputs[:3] if bare else inputs), **options)


def test_directions_lengths_and_options(rng):
    cases = []
    for op_type, direction in itertools.product(GATES, ["forward", "reverse", "bidirectional"]):
        cases.append(layer(rng, op_type, direction, bare=True, opset=7))
        cases.append(layer(rng, op_type, direction, lengths=[6, 0, 2], fed=8))
        cases.append(layer(rng, op_type, direction, lengths=[1, 4, 3], clip=0.4))
    cases.append(layer(rng, "GRU", "bidirectional", linear_before_reset=1))
    cases.append(layer(rng, "GRU", bare=True, linear_before_reset=1))
    cases.append(layer(rng, "LSTM", input_forget=1))
    assert_agree(cases)


def test_activations(rng):
    rows = [
        (["HardSigmoid", "LeakyRelu", "ScaledTanh"], [0.3, 0.1, 0.9], [0.4, 1.2]),
        (["Softsign", "Elu", "Affine"], [0.7, 0.5], [0.1]),
        (["Sigmoid", "ThresholdedRelu", "Softplus"], [0.2], [0.0]),
        (["Tanh", "Relu", "Sigmoid", "HardSigmoid", "Tanh", "Elu"], [0.25, 0.6], [0.5]),
    ]
    cases = [
        layer(
            rng,
            "LSTM",
            "forward" if len(names) == 3 else "bidirectional",
            activations=names,
            activation_alpha=alphas,
            activation_beta=betas,
        )
        for names, alphas, betas in rows
    ]
    cases.append(layer(rng, "GRU", activations=["HardSigmoid", "LeakyRelu"]))
    cases.append(layer(rng, "RNN", "bidirectional", activations=["Relu", "Tanh"]))
    assert_agree(cases)


def test_batch_first_in_float64(rng):
    cases = [layer(rng, each, "bidirectional", dtype="f8", bare=True, layout=1) for each in GATES]
    assert_agree(cases, by_onnx_reference, rtol=1e-10, atol=1e-12)


def test_batch_first_states_are_transposed_ones():
    cases = [
        layer(np.random.default_rng(0), "LSTM", "bidirectional", dtype="f2", layout=layout)
        for layout in [0, 1]
    ]
    (y, *states), (batch_first_y, *batch_first_states) = results_of(cases)
    assert y.dtype == np.float16
    np.testing.assert_array_equal(batch_first_y, y.transpose(2, 0, 1, 3))
    np.testing.assert_array_equal(batch_first_states, np.swapaxes(states, 1, 2))


def test_no_steps_and_bad_lengths(rng):
    empty = layer(rng, "GRU", "reverse", steps=0, fed=5)
    bad = [layer(rng, "GRU", lengths=lengths, fed=5) for lengths in [[1, 7, 1], [1, -1, 1], [1]]]
    (y, last), *refused = results_of([empty, *bad])
    assert y.shape == (0, 1, BATCH, HIDDEN)
    np.testing.assert_array_equal(last, empty.inputs["x5"])
    assert all(isinstance(each, Refused) for each in refused)
