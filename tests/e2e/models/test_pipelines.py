"""Graphs whose nodes are named graphs and models, and graph calls on a stream."""

import grpc
import numpy as np
import pytest
from google.protobuf import text_format
from graphs import graph, graph_request, node, on_a_stream, run
from harness import FAULTS, Client, Server, failure, pb, request
from onnx_models.serving import load_failure
from repositories import WORDS, Encoder, publish, scaling

X = np.float32([[1, 2], [3, 4]])


def write(folder, name, *nodes):
    written = graph(nodes)
    written.inputs.add(name="x", dtype="DT_FLOAT", shape=[-1, 2])
    file = pb.GraphFile(format_version=1, graph=written)
    (folder / f"{name}.textproto").write_text(text_format.MessageToString(file))


def install(folder):
    for version in (2, 3):
        publish(folder / "models", "scale", version, scaling(version))
    (folder / "models/scale/config.pbtxt").write_text("version_policy { all {} }")
    (folder / "graphs").mkdir()
    both = [node("old", "scale", "x", version=2), node("new", "scale", "old:y")]
    write(folder / "graphs", "both", *both)
    write(folder / "graphs", "around", node("inner", "both", "x"), node("y", "Add", "inner", "x"))
    return "--model-repository", folder / "models", "--graphs", folder / "graphs"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    flags = install(folder)
    publish(folder / "models", "encoder", 1, Encoder().model)
    write(folder / "graphs", "doubled", node("a", "scale", "x"), node("y", "Faulty", "a"))
    write(folder / "graphs", "crashing", node("y", "Faulty", "x", in_kernel="abort"))
    with Server(*flags, "--plugin", FAULTS) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


def around(op_type, *inputs, **attrs):
    return graph([node("call", op_type, *(inputs or ["x"]), **attrs), node("y", "Neg", "call")])


@pytest.mark.parametrize(
    ("source", "factor"),
    [
        ("both", 6),
        ("around", 7),
        (around("scale"), -3),
        (around("scale", version=2), -2),
        (around("around"), -7),
        (around("doubled"), -6),
    ],
)
def test_a_node_may_be_a_model_or_a_graph(client, source, factor):
    for x in (X, X[:1], X[:0]):
        np.testing.assert_array_equal(run(client, source, x=x)[0], x * factor, strict=True)
        (y,) = client.infer_graph(graph_request(source, x=x)).outputs
        assert tuple(y.shape) == x.shape


def test_a_call_is_timed_as_one_node(client):
    timed = graph_request("around", x=X)
    timed.time_nodes = True
    inner, last = [time for each in client.run_graph(timed) for time in each.node_times]
    assert (inner.name, last.name) == ("inner", "y")
    assert inner.compute_ns > 0
    assert inner.start_ns + inner.compute_ns <= last.start_ns


@pytest.mark.parametrize(
    ("source", "x", "parts"),
    [
        (around("scale", version=9), X, ['"call"', "has no version 9"]),
        (around("scale", other=1), X, ['"call"', 'takes only the Int "version"']),
        (around("scale", "x", "x"), X, ['"call"', "takes 1 inputs (x), not 2"]),
        (around("scale"), np.int32(X), ['"call"', 'graph "scale"', "int32"]),
        (around("around"), X.ravel(), ['"call"', 'graph "around"', '"x"']),
        (around("crashing"), X, ['"call"', 'graph "crashing"', '"y"']),
    ],
)
def test_a_failure_names_the_node(client, source, x, parts):
    details = failure(lambda: run(client, source, x=x)).details()
    assert all(part in details for part in parts), details


def test_a_failure_inside_names_both_nodes(client):
    source = around("encoder", "ids", "gain")
    error = failure(lambda: run(client, source, ids=np.int64([WORDS]), gain=np.float32(1)))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    outer, _, inner = error.details().partition('graph "encoder"')
    assert '"call"' in outer
    assert "Gather" in inner


def test_pipelines_follow_a_rollout_and_hold_back_one_that_breaks_them(tmp_path):
    with Server(*install(tmp_path)) as server, Client(server.address) as client:

        def factors():
            return [run(client, source, x=X)[0][0, 0] for source in ("both", around("scale"))]

        assert factors() == [6, -3]
        publish(tmp_path / "models", "scale", 4, scaling(4))
        assert server.reload()
        assert factors() == [8, -4]
        (tmp_path / "models/scale/config.pbtxt").unlink()
        assert not server.reload()
        assert factors() == [8, -4]


def test_cycles_are_refused(tmp_path):
    write(tmp_path, "a", node("y", "a", "x"))
    assert "in a cycle: a -> a" in load_failure("--graphs", tmp_path)
    write(tmp_path, "a", node("y", "b", "x"))
    write(tmp_path, "b", node("y", "a", "x"))
    assert "in a cycle: a -> b -> a" in load_failure("--graphs", tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_nesting_is_limited(tmp_path, order):
    names = [f"g{i:03}" for i in range(100)][::order]
    for name, callee in zip(names, [*names[1:], "Neg"], strict=True):
        write(tmp_path, name, node("y", callee, "x"))
    assert "nest deeper than the limit" in load_failure("--graphs", tmp_path)


def chunked(call, source, x):
    """The part that begins the call, and its chunks."""
    header = graph_request(source)
    header.inputs.add(name="x", dtype="DT_FLOAT", shape=x.shape, chunked=True)
    data, size = x.tobytes(), 1 << 20
    chunks = [{"offset": at, "data": data[at : at + size]} for at in range(0, len(data), size)]
    return [{"id": call, "graph_call": header}, *({"id": call, "chunk": each} for each in chunks)]


def test_graph_calls_share_a_stream_and_come_in_chunks(client, rng):
    x = rng.standard_normal((300_000, 2), "f")
    timed = graph_request("both", x=X)
    timed.time_nodes = True
    uploads = [chunked(0, "scale", x), chunked(1, around("scale"), x), chunked(2, "none", x)]
    others = [{"id": 3, "call": request("Neg", X)}, {"id": 4, "graph_call": timed}]
    unfinished = [*chunked(5, "scale", x)[:2], {"id": 5, "cancel": True}, chunked(6, "scale", x)[0]]
    answers = on_a_stream(client, others, *zip(*uploads, strict=True), unfinished)
    codes = "OK OK NOT_FOUND OK INVALID_ARGUMENT CANCELLED INVALID_ARGUMENT"
    assert [answers[call].code for call in range(7)] == codes.split()
    assert np.array_equal(answers[0].outputs[0], x * 3)
    assert np.array_equal(answers[1].outputs[0], x * -3)
    assert answers[0].stats.graph_version == 3


def test_the_cli_sends_a_graph_an_input_above_the_message_limit(tmp_path, cli):
    x = np.arange(3 << 20, dtype="f").reshape(-1, 2)
    np.save(tmp_path / "x.npy", x)
    with Server(*install(tmp_path), "--max-message-size=8MiB") as server:
        arguments = ["scale", "x=@x.npy", "--graph-version=2", "--out", "y=y.npy"]
        ran = cli("run-graph", *arguments, "--server", server.address, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert np.array_equal(np.load(tmp_path / "y.npy"), x * 2)
