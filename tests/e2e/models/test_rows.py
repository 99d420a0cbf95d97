"""Appending and replacing rows of a resident tensor."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from graphs import get, graph, node, put, run
from harness import Client, Server, assemble, failure, pb, tensor, wait_for

Code = grpc.StatusCode
X = np.int32([[1, 2], [3, 4]])


@pytest.fixture(scope="module")
def server():
    with Server("--memory-limit=64MiB", metrics=True) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected
        for each in connected.list_tensors(pb.ListTensorsRequest()).tensors:
            connected.delete_tensor(pb.DeleteTensorRequest(name=each.description.name))
    wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == 0, "an empty budget")


def put_rows(client, name, rows, first_row=None, **fields):
    rows = pb.Tensor(name=name, resident=rows) if isinstance(rows, str) else tensor(rows, name)
    return client.put_rows(iter([pb.PutTensorRequest(tensor=rows, first_row=first_row, **fields)]))


def alias(client, name, other):
    client.put_tensor(iter([pb.PutTensorRequest(tensor={"name": name, "resident": other})]))


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_agree_with_numpy_and_leave_aliases_alone(client, seed):
    rng = np.random.default_rng(seed)
    arrays = {"t": np.zeros((0, 3), np.int16)}
    put(client, "t", arrays["t"])
    for _ in range(120):
        name, other = rng.choice([*arrays, "t", "t"]), rng.choice(["a", "b"])
        array, action = arrays[name], rng.integers(6)
        rows = rng.integers(1 << 15, size=(rng.integers(5), 3), dtype=np.int16)
        if action == 0:
            alias(client, other, name)
            arrays[other] = array
        elif action == 1 and other in arrays:
            client.delete_tensor(pb.DeleteTensorRequest(name=other))
            del arrays[other]
        elif action == 2 or len(rows) > len(array):
            arrays[name] = np.concatenate([array, rows])
            assert tuple(put_rows(client, name, rows).description.shape) == arrays[name].shape
        else:
            first = rng.integers(len(array) - len(rows) + 1)
            put_rows(client, name, rows, first)
            arrays[name] = np.concatenate([array[:first], rows, array[first + len(rows) :]])
        for name, expected in arrays.items():
            np.testing.assert_array_equal(get(client, name), expected, strict=True)


def test_readers_see_whole_changes_and_no_writer_loses_one(client):
    writers, block, steps = 3, (8, 512), 40
    put(client, "t", np.zeros((writers * block[0], block[1]), np.int32))
    done = threading.Event()

    def write(writer):
        for step in range(1, steps + 1):
            put_rows(client, "t", np.full(block, step, np.int32), writer * block[0])
            if step % 4 == 0:
                put_rows(client, "t", np.full(block, writer * steps + step, np.int32))

    def blocks_of(array):
        blocks = array.reshape(-1, np.prod(block))
        assert (blocks == blocks[:, :1]).all()
        return blocks[:, 0]

    def read(fetch):
        earlier = np.zeros(writers)
        while not done.is_set():
            now = blocks_of(fetch())
            assert (now[: len(earlier)] >= earlier).all()
            earlier = now

    with ThreadPoolExecutor(writers + 2) as threads:
        same = graph([node("y", "Abs", "x")])
        fetches = [lambda: get(client, "t"), lambda: run(client, same, x="t")[0]]
        readers = [threads.submit(read, fetch) for fetch in fetches]
        try:
            list(threads.map(write, range(writers)))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    blocks = blocks_of(get(client, "t"))
    assert list(blocks[:writers]) == [steps] * writers
    assert sorted(blocks[writers:]) == list(range(4, writers * steps + 1, 4))


def test_a_download_that_has_begun_sees_no_change(client):
    array = np.zeros((3, 900_000), np.int32)
    put(client, "t", array[:0])
    for row in array:
        put_rows(client, "t", row[None])
    download = client.get_tensor(pb.GetTensorRequest(name="t"))
    first = next(download)
    put_rows(client, "t", array[:1] + 1, 2)
    assert np.array_equal(assemble([first, *download])[0], array)
    assert np.array_equal(get(client, "t")[:, -1], [0, 0, 1])


def test_rows_may_be_the_tensor_itself(client):
    put(client, "t", X, expires_in_ms=3_600_000)
    put_rows(client, "t", "t", 0)
    assert put_rows(client, "t", "t").expires_in_ms > 0
    assert np.array_equal(get(client, "t"), [*X, *X])


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        (np.float32(X), {}, "only their first dims may differ"),
        (X[0], {}, "only their first dims may differ"),
        (X[0, 0], {}, "only their first dims may differ"),
        (X[:, :1], {"first_row": 0}, "only their first dims may differ"),
        (X, {"first_row": 1}, "it has 2 rows, too few to replace 2 from row 1"),
        (X, {"first_row": 2**64 - 1}, "too few to replace"),
        (X, {"expires_in_ms": 5}, "`expires_in_ms` for PutTensor"),
    ],
)
def test_rows_that_do_not_fit_change_nothing(client, rows, fields, message):
    put(client, "t", X)
    error = failure(lambda: put_rows(client, "t", rows, **fields))
    assert error.code() == Code.INVALID_ARGUMENT
    assert message in error.details()
    assert np.array_equal(get(client, "t"), X)


def test_the_tensor_must_exist_and_have_rows(client):
    assert failure(lambda: put_rows(client, "t", X)).code() == Code.FAILED_PRECONDITION
    assert "only for PutRows" in failure(lambda: put(client, "t", X, first_row=0)).details()
    put(client, "t", X[0, 0])
    assert "it is a scalar" in failure(lambda: put_rows(client, "t", X)).details()


def test_appending_stops_at_the_budget(client):
    row, counts = np.ones((1, 3 << 20), np.uint8), []
    put(client, "t", row)

    def fill():
        while True:
            counts.append(put_rows(client, "t", row).description.shape[0])

    assert failure(fill).code() == Code.RESOURCE_EXHAUSTED
    assert put_rows(client, "t", row[:0]).description.shape[0] == counts[-1] >= 8


def test_the_cli_appends_and_replaces(server, client, cli):
    put(client, "t", np.float32(X))
    for arguments in (["[[5.0,6.0]]", "--append"], ["[[7.0,8.0]]", "--first-row=0"]):
        ran = cli("put", "t", *arguments, "--server", server.address)
        assert ran.returncode == 0, ran.stderr
    assert np.array_equal(get(client, "t"), [[7, 8], [3, 4], [5, 6]])
    for wrong in (["--append", "--first-row=0"], ["--first-row=-1"]):
        assert cli("put", "t", "[[0.0,0.0]]", *wrong, "--server", server.address).returncode != 0
