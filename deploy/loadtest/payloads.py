"""The requests of each scenario, as ghz's --binary-file takes them."""

import math
import random
import struct
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import encoder
from wire import delimited

PROTO = Path(__file__).resolve().parents[2] / "protos/opserve/v1/op_service.proto"
STRUCT_CODES = {"DT_FLOAT": "f", "DT_FLOAT16": "e", "DT_INT32": "i", "DT_INT64": "q"}
MEBIBYTE_OF_FLOATS = 2**18


def tensor(dtype: str, shape: Sequence[int], values: Sequence[float], name: str = "") -> str:
    """A Tensor in protobuf's text format."""
    data = struct.pack(f"<{len(values)}{STRUCT_CODES[dtype]}", *values)
    escaped = "".join(f"\\{byte:03o}" for byte in data)
    return f'{{ name: "{name}" dtype: {dtype} shape: {list(shape)} data: "{escaped}" }}'


def floats(*shape: int, dtype: str = "DT_FLOAT") -> str:
    uniform = random.Random(0).uniform
    return tensor(dtype, shape, [uniform(-1, 1) for _ in range(math.prod(shape))])


def integers(count: int, below: int) -> str:
    return tensor("DT_INT32", [count], random.Random(0).choices(range(below), k=count))


def encode(message: str, target: str, inputs: Sequence[str]) -> bytes:
    return subprocess.check_output(
        ["protoc", f"--encode=opserve.v1.{message}", f"-I{PROTO.parent}", PROTO],
        input=f"{target} inputs: [{', '.join(inputs)}]".encode(),
    )


def request(op_type: str, *inputs: str) -> bytes:
    return encode("RunOpRequest", f'op_type: "{op_type}"', inputs)


def text_request(length: int) -> bytes:
    tokens = random.Random(length).choices(range(encoder.VOCABULARY), k=length)
    rows = zip(encoder.INPUTS, (tokens, [1] * length, [0] * length), strict=True)
    inputs = [tensor("DT_INT64", [1, length], row, name) for name, row in rows]
    return encode("RunGraphRequest", f'graph_name: "{encoder.NAME}"', inputs)


def small() -> list[bytes]:
    return [request("Acos", floats(16))]


def large() -> list[bytes]:
    return [request("Acos", floats(MEBIBYTE_OF_FLOATS))]


def dynamic() -> list[bytes]:
    return [request("UniqueCust", integers(4096, below)) for below in (10, 1000, 100_000)]


def mix() -> list[bytes]:
    medium = [
        request("Add", floats(64, 64), floats(64)),
        request("Less", floats(1024), floats(1)),
        request("SoftmaxV2", floats(8, 1000)),
        request("MatrixDeterminant", floats(4, 16, 16)),
    ]
    return 8 * small() + 2 * medium + dynamic() + large()


def overload() -> list[bytes]:
    return [request("MatrixDeterminant", floats(512, 512, dtype="DT_FLOAT16"))]


def model() -> list[bytes]:
    return [text_request(length) for length in (12, 7, 31, 9, 18, 4, 64, 14, 23, 10, 45, 16)]


# ghz sends a scenario's requests in turn.
REQUESTS: dict[str, Callable[[], list[bytes]]] = {
    make.__name__: make for make in (small, large, dynamic, mix, overload, model)
}


def payload(scenario: str) -> bytes:
    return b"".join(map(delimited, REQUESTS[scenario]()))
