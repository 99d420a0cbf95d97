"""Overloads a small server with every kind of client at once. OPSERVE_SOAK_SECONDS lengthens it."""

import collections
import functools
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import CLI, Client, Server, assemble, pb, request, wait_for

SECONDS = float(os.environ.get("OPSERVE_SOAK_SECONDS", "8"))
MIB = 1 << 20
BUDGET = 32 * MIB
# Each large call needs 8 to 12 MiB, so together these ask for ten times the budget.
LARGE_CLIENTS = 32
LARGE_COUNT = MIB  # Elements in each of two inputs.
# docs/server.md: what gRPC has received and not yet handed over is outside the budget.
OVERHEAD = 64 * MIB + 2 * LARGE_CLIENTS * 2 * LARGE_COUNT * 4
EXHAUSTED = "RESOURCE_EXHAUSTED"


def operands(rng, count):
    """Differ from call to call, so that another call's bytes cannot pass for the answer."""
    return np.arange(count, dtype=np.int32), np.full(count, rng.integers(1 << 30), np.int32)


def add(client, rng, count, timeout=120):
    a, b = operands(rng, count)
    op_type = "Add" if rng.random() < 0.5 else "AddBlockCust"
    (y,) = assemble(client.run_op(request(op_type, a, b), timeout=timeout))
    assert np.array_equal(y, a + b)


@functools.cache
def large_call(variant):
    """Made once, or Python could not keep so many in flight."""
    a, b = operands(np.random.default_rng(variant), LARGE_COUNT - variant * 40_000)
    return request("Add", a, b).SerializeToString(), a + b


def large(client, rng):
    call, expected = large_call(int(rng.integers(8)))
    (y,) = assemble(client.run_op(call, timeout=120))
    assert np.array_equal(y, expected)


def slow_reader(client, rng):
    column, row = operands(rng, 1500)
    responses = client.run_op(request("Add", column.reshape(-1, 1), row), timeout=120)
    time.sleep(rng.uniform(0, 0.5))
    assert np.array_equal(assemble(responses)[0], column.reshape(-1, 1) + row)


def mixed(client, rng):
    add(client, rng, int(2 ** rng.uniform(0, 18)))


def hurried(client, rng):
    add(client, rng, int(2 ** rng.uniform(0, 19)), timeout=0.001)


def damaged(client, rng):
    whole = request("Add", *operands(rng, int(2 ** rng.uniform(1, 14)))).SerializeToString()
    list(client.run_op(whole[: rng.integers(len(whole))], timeout=120))
    pytest.fail("a truncated request succeeded")


def streamed(client, rng):
    calls = [operands(rng, int(2 ** rng.uniform(0, 15))) for _ in range(20)]
    parts = [{"id": i, "call": request("Add", *call)} for i, call in enumerate(calls)]
    responses = client.run_op_stream(iter([pb.RunOpStreamRequest(parts=parts)]), timeout=120)
    replies = [reply for response in responses for reply in response.replies]
    assert sorted(reply.id for reply in replies) == list(range(len(calls)))
    for reply in replies:
        if reply.status.code != grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]:
            assert np.array_equal(assemble([reply.response])[0], sum(calls[reply.id]))


ALLOWED = {
    large: {"OK", EXHAUSTED},
    slow_reader: {"OK", EXHAUSTED},
    mixed: {"OK", EXHAUSTED},
    hurried: {"OK", EXHAUSTED, "DEADLINE_EXCEEDED"},
    damaged: {"INVALID_ARGUMENT", EXHAUSTED},
    streamed: {"OK"},
}


def keep_calling(behaviour, address, seed, end):
    rng, seen = np.random.default_rng(seed), collections.Counter()
    with Client(address) as client:
        while time.monotonic() < end:
            try:
                behaviour(client, rng)
                status, details = "OK", ""
            except grpc.RpcError as error:
                status, details = error.code().name, error.details()
            assert status in ALLOWED[behaviour], details
            seen[behaviour.__name__, status] += 1
    return seen


def keep_killing_clients(address, folder, end):
    np.save(folder / "x.npy", np.zeros(2 * MIB, np.float32))
    command = [CLI, "run", "Acos", f"x=@{folder}/x.npy", "--server", address]
    rng, seen = np.random.default_rng(0), collections.Counter()
    while time.monotonic() < end:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as cli:
            time.sleep(rng.uniform(0.01, 0.15))
            cli.kill()
        seen["cli", "killed" if cli.returncode < 0 else "ended first"] += 1
    return seen


def resident_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024


@pytest.mark.timeout(SECONDS + 300)
def test_soak(tmp_path):
    behaviours = [large] * LARGE_CLIENTS + [
        slow_reader,
        mixed,
        mixed,
        hurried,
        hurried,
        damaged,
        streamed,
    ]
    with (
        Server(f"--memory-limit={BUDGET}", metrics=True) as server,
        ThreadPoolExecutor(len(behaviours) + 1) as pool,
    ):
        end = time.monotonic() + SECONDS
        players = [
            pool.submit(keep_calling, b, server.address, seed, end)
            for seed, b in enumerate(behaviours)
        ]
        players.append(pool.submit(keep_killing_clients, server.address, tmp_path, end))
        resident = []
        while time.monotonic() < end:
            resident.append(resident_bytes(server))
            time.sleep(0.25)
        seen = sum((player.result() for player in players), collections.Counter())

        wait_for(lambda: server.metrics()["opserve_open_rpcs"] == 0, "the last RPC to close")
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == 0, "an empty budget")
        assert server.metrics()["opserve_memory_peak_bytes"] <= BUDGET
        is_sanitized = b"__asan_init" in Path(server.process.args[0]).read_bytes()

    quarters = [int(np.median(part)) for part in np.array_split(resident, 4)]
    print(dict(sorted(seen.items())))
    print("RSS in MiB by quarter:", [q // MIB for q in quarters], "peak:", max(resident) // MIB)
    assert seen["large", "OK"] > 0
    assert seen["damaged", "INVALID_ARGUMENT"] > 0
    if not is_sanitized:  # AddressSanitizer holds freed memory back.
        assert max(resident) <= BUDGET + OVERHEAD
    if SECONDS >= 120:  # A short run is still warming up, and may be lucky.
        assert seen["large", EXHAUSTED] > 0
        assert is_sanitized or quarters[3] <= 1.1 * max(quarters[:2])
