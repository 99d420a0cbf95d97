"""As opserve-bench-load, through the Python client: one Acos call at a time."""

# The generated messages exist only in the benchmark's environment.
# mypy: disable-error-code="import-not-found"

import argparse
import asyncio
import functools
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np
import op_service_pb2 as pb
import opserve

CHUNK_BYTES = 2 << 20
WARM_UP_SECONDS = 0.15


async def drive(call: Callable[[], Awaitable[Any]], seconds: float) -> list[float]:
    ends = [time.perf_counter()]
    while ends[-1] < ends[0] + seconds:
        await call()
        ends.append(time.perf_counter())
    return list(np.diff(ends))


def bare_call(channel: grpc.Channel, x: Any) -> Callable[[], Any]:
    """What grpcio alone costs: the messages are made once, and the answers dropped."""
    tensor = {"dtype": "DT_FLOAT", "shape": x.shape, "chunked": True}
    data = x.tobytes()
    parts: list[Any] = [{"call": {"op_type": "Acos", "inputs": [tensor]}}]
    for offset in range(0, len(data), CHUNK_BYTES):
        parts.append({"chunk": {"offset": offset, "data": data[offset : offset + CHUNK_BYTES]}})
    messages = [pb.RunOpStreamRequest(parts=[part]).SerializeToString() for part in parts]
    method: Any = channel.stream_stream("/opserve.v1.OpService/RunOpStream")

    def call() -> None:
        if sum(map(len, method(iter(messages)))) < len(data):
            raise RuntimeError("the answer is too short")

    return call


async def measure(address: str, rpc: str, size: int, seconds: float) -> None:
    x = np.random.default_rng(1).uniform(-1, 1, size // 4).astype(np.float32)
    if rpc == "python-bare":
        run = bare_call(grpc.insecure_channel(address, [("grpc.enable_retries", 0)]), x)
    else:
        client = opserve.Client(address) if rpc == "python" else opserve.AsyncClient(address)
        run = functools.partial(client.run, "Acos", x)

    async def call() -> Any:
        return await run() if rpc == "python-asyncio" else run()

    if rpc != "python-bare":
        np.testing.assert_allclose(await call(), np.arccos(x), rtol=1e-4)
    await drive(call, WARM_UP_SECONDS)
    print("measuring", flush=True)
    latencies = await drive(call, seconds)
    p50, p99, most = np.percentile(latencies, [50, 99, 100], method="inverted_cdf") * 1e6
    rate = len(latencies) / sum(latencies)
    figures = {"calls": len(latencies), "rate": rate, "p50_us": p50, "p99_us": p99, "max_us": most}
    print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("--rpc", choices=["python", "python-asyncio", "python-bare"], required=True)
    parser.add_argument("--bytes", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--workload", choices=["acos"])
    parser.add_argument("--in-flight", choices=["1"])
    arguments = parser.parse_args()
    asyncio.run(measure(arguments.address, arguments.rpc, arguments.bytes, arguments.seconds))


if __name__ == "__main__":
    main()
