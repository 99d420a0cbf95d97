"""The workloads in ONNX Runtime, as models of one node whose tensors are inputs."""

# These exist only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import ModelProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as LacksKernel

from .onnx_examples import example_model
from .serve import Attrs, Inputs, Run, serve

SAME_NAME = {"Acos", "Add", "Erf", "Exp", "Gelu", "Less", "Log", "Sigmoid", "Sin", "Tanh"}
RENAMED = {
    "BatchMatMulV2": "MatMul",
    "MatMulV2": "MatMul",
    "MatrixDeterminant": "Det",
    "Where": "NonZero",
}


@dataclass
class Node:
    op: str
    feeds: Inputs
    constants: Inputs = field(default_factory=dict)  # They follow the feeds.
    attrs: Attrs = field(default_factory=dict)
    outputs: tuple[str, ...] = ("y",)


def _node_for(op: str, inputs: Inputs, attrs: Attrs) -> Node | None:
    if op in SAME_NAME or op in RENAMED:
        return Node(RENAMED.get(op, op), inputs)
    x, *rest = inputs.values()
    feed = {"x": x}
    values = [int(value) for value in rest[0].flat[:8]] if rest else []
    match op:
        case "ArgMaxV2":
            return Node("ArgMax", feed, attrs={"axis": values[0], "keepdims": 0})
        case "Cast":
            to = helper.np_dtype_to_tensor_dtype(np.dtype(attrs["dst_type"]))
            return Node(op, feed, attrs={"to": to})
        case "Cumsum":
            return Node("CumSum", feed, {"axis": rest[0]})
        case "GatherV2":
            return Node("Gather", feed | {"indices": rest[0]})
        case "LayerNorm":
            parameters = {"gamma": rest[0], "beta": rest[1]}
            return Node("LayerNormalization", feed, parameters, {"epsilon": attrs["epsilon"]})
        case "NonMaxSuppressionV3":
            limits = {"most": rest[1].astype(np.int64), "iou": rest[2], "least": rest[3]}
            return Node("NonMaxSuppression", {"x": x[None], "scores": rest[0][None, None]}, limits)
        case "ReduceMax" | "ReduceSum":
            return Node(op, feed, {"axes": np.array(values)}, {"keepdims": 0})
        case "ResizeBilinearV2":
            sizes = [*x.shape[:2], *values] if attrs["is_nchw"] else [len(x), *values, x.shape[3]]
            unused = np.zeros(0, np.float32)
            constants = {"roi": unused, "scales": unused, "sizes": np.array(sizes)}
            return Node("Resize", feed, constants, {"mode": "linear"})
        case "SoftmaxV2":
            return Node("Softmax", feed, attrs={"axis": attrs["axes"][0]})
        case "TopKV2":
            return Node("TopK", feed, {"k": np.array(values)}, outputs=("y", "indices"))
        case "Transpose":
            return Node(op, feed, attrs={"perm": values})
        case "Unique":
            return Node(op, feed, attrs={"sorted": 0}, outputs=("y", "", "inverse"))
    return None


def _runner(model: ModelProto, feeds: Inputs) -> Run | None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(sys.argv[1])
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except LacksKernel:
        return None
    return partial(session.run, [output.name for output in model.graph.output], feeds)


def prepare(op: str, inputs: Inputs, attrs: Attrs) -> Run | None:
    if attrs["graph"]:
        return _runner(*example_model(Path(attrs["graph"]), inputs))
    node = _node_for(op, inputs, attrs)
    if node is None:
        return None
    graph = helper.make_graph(
        [helper.make_node(node.op, [*node.feeds, *node.constants], node.outputs, **node.attrs)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in node.feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.outputs if name],
        [numpy_helper.from_array(value, name) for name, value in node.constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return _runner(model, node.feeds)


if __name__ == "__main__":
    serve(onnxruntime.__version__, prepare)
