"""What the format allows, apart from single operators."""

import time

import grpc
import numpy as np
import onnx
import opserve
import pytest
import tritonclient.grpc as triton
from arrays import assert_identical
from graphs import graph_request, run
from harness import BUILD, FAULTS, IS_SANITIZED, Client, Server, failure, pb, wait_for
from onnx import helper
from onnx.helper import make_node
from serving import (
    Case,
    assert_agree,
    assert_refused,
    by_onnx_reference,
    declare,
    make_graph,
    make_model,
    serving,
)

X = np.float32([[1, -2, 3], [-4, 5, -6]])
FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


def typed(name, dtype=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


def case_of(nodes, inputs, outputs, constants=None, **fields):
    declared = [declare(name, array, free=True) for name, array in inputs.items()]
    model = make_model(make_graph(nodes, declared, outputs, constants), **fields)
    return Case(model, {name: np.asarray(array) for name, array in inputs.items()}, str(outputs))


def branch(nodes, output):
    return make_graph(nodes, [], [typed(output)])


def loop_body(nodes, carried, outputs, **constants):
    inputs = [typed("i", INT64, []), typed("go", BOOL, []), *map(typed, carried)]
    return make_graph(nodes, inputs, [typed(outputs[0], BOOL), *map(typed, outputs[1:])], constants)


def test_if_takes_values_from_outer_graphs():
    inner = make_node(
        "If",
        ["d"],
        ["t"],
        then_branch=branch([make_node("Add", ["n", "w"], ["a"])], "a"),
        else_branch=branch([make_node("ReduceSum", ["x"], ["b"], keepdims=0)], "b"),
    )
    outer = make_node(
        "If",
        ["c"],
        ["z"],
        then_branch=branch([inner], "t"),
        else_branch=branch([make_node("Transpose", ["n"], ["e"])], "e"),
    )
    # In no workable order, and the branches differ in rank.
    nodes = [make_node("Transpose", ["z"], ["y"]), outer, make_node("Neg", ["x"], ["n"])]
    assert_agree(
        [
            case_of(nodes, {"x": X, "c": np.bool_(c), "d": np.bool_(d)}, ["y"], {"w": X[0]})
            for c in (0, 1)
            for d in (0, 1)
        ]
    )


def test_a_branch_whose_shapes_do_not_fit_fails_only_if_taken():
    choice = make_node(
        "If",
        ["c"],
        ["y"],
        then_branch=branch([make_node("Squeeze", ["x", "axis"], ["a"])], "a"),
        else_branch=branch([make_node("Neg", ["x"], ["b"])], "b"),
    )
    inputs = [declare("x", X), declare("c", True)]
    model = make_model(make_graph([choice], inputs, ["y"], {"axis": [1]}))
    with serving({"m": model}) as client:
        assert_identical(run(client, "m", x=X, c=False)[0], -X)
        assert "(Squeeze)" in failure(lambda: run(client, "m", x=X, c=True)).details()


def test_loops_carry_values_that_grow_and_stack_those_that_they_scan():
    nodes = [
        make_node("Concat", ["v", "x"], ["longer"], axis=0),
        make_node("ReduceSumSquare", ["longer"], ["sum"], keepdims=0),
        make_node("Less", ["sum", "most"], ["on"]),
        make_node("Shape", ["longer"], ["shape"]),
        make_node("Cast", ["shape"], ["dims"], to=FLOAT),
    ]
    body = loop_body(nodes, ["v"], ["on", "longer", "dims"], most=np.float32(500))
    cases = []
    for trips, inputs in [(3, ["n", "c"]), (100, ["n", "c"]), (0, ["", "c"])]:
        loop = make_node("Loop", [*inputs, "x"], ["y", "scanned"], body=body)
        fed = {"x": X, "n": np.int64(trips), "c": np.bool_(True)}
        cases.append(case_of([loop], fed, ["y", "scanned"]))
    assert_agree(cases)

    with serving({"m": cases[0].model}) as client:
        y, scanned = run(client, "m", x=X, n=np.int64(0), c=True)
    assert_identical(y, X)
    assert scanned.shape == (0, 2)


def test_a_loop_that_never_runs_gives_its_dtypes_and_dims():
    body = make_graph([make_node("Neg", ["v"], ["w"])], [typed("v")], [typed("w")])
    x = np.zeros((0, 3, 4), np.float32)
    scan = case_of([make_node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1)], {"x": x}, ["y"])

    # A growing value takes six iterations to reach the last place.
    names = [f"v{i}" for i in range(6)]
    body = make_graph(
        [make_node("Concat", ["v0", "v0"], ["grown"], axis=0)],
        [typed("i", INT64, []), typed("go", BOOL, []), *(typed(name, INT64) for name in names)],
        [typed("go", BOOL), *(typed(name, INT64) for name in ["grown", *names[:-1], "v5"])],
    )
    results = [f"r{i}" for i in range(7)]
    loop = make_node("Loop", ["n", "", *["x"] * 6], results, body=body)
    shift = case_of([loop], {"n": np.int64(0), "x": np.int64([1])}, ["r6"])
    with serving({"scan": scan.model, "shift": shift.model}) as client:
        assert_identical(run(client, "scan", x=x)[0], x)
        (stacked,) = run(client, "shift", **shift.inputs)
    assert (stacked.dtype, len(stacked)) == (np.int64, 0)


def test_loops_nest_as_deep_as_the_limit_allows():
    node = make_node("Concat", ["v0", "x"], ["w0"], axis=0)
    for depth in range(20):
        body = loop_body([node], [f"v{depth}"], ["go", f"w{depth}"])
        node = make_node("Loop", ["one", "", f"v{depth + 1}"], [f"w{depth + 1}"], body=body)
    grown = make_node("Concat", ["x", "x"], ["v20"], axis=0)
    model = make_model(make_graph([grown, node], [declare("x", X)], ["w20"], {"one": 1}))
    with serving({"m": model}) as client:
        assert_identical(run(client, "m", x=X)[0], np.concatenate([X] * 3))


def test_a_seed_within_a_loop_is_refused():
    draw = make_node("RandomUniform", [], ["drawn"], shape=[1], seed=1.0)
    loop = make_node("Loop", ["n", ""], ["y"], body=loop_body([draw], [], ["go", "drawn"]))
    assert_refused(case_of([loop], {"n": np.int64(3)}, ["y"]), '"seed" is not supported within')


def test_a_node_that_is_only_measured_is_still_checked():
    nodes = [make_node("MatMul", ["a", "b"], ["product"]), make_node("Shape", ["product"], ["y"])]
    inputs = [typed("a", shape=[2, "k"]), typed("b", shape=["k", 2])]
    with serving({"m": make_model(make_graph(nodes, inputs, ["y"]))}) as client:
        assert_identical(run(client, "m", a=X, b=X.T)[0], np.int64([2, 2]))
        assert "(MatMul)" in failure(lambda: run(client, "m", a=X, b=X[:, :2])).details()


def scan_case(a, b, **attrs):
    nodes = [make_node("Sum", ["state", "p", "q"], ["next"]), make_node("Neg", ["next"], ["out"])]
    body = make_graph(nodes, [*map(typed, ["state", "p", "q"])], [typed("next"), typed("out")])
    scan = make_node("Scan", ["s", "a", "b"], ["last", "y"], body=body, num_scan_inputs=2, **attrs)
    return case_of([scan], {"s": X[0], "a": a, "b": b}, ["last", "y"])


def test_scan_goes_along_any_axis_in_either_direction():
    turned = {"scan_input_axes": [0, -1], "scan_output_axes": [1]}
    backwards = {"scan_input_directions": [1, 0], "scan_output_directions": [1]}
    assert_agree([scan_case(X, X.T.copy(), **turned), scan_case(X, 2 * X, **backwards)])
    assert_refused(scan_case(X, np.vstack([X, X])), "(Scan)")


def test_functions_are_inlined_with_their_attributes_and_opsets():
    leaky = make_node("LeakyRelu", ["a"], ["r"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    nodes = [leaky, make_node("Clip", ["r", "", "top"], ["b"])]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    inner = helper.make_function("own", "Inner", ["a", "top"], ["b"], nodes, opsets)
    inner.attribute_proto.append(helper.make_attribute("slope", 0.5))
    twice = [
        make_node("Inner", ["a"], ["r"], domain="own"),
        make_node("Inner", ["r", "top"], ["b"], domain="own", slope=3.0),
    ]
    outer = helper.make_function("own", "Outer", ["a", "top"], ["b"], twice, opsets)
    call = make_node("Outer", ["x", "two"], ["y"], domain="own")
    constants = {"two": np.float32(2)}
    case = case_of([call], {"x": X}, ["y"], constants, domains=["own"], functions=[inner, outer])
    assert_agree([case], lambda _: [np.minimum(np.where(X < 0, 1.5 * X, X), 2)])


@pytest.mark.parametrize("dtype", [np.float16, np.float64, "bfloat16"])
def test_models_of_other_float_types(dtype):
    nodes = [make_node("MatMul", ["x", "w"], ["p"]), make_node("Relu", ["p"], ["y"])]
    case = case_of(nodes, {"x": X.astype(dtype)}, ["y"], {"w": X.T.astype(dtype)})
    assert_agree([case], lambda _: [np.maximum(X @ X.T, 0).astype(dtype)], rtol=0, atol=0)


def test_initializers_may_be_inputs_and_outputs_and_may_be_fed():
    nodes = [make_node("Neg", ["w"], ["n"]), make_node("Add", ["x", "n"], ["y"])]
    inputs = [declare("w", X), declare("x", X)]
    model = make_model(make_graph(nodes, inputs, ["y", "w", "x"], {"w": 3 * X}))
    with serving({"m": model}) as client:
        described = client.describe_graph(pb.DescribeGraphRequest(name="m")).graph
        assert [each.name for each in described.inputs] == ["x"]
        for fed in [{}, {"w": 5 * X}, {}, {"w": 7 * X}]:
            w = fed.get("w", 3 * X)
            for actual, expected in zip(run(client, "m", x=X, **fed), [X - w, w, X], strict=True):
                assert_identical(actual, expected)


def test_declared_inner_shapes_and_shared_names_of_dims_are_not_trusted():
    nodes = [
        make_node("Add", ["a", "b"], ["sum"]),
        make_node("Shape", ["sum"], ["y"]),
        make_node("Shape", ["b"], ["z"]),
    ]
    inputs = [typed(name, FLOAT, ["n", "n"]) for name in "ab"]
    graph = make_graph(nodes, inputs, [typed("y", INT64, [7]), "z"])
    graph.value_info.append(typed("sum", FLOAT, [9, 9]))
    case = Case(make_model(graph), {"a": X, "b": X[:1]})
    assert_agree([case], by_onnx_reference)
    square = Case(case.model, {"a": X[:, :2], "b": X.T @ X})
    assert_refused(square, 'the dim "n" is 2 in input "a", but 3 in "b"')


def test_a_snapshot_with_external_data_loads_and_later_changes_do_not_reach_it(tmp_path):
    weights = {"w": np.arange(3000, dtype=np.float32), "v": np.float32([1, 2])}
    model = make_model(make_graph([], [], ["w", "v"], weights))
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    saved = tmp_path / "snapshot/m.onnx"
    onnx.save(model, saved, save_as_external_data=True, location="m.data", size_threshold=0)
    for name in ("m.onnx", "m.data"):
        link = tmp_path / "snapshot" / name
        link.symlink_to(link.rename(tmp_path / "blobs" / name.replace(".", "")))
    with Server("--model", saved) as server, Client(server.address) as client:
        (tmp_path / "blobs/mdata").write_bytes(b"")
        for actual, expected in zip(run(client, "m"), weights.values(), strict=True):
            assert_identical(actual, expected)


ODD_INPUT, ODD_OUTPUT = "onnx::Neg_0.é", "/a b/" + "y" * 300 + ":0"


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    nodes = [
        make_node("Neg", [ODD_INPUT], [ODD_OUTPUT], "a:b"),
        make_node("Abs", ["0"], ["1"], "a:b"),
    ]
    inputs = [typed(ODD_INPUT, FLOAT, ["n", 3]), typed("0", FLOAT, [3])]
    path = tmp_path_factory.mktemp("odd") / "odd.onnx"
    onnx.save(make_model(make_graph(nodes, inputs, ["1", ODD_OUTPUT])), path)
    with Server("--model", path) as server:
        yield server, path


def test_python_and_tritonclient_use_the_models_own_names(odd_names):
    server, _ = odd_names
    arrays = {ODD_INPUT: X, "0": X[0]}
    with opserve.Client(server.address) as client:
        assert_identical(np.asarray(client.run_graph("odd", **arrays)[1]), -X)
        assert_identical(np.asarray(client.run_graph("odd", X, X[0])[0]), abs(X[0]))
    with triton.InferenceServerClient(server.address) as client:
        outputs = client.get_model_metadata("odd").outputs
        assert [(each.name, each.datatype, each.shape) for each in outputs] == [
            ("1", "FP32", [3]),
            (ODD_OUTPUT, "FP32", [-1, 3]),
        ]
        inputs = [
            triton.InferInput(n, a.shape, "FP32").set_data_from_numpy(a) for n, a in arrays.items()
        ]
        assert_identical(client.infer("odd", inputs).as_numpy(ODD_OUTPUT), -X)


def test_the_command_runs_a_model_with_or_without_a_server(odd_names, cli, tmp_path):
    server, path = odd_names
    np.save(tmp_path / "x.npy", X)
    for where in (["--server", server.address, "run-graph", "odd"], ["run-graph", "--local", path]):
        words = [f"{ODD_INPUT}=@x.npy", "0=[1,2,3]", "--out", f"{ODD_OUTPUT}=y.npy"]
        result = cli(*where, *words, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert_identical(np.load(tmp_path / "y.npy"), -X)
        (tmp_path / "y.npy").unlink()
    assert "add --local" in cli("--server", server.address, "run-graph", path).stderr
    assert cli("--local", "draw", path).stdout.count("-->") == 4


@pytest.mark.skipif(IS_SANITIZED, reason="that build's importer is not optimized")
def test_a_model_of_many_nodes_is_described_inferred_and_timed(cli, tmp_path):
    names = [f"/encoder/{'layer/' * 40}{i}" for i in range(20_000)]
    nodes = [make_node("Neg", [a], [b]) for a, b in zip(["x", *names], names, strict=False)]
    path = tmp_path / "long.onnx"
    onnx.save(make_model(make_graph(nodes, [declare("x", X)], names[-1:])), path)
    with Server("--model", path) as server, opserve.Client(server.address) as client:
        assert len(client.describe_graph("long").nodes) == len(nodes)
        assert client.infer_graph("long").shape == X.shape
        result = cli("--server", server.address, "run-graph", "long", X.tolist(), "--time-nodes")
        assert result.stdout.count("\nnode ") == len(nodes), result.stderr


def test_a_node_of_another_domain_runs_a_plugin_and_a_standard_one_never_does():
    nodes = [
        make_node("Neg", ["x"], ["n"]),
        make_node("LeakyReluCust", ["n"], ["r"], domain="own", negative_slope=0.5),
        make_node("Faulty", ["r"], ["y"], domain="com.example"),
    ]
    model = case_of(nodes, {"x": X}, ["y"], domains=["own", "com.example"]).model
    crashing = case_of(
        [make_node("Faulty", ["x"], ["y"], domain="a", in_kernel="abort")], {"x": X}, ["y"]
    )
    plugins = [f"--plugin={FAULTS}", f"--plugin={BUILD}/examples/leaky_relu"]
    replacing = f"--plugin={BUILD}/examples/non_zero"
    standard = case_of([make_node("NonZero", ["x"], ["y"])], {"x": X}, ["y"]).model
    with serving({"m": model, "bad": crashing.model, "s": standard}, *plugins, replacing) as client:
        assert failure(lambda: run(client, "bad", x=X)).code() == grpc.StatusCode.INTERNAL
        assert_identical(run(client, "m", x=X)[0], 2 * np.where(X > 0, -X / 2, -X))
        assert_identical(run(client, "s", x=X)[0], np.array(np.nonzero(X)))


def test_a_deadline_stops_an_endless_loop_that_starves_nobody(tmp_path):
    body = loop_body([make_node("Neg", ["v"], ["w"])], ["v"], ["go", "w"])
    endless = case_of([make_node("Loop", ["", "", "x"], ["y"], body=body)], {"x": X}, ["y"])
    short = case_of([make_node("Neg", ["x"], ["y"])], {"x": X}, ["y"])
    for name, case in {"endless": endless, "short": short}.items():
        onnx.save(case.model, tmp_path / f"{name}.onnx")
    models = [f"--model={path}" for path in tmp_path.iterdir()]
    with Server(*models, "--threads=1", metrics=True) as server, Client(server.address) as client:
        error = failure(lambda: list(client.run_graph(graph_request("endless", x=X), timeout=0.2)))
        assert error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        running = client.run_graph(graph_request("endless", x=X))
        time.sleep(0.1)
        assert_identical(run(client, "short", x=X)[0], -X)
        running.cancel()
        wait_for(lambda: server.metrics()["opserve_pool_busy_threads"] == 0, "the loops to stop")
