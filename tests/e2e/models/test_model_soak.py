"""Overloads a server of models while they are rolled out. OPSERVE_SOAK_SECONDS lengthens it."""

import collections
import functools
import itertools
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from graphs import graph_request, on_a_stream, run_version
from harness import IS_SANITIZED, Client, Server, wait_for
from repositories import WORDS, Encoder, publish, text

SECONDS = float(os.environ.get("OPSERVE_SOAK_SECONDS", "6"))
MIB = 1 << 20
BUDGET = 256 * MIB
LENGTHS = [1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 600]
TEXTS = [text(np.random.default_rng(n), n) for n in LENGTHS + list(range(4, 24))]
ENCODERS = [Encoder(seed) for seed in range(3)]  # Versions take them in turn.
OVERLOADED = "RESOURCE_EXHAUSTED"


@functools.cache
def reference(encoder, index):
    return ENCODERS[encoder].reference(**TEXTS[index])


def check(index, outputs, stats):
    expected = reference(stats.graph_version % len(ENCODERS), index)
    assert outputs[0].shape == expected.shape
    assert np.linalg.norm(outputs[0] - expected) <= 1e-4 * np.linalg.norm(expected)
    return "OK in a group" if stats.calls_in_group > 1 else "OK"


def single(client, rng):
    index = rng.integers(len(TEXTS))
    try:
        yield check(index, *run_version(client, "m", 0, **TEXTS[index]))
    except grpc.RpcError as error:
        yield outcome_of(error.code().name, error.details())


def outcome_of(code, message):
    """Only a full queue excuses a refusal."""
    return code if code != OVERLOADED or "overloaded" in message else message


def burst(client, rng, count=100, disturb=lambda parts: []):
    indices = rng.integers(len(TEXTS), size=count)
    parts = [{"id": i, "graph_call": graph_request("m", **TEXTS[k])} for i, k in enumerate(indices)]
    answers = on_a_stream(client, parts, disturb(parts))
    assert len(answers) == count
    for call, answer in answers.items():
        if answer.code == "OK":
            yield check(indices[call], answer.outputs, answer.stats)
        else:
            yield outcome_of(answer.code, answer.message)


def impatient(client, rng):
    def disturb(parts):
        for part in parts[::3]:
            part["timeout_ms"] = rng.integers(1, 5)
        return [{"id": part["id"], "cancel": True} for part in parts[1::3]]

    return burst(client, rng, 18, disturb)


def mistaken(client, rng):
    def disturb(parts):
        parts[0]["graph_call"] = graph_request("m", ids=np.int64([1, WORDS]), gain=np.float32(1))
        return []

    return burst(client, rng, 4, disturb)


def leaving(client, rng):
    call = client.run_graph(graph_request("m", **TEXTS[rng.integers(len(TEXTS))]))
    time.sleep(rng.uniform(0, 0.01))
    call.cancel()
    yield "CANCELLED"


USUAL = {"OK", "OK in a group", OVERLOADED}
ALLOWED = {
    single: USUAL,
    burst: USUAL,
    impatient: USUAL | {"CANCELLED", "DEADLINE_EXCEEDED"},
    mistaken: USUAL | {"INVALID_ARGUMENT"},
    leaving: {"CANCELLED"},
}


def keep_calling(behaviour, address, seed, end):
    rng, seen = np.random.default_rng(seed), collections.Counter()
    with Client(address) as client:
        while time.monotonic() < end:
            for outcome in behaviour(client, rng):
                assert outcome in ALLOWED[behaviour]
                seen[outcome] += 1
    return seen


def keep_rolling_out(server, repository, end):
    """Every third version is rolled back."""
    seen = collections.Counter()
    for version in itertools.count(2):
        publish(repository, "m", version, ENCODERS[version % len(ENCODERS)].model)
        assert server.reload(), server.log[-2000:]
        seen["rollouts"] += 1
        time.sleep(0.3)
        if version % 3 == 0:
            shutil.rmtree(repository / "m" / str(version))
            assert server.reload(), server.log[-2000:]
        shutil.rmtree(repository / "m" / str(version - 3), ignore_errors=True)
        if time.monotonic() >= end:
            return seen


def resident_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024


@pytest.mark.timeout(SECONDS + 300)
def test_model_soak(tmp_path):
    publish(tmp_path, "m", 1, ENCODERS[1].model)
    behaviours = [single] * 4 + [burst, burst, impatient, mistaken, leaving]
    flags = ["--model-repository", tmp_path, f"--memory-limit={BUDGET}", "--max-queued=48"]
    with (
        Server(*flags, "--threads=2", metrics=True) as server,
        ThreadPoolExecutor(len(behaviours) + 1) as pool,
    ):
        loaded = server.metrics()["opserve_memory_used_bytes"]
        end = time.monotonic() + SECONDS
        players = [
            pool.submit(keep_calling, b, server.address, seed, end)
            for seed, b in enumerate(behaviours)
        ]
        players.append(pool.submit(keep_rolling_out, server, tmp_path, end))
        resident = []
        while time.monotonic() < end:
            resident.append(resident_bytes(server))
            time.sleep(0.25)
        seen = sum((player.result() for player in players), collections.Counter())
        quarters = [int(np.median(part)) for part in np.array_split(resident, 4)]
        print(dict(sorted(seen.items())))
        print("RSS in MiB by quarter:", [q // MIB for q in quarters], "peak:", max(resident) // MIB)

        wait_for(lambda: server.metrics()["opserve_open_rpcs"] == 0, "the last RPC to close")
        assert server.reload()  # It drops the plans.
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == loaded, "one model")
        assert seen["OK in a group"] > 0
        if SECONDS >= 120:  # A short run is still warming up, and may be lucky.
            assert min(seen[each] for each in set().union(*ALLOWED.values())) > 0
        if SECONDS >= 120 and not IS_SANITIZED:  # Sanitizers hold freed memory back.
            assert max(quarters[2:]) <= 1.1 * quarters[1]
            wait_for(lambda: resident_bytes(server) < 0.9 * quarters[3], "RSS to fall", seconds=90)
            print("RSS in MiB when idle:", resident_bytes(server) // MIB)
