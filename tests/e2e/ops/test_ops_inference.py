"""What the built-in operators' shape functions pass on and refuse, through the real server."""

import numpy as np
import pytest
from harness import failure, pb, request

X = np.ones((2, 2, 2, 2), np.float32)
ONE = np.float32(1)
NCHW = pb.Tensor(format="FORMAT_NCHW").format
PLAIN = pb.Tensor().format


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "expected"),
    [
        ("Add", [X, ONE], {}, NCHW),
        ("Less", [ONE, X], {}, NCHW),
        ("Add", [X, X[None]], {}, PLAIN),
        ("AddN", [X, X], {}, NCHW),
        ("ClipByValue", [X, ONE, ONE], {}, NCHW),
        ("PadV3", [X, [1] * 8], {}, NCHW),
        ("Slice", [X, [0] * 4, [1] * 4], {}, NCHW),
        ("StridedSlice", [X, [0], [1], [1]], {}, NCHW),
        ("StridedSlice", [X, [0], [1], [1]], {"shrink_axis_mask": 1}, PLAIN),
        ("ConcatV2", [X, X, 1], {}, NCHW),
        ("Split", [1, X], {"num_split": 2}, NCHW),
        ("SplitV", [X, [1, -1], 1], {"num_split": 2}, NCHW),
        ("Tile", [X, [1, 2, 1, 1]], {}, NCHW),
        ("BroadcastTo", [X, X.shape], {}, NCHW),
        ("GatherV2", [X, [1, 0], 1], {}, NCHW),
        ("GatherV2", [X, 0, 1], {}, PLAIN),
        ("TopKV2", [X, 1], {}, NCHW),
        ("ReduceSum", [X, 1], {"keep_dims": True}, NCHW),
        ("ReduceSum", [X, 1], {}, PLAIN),
        ("Transpose", [X, [0, 2, 3, 1]], {}, PLAIN),
    ],
)
def test_the_format_is_kept_where_axes_keep_their_meaning(client, op_type, inputs, attrs, expected):
    call = request(op_type, *inputs, **attrs)
    for sent, array in zip(call.inputs, inputs, strict=True):
        if array is X:
            sent.format = NCHW
    responses = client.run_op(call, timeout=60)
    assert {chunk.format for response in responses for chunk in response.outputs} == {expected}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("TopKV2", [X, -1], {}, "k is -1"),
        ("StridedSlice", [X, [0], [1], [0]], {}, "strides[0] is 0"),
        ("SplitV", [X, [-1, -1], 0], {"num_split": 2}, "at most one -1"),
        ("NonMaxSuppressionV3", [X, [ONE], 1, 7.0, 0.0], {}, "iou_threshold is 7"),
        ("ReduceSum", [X, [1, 1]], {}, "names axis 1 twice"),
        ("SoftmaxV2", [X], {"axes": [1, 1]}, "names axis 1 twice"),
        ("GatherV2", [X, [0], 0], {"batch_dims": 2}, '"batch_dims" is 2'),
    ],
)
def test_bad_values_are_refused_while_the_rank_is_unknown(client, op_type, inputs, attrs, message):
    call = request(op_type, *inputs, **attrs)
    call.inputs[0].CopyFrom(pb.Tensor(dtype="DT_FLOAT", shape=[-2]))
    query = pb.InferShapeRequest(op_type=op_type, inputs=call.inputs, attrs=call.attrs)
    assert message in failure(lambda: client.infer_shape(query, timeout=60)).details()
