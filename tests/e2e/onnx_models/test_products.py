"""ONNX's products, where its own tests do not reach."""

import itertools

import numpy as np
import pytest
from serving import Refused, assert_agree, by_onnx_reference, node_case, results_of


@pytest.fixture
def draw(rng):
    """Small integers, whose products are exact in every dtype."""
    return lambda shape, dtype="f4": rng.integers(0, 5, shape).astype(dtype)


def test_matmul(draw):
    shapes = [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 4, 3), (3,)),
        ((2, 1, 4, 3), (5, 3, 2)),
        ((2, 4, 3), (3, 5)),
        ((2, 0), (0, 3)),
    ]
    cases = [
        node_case("MatMul", draw(a, dtype), draw(b, dtype), fed=fed)
        for (a, b), dtype, fed in itertools.product(shapes, ["f2", "f4", "i4", "u8"], [1, 2])
    ]
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_gemm(draw):
    cases = []
    factors = [{}, {"alpha": 0.5, "beta": 2.0}, {"beta": 0.0}]
    for bias, attrs, dtype in itertools.product(
        [(), (1,), (4,), (2, 1), (2, 4)], factors, ["f2", "f4", "i8"]
    ):
        a, b, c = draw((2, 3), dtype), draw((3, 4), dtype), draw(bias, dtype)
        cases.append(node_case("Gemm", a, b, c, opset=7, **attrs))
        cases.append(node_case("Gemm", a.T, b.T, c, fed=3, transA=1, transB=1, **attrs))
    for shape, attrs in itertools.product([(3,), (2, 3, 5)], factors):
        cases.append(
            node_case("Gemm", draw(shape), draw((3, 4)), draw(4), opset=29, transA=1, **attrs)
        )
    cases.append(node_case("Gemm", draw((2, 3)), draw((3, 4)), np.float32(np.nan), beta=0.0))
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_grouped_matmul(draw):
    cases = [
        node_case(
            "GroupedMatMul",
            draw((rows, 3)),
            draw((5, 4, 3) if transposes else (5, 3, 4)),
            draw((rows, picks), "i8"),
            draw((5, 4)),
            opset=29,
            fed=3,
            transB=transposes,
        )
        for rows, picks, transposes in itertools.product([0, 6], [0, 2], [0, 1])
    ]
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_einsum_of_common_and_odd_forms(draw):
    forms = [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("bkq, bkd -> bqd", (2, 3, 4), (2, 3, 5)),
        ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
        ("i...j,j->...i", (2, 3, 4, 5), (5,)),
        ("bA,aB", (2, 3), (4, 5)),
        ("iji->j", (3, 2, 3)),
        ("iii,i", (3, 3, 3), (3,)),
        ("ij,jk->ik", (2, 1), (3, 4)),
        ("ijk,jk->i", (2, 3, 1), (1, 4)),
        ("ij,jk->ik", (2, 0), (0, 4)),
        (",i,->i", (), (3,), ()),
    ]
    cases = [
        node_case("Einsum", *(draw(each, dtype) for each in shapes), fed=fed, equation=equation)
        for (equation, *shapes), dtype, fed in itertools.product(forms, ["f4", "i1"], [1, 3])
    ]
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_einsum_of_random_equations(rng, draw):
    sizes = {"a": 2, "b": 3, "c": 4, "d": 2, "E": 3}
    cases = []
    for _ in range(150):
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(1, 5))
        ]
        letters = sorted(set("".join(terms)))
        output = "".join(rng.permutation(letters)[: rng.integers(len(letters) + 1)])
        operands = []
        for term in terms:
            own = {letter: 1 if rng.random() < 0.15 else size for letter, size in sizes.items()}
            operands.append(draw([own[letter] for letter in term], "f8"))
        equation = f"{','.join(terms)}->{output}"
        cases.append(node_case("Einsum", *operands, fed=rng.integers(1, 5), equation=equation))
    assert_agree(cases, by_onnx_reference, 0, 0)


def test_einsum_refusals(draw):
    x = draw((2, 3))
    messages = {
        "ij": "has 1 terms",
        "ij,j": "does not fit",
        "i1,ij": "must be letters",
        "......,ij": "must be letters",
        "ij,ij->ii": "is repeated",
        "ij,ij->k": "in none of the inputs",
        "ii,jk": "sizes 2 and 3",
        "ij,ji": "Expand",
    }
    cases = [node_case("Einsum", x, x, fed=2, equation=equation) for equation in messages]
    for result, message in zip(results_of(cases), messages.values(), strict=True):
        assert isinstance(result, Refused)
        assert message in result.message
