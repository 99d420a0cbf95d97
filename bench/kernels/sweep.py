"""A call of every built-in, in float32 where it has that, on about `side` x `side` elements."""

from typing import Any

import numpy as np

from .calls import Array, Call, boxes, integers, ints, scalar, truths, uniform

UNARY = """Abs Acos Asin Atan Ceil Cos Erf Exp Expm1 Floor Gelu Identity IsFinite IsInf IsNan
LeakyRelu Log1p Neg NonZero Reciprocal Relu Round Shape Sigmoid Sign Sin SoftmaxV2 Softplus Sort
Squeeze Swish Tan Tanh"""
BINARY = """Add AddBlockCust Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual MatMulV2
Maximum Minimum Mul NotEqual RealDiv Sub"""


def _real(value: float) -> Array:
    return scalar(value, "float32")


def _window_calls(x: Array) -> list[Call]:
    """Windows of 3 along each axis of an image and of a volume, with 16 channels."""
    calls = []
    for rank, sides in ((2, (len(x) // 4,) * 2), (3, (4, len(x) // 8, len(x) // 8))):
        data = x.reshape(1, 16, *sides)
        layout = "NCHW" if rank == 2 else "NCDHW"
        window: dict[str, object] = {
            "strides": [1] * (rank + 2),
            "pads": [1] * 2 * rank,
            "data_format": layout,
        }
        operands = {"x": data, "filter": uniform((16, 16, *[3] * rank))}
        pools = ["AvgPoolV2", "MaxPoolV3"] if rank == 2 else ["AvgPool3D", "MaxPool3DWithArgmax"]
        calls += [
            Call(f"Conv{rank}D", operands, window),
            Call(f"Conv{rank}DTranspose", {"input_size": ints(*data.shape), **operands}, window),
            *(Call(op, {"x": data}, window | {"ksize": [1, 1, *[3] * rank]}) for op in pools),
        ]
    return calls


def _sampling_calls(x: Array) -> list[Call]:
    side = len(x) // 4
    image, volume = x.reshape(1, 16, side, side), x.reshape(1, 4, 4, side, side)
    rois = np.hstack([np.zeros((16, 1), np.float32), boxes(16) * (side / 720)])
    pooled: dict[str, object] = {"pooled_height": side // 4, "pooled_width": side // 4}
    return [
        Call("Resize", {"x": image, "sizes": ints(1, 16, side * 2, side // 2)}, {"mode": "linear"}),
        Call("GridSampler2D", {"x": image, "grid": uniform((1, side, side, 2))}),
        Call("GridSampler3D", {"x": volume, "grid": uniform((1, 4, side, side, 3))}),
        Call("MaxRoiPool", {"x": image, "rois": rois}, {"pooled_shape": [side // 4] * 2}),
        Call("ROIAlign", {"features": image, "rois": rois}, pooled | {"spatial_scale": 1}),
    ]


def sweep_calls(side: int) -> list[Call]:
    square = (side, side)
    x, other, mask = uniform(square), uniform(square, seed=1), truths(square, 0.5)
    positive = np.abs(x) + 0.01
    rows = integers((side,), side)
    ids = integers((side * side,), side * side // 16, "int32")
    batch = x.reshape(-1, 8, 8)
    regular = batch + batch.transpose(0, 2, 1) + 16 * np.eye(8, dtype=np.float32)
    images = x.reshape(1, side // 2, side // 2, 4)
    size = ints(side * 3 // 8, side * 3 // 4)
    half, one, zero = side // 2, scalar(1), scalar(0)
    calls: list[Call] = []

    def add(ops: str, attrs: dict[str, Any] | None = None, /, **inputs: Array) -> None:
        calls.extend(Call(op, inputs, attrs or {}) for op in ops.split())

    add(UNARY, x=x)
    add(BINARY, x1=x, x2=other)
    add("Log Rsqrt Sqrt", x=positive)
    add("Pow", x1=positive, x2=other)
    add("Cast", {"dst_type": "int32"}, x=x)
    add("LogicalNot Where", x=mask)
    add("LogicalAnd LogicalOr", x1=mask, x2=truths(square, 0.3))
    add("SelectV2", condition=mask, then=x, **{"else": other})
    add("ClipByValue", x=x, clip_value_min=_real(-0.5), clip_value_max=_real(0.5))
    add("AddN", x0=x, x1=other, x2=positive)
    add("ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", x=x, axes=ints(1))
    add("ReduceAll ReduceAny", x=mask, axes=ints(1))
    add("ArgMaxV2 ArgMin", x=x, dimension=one)
    add("Cumprod Cumsum CumulativeLogsumexp ExpandDims", x=x, axis=one)
    add("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift TruncateDiv", x1=ids, x2=ids % 7 + 1)
    add("Bitcast", {"type": "int32"}, x=x)
    add("DFT", x=x[..., None])
    add("DynamicQuantizeLinear", x=x)
    add("RandomStandardNormal RandomUniform", {"dtype": "float32"}, shape=ints(*square))
    add("LogSoftmaxV2", logits=x)
    add("LayerNorm", {"begin_norm_axis": 1, "begin_params_axis": 1}, x=x, gamma=x[0], beta=x[1])
    add("Reshape", x=x, shape=ints(-1))
    add("ReshapeCust", tensor=x, shape=ints(side * side))
    add("Unsqueeze", {"axes": [0]}, x=x)
    add("Transpose", x=x, perm=ints(1, 0))
    add("ConcatV2", x0=x, x1=other, concat_dim=one)
    add("Pack", {"axis": 2}, x0=x, x1=other)
    add("Unpack", {"num": 4, "axis": 3}, x=images)
    add("Split", {"num_split": 4}, split_dim=one, x=x)
    add("SplitV", {"num_split": 2}, x=x, size_splits=ints(3, -1), split_dim=one)
    add("Slice", x=x, offsets=ints(1, 1), size=ints(-1, -1))
    add("StridedSlice", x=x, begin=ints(0, 0), end=ints(*square), strides=ints(1, 2))
    add("Tile", x=x[:half, :half], multiples=ints(2, 2))
    add("StridedSliceV2", x=x, begin=ints(1, 1), end=ints(*square))
    add("BroadcastTo Expand", x=x[:, :1], shape=ints(*square))
    add("PadV3", x=x, paddings=ints(2, 2, 2, 2))
    add("Fill", dims=ints(*square), value=_real(1))
    add("Range", start=_real(0), limit=_real(side * side), delta=_real(1))
    add("GatherV2", x=x, indices=rows, axis=zero)
    add("GatherNd", x=x, indices=rows[:, None])
    add("GatherElements", {"dim": 1}, x=x, index=integers(square, side))
    add("ScatterElements", {"axis": 1}, data=x, indices=integers(square, side), updates=other)
    add("ScatterNd", indices=rows[:, None], x=x, shape=np.array(square))
    add("OneHot", x=rows, depth=scalar(side), on_value=_real(1), off_value=_real(0))
    add("Unique UniqueCust", x=ids)
    add("UniqueWithCounts", {"out_idx": "int32"}, x=ids)
    add("MaskedSelect", x=x, mask=mask)
    add("TopKV2", x=x, k=scalar(8))
    add("Bincount", array=ids, size=scalar(side * side // 16), weights=x.ravel())
    add("UnsortedSegmentSum", x=x, segment_ids=rows, num_segments=scalar(side))
    add("BatchMatMulV2", x1=batch, x2=regular)
    add("Cholesky MatrixDeterminant MatrixInverse", x=regular)
    add("MatrixSolve", matrix=regular, rhs=batch)
    add("ResizeBilinearV2 ResizeNearestNeighborV2", x=images, size=size)
    add(
        "CropAndResize",
        x=images,
        boxes=boxes(16) / 720,
        box_index=np.zeros(16, np.int32),
        crop_size=ints(side // 8, side // 8),
    )
    add(
        "NonMaxSuppressionV3",
        boxes=boxes(4 * side),
        scores=x[:4].ravel(),
        max_output_size=scalar(100),
        iou_threshold=_real(0.5),
        score_threshold=_real(0),
    )
    return sorted(calls + _window_calls(x) + _sampling_calls(x), key=lambda call: call.op)
