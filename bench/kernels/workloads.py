"""What is timed beside the peers. Inputs are float32, uniform in [-1, 1), unless a name says so."""

from collections.abc import Callable

import numpy as np

from .calls import Array, Call, Shape, Workload, boxes, integers, ints, scalar, truths, uniform

M = 1 << 20


def _text(shape: Shape) -> str:
    count = shape[0]
    return f"{count // M}M" if shape == (count,) and count % M == 0 else str(list(shape))


def _on(
    op: str,
    shape: Shape,
    detail: str = "",
    *,
    dtype: str = "float32",
    make_x: Callable[[Shape], Array] | None = None,
    attrs: dict[str, object] | None = None,
    computes: bool = False,
    **others: Array,
) -> Workload:
    """An operator whose first input is `x`."""

    def make_call(factor: int) -> Call:
        grown = (shape[0] * factor, *shape[1:])
        x = make_x(grown) if make_x else uniform(grown, dtype)
        is_nchw = op.startswith("Resize") and shape[1] == 3
        return Call(op, {"x": x, **others}, attrs or {}, is_nchw)

    parts = [op, "" if dtype == "float32" else dtype, _text(shape), detail]
    return Workload(" ".join(filter(None, parts)), make_call, computes)


def _pair(op: str, first: Shape, second: Shape, dtype: str = "float32") -> Workload:
    def make_call(factor: int) -> Call:
        x1 = (first[0] * factor, *first[1:])
        grows = op == "BatchMatMulV2" or (first == second and op != "MatMulV2")
        x2 = (second[0] * factor, *second[1:]) if grows else second
        return Call(op, {"x1": uniform(x1, dtype), "x2": uniform(x2, dtype, seed=1)})

    parts = [op, "" if dtype == "float32" else dtype, _text(first), "and", _text(second)]
    return Workload(" ".join(filter(None, parts)), make_call, "MatMul" in op and first[0] > 1)


def _softmax(shape: Shape, axis: int, dtype: str = "float32") -> Workload:
    attrs: dict[str, object] = {"axes": [axis]}
    return _on("SoftmaxV2", shape, f"axis {axis}", dtype=dtype, attrs=attrs, computes=axis != 0)


def _layer_norm(shape: Shape, dtype: str = "float32") -> Workload:
    attrs: dict[str, object] = {"begin_norm_axis": 1, "begin_params_axis": 1, "epsilon": 1e-5}
    gamma, beta = (uniform(shape[1:], dtype, seed) for seed in (1, 2))
    return _on("LayerNorm", shape, dtype=dtype, attrs=attrs, gamma=gamma, beta=beta)


def _along(op: str, shape: Shape, axis: int, dtype: str = "float32") -> Workload:
    port = {"ArgMaxV2": "dimension", "Cumsum": "axis"}.get(op, "axes")

    def make_call(factor: int) -> Call:
        x = uniform((shape[0] * factor, *shape[1:]), dtype)
        return Call(op, {"x": x, port: ints(axis) if port == "axes" else scalar(axis)})

    return Workload(_on(op, shape, f"axis {axis}", dtype=dtype).name, make_call)


def _unique(count: int, distinct: int, dtype: str = "int64") -> Workload:
    detail = f"{distinct:,} values"
    return _on(
        "Unique", (count,), detail, dtype=dtype, make_x=lambda s: integers(s, distinct, dtype)
    )


def _where(shape: Shape, share: float) -> Workload:
    return _on("Where", shape, f"{share:.0%} true", dtype="bool", make_x=lambda s: truths(s, share))


def _transpose(shape: Shape, *perm: int, dtype: str = "float32") -> Workload:
    return _on("Transpose", shape, f"to {list(perm)}", dtype=dtype, perm=ints(*perm))


def _gather(count: int, shape: Shape) -> Workload:
    def make_call(factor: int) -> Call:
        indices = integers((count * factor,), shape[0])
        return Call("GatherV2", {"x": uniform(shape), "indices": indices, "axis": scalar(0)})

    return Workload(f"GatherV2 {count:,} rows of {_text(shape)}", make_call)


def _suppression(count: int, kept: int) -> Workload:
    def make_call(factor: int) -> Call:
        inputs = {
            "boxes": boxes(count * factor),
            "scores": uniform((count * factor,)),
            "max_output_size": scalar(kept),
            "iou_threshold": scalar(0.5, "float32"),
            "score_threshold": scalar(-2, "float32"),
        }
        return Call("NonMaxSuppressionV3", inputs)

    return Workload(f"NonMaxSuppressionV3 {kept:,} of {count:,} boxes", make_call)


def _resize(shape: Shape, *size: int) -> Workload:
    attrs: dict[str, object] = {"half_pixel_centers": True}
    return _on("ResizeBilinearV2", shape, f"to {list(size)}", attrs=attrs, size=ints(*size))


def _top(shape: Shape, k: int, dtype: str = "float32") -> Workload:
    return _on("TopKV2", shape, f"k = {k}", dtype=dtype, computes=True, k=scalar(k))


def _rising(shape: Shape) -> Array:
    return np.sort(uniform(shape))


MAIN = [
    _on("Acos", (4 * M,), computes=True),
    _on("Acos", (4 * M,), dtype="float16", computes=True),
    _on("Exp", (4 * M,), computes=True),
    _on("Tanh", (4 * M,), computes=True),
    _pair("Add", (4 * M,), (4 * M,)),
    _pair("Add", (2048, 2048), (2048,)),
    _pair("Less", (4 * M,), (4 * M,), "float16"),
    _on("Cast", (4 * M,), "to float16", attrs={"dst_type": "float16"}),
    _softmax((4096, 1024), 1),
    _softmax((4096, 1024), 0),
    _layer_norm((4096, 768)),
    _along("ReduceSum", (2048, 2048), 1),
    _along("ReduceSum", (2048, 2048), 0),
    _along("ArgMaxV2", (1024, 4096), 1),
    _along("Cumsum", (2048, 2048), 1),
    _top((64, 50257), 50),
    _on("Sort", (M,), computes=True),
    _unique(M, 100_000),
    _where((2048, 2048), 0.1),
    _transpose((2048, 2048), 1, 0),
    _transpose((16, 64, 56, 56), 0, 2, 3, 1),
    _gather(16_384, (50_000, 256)),
    _pair("MatMulV2", (1024, 1024), (1024, 1024)),
    _pair("MatMulV2", (1, 4096), (4096, 4096)),
    _pair("BatchMatMulV2", (96, 128, 64), (96, 64, 128)),
    _on("MatrixDeterminant", (100_000, 4, 4), computes=True),
    _suppression(5000, 1000),
    _resize((1, 3, 1080, 1920), 640, 640),
]

SMALL = [_on("Acos", (16,)), _pair("Add", (16,), (16,))]

# Other shapes, dtypes and data of the same families, where a cliff would show.
NEARBY = [
    _on("Exp", (100_003,)),
    _on("Exp", (M,), dtype="float64"),
    _on("Tanh", (M,), dtype="float64"),
    _on("Log", (4 * M,), make_x=lambda shape: uniform(shape) + 1.5),
    _on("Sin", (4 * M,)),
    _on("Erf", (4 * M,)),
    _on("Sigmoid", (4 * M,)),
    _on("Gelu", (4 * M,)),
    _pair("Add", (M, 3), (3,)),
    _pair("Add", (M, 4), (M, 1)),
    _pair("Add", (4 * M,), (4 * M,), "float16"),
    _pair("Less", (4 * M,), (4 * M,)),
    _on("Cast", (4 * M,), "to int32", attrs={"dst_type": "int32"}),
    _softmax((400_000, 10), 1),
    _softmax((32, 50257), 1),
    _softmax((1, 4 * M), 1),
    _softmax((8, 21, 16384), 1),
    _softmax((50_000, 64), 0),
    _softmax((4096, 1000), 1, "float16"),
    _layer_norm((50_000, 60)),
    _layer_norm((512, 4096), "float16"),
    _along("ReduceSum", (4 * M,), 0),
    _along("ReduceSum", (M, 3), 1),
    _along("ReduceSum", (100_000, 40), 1),
    _along("ReduceSum", (100_000, 40), 0),
    _along("ReduceMax", (2000, 2001), 1),
    _along("ReduceMax", (2000, 2001), 0),
    _along("ArgMaxV2", (400_000, 10), 1),
    _along("ArgMaxV2", (4000, 1000), 0),
    _along("Cumsum", (2048, 2048), 0),
    _along("Cumsum", (4 * M,), 0),
    _top((10_000, 100), 5),
    _top((1, M), 1000),
    _on("TopKV2", (64, 50257), "k = 50, rising", make_x=_rising, k=scalar(50)),
    _on("Sort", (10_000, 100)),
    _on("Sort", (M,), dtype="float64"),
    _on("Sort", (M,), "sorted", make_x=_rising),
    _unique(M, 100, "int32"),
    _unique(M, 1 << 40),
    _where((64, 256, 256), 0.9),
    _transpose((1999, 2001), 1, 0),
    _transpose((2048, 2048), 1, 0, dtype="float16"),
    _transpose((8, 3, 400, 400), 0, 2, 3, 1),
    _transpose((8, 400, 400, 3), 0, 3, 1, 2),
    _transpose((16, 256, 12, 64), 0, 2, 1, 3),
    _gather(M, (M,)),
    _gather(200_000, (100_000, 16)),
    _pair("MatMulV2", (128, 768), (768, 3072)),
    _pair("MatMulV2", (8, 4096), (4096, 4096)),
    _pair("MatMulV2", (255, 257), (257, 259)),
    _pair("MatMulV2", (512, 512), (512, 512), "float64"),
    _pair("BatchMatMulV2", (10_000, 16, 16), (10_000, 16, 16)),
    _on("MatrixDeterminant", (100_000, 3, 3), dtype="float64"),
    _on("MatrixDeterminant", (10_000, 12, 12)),
    _suppression(20_000, 100),
    _resize((4, 3, 224, 224), 512, 512),
    _resize((1, 1080, 1920, 3), 640, 640),
]
