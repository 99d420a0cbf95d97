"""What one would write in place of opserve: grpcio around ONNX Runtime, serving Acos by RunOp."""

# The peers and the generated messages exist only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnxruntime
import op_service_pb2 as pb
from onnx import TensorProto, helper

CHUNK_BYTES = 2 << 20


def acos_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph([helper.make_node("Acos", ["x"], ["y"])], "acos", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


class OpService:
    def __init__(self) -> None:
        self._session = onnxruntime.InferenceSession(
            acos_model(), providers=["CPUExecutionProvider"]
        )

    def run_op(
        self, request: pb.RunOpRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.RunOpResponse]:
        if request.op_type != "Acos":
            context.abort(grpc.StatusCode.NOT_FOUND, "only Acos is served")
        (tensor,) = request.inputs
        x = np.frombuffer(tensor.data, np.float32).reshape(tensor.shape)
        (y,) = self._session.run(None, {"x": x})
        data = memoryview(y).cast("B")
        for offset in range(0, len(data), CHUNK_BYTES):
            response = pb.RunOpResponse()
            header = {"name": "y", "dtype": pb.DT_FLOAT, "shape": y.shape} if offset == 0 else {}
            chunk = bytes(data[offset : offset + CHUNK_BYTES])
            response.outputs.add(offset=offset, data=chunk, **header)
            yield response


def main() -> None:
    run_op = grpc.unary_stream_rpc_method_handler(
        OpService().run_op, pb.RunOpRequest.FromString, pb.RunOpResponse.SerializeToString
    )
    server = grpc.server(
        ThreadPoolExecutor(),
        [grpc.method_handlers_generic_handler("opserve.v1.OpService", {"RunOp": run_op})],
        options=[("grpc.max_receive_message_length", -1)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listening address=127.0.0.1:{port}", file=sys.stderr, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
