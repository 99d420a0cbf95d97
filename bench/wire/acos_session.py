"""What the servers that opserve is compared with run."""

# The peers exist only in the benchmark's environments.
# mypy: disable-error-code="import-not-found, import-untyped"

from typing import Any

import onnxruntime
from onnx import TensorProto, helper


def acos_session() -> Any:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph([helper.make_node("Acos", ["x"], ["y"])], "acos", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    return onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
