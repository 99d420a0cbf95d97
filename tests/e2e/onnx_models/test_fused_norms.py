"""LayerNorm and RMS norm, spelled out in several nodes."""

import numpy as np
import pytest
from sketches import (
    SINGLE,
    SPECIAL,
    USUAL,
    Sketch,
    as_output,
    by_numpy,
    check,
    grid,
    interrupted,
    layer_norm,
    measured,
    rms_norm,
    sketches,
    touching,
    with_second_user,
)

KERNELS = pytest.mark.parametrize(
    ("norm", "kernel"), [(layer_norm, "LayerNorm"), (rms_norm, "RmsNorm")]
)


def normalized(g, norm, shape=("batch", "length", 24), gamma=(24,), beta=None, **options):
    y = norm(g.input(*shape), **options)
    y = y if gamma is None else g.weights(*gamma) * y
    return y if beta is None else y + g.weights(*beta)


@KERNELS
def test_each_spelling_is_one_step(norm, kernel):
    spellings = {"square": ["Pow", "Mul"], "divide": ["Div", "Reciprocal", "1/"]}
    cases = grid(normalized, norm=[norm], gamma=[None, (24,), (1, 1, 24)], **spellings)
    cases += grid(normalized, norm=[norm], axes=[[2]], epsilon=[0.0, 0.5, np.float32([1e-3])])
    for columns in [2, 15, 16, 17, 65, 1025]:
        cases.append(
            Sketch(normalized, norm=norm, shape=("length", columns), gamma=(columns,), epsilon=0.1)
        )
    cases += touching(normalized, [measured], norm=norm) if norm is rms_norm else []
    cases += [Sketch(normalized, norm=norm, beta=(24,))] if norm is layer_norm else []
    check(cases, [USUAL, SINGLE, {"length": 270}, {"length": 0}], only={kernel})


def test_axes_may_be_attributes():
    def older(g):
        x = g.input("batch", "length", 24)
        x = x - g.ReduceMean(x, axes=[-1])
        y = x / g.Sqrt(g.ReduceMean(g.Pow(x, 2.0), axes=[-1]) + 1e-12)
        return y * g.weights(24) + g.weights(24)

    check(grid(older, opset=[11]), only={"LayerNorm"})


@KERNELS
def test_other_formulas_are_no_norms(norm, kernel):
    misses = [{"axes": [1]}, {"axes": [0]}, {"axes": [1, 2]}, {"keepdims": 0}, {"power": 4.0}]
    misses += [{"epsilon": np.linspace(0.1, 1, 8, dtype="f4")}, {"epsilon": -1e-3}]
    misses += [{"epsilon": np.full((1, 1, 1, 1), 0.1, "f4")}]
    if norm is layer_norm:
        misses += [{"mean_axes": [1]}, {"mean_keepdims": 0}]
    # In a cube, the wrong axis broadcasts as well as the right one.
    cases = [Sketch(normalized, norm=norm, shape=(8, 8, 8), gamma=(8,), **each) for each in misses]
    check(cases, lacks=kernel)


@KERNELS
def test_parameters_that_are_no_rows_stay_outside(norm, kernel):
    odd = [(), (8, 1), (8, 8), (1, 1, 1, 8)]
    cases = grid(normalized, norm=[norm], shape=[(8, 8, 8)], gamma=odd)
    cases += grid(normalized, norm=[norm], shape=[(8, 8, 8)], gamma=[(8,)], beta=odd)
    cases += grid(normalized, norm=[norm], shape=[(3, 1)], gamma=[(8,)], beta=[(8,)])
    cases.append(Sketch(lambda g: norm(g.input("batch", 8)) * g.input(8) + g.input("one", 8)))
    check(cases, has=kernel)
    check(grid(normalized, norm=[norm], shape=[(3, "one"), (3, "keys")], gamma=[(9,), (1,)]))


@pytest.mark.parametrize("norm", [layer_norm, rms_norm])
def test_inner_values_may_be_needed_elsewhere(norm):
    check(touching(normalized, [as_output, with_second_user, measured], norm=norm, beta=(24,)))


@pytest.mark.parametrize("norm", [layer_norm, rms_norm])
def test_a_plan_may_end_within_a_norm(norm):
    check(touching(lambda g: g.Cos(normalized(g, norm)), [interrupted]))


@KERNELS
def test_a_special_value_spoils_only_its_row(norm, kernel, rng):
    x = rng.standard_normal((len(SPECIAL) + 2, 20), "f4")
    x[2:, 17], x[0] = SPECIAL, 0
    cases = sketches(lambda g: norm(g.given(x)), lambda g: norm(g.given(x), epsilon=0.0))
    check(cases, only={kernel}, reference=by_numpy)
