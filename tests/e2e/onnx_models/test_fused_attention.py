"""Two products around a softmax, with their scales, masks and rearrangements."""

import numpy as np
from sketches import (
    SINGLE,
    USUAL,
    Sketch,
    as_output,
    attend,
    by_numpy,
    check,
    grid,
    heads,
    interrupted,
    measured,
    merged,
    self_attention,
    sketches,
    touching,
    with_second_user,
)

LOWEST = float(np.finfo(np.float32).min)
MASKS = {
    None: lambda g, scores, shape: scores,
    "added": lambda g, scores, shape: scores + g.input(*shape),
    "added first": lambda g, scores, shape: g.input(*shape) + scores,
    "kept": lambda g, scores, shape: g.Where(g.input(*shape, dtype=bool), scores, LOWEST),
    "filled": lambda g, scores, shape: g.Where(g.input(*shape, dtype=bool), -1e4, scores),
    "both": lambda g, scores, shape: MASKS["kept"](g, scores + g.input(*shape), shape),
}
CALLS = [USUAL, SINGLE, {"length": 20, "keys": 100}]


def attention(g, scale="Div", mask=None, shape=("batch", 1, 1, "keys"), depth=8, **options):
    q = heads(g.input("batch", "length", 3 * depth), 3)
    k = heads(g.input("batch", "keys", 3 * depth), 3, (0, 2, 3, 1))
    v = heads(g.input("batch", "keys", 3 * (depth + 1)), 3)
    scores = (q * 0.6) @ (0.6 * k) if scale == "factors" else q @ k
    scores = scores / depth**0.5 if scale == "Div" else 0.3 * scores if scale == "Mul" else scores
    return merged(attend(MASKS[mask](g, scores, shape), v, **options))


def plain(g, q=(2, 8, 8), k=(2, 8, 8), v=(2, 8, 8), between=lambda g, scores: scores, **options):
    return attend(between(g, g.input(*q) @ g.input(*k)), g.input(*v), **options)


def test_scales_and_masks_are_one_step():
    cases = grid(attention, scale=[None, "Div", "Mul", "factors"], guard=[None, 0.0], axis=[3])
    shapes = [(), ("keys",), ("length", 1), ("length", "keys"), ("batch", 1, "one", "keys")]
    shapes += [(3, 1, "one"), ("batch", 3, "length", "keys")]
    cases += grid(attention, mask=["added", "kept"], shape=shapes) + grid(attention, mask=MASKS)
    check(cases, CALLS, only={"Attention"})


def test_sizes_around_the_tiles():
    queries, keys = [1, 15, 16, 17, 63, 64, 65, 130], [1, 5, 95, 96, 97, 193]
    sizes = [(length, 97) for length in queries] + [(n, count) for count in keys for n in (1, 17)]
    calls = [{"batch": 1, "length": length, "keys": count} for length, count in sizes]
    cases = grid(attention, depth=[1, 17], mask=["both"], shape=[("length", "keys")])
    check([*cases, Sketch(attention, depth=64)], calls, only={"Attention"})


def test_factors_are_read_where_they_lie():
    def of_parts(g, cut):
        x = g.input("batch", "length", 48)
        if cut == "Split":
            v, q, k = g.Split(x, axis=-1, num_outputs=3, outputs=3)
        elif cut == "sizes":
            k, q, v = g.Split(x, [12, 12, 24], axis=2, outputs=3)
        elif cut == "Slice":
            q, k, v = (g.Slice(x, [at], [end], [2]) for at, end in [(3, 19), (-16, 99), (-99, 8)])
        else:
            q = k = v = x
        return merged(attend(heads(q, 2) @ heads(k, 2, (0, 2, 3, 1)) * 0.2, heads(v, 2)))

    def stacked(g):
        x = g.Transpose(g.input("batch", "length", 3, 2, 8), perm=[2, 0, 3, 1, 4])
        q, k, v = (g.Squeeze(each, [0]) for each in g.Split(x, num_outputs=3, outputs=3))
        return merged(attend((q * 0.3) @ g.Transpose(k, perm=[0, 1, 3, 2]), v))

    def grouped(g):
        k, v = (
            g.Reshape(g.Expand(g.input("batch", 2, 1, "keys", 8), [1, 1, 3, 1, 1]), [0, 6, -1, 8])
            for _ in "kv"
        )
        return attend(g.input("batch", 6, "length", 8) @ g.Transpose(k, perm=[0, 1, 3, 2]), v)

    def heads_in_the_batch(g):
        scores = g.Reshape(g.input(6, 5, 8) @ g.input(6, 8, 7), [2, 3, 5, 7]) + g.input(2, 1, 5, 7)
        return attend(g.Reshape(scores, [6, 5, 7]), g.input(6, 7, 4))

    def transposed_queries(g):
        return attend(g.Transpose(g.input(8, "length")) @ g.input(8, "keys"), g.input("keys", 3))

    cases = grid(of_parts, cut=["Split", "sizes", "Slice", None])
    cases += sketches(stacked, grouped, heads_in_the_batch, transposed_queries)
    cases += grid(plain, k=[(8, 8), ("one", 8, 8)], v=[(8, 1), ("one", 8, 5)])
    check(cases, CALLS, only={"Attention"})


def test_the_attention_operator_and_a_whole_layer():
    def operator(g, shared, **attrs):
        k, v = (g.input("batch", shared, "length", 8) for _ in "kv")
        return g.Attention(g.input("batch", 4, "length", 8), k, v, **attrs)

    check(grid(operator, shared=[1, 2], is_causal=[0, 1]), CALLS)
    cases = grid(operator, shared=[4], is_causal=[0, 1])
    cases.append(Sketch(lambda g: self_attention(g.input("batch", "length", 32), 32)))
    check(cases, CALLS, has="Attention")


def test_other_formulas_are_no_attention():
    between = [
        lambda g, scores: (scores + g.input(8, 8)) * 0.5,
        lambda g, scores: scores * g.weights(8),
        lambda g, scores: scores * g.input(),
        lambda g, scores: scores * 0.0,
        lambda g, scores: 1.0 / (g.Abs(scores) + 1.0),
        lambda g, scores: g.input(8) - scores,
        lambda g, scores: scores + scores,
        lambda g, scores: g.Transpose(scores, perm=[0, 2, 1]),
        lambda g, scores: g.Where(g.input(8, 8, dtype=bool), scores, g.input(8)),
        lambda g, scores: g.Where(g.Greater(scores, 0.0), scores, -9.0),
    ]
    cases = grid(plain, between=between) + grid(plain, axis=[0, 1, -2]) + grid(plain, guard=[0.5])
    cases += [
        Sketch(plain, between=lambda g, scores: g.Reshape(scores, [2, 4, 16]), v=(16, 3)),
        # Only a call shows that a mask or the values repeat the scores.
        Sketch(plain, q=(2, "one", 8), between=lambda g, scores: scores + g.input("length", 8)),
        Sketch(plain, q=("one", 8, 8), k=(8, 8), v=("batch", 8, 8)),
        Sketch(lambda g: g.input(8, 8) @ g.Softmax(g.input(8, 8) @ g.input(8, 8))),
        Sketch(lambda g: (weights := g.Softmax(g.input(8, 8) @ g.input(8, 8))) @ weights),
    ]
    check(cases, lacks="Attention")


def test_odd_ways_in_and_out():
    def way_out(g, order):
        return g.Reshape(g.Transpose(plain(g, q=(3, 2, 6, 8)), perm=order), [4, -1, 9])

    def way_in(g, way):
        return attend(way(g, g.input(12, 16)) @ g.input(8, 5), g.input(5, 3))

    ways = [
        lambda g, x: g.Slice(x, [0], [16], [1], [2]),
        lambda g, x: g.Slice(x, [15], [7], [1], [-1]),
        lambda g, x: g.Slice(x, [2, 3], [9, 11]),
        lambda g, x: g.Reshape(g.Transpose(x), [-1, 8]),
        lambda g, x: g.Slice(g.Reshape(g.Transpose(x), [6, 32]), [5], [13], [1]),
        lambda g, x: g.Split(x, axis=1, num_outputs=2, outputs=2)[1],
        lambda g, x: g.Reshape(x, [-1, 8]) * np.full((1, 1, 1), -0.5, "f4"),
    ]
    cases = grid(way_out, order=[(2, 1, 0, 3), (1, 2, 0, 3), (0, 1, 3, 2), (3, 2, 1, 0)])
    cases += grid(way_in, way=ways) + grid(plain, q=[(8,), (8, 8)], k=[(8, 8)], v=[(8,), (8, 2)])
    # One value in several roles, and one attention that feeds another.
    cases += sketches(
        lambda g: attend((x := g.Transpose(g.input(4, 4))) @ x + x, x),
        lambda g: attend((x := g.input(4, 4) * 0.5) @ g.Transpose(x), x),
        lambda g: attend(g.Transpose(plain(g), perm=[1, 0, 2]) @ g.input(8, 8), g.input(8, 3)),
    )
    check(cases)


def test_inner_values_may_be_needed_elsewhere():
    options = {"scale": "factors", "mask": "both", "guard": 0.0}
    cases = touching(attention, [as_output, measured], **options)
    check(cases + touching(attention, [with_second_user], mask="added"))


def test_a_plan_may_end_within_attention():
    check(touching(lambda g: g.Cos(attention(g, mask="added")), [interrupted]))


def test_a_mask_may_have_a_shape_that_depends_on_data():
    def mask(g, scores):
        return scores + g.Compress(g.input(16), g.given(np.arange(16) % 2 == 0), axis=0)

    check([Sketch(lambda g: g.Cos(plain(g, between=mask)))])


def test_empty_tensors():
    def formula(g):
        return plain(
            g, ("batch", "length", "width"), ("batch", "width", "keys"), ("keys", "height")
        )

    calls = [{name: 0} for name in ["batch", "length", "width", "keys", "height"]]
    check([Sketch(formula)], calls, reference=by_numpy)


def test_masked_rows_and_special_values(rng):
    def formula(g, guard, spoiled, value):
        shapes = {"q": (6, 4), "k": (4, 200), "v": (200, 3), "mask": (6, 200)}
        arrays = {name: rng.standard_normal(shape, "f4") for name, shape in shapes.items()}
        mask = arrays["mask"]
        # Whole rows, and whole blocks of keys before and after those that count.
        mask[0], mask[1], mask[3, :150], mask[4, 20:] = -np.inf, LOWEST, -np.inf, -np.inf
        arrays[spoiled][2, 2] = value
        q, k, v, mask = map(g.given, arrays.values())
        return attend(q @ k * 0.5 + mask, v, guard)

    spoils = {"spoiled": ["q", "k", "v", "mask"], "value": [np.nan, np.inf, -np.inf]}
    check(grid(formula, guard=[None, 0.0], **spoils), only={"Attention"}, reference=by_numpy)
