"""Tensors that stay in the server between calls."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from arrays import assert_identical
from graphs import get, graph, graph_request, node, put, run, tensors
from harness import FAULTS, Client, Server, assemble, failure, pb, wait_for

Code = grpc.StatusCode
X = np.float32([[1, -2, 3], [-4, 5, -6]])
MIB = 1 << 20


@pytest.fixture(scope="module")
def server():
    with Server(
        "--memory-limit=32MiB", "--io-timeout=2s", "--plugin", FAULTS, metrics=True
    ) as running:
        yield running


def names(client):
    return [each.description.name for each in client.list_tensors(pb.ListTensorsRequest()).tensors]


def await_empty_budget(server):
    wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == 0, "an empty budget")


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected
        for name in names(connected):
            connected.delete_tensor(pb.DeleteTensorRequest(name=name))
    await_empty_budget(server)


def op_request(op_type, keep=None, **inputs):
    return pb.RunOpRequest(op_type=op_type, inputs=tensors(inputs), keep={"names": keep})


def header(name, size):
    return pb.PutTensorRequest(
        tensor={"name": name, "dtype": "DT_UINT8", "shape": [size], "chunked": True}
    )


def chunk(offset, data):
    return pb.PutTensorRequest(chunk={"offset": offset, "data": data})


@pytest.mark.parametrize("value", [X, np.int64(7), np.zeros((0, 3), bool)], ids=str)
def test_put_list_get_and_delete(client, value):
    assert put(client, "w", value).size_bytes == value.nbytes
    assert names(client) == ["w"]
    assert_identical(get(client, "w"), np.asarray(value))
    client.delete_tensor(pb.DeleteTensorRequest(name="w"))
    for call in [
        lambda: get(client, "w"),
        lambda: client.delete_tensor(pb.DeleteTensorRequest(name="w")),
        lambda: list(client.run_op(op_request("Neg", x="w"))),
        lambda: run(client, graph([node("y", "Neg", "x")]), x="w"),
    ]:
        error = failure(call)
        assert error.code() == Code.FAILED_PRECONDITION
        assert 'no resident tensor "w"' in error.details()


def test_every_rpc_takes_a_resident_input(client):
    put(client, "w", X)
    call = op_request("Add", x1=X[0], x2="w")
    assert_identical(assemble(client.run_op(call))[0], X[0] + X)
    (answer,) = client.run_op_stream(iter([pb.RunOpStreamRequest(parts=[{"call": call}])]))
    assert_identical(assemble([answer.replies[0].response])[0], X[0] + X)
    inferred = client.infer_shape(pb.InferShapeRequest(op_type="Add", inputs=call.inputs))
    assert inferred.outputs[0].shape == [2, 3]
    assert_identical(run(client, graph([node("y", "Add", "x", "c")], c="w"), x="w")[0], 2 * X)


def test_kept_outputs_are_not_sent(client):
    (response,) = client.run_op(op_request("Sort", {"y2": "order"}, x=X))
    assert [(each.kept, len(each.data)) for each in response.outputs] == [(False, 24), (True, 0)]
    assert_identical(get(client, "order"), np.argsort(X).astype(np.int32))

    put(client, "total", X)
    request = graph_request(graph([node("sum", "Add", "x", "x")]), x="total")
    request.keep.names["sum"] = "total"
    for _ in range(3):
        list(client.run_graph(request))
    assert_identical(get(client, "total"), 8 * X)


@pytest.mark.parametrize(
    "keep", [{"y1": "a", "z": "b"}, {"y1": "a", "y2": "a"}, {"y1": "a", "y2": ""}]
)
def test_a_call_keeps_all_or_nothing(client, keep):
    error = failure(lambda: list(client.run_op(op_request("Sort", keep, x=X))))
    assert error.code() == Code.INVALID_ARGUMENT
    assert names(client) == []


def test_a_kept_output_does_not_hold_a_plugins_worker(client):
    x = np.arange(100_000, dtype=np.float32)
    for index in range(20):
        list(client.run_op(op_request("Faulty", {"y": f"y{index}"}, x=x + index), timeout=60))
    assert_identical(get(client, "y0"), 2 * x)


def test_they_count_against_the_budget(client, server):
    data = np.random.default_rng(1).bytes(20 * MIB)
    chunks = [chunk(at, data[at : at + MIB]) for at in range(0, len(data), MIB)]
    client.put_tensor(iter([header("a", len(data)), *chunks]))
    assert server.metrics()["opserve_resident_bytes"] == len(data)
    error = failure(lambda: client.put_tensor(iter([header("b", len(data)), *chunks])))
    assert error.code() == Code.RESOURCE_EXHAUSTED
    assert get(client, "a").tobytes() == data


def test_an_expired_tensor_frees_its_memory(client, server):
    assert put(client, "brief", X, expires_in_ms=50).expires_in_ms == 50
    await_empty_budget(server)
    assert failure(lambda: get(client, "brief")).code() == Code.FAILED_PRECONDITION
    put(client, "lasting", X, expires_in_ms=2**64 - 1)
    assert names(client) == ["lasting"]


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([header("w", 4), chunk(0, b"ab")], "before the tensor's last chunk"),
        ([header("w", 4), chunk(1, b"abc")], "at offset 1"),
        ([header("w", 2), chunk(0, b"ab"), chunk(2, b"c")], "awaits none"),
        ([chunk(0, b"ab")], "send one `tensor`"),
        ([header("w", 0), header("v", 0)], "send one `tensor`"),
        ([header("", 0)], "1 to 4096 bytes"),
        ([pb.PutTensorRequest(tensor={"name": "w", "dtype": "DT_FLOAT", "data": b"a"})], '"w"'),
        (
            [pb.PutTensorRequest(tensor={"name": "v", "dtype": "DT_FLOAT", "resident": "w"})],
            "no dtype",
        ),
    ],
)
def test_a_bad_upload_changes_nothing(client, messages, complaint):
    put(client, "w", X)
    error = failure(lambda: client.put_tensor(iter(messages)))
    assert error.code() == Code.INVALID_ARGUMENT
    assert complaint in error.details()
    assert names(client) == ["w"]
    assert_identical(get(client, "w"), X)


def test_a_stalled_upload_loses_its_memory(client, server):
    messages = queue.Queue()
    messages.put(header("w", 20 * MIB))
    failure(lambda: client.put_tensor(iter(messages.get, None), timeout=60))
    await_empty_budget(server)
    messages.put(None)


def test_replacing_one_does_not_disturb_calls(client):
    def use(seed):
        for value in range(10):
            put(client, "w", np.full(100_000, seed + value, np.float32))
            (y,) = run(client, graph([node("a", "Faulty", "x"), node("y", "Sub", "a", "x")]), x="w")
            assert (y == y[0]).all()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(use, [0, 100, 200, 300]))


def test_the_command(cli, server, client):
    def printed(*args):
        result = cli("--server", server.address, *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert (
        printed("put", "w", "[1,2]:int8", "--expires-in=1h")
        == "w  int8[2], 2 B, expires in 3600 s\n"
    )
    kept = printed("run", "Add", "x1=[10,20]", "--resident", "x2=w", "--keep", "y=sum")
    assert kept == "y: int8[2] is resident\n"
    assert printed("get", "sum") == "sum: int8[2]\n[11, 22]\n"
    printed("delete", "w")
    listed = json.loads(printed("tensors", "--json"))
    assert listed == {"tensors": [{"name": "sum", "dtype": "int8", "shape": [2], "size_bytes": 2}]}
    assert "no resident tensor" in cli("--server", server.address, "get", "w").stderr
    assert "leave out --local" in cli("--local", "tensors").stderr


def test_the_client_pins_a_replica_that_serves(cli, server, client):
    with Server() as stopped:
        pass
    port = server.address.rpartition(":")[2]
    for index in range(4):
        result = cli("--server", f"{stopped.address},localhost:{port}", "put", f"w{index}", "1")
        assert result.returncode == 0, result.stderr
    assert len(names(client)) == 4
