"""Elementwise nodes that run as one step, alone or at the end of a product."""

import numpy as np
from sketches import (
    SINGLE,
    SPECIAL,
    USUAL,
    Sketch,
    as_output,
    by_numpy,
    check,
    gelu,
    grid,
    interrupted,
    linear,
    measured,
    touching,
    with_second_user,
)

FORMULAS = {
    "gelu": lambda g, x: gelu(x),
    "gelu, halved first": lambda g, x: gelu(x, order=1),
    "gelu, gate halved": lambda g, x: gelu(x, order=2),
    "gelu by tanh": lambda g, x: 0.5 * x * (1.0 + g.Tanh(0.8 * (x + 0.04 * g.Pow(x, 3.0)))),
    "swish": lambda g, x: x * g.Sigmoid(x),
    "hard swish": lambda g, x: x * g.Clip(x + 3.0, 0.0, 6.0) / 6.0,
    "crossed bounds": lambda g, x: g.Clip(x * 2.0, 1.0, -1.0),
    "leaky": lambda g, x: g.LeakyRelu(2.0 - x, alpha=0.1),
    "rectified": lambda g, x: g.Relu(g.Neg(x)),
    "extremes": lambda g, x: g.Max(g.Min(g.Neg(x), 0.5), x),
    "roots": lambda g, x: g.Reciprocal(g.Sqrt(g.Abs(x)) + 1.0),
    "exponential": lambda g, x: 3.0 / (g.Exp(g.Neg(g.Pow(x, 2.0))) + 1.0),
    "reused": lambda g, x: (y := x + 1.0) * g.Tanh(y) + g.Sigmoid(y) * y,
}


def applied(g, name, columns=24, after_product=False):
    x = g.input("batch", "length", columns)
    return FORMULAS[name](g, linear(x, columns, columns) if after_product else x)


def test_formulas_are_one_step():
    calls = [USUAL, SINGLE, {"length": 270}, {"length": 0}]
    check(grid(applied, name=FORMULAS, columns=[17]), calls, only={"Elementwise"})
    check(grid(applied, name=FORMULAS, after_product=[True]), calls, only={"PackedMatMul"})


def test_special_values():
    cases = grid(lambda g, name: FORMULAS[name](g, g.given(np.tile(SPECIAL, 3))), name=FORMULAS)
    check(cases, only={"Elementwise"}, reference=by_numpy)


def test_other_constants_make_no_gelu():
    misses = [{"root": 1.41}, {"one": 1.01}, {"half": 0.51}, {"half": np.float32([0.5, 1])}]
    cases = [Sketch(lambda g, **each: gelu(g.input(9, 2), **each), **each) for each in misses]
    cases.append(Sketch(lambda g: g.input(9) * (g.Erf(g.input(9) / 2**0.5) + 1.0) * 0.5))
    check(cases, has="Erf")


def test_constants_may_add_axes():
    def formula(g, order, name, number):
        return gelu(linear(g.input(3, 8), 8, 8), order, **{name: np.full((1, 1, 1), number, "f4")})

    cases = grid(formula, order=[0, 2], name=["half"], number=[0.5])
    check(cases + grid(formula, order=[0, 1], name=["one"], number=[1]))


def test_operands_broadcast():
    def formula(g, x, other, after_product):
        y = linear(g.input(*x[:-1], 5), 5, x[-1]) if after_product else g.input(*x)
        return g.Relu(y * g.input(*other) + g.input(*other)) - g.input(*other)

    others = [(), (24,), ("one",), ("length", 1), ("length", 24), ("one", 24), ("batch", 1, 24)]
    others += [("batch", "one", "one"), ("batch", "length", 24), (3, 1, 1, 1)]
    xs = [("batch", "length", 24), ("batch", "one", 24), ("batch", "length", 1)]
    cases = grid(formula, x=xs[:1], other=others, after_product=[False, True])
    cases += grid(formula, x=xs[1:], other=others[1:5], after_product=[False, True])
    check(cases, [USUAL, SINGLE, {"length": 45}])


def test_long_rows_and_long_chains():
    def long_rows(g, columns):
        return g.Tanh(g.input(3, columns) * g.input(columns)) + g.input(3, 1)

    def long_chain(g, steps):
        values = [g.input("length", 24)]
        for _ in range(steps):
            values.append(g.Tanh(values[-1] * g.weights(24)) + values[len(values) // 2])
        return values[-1]

    cases = grid(long_rows, columns=[1023, 1025, 4097, 9001]) + grid(long_chain, steps=[3, 6, 20])
    check(cases, has="Elementwise")


def test_inner_values_may_be_needed_elsewhere():
    touches = [as_output, with_second_user, measured]
    cases = touching(applied, touches, name="gelu", after_product=True)
    check(cases + touching(applied, touches, name="reused"))


def test_a_plan_may_end_within_a_chain():
    check(touching(lambda g: g.Cos(applied(g, "gelu", after_product=True)), [interrupted]))


def test_an_operand_that_is_needed_later_is_not_overwritten():
    def formula(g, alias):
        x = g.Cos(g.input(8, 8, 8))
        other = g.Transpose(x, perm=alias) if alias else g.Reshape(x, [1, 8, 8, 8])
        return g.Sin(g.Tanh(x + 1.0) * other) - g.Cos(other)

    check(grid(formula, alias=[None, (0, 2, 1), (1, 0, 2), (0, 1, 2)]))
