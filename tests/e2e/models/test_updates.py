"""Calls that replace a resident tensor which they read."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from graphs import get, graph, graph_request, ints, node, put, tensors
from harness import FAULTS, Client, Server, attr, pb, wait_for

Code = grpc.StatusCode


def append_by_operator(client, name, row):
    inputs = tensors({"x0": name, "x1": row, "concat_dim": ints(0)})
    list(client.run_op(pb.RunOpRequest(op_type="ConcatV2", inputs=inputs, keep=kept(y=name))))


def append_on_a_stream(client, name, row):
    inputs = tensors({"x0": name, "x1": row, "concat_dim": ints(0)})
    call = pb.RunOpRequest(op_type="ConcatV2", inputs=inputs, keep=kept(y=name))
    (response,) = client.run_op_stream(iter([pb.RunOpStreamRequest(parts=[{"call": call}])]))
    assert response.replies[0].status.code == 0


def append_by_graph(client, name, row):
    """It counts its calls in a second tensor."""
    nodes = [node("y", "ConcatV2", "all", "row", "axis"), node("n", "Add", "count", "one")]
    both = graph(nodes, ["y", "n"], all=name, axis=ints(0), one=ints(1))
    request = graph_request(both, row=row, count="count")
    request.keep.CopyFrom(kept(y=name, n="count"))
    list(client.run_graph(request))


def kept(**names):
    return pb.KeptOutputs(names=names)


@pytest.mark.parametrize("seed", range(3))
def test_no_concurrent_update_is_lost(seed):
    rng = np.random.default_rng(seed)
    appends = [append_by_operator, append_on_a_stream, append_by_graph]
    calls = [(rng.choice(appends), str(rng.choice(["a", "b"])), i + 1) for i in range(100)]
    with Server() as server, Client(server.address) as client:
        for name in "ab":
            put(client, name, np.zeros((20_000, 16), np.int32))
        put(client, "count", ints(0))

        def call(append, name, value):
            append(client, name, np.full((1, 16), value, np.int32))

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(call, *zip(*calls, strict=True)))
        for name in "ab":
            appended = sorted(get(client, name)[20_000:, 0])
            assert appended == [value for _, target, value in calls if target == name]
        assert get(client, "count") == sum(append is append_by_graph for append, _, _ in calls)


def faulty_update(**attrs):
    attrs = {name: attr(value) for name, value in attrs.items()}
    inputs = tensors({"x": "t"})
    return pb.RunOpRequest(op_type="Faulty", inputs=inputs, attrs=attrs, keep=kept(y="t"))


def test_an_update_that_waits_keeps_its_deadline_and_a_cancelled_one_gives_way():
    with Server("--plugin", FAULTS, metrics=True) as server, Client(server.address) as client:
        put(client, "t", np.float32([1]))
        hanging = client.run_op(faulty_update(in_kernel="hang"))
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] > 1024, "its worker")

        part = {"call": faulty_update(), "timeout_ms": 50}
        (response,) = client.run_op_stream(iter([pb.RunOpStreamRequest(parts=[part])]))
        assert response.replies[0].status.code == Code.DEADLINE_EXCEEDED.value[0]

        waiting = client.run_op(faulty_update(), timeout=60)
        hanging.cancel()
        list(waiting)
        assert get(client, "t") == 2
