"""A number without a dtype loses no more than it must, in Python and in the CLI."""

import json

import ml_dtypes
import numpy as np
import opserve
import pytest
from harness import Server
from python_clients import CLIENTS

BOXES, SCORES = [[0, 0, 1, 3], [0, 2, 1, 5]], [0.9, 0.8]  # Their overlap is 0.2.
VANISHING = [("float16", 1e-8), ("bfloat16", 1e-45), ("float32", -1e-50), ("complex64", 1e-50j)]


@pytest.fixture(params=CLIENTS)
def python(request, server):
    with request.param(server.address) as connected:
        yield connected


@pytest.fixture(params=["--local", "--server"])
def command(request, cli, server):
    where = "--local" if request.param == "--local" else f"--server={server.address}"
    return lambda *arguments: cli(where, "--json", *arguments)


def data_of(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)["outputs"][0]["data"]


def test_thresholds_are_not_rounded_to_the_dtype_of_the_boxes(python):
    boxes, scores = np.float16(BOXES), np.float16(SCORES)
    for given in (boxes, python.put("boxes", boxes, expires_in=60)):
        assert python.run("NonMaxSuppressionV3", given, scores, 2, 0.2, 0.0).tolist() == [0, 1]
    python.delete("boxes")
    assert python.run("NonMaxSuppressionV3", boxes, SCORES, 2, 0.2, 1e-9).tolist() == [0, 1]
    assert python.run("NonMaxSuppressionV3", boxes, scores, 2, 0.2, 0.7997).tolist() == [0, 1]


def test_nor_are_they_in_the_cli(command):
    for scores in (f"{SCORES}:float16", SCORES):
        finished = command("run", "NonMaxSuppressionV3", f"{BOXES}:float16", scores, 2, 0.2, 1e-9)
        assert data_of(finished) == [0, 1]


def test_a_literal_is_rounded_where_dtypes_must_agree(python, command):
    clipped = python.run("ClipByValue", np.float16([0, 1]), 0.1, 0.7)
    assert (clipped.dtype, clipped.tolist()) == (np.float16, np.float16([0.1, 0.7]).tolist())
    assert data_of(command("run", "ClipByValue", "[0,1]:float16", 0.1, 0.7)) == [0.1, 0.7]
    assert python.run("MatMulV2", [[2.0]], [[3]], [1]).tolist() == [[7]]


@pytest.mark.parametrize(("dtype", "number"), VANISHING)
def test_a_literal_that_would_vanish_is_refused(python, dtype, number):
    x = np.array([1000], getattr(ml_dtypes, dtype, dtype))
    for literal in (number, [1, number]):
        with pytest.raises(opserve.InvalidArgumentError, match=f'"x2": .* does not fit {dtype}'):
            python.run("Mul", x, literal)
    assert python.run("Mul", x, 0.0) == 0


@pytest.mark.parametrize(("dtype", "number"), VANISHING)
def test_the_cli_refuses_it_too(command, dtype, number):
    for literal in (f"x2={number}", f"x2=[1,{number}]:{dtype}"):
        assert "does not fit" in command("run", "Mul", f"x1=[1000]:{dtype}", literal).stderr


def test_a_converted_file_may_lose_only_what_is_negligible(command, tmp_path):
    np.save(tmp_path / "stray.npy", np.float32([1, 1e-9]))
    np.save(tmp_path / "small.npy", np.float32([1e-8, 1e-9]))
    assert data_of(command("run", "Identity", f"@{tmp_path}/stray.npy:float16")) == [1, 0]
    assert "would be 0" in command("run", "Identity", f"@{tmp_path}/small.npy:float16").stderr


@pytest.mark.parametrize("number", [1e-50, 1e50])
def test_a_float_attribute_must_fit(python, command, number):
    with pytest.raises(opserve.InvalidArgumentError, match="does not fit float32"):
        python.run("Exp", [1.0], scale=number)
    assert "does not fit float32" in command("run", "Exp", "[1]", f"--attr=scale={number}").stderr


def test_large_integers_stay_exact(python):
    large = [2**63, 2**63 + 1, 1]
    unique = python.run("Unique", large).y
    assert (unique.dtype, unique.tolist()) == (np.uint64, large)
    assert python.run("Add", 1, [2**63]).tolist() == [2**63 + 1]
    assert python.get(python.put("large", large)).tolist() == large
    python.delete("large")
    graph = opserve.Graph([opserve.Node("y", "Identity", ["x"])], ["y"])
    assert python.run_graph(graph, x=large).tolist() == large
    with pytest.raises(opserve.InvalidArgumentError, match="no 64-bit dtype holds"):
        python.run("Unique", [2**63 + 1, -1])
    assert python.run("Add", np.float32(0), [2**63 + 1, -1]).tolist() == [2**63, -1]


def write_graph(path, node, inputs=()):
    graph = {"inputs": inputs, "nodes": [{"name": "y", **node}], "outputs": ["y"]}
    path.write_text(json.dumps({"format_version": 1, "graph": graph}))
    return path


def test_a_graph_declares_the_dtype_of_a_literal(cli, tmp_path):
    inputs = [{"name": name, "dtype": "DT_FLOAT16", "shape": [1]} for name in "ab"]
    write_graph(tmp_path / "mul.json", {"op_type": "Mul", "inputs": ["a", "b"]}, inputs)
    with Server("--graphs", tmp_path) as server, opserve.Client(server.address) as client:
        assert client.run_graph("mul", [1000], [0.5]) == np.float16(500)
        with pytest.raises(opserve.InvalidArgumentError, match="does not fit float16"):
            client.run_graph("mul", a=[1000], b=[1e-8])
        refused = cli("--server", server.address, "run-graph", "mul", "[1000]", "[1e-8]")
        assert "does not fit float16" in refused.stderr


def test_an_undeclared_input_of_a_graph_is_not_narrowed_without_need(command, tmp_path):
    node = {"op_type": "NonMaxSuppressionV3", "inputs": ["b", "s", "n", "iou", "least"]}
    inputs = [f"b={BOXES}:float16", f"s={SCORES}:float16", "n=2:int32", "iou=0.2", "least=0"]
    graph = write_graph(tmp_path / "nms.json", node)
    assert data_of(command("run-graph", graph, *inputs)) == [0, 1]
