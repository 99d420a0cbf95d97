"""RunGraph and InferGraph, on graphs that come with the request."""

import grpc
import numpy as np
import pytest
from arrays import assert_identical
from graphs import graph, graph_request, ints, node, run
from harness import FAULTS, Client, Server, failure, pb, tensor, wait_for

Code = grpc.StatusCode
X = np.float32([[1, -2, 3], [-4, 5, -6]])


class RandomGraph:
    """Grows a graph of matrices, and runs each node by itself as it is added."""

    def __init__(self, client, rng):
        self.client, self.rng = client, rng
        side = rng.choice([1, 6, 200])  # The last is large enough for branches to get threads.
        self.inputs = {f"x{i}": rng.normal(size=(side, side)).astype(np.float32) for i in range(2)}
        self.values = dict(self.inputs)
        self.matrices = list(self.inputs)
        self.constants, self.nodes = {}, []
        for _ in range(rng.integers(1, 25)):
            self.matrices.append(self.grow())

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = self.values[name] = value
        return name

    def add(self, op_type, *inputs, ports=(), **attrs):
        name = f"n{len(self.nodes)}"
        self.nodes.append(node(name, op_type, *inputs, **attrs))
        outputs = self.client.run(op_type, *(self.values[each] for each in inputs), **attrs)
        self.values[name] = outputs[0]
        self.values |= {f"{name}:{port}": outputs[i] for i, port in enumerate(ports)}
        return name

    def grow(self):
        pick, add, constant = self.rng.choice, self.add, self.constant
        x = str(pick(self.matrices))
        shape = self.values[x].shape
        alike = str(pick([each for each in self.matrices if self.values[each].shape == shape]))
        match self.rng.integers(8 if 0 < self.values[x].size < 1 << 17 else 2):
            case 0:
                return add(str(pick(["Tanh", "Neg", "Identity", "Sigmoid"])), x)
            case 1:
                return add(str(pick(["Add", "Mul", "Maximum"])), x, alike)
            case 2:
                return add("SoftmaxV2", x, axes=[int(pick(2))])
            case 3:
                return add("MatMulV2", x, alike, transpose_x1=True)
            case 4:
                both = add("ConcatV2", x, alike, constant(ints(0)))
                return (
                    add("Split", constant(ints(0)), both, num_split=2, ports=["y0", "y1"]) + ":y1"
                )
            case 5:
                return add("Sort", x, axis=int(pick(2)), ports=["y1", "y2"]) + ":y1"
            case 6:  # The shape is a value that a node computes.
                turned = add("Transpose", alike, constant(ints(1, 0)))
                return add("Reshape", turned, add("Shape", x))
        # The shape depends on the data.
        is_positive = add(
            "Greater", add("ReduceSum", x, constant(ints(1))), constant(np.float32(0))
        )
        rows = add("Reshape", add("Where", is_positive), constant(ints(-1)))
        return add("GatherV2", x, rows, constant(ints(0)))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_agrees_with_its_nodes_run_one_by_one(client, seed):
    rng = np.random.default_rng(seed)
    made = RandomGraph(client, rng)
    outputs = list(dict.fromkeys([made.matrices[-1], *map(str, rng.choice(list(made.values), 4))]))
    shuffled = graph(list(rng.permutation(made.nodes)), outputs, **made.constants)
    for _ in range(2):  # The second time, from the cached plan.
        for name, actual in zip(outputs, run(client, shuffled, **made.inputs), strict=True):
            expected = np.asarray(made.values[name])
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            error = np.linalg.norm(actual.astype(float) - expected)
            assert error <= 1e-4 * np.linalg.norm(expected.astype(float))


def test_a_plan_is_not_reused_for_other_values_or_attributes(client):
    for shape in [(3, 2), (6, 1), (3, 2)]:
        reshape = [node("y", "Reshape", "x", "shape")]
        assert run(client, graph(reshape), x=X, shape=ints(*shape))[0].shape == shape
        assert run(client, graph(reshape, shape=ints(*shape)), x=X)[0].shape == shape
    for slope in [0.5, 0.25]:
        (y,) = run(client, graph([node("y", "LeakyRelu", "x", negative_slope=slope)]), x=X)
        assert_identical(y, np.where(X < 0, slope * X, X))


def test_optional_inputs_may_be_skipped(client):
    (y,) = run(client, graph([node("y", "MatMulV2", "x", "w", "", "")], w=X.T), x=X)
    assert_identical(y, X @ X.T)


def test_a_long_chain_is_run_timed_and_checked_for_cycles(client):
    chain = [node(f"n{i}", "Add", f"n{i - 1}", "one") for i in range(10_000, 0, -1)]
    request = graph_request(graph(chain, ["n10000"], one=np.int32(1)), n0=np.int32(0))
    request.time_nodes = True
    times, result = client.run_graph(request)
    assert result.outputs[0].data == np.int32(10_000).tobytes()
    assert [time.name for time in times.node_times] == [each.name for each in reversed(chain)]
    assert 0 < sum(time.compute_ns for time in times.node_times) < result.stats.compute_ns

    request.graph.nodes[-1].inputs[0] = "n10000"
    details = failure(lambda: list(client.run_graph(request))).details()
    assert details.endswith(
        "cycle: n10000 -> n1 -> n2 -> n3 -> n4 -> n5 -> n6 -> n7 -> n8 -> ... -> n10000"
    )


def test_inference_takes_unknown_dims_and_gives_ranges(client):
    nodes = [node("found", "Where", "x"), node("sum", "Add", "x", "row"), node("y", "Shape", "x")]
    request = graph_request(graph(nodes, ["sum", "found"], row=X[0]))
    request.inputs.add(
        name="x",
        dtype="DT_FLOAT",
        shape=[2, -1],
        ranges=[{"min": 2, "max": 2}, {"min": 1, "max": 3}],
    )
    response = client.infer_graph(request)
    assert [(each.name, each.shape) for each in response.outputs] == [
        ("sum", [2, 3]),
        ("found", [-1, 2]),
    ]
    assert response.outputs[1].ranges[0].max == 6
    assert {each.name for each in response.node_outputs} == {"found:y", "sum:y", "y:y"}


BAD_GRAPHS = {
    'node "a": is in a cycle: a -> a': graph([node("a", "Neg", "a")]),
    'node "a": is in a cycle: a -> b -> a': graph(
        [node("a", "Neg", "b"), node("b", "Neg", "a")], ["x"]
    ),
    'node "a": input 1: "z" is no input, constant or node': graph([node("a", "Add", "x", "z")]),
    'node "x": the name is already': graph([node("x", "Neg", "x")]),
    'node "a": the name is already': graph([node("a", "Neg", "x")] * 2),
    'tensor "x": the name is already': graph([node("a", "Neg", "x")], x=X),
    'node "": a name must have 1 to 4096 bytes': graph([node("", "Neg", "x")], ["x"]),
    "cannot have a colon": graph([node("a:y", "Neg", "x")]),
    'node "a" has no output "z"; it has a:y': graph([node("a", "Neg", "x")], ["a:z"]),
    '"a:" is no input': graph([node("a", "Neg", "x")], ["a:"]),
    'outputs: "z" is no input': graph([], ["z"]),
    'output "x" is repeated': graph([], ["x", "x"]),
    "the graph has 0 outputs": graph([], []),
    'node "a": Neg: 2 inputs do not fit its ports: x': graph([node("a", "Neg", "x", "x")]),
    'node "a": Add: input "x1" is missing': graph([node("a", "Add", "", "x")]),
    'node "b": Acos: input "x": dtype bool': graph(
        [node("a", "IsNan", "x"), node("b", "Acos", "a")]
    ),
    'node "unused": Add: cannot broadcast': graph([node("unused", "Add", "x", "w")], ["x"], w=X.T),
    'node "a": Neg: unknown attribute "axis"': graph([node("a", "Neg", "x", axis=1)]),
    'constant "w": ': pb.Graph(outputs=["x"], constants=[{"name": "w", "dtype": "DT_FLOAT"}]),
    "16385 nodes are above the limit": graph([node(f"n{i}", "Neg", "x") for i in range(16385)]),
    "limit of 65536 outputs": graph(
        [node(f"n{i}", "Unpack", "w", num=4000) for i in range(17)], w=np.zeros(4000)
    ),
    'input "x" is float32[2,3], but the graph takes float32[?,4]': pb.Graph(
        outputs=["x"], inputs=[{"name": "x", "dtype": "DT_FLOAT", "shape": [-1, 4]}]
    ),
    'unknown input "x"; the graph\'s inputs are z': pb.Graph(
        outputs=["z"], inputs=[{"name": "z", "dtype": "DT_FLOAT"}]
    ),
}


@pytest.mark.parametrize("message", BAD_GRAPHS)
def test_a_bad_graph_is_refused(client, message):
    error = failure(lambda: run(client, BAD_GRAPHS[message], x=X))
    assert error.code() == Code.INVALID_ARGUMENT
    assert message in error.details()


def test_unknown_operators_and_graphs_are_not_found(client):
    for source, message in [(graph([node("a", "Acoss", "x")]), 'node "a": '), ("g", "--graphs")]:
        error = failure(lambda source=source: run(client, source, x=X))
        assert error.code() == Code.NOT_FOUND
        assert message in error.details()


@pytest.fixture(scope="module")
def with_plugin():
    flags = ["--plugin", FAULTS, "--threads=2", "--plugin-workers=2", "--memory-limit=64MiB"]
    with Server(*flags, metrics=True) as server, Client(server.address) as client:
        yield client
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == 0, "an empty budget")


def test_more_plugin_branches_than_workers(with_plugin):
    x = np.arange(100_000, dtype=np.float32)
    branches = [node(f"n{i}", "Faulty", "x") for i in range(6)]
    nodes = [*branches, node("sum", "AddN", *(each.name for each in branches))]
    nodes += [node("big", "MaskedSelect", "sum", "mask"), node("y", "TimesRank", "big")]
    assert_identical(run(with_plugin, graph(nodes, mask=x > 7), x=x)[0], 12 * x[8:])


def test_a_wide_graph_of_plugins_does_not_begin_all_at_once(with_plugin):
    """That would fill the plugin's queue, and the memory."""
    x = np.ones(1 << 14, np.float32)
    nodes = [node(f"a{i}", "Faulty", "x") for i in range(1100)]
    nodes += [node(f"b{i}", "ReduceSum", f"a{i}", "axis") for i in range(1100)]
    nodes += [node("y", "AddN", *(f"b{i}" for i in range(1100)))]
    assert run(with_plugin, graph(nodes, axis=ints(0)), x=x)[0] == 2 * x.size * 1100


def test_a_plugin_without_a_shape_function_takes_declared_outputs(with_plugin):
    counter = node("counted", "Shapeless", "x")
    counter.outputs.add(dtype="DT_UINT8", shape=[4])
    (y,) = run(with_plugin, graph([counter, node("y", "Add", "counted", "counted")]), x=X)
    assert_identical(y, np.uint8([0, 2, 4, 6]))


@pytest.mark.parametrize(
    ("failing", "code"),
    [
        (node("bad", "Faulty", "a", in_kernel="abort"), Code.INTERNAL),
        (node("bad", "GatherV2", "a", "seven", "zero"), Code.INVALID_ARGUMENT),
        (node("bad", "BroadcastTo", "a", "huge"), Code.RESOURCE_EXHAUSTED),
    ],
)
def test_a_node_that_fails_as_it_runs_is_named(with_plugin, failing, code):
    nodes = [node("a", "Faulty", "x"), node("b", "Neg", "a"), failing]
    constants = {"seven": ints(7), "zero": ints(0), "huge": ints(1 << 30, 2, 3)}
    error = failure(lambda: run(with_plugin, graph(nodes, ["b", "bad"], **constants), x=X))
    assert error.code() == code
    assert error.details().startswith(f'node "bad": {failing.op_type}: ')


def test_reshapes_take_no_memory(with_plugin):
    x = np.arange(10 << 20, dtype=np.float32)  # Two of these would not fit.
    nodes = [node("a", "Reshape", "x", "shape"), node("b", "Unsqueeze", "a", axes=[0])]
    request = pb.RunGraphRequest(graph=graph(nodes, shape=ints(2, -1)), inputs=[tensor(x, "x")])
    assert next(with_plugin.run_graph(request)).outputs[0].shape == [1, 2, 5 << 20]
