"""ONNX's attention operators, with free dims: its own tests have fixed ones."""

import itertools

import numpy as np
from serving import assert_agree, by_onnx_reference, node_case


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def packed(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def test_attention(rng):
    q, k, v = normal(rng, 2, 4, 3, 8), normal(rng, 2, 2, 5, 8), normal(rng, 2, 2, 5, 6)
    past = normal(rng, 2, 2, 2, 8), normal(rng, 2, 2, 2, 6)
    sees = rng.random((2, 1, 3, 5)) < 0.7
    sees[0, 0, 1] = False
    rests = [
        (),
        (sees,),
        (np.where(sees, normal(rng, 4, 3, 5), -np.inf)[..., :4],),
        (normal(rng, 3, 7), *past),
        (None, None, None, [2, 5]),
    ]
    options = [
        {"scale": 0.7},
        {"is_causal": 1, "qk_matmul_output_mode": 3},
        {"softcap": 1.5, "qk_matmul_output_mode": 1},
        {"left_window_size": 1, "right_window_size": 0, "qk_matmul_output_mode": 2},
    ]
    cases = [
        node_case("Attention", q, k, v, *rest, opset=25, fed=7, outputs=4, **attrs)
        for rest, attrs in itertools.product(rests, options)
    ]
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    cases.append(node_case("Attention", *map(packed, (q, k, v)), sees, opset=23, fed=4, **heads))
    cases.append(node_case("Attention", *(x.astype("f8") for x in (k, k, v)), opset=23, fed=3))
    assert_agree(cases, by_onnx_reference)


def test_the_first_stage_is_before_the_cap(rng):
    q = normal(rng, 1, 1, 3, 4)
    case = node_case("Attention", q, q, q, opset=23, outputs=4, scale=1.0, softcap=0.5)
    assert_agree([case], lambda _: [*by_onnx_reference(case)[:3], q @ q.swapaxes(2, 3)])


def test_a_mask_of_one_key_broadcasts_in_opset_23(rng):
    q, sees = normal(rng, 1, 2, 3, 4), np.array([[True], [False], [True]])
    full = node_case("Attention", q, q, q, np.tile(sees, 3), opset=23)
    assert_agree(
        [node_case("Attention", q, q, q, sees, opset=23)], lambda _: by_onnx_reference(full)
    )


def test_rotary_embedding(rng):
    x, positions = normal(rng, 2, 3, 5, 8), rng.integers(0, 9, (2, 5))
    cases = []
    for interleaved, width in itertools.product([0, 1], [0, 4, 8]):
        caches = normal(rng, 2, 9, (width or 8) // 2)
        options = {"opset": 23, "interleaved": interleaved, "rotary_embedding_dim": width}
        cases.append(node_case("RotaryEmbedding", x, *caches, positions, fed=4, **options))
        by_token = caches[:, positions]
        cases.append(node_case("RotaryEmbedding", packed(x), *by_token, num_heads=3, **options))
    assert_agree(cases, by_onnx_reference)


def test_linear_attention(rng):
    cases = []
    rules = ["linear", "gated", "delta", "gated_delta"]
    for rule, (q_heads, v_heads), steps in itertools.product(rules, [(4, 0), (2, 6)], [0, 5]):
        states = v_heads or 2
        inputs = [
            normal(rng, 2, steps, q_heads * 3),
            normal(rng, 2, steps, 2 * 3) / 2,
            normal(rng, 2, steps, states * 4),
            normal(rng, 2, states, 3, 4) if v_heads else None,
            -abs(normal(rng, 2, steps, states * (3 if v_heads else 1)))
            if "gated" in rule
            else None,
            rng.random((2, steps, v_heads or 1), np.float32) if "delta" in rule else None,
        ]
        heads = {"q_num_heads": q_heads, "kv_num_heads": 2, "v_num_heads": v_heads}
        cases.append(
            node_case(
                "LinearAttention", *inputs, opset=29, fed=6, outputs=3, update_rule=rule, **heads
            )
        )
    assert_agree(cases, by_onnx_reference)
