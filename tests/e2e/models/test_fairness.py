"""Plans count in the budget, and no estimate of cost starves a call."""

import contextlib

import grpc
import numpy as np
import pytest
from graphs import graph, graph_request, ints, node, put, run, tensors
from harness import IS_SANITIZED, Client, Server, assemble, pb, request, wait_for


def peak_rss(server):
    with open(f"/proc/{server.process.pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


@pytest.mark.skipif(IS_SANITIZED, reason="it measures memory")
def test_small_requests_for_large_plans_stay_within_the_budget():
    def wide(index):
        nodes = [node(f"{index}/{i}", "Split", "axis", "x", num_split=4096 - i) for i in range(15)]
        nodes.append(node("slow", "BroadcastTo", "axis", "shape"))
        outputs = [each.name for each in nodes[:-1]]
        nodes.append(node("sum", "ReduceSum", "slow", "axis"))
        constants = {"axis": ints(0), "shape": ints(1 << 22)}
        return graph_request(graph(nodes, [*outputs, "sum"], **constants), x=np.zeros(0, np.int8))

    flags = ["--memory-limit=256MiB", "--threads=2"]
    with Server(*flags, metrics=True) as server, Client(server.address) as client:
        answered = 0
        for call in [client.run_graph(wide(index)) for index in range(16)]:
            with contextlib.suppress(grpc.RpcError):
                answered += bool(list(call))
            assert call.code() in (grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED)
        assert answered > 0
        assert peak_rss(server) < 450 << 20

        # What is cached gives way. The first of these may itself empty the cache halfway through.
        for _ in range(2):
            run(client, wide(0).graph, x=np.zeros(0, np.int8))
        assert server.metrics()["opserve_cached_plans"] > 0
        assert server.metrics()["opserve_memory_cached_bytes"] > 32 << 20
        nodes = [node("all", "Fill", "shape", "one"), node("y", "ReduceMax", "all", "axis")]
        constants = {"shape": ints(224 << 20), "one": np.int8(1), "axis": ints(0)}
        assert run(client, graph(nodes, **constants))[0] == 1


def test_short_calls_pass_long_ones(rng):
    """The long ones would take minutes, and look no longer than the product."""
    corners = np.arange(500_000, dtype=np.float32)[:, None] * 2 + np.float32([0, 0, 1, 1])
    scores = rng.random(len(corners), np.float32)
    settings = [np.int32(len(corners)), np.float32(0.5), np.float32(0)]
    long = request("NonMaxSuppressionV3", corners, scores, *settings)
    matrix = np.ones((512, 512), np.float32)
    with Server("--threads=2", metrics=True) as server, Client(server.address) as client:
        put(client, "table", np.ones((100_000, 384), np.float32))
        running = [client.run_op(long) for _ in range(2)]
        wait_for(lambda: server.metrics()["opserve_pool_busy_threads"] >= 2, "the long calls")

        reshape = graph([node("shape", "Shape", "x"), node("y", "Reshape", "x", "shape")])
        assert run(client, reshape, x=np.ones(6, np.float32))[0].shape == (6,)
        inputs = tensors({"x": "table", "indices": ints(7), "axis": ints(0)})
        (row,) = assemble(client.run_op(pb.RunOpRequest(op_type="GatherV2", inputs=inputs)))
        assert row.shape == (1, 384)
        assert client.run("MatMulV2", matrix, matrix)[0][0, 0] == 512

        assert not any(call.done() for call in running)
        for call in running:
            call.cancel()
