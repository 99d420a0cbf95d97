"""The operators in examples/, as the build made them, against NumPy."""

import json

import grpc
import numpy as np
import pytest
from harness import BUILD, ROOT, Client, Server, assemble, attr, failure, pb, request, tensor
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

NAMES = sorted(path.parent.name for path in (ROOT / "examples").glob("*/op_proto"))
PLUGINS = [f"--plugin={BUILD / 'examples' / name}" for name in NAMES]
SHAPES = [(), (0,), (3, 0, 2), (1,), (7,), (3, 5, 2)]


@pytest.fixture(scope="module")
def examples():
    with Server("--threads=2", *PLUGINS) as server, Client(server.address) as client:
        yield client


def normal(shape, dtype, seed=0):
    return np.asarray(np.random.default_rng(seed).normal(scale=3, size=shape)).astype(dtype)


def refusal(call):
    error = failure(call)
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    return error.details()


def leaky_relu(x, slope):
    wide = x.astype(np.promote_types(x.dtype, np.float32))
    return np.where(wide < 0, wide * np.float32(slope), wide).astype(x.dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_leaky_relu(examples, dtype):
    special = np.array([np.nan, np.inf, -np.inf, 0], dtype)
    for x in [special, *(normal(shape, dtype) for shape in SHAPES)]:
        (y,) = examples.run("LeakyReluCust", x, negative_slope=0.3)
        assert_array_equal(y, leaky_relu(x, 0.3), strict=True)


def test_leaky_relu_covers_an_odd_size_in_several_blocks(examples):
    x = normal(1_000_003, "f4")
    responses = list(examples.run_op(request("LeakyReluCust", x), timeout=120))
    assert responses[-1].stats.blocks > 1
    assert_array_equal(assemble(responses)[0], leaky_relu(x, 0.01), strict=True)


@pytest.mark.parametrize("dtype", ["?", "i4", "i8", "f2", "f4", "f8"])
def test_non_zero(examples, dtype):
    for shape in SHAPES:
        for values in [np.zeros(shape), np.ones(shape), normal(shape, "f4") > 0]:
            x = np.asarray(values).astype(dtype)
            assert_array_equal(examples.run("NonZeroCust", x)[0], np.argwhere(x), strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_non_zero_counts_nan_but_not_negative_zero(examples, dtype):
    assert examples.run("NonZeroCust", np.array([-0.0, np.nan], dtype))[0].tolist() == [[1]]


def clip(client, xs, known_norm=None, **attrs):
    inputs = [tensor(x, f"x{i}") for i, x in enumerate(xs)]
    if known_norm is not None:
        inputs.append(tensor(np.float32(known_norm), "known_norm"))
    attrs = {name: attr(value) for name, value in attrs.items()}
    call = pb.RunOpRequest(op_type="ClipByGlobalNorm", inputs=inputs, attrs=attrs)
    return assemble(client.run_op(call, timeout=120))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("known_norm", "clip_norm"), [(None, 2.0), (None, 1e4), (8, 2.0)])
def test_clip_by_global_norm(examples, dtype, known_norm, clip_norm):
    xs = [normal(shape, dtype, seed) for seed, shape in enumerate(SHAPES)]
    *ys, norm = clip(examples, xs, known_norm, clip_norm=clip_norm)

    expected = known_norm or np.linalg.norm(np.concatenate([x.ravel() for x in xs], dtype="f8"))
    assert_allclose(norm, np.float32(expected), rtol=1e-6, strict=True)
    for x, y in zip(xs, ys, strict=True):
        scaled = (x.astype("f8") * min(1, clip_norm / expected)).astype(dtype)
        assert_allclose(y, scaled, rtol=np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize(
    ("xs", "options", "reason"),
    [
        ([np.ones(2, "f2"), np.ones(2, "f4")], {}, "x1 and x0 have different dtypes"),
        ([np.ones(2, "f4")], {"known_norm": [1, 2]}, "known_norm has rank 1"),
        ([np.ones(2, "f4")], {"clip_norm": 0.0}, "clip_norm is 0"),
        ([], {"known_norm": 1, "N": 0}, "0 of x"),
    ],
)
def test_clip_by_global_norm_refuses(examples, xs, options, reason):
    assert reason in refusal(lambda: clip(examples, xs, **options))


def submanifold_convolution(x, weights):
    """An ordinary convolution, masked."""
    taps = weights.shape[:3]
    padded = np.pad(x.astype("f8"), [(0, 0), *((size // 2,) * 2 for size in taps), (0, 0)])
    windows = sliding_window_view(padded, taps, axis=(1, 2, 3))
    dense = np.einsum("ndhwcijk,ijkco->ndhwo", windows, weights.astype("f8"))
    return np.where(x.any(axis=-1, keepdims=True), dense, 0).astype("f2")


@pytest.mark.parametrize(
    ("x_shape", "filter_shape"),
    [
        ((2, 6, 7, 9, 3), (3, 3, 3, 3, 4)),
        ((1, 4, 5, 6, 2), (1, 3, 5, 2, 1)),
        ((3, 1, 2, 1, 1), (5, 5, 5, 1, 2)),
        ((0, 2, 2, 2, 1), (3, 3, 3, 1, 2)),
        ((1, 2, 2, 2, 0), (3, 3, 3, 0, 2)),
        ((1, 2, 2, 2, 2), (3, 3, 3, 2, 0)),
    ],
)
@pytest.mark.parametrize("is_first", [False, True])
def test_subm_conv3d_cube(examples, x_shape, filter_shape, is_first):
    # Whole numbers, so that float32 sums are exact in any order.
    rng = np.random.default_rng(0)
    is_active = rng.random((*x_shape[:4], 1)) < 0.5
    x = (rng.integers(-9, 10, x_shape) * is_active).astype("f2")
    weights = rng.integers(-99, 100, filter_shape).astype("f2")
    (y,) = examples.run("SubMConv3dCube", x, weights, is_first=is_first)
    assert_array_equal(y, submanifold_convolution(x, weights), strict=True)


@pytest.mark.parametrize(
    ("x_shape", "filter_shape", "reason"),
    [
        ((), (1, 1, 1, 1, 1), "x has rank 0"),
        ((1, 2, 2, 2, 1), (3, 2, 3, 1, 1), "axis 1 of filter has size 2"),
        ((1, 2, 2, 2, 3), (3, 3, 3, 2, 1), "x has 3 channels"),
    ],
)
def test_subm_conv3d_cube_refuses(examples, x_shape, filter_shape, reason):
    x, weights = np.ones(x_shape, "f2"), np.ones(filter_shape, "f2")
    assert reason in refusal(lambda: examples.run("SubMConv3dCube", x, weights))


@pytest.mark.parametrize(
    ("call", "shapes"),
    [
        (["LeakyReluCust", "float32[?,3]"], [[-1, 3]]),
        (["NonZeroCust", "float32[?,3]"], [[-1, 2]]),
        (["NonZeroCust", "float32[...]"], [[-1, -1]]),
        (["ClipByGlobalNorm", "x0=float32[?]", "x1=float32[...]"], [[-1], None, []]),
        (["SubMConv3dCube", "float16[?,4,5,6,?]", "float16[3,3,3,2,8]"], [[-1, 4, 5, 6, 8]]),
        (["SubMConv3dCube", "float16[...]", "float16[...]"], [[-1] * 5]),
    ],
)
def test_shapes_are_inferred_from_partial_ones(cli, call, shapes):
    finished = cli("infer", "--local", "--json", *PLUGINS, *call)
    assert finished.returncode == 0, finished.stderr
    assert [output["shape"] for output in json.loads(finished.stdout)["outputs"]] == shapes
