"""As opserve-bench-load, through the Python client: one Acos call at a time."""

import argparse
import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
import opserve

WARM_UP_SECONDS = 0.15


async def drive(call: Callable[[], Awaitable[Any]], seconds: float) -> list[float]:
    ends = [time.perf_counter()]
    while ends[-1] < ends[0] + seconds:
        await call()
        ends.append(time.perf_counter())
    return list(np.diff(ends))


async def measure(address: str, rpc: str, size: int, seconds: float) -> None:
    x = np.random.default_rng(1).uniform(-1, 1, size // 4).astype(np.float32)
    async with opserve.AsyncClient(address) as awaited:
        with opserve.Client(address) as blocking:

            async def call() -> Any:
                return blocking.run("Acos", x) if rpc == "python" else await awaited.run("Acos", x)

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
    parser.add_argument("--rpc", choices=["python", "python-asyncio"], required=True)
    parser.add_argument("--bytes", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--workload", choices=["acos"])
    parser.add_argument("--in-flight", choices=["1"])
    arguments = parser.parse_args()
    asyncio.run(measure(arguments.address, arguments.rpc, arguments.bytes, arguments.seconds))


if __name__ == "__main__":
    main()
