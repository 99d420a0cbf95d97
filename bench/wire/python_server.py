"""What one would write in place of opserve: grpcio around ONNX Runtime, serving Acos by RunOp."""

# The peers and the generated messages exist only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import op_service_pb2 as pb
from acos_session import acos_session

CHUNK_BYTES = 2 << 20


class OpService:
    def __init__(self) -> None:
        self._session = acos_session()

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
