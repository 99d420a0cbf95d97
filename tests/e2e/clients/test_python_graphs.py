"""Graphs in the Python client: names, numbers, stats, large inputs and files."""

import pickle
import sys
import types

import ml_dtypes
import numpy as np
import opserve
import pytest
from harness import WIRE_DTYPES, Server
from numpy.testing import assert_array_equal
from opserve import Graph, InvalidArgumentError, Node, Resident, Spec, Tagged
from python_clients import CLIENTS

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ODD_NAMES = ["input:0", "input_0", "inputs", "keep", "timeout", "expires_in", "self", "version"]


def assert_same(got, want):
    assert_array_equal(got, want, strict=True)


@pytest.fixture(scope="module")
def graph_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    inputs = {"x": Spec("float32", [None, 3]), "by": Spec("float32", [])}
    nodes = [Node("y", "Mul", ["x", "by"]), Node("top", "TopKV2", ["y", np.int32(1)])]
    Graph(nodes, ["y", "top:indices"], inputs=inputs).save(folder / "scale.textproto")
    with Server("--graphs", folder, "--max-message-size=8MiB", metrics=True) as running:
        yield running


@pytest.fixture(params=CLIENTS)
def client(request, graph_server):
    with request.param(graph_server.address) as connected:
        yield connected


def test_inputs_and_outputs_of_any_name(client):
    inputs = {name: X + index for index, name in enumerate(ODD_NAMES)}
    graph = Graph([], ODD_NAMES)
    for outputs in (
        pickle.loads(pickle.dumps(client.run_graph(graph, inputs))),
        client.run_graph(graph, inputs=inputs, timeout=60),
        client.call_graph(graph, inputs).outputs,
    ):
        for name, value in inputs.items():
            assert_same(outputs[name], value)
    specs = client.infer_graph(graph, inputs)
    assert specs["input:0"] == specs[0] == specs[:1][0] == Spec("float32", [2, 3])
    with pytest.raises(KeyError, match="only input:0"):
        specs["input:1"]
    with pytest.raises(InvalidArgumentError, match="given twice"):
        client.run_graph(graph, inputs, version=X)
    with pytest.raises(InvalidArgumentError, match="maps names to values"):
        client.run_graph(graph, inputs=X)


def test_stats(client):
    result = client.call("TopKV2", X, 1, largest=False)
    assert list(result.outputs) == ["values", "indices"]
    assert result.stats.compute_ns > 0
    assert (result.stats.blocks, result.stats.graph_version) == (1, 0)
    stats = client.call_graph("scale", X, 2).stats
    assert (stats.calls_in_group, stats.graph_version) == (1, 1)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int32])
def test_numbers_follow_the_tensors_beside_them(client, dtype):
    nodes = [
        Node("top", "TopKV2", ["joined", 2]),
        Node("joined", "ConcatV2", ["sum", [[1], [99]], 1]),
        Node("sum", "Add", [1, "cast"]),
        Node("cast", "Cast", ["twice"], {"dst_type": dtype}),
        Node("twice", "Mul", ["x", 2]),
        Node("next", "Add", ["top:indices", 1]),
    ]
    graph = Graph(nodes, ["top", "next"])
    resident = client.put("x", X.astype(np.float64))
    for x in (X, X.astype(np.int64), resident, Resident("x")):
        top, places = client.run_graph(graph, x=x)
        assert_same(top, np.array([[5, 3], [99, 11]], dtype))
        assert_same(places, np.int32([[3, 2], [4, 3]]))
    assert client.infer_graph(graph, x=Spec("float32", [2, 9])).top == Spec(dtype, [2, 2])
    client.delete(resident)


def test_numbers_are_settled_once(client, graph_server):
    def inferences():
        return sum(n for series, n in graph_server.metrics().items() if "InferGraph" in series)

    graph = Graph(
        [Node("a", "Add", ["x", 1]), Node("b", "MatMulV2", ["a", X.T, [1, 2], None])], "b"
    )
    start = inferences()
    assert_same(client.run_graph(graph, x=X), (X + 1) @ X.T + np.float32([1, 2]))
    before = inferences()
    client.run_graph(graph, x=X[:1])
    assert start < before == inferences()
    graph.nodes[0].inputs[1] = 3
    assert_same(client.run_graph(graph, x=X), (X + 3) @ X.T + np.float32([1, 2]))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([Node("y", "Add", ["x", 1e-8])], 'node "y": .*does not fit float16'),
        ([Node("y", "Add", ["z", 1])], 'node "y": .*"z" is no input'),
        ([Node("y", "Add", ["y", 1])], "cycle"),
        ([Node("y", "Neg", ["x", 1])], 'node "y"'),
        ([Node("y", "Addd", ["x", 1])], 'node "y": .*did you mean Add'),
        ([Node("y", "scale", ["x", 1], {"version": 7})], "version"),
    ],
)
def test_a_wrong_node_is_explained(client, nodes, message):
    with pytest.raises((InvalidArgumentError, opserve.NotFoundError), match=message):
        client.run_graph(Graph(nodes, ["y"]), x=X.astype(np.float16))


@pytest.mark.parametrize("attrs", [{}, {"version": 1}])
def test_a_named_graph_as_a_node(client, attrs):
    nodes = [
        Node("s", "scale", ["x", -2], attrs),
        Node("y", "Add", ["s:y", 1]),
        Node("at", "Add", ["s:top:indices", 1]),
    ]
    y, at = client.run_graph(Graph(nodes, ["y", "at"]), x=X)
    assert_same(y, 1 - 2 * X)
    assert_same(at, np.int32([[1], [1]]))


def test_large_inputs_go_in_chunks(client):
    """They are above the server's --max-message-size."""
    x = np.arange(3 << 20, dtype=np.float32).reshape(-1, 3)
    result = client.call_graph("scale", by=2, x=x, keep={"top:indices": "places"})
    assert_same(result.outputs["y"], 2 * x)
    assert result.stats.graph_version == 1
    graph = Graph(
        [Node("y", "Add", ["x", "places"])], ["y"], constants={"places": Resident("places")}
    )
    assert_same(client.run_graph(graph, x=x.astype(np.int32)), x.astype(np.int32) + 2)
    assert client.infer_graph("scale", x, 2).y == Spec("float32", x.shape)
    with pytest.raises(opserve.NotFoundError) as raised:
        client.run_graph(opserve.Versioned("scale", 2), x, X[0, 0])
    assert raised.value.request_id
    client.delete("places")


def test_pytorch_dtypes(client, monkeypatch):
    """With a stand-in where PyTorch is not installed."""
    try:
        import torch
    except ImportError:
        torch = types.SimpleNamespace(Tensor=type("Tensor", (), {}), dtype=type("dtype", (), {}))
        for name in ("bfloat16", "float8_e5m2"):
            spelled = {"__repr__": lambda _, name=name: f"torch.{name}"}
            setattr(torch, name, type("dtype", (torch.dtype,), spelled)())
        monkeypatch.setitem(sys.modules, "torch", torch)
    want = X.astype(ml_dtypes.bfloat16)
    assert_same(client.run("Cast", X, dst_type=torch.bfloat16), want)
    graph = Graph([Node("y", "Cast", ["x"], {"dst_type": torch.bfloat16})], ["y"])
    assert_same(client.run_graph(graph, x=X), want)
    assert Spec(torch.bfloat16) == Spec("bfloat16")
    with pytest.raises(InvalidArgumentError, match="float8_e5m2 is not one of"):
        client.run("Cast", X, dst_type=torch.float8_e5m2)


def test_saved_graphs_are_served(client, tmp_path):
    weights = {f"é:{dtype}": np.arange(99).reshape(9, 11).astype(dtype).T for dtype in WIRE_DTYPES}
    tagged = {
        "q": Tagged(np.ones(99, np.int8), dtype="qint8"),
        "image": Tagged(np.ones((1, 3, 8, 8), np.uint8), format="NCHW"),
    }
    graph = Graph(
        [Node("a", "LeakyRelu", ["x"], {"negative_slope": 0.1}), Node("y", "Mul", ["a", 0.3])],
        ["y", *tagged, *weights],
        constants=weights | tagged,
        inputs={"x": Spec("float32", [opserve.DimRange(1, 4), None])},
        description='Say "é".',
    )
    for name in ("text.textproto", "other.json"):
        client.resolve_graph(graph).save(tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 4
    with Server("--graphs", tmp_path) as server, opserve.Client(server.address) as loaded:
        assert loaded.list_graphs() == {"text": 'Say "é".', "other": 'Say "é".'}
        for name in ("text", "other"):
            outputs = loaded.run_graph(name, -X)
            assert_same(outputs.y, -X * np.float32(0.1) * np.float32(0.3))
            assert (outputs.image.format, loaded.infer_graph(name).q.dtype) == ("NCHW", "qint8")
            for key, value in weights.items():
                assert_same(outputs[key], value)


@pytest.mark.parametrize(
    ("name", "operand", "message"),
    [
        ("g.onnx", X, "use one of .textproto"),
        ("g.json", 2, "resolve_graph"),
        ("g.json", "w", 'is named "w"'),
        ("g.json", Resident("w"), "no values to save"),
        ("g.json", np.broadcast_to(1j, (1 << 20) + 1), "16 MiB"),
    ],
    ids=range(5),
)
def test_what_a_server_could_not_load_is_not_saved(tmp_path, name, operand, message):
    graph = Graph([Node("y", "Add", ["x", operand])], ["y"], inputs={"x": Spec("float32")})
    with pytest.raises(InvalidArgumentError, match=message):
        graph.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_saving_again_changes_graph_and_weights_at_once(tmp_path, monkeypatch):
    def save(op_type, weight):
        nodes = [Node("y", op_type, ["x", "w"])]
        constants = {"w": np.full(100, weight, np.float32)}
        graph = Graph(nodes, ["y"], constants=constants, inputs={"x": Spec("float32")})
        graph.save(tmp_path / "g[1].json")

    def served():
        with Server("--graphs", tmp_path) as server, opserve.Client(server.address) as loaded:
            return loaded.run_graph("g[1]", np.float32(10))[0]

    def replace_only_weights(draft, path):
        if path.suffix == ".json":
            raise OSError("interrupted")
        draft.rename(path)

    save("Add", 2)
    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "replace", replace_only_weights)
        with pytest.raises(OSError, match="interrupted"):
            save("Mul", 3)
    assert served() == 10 + 2
    save("Mul", 4)
    assert served() == 10 * 4
    assert len(list(tmp_path.iterdir())) == 2


def test_the_package_has_the_products_version(cli):
    assert cli("--version").stdout.split()[-1] == opserve.__version__
