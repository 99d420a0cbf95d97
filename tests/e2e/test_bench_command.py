"""`opserve bench`: what it runs and reports, but never how fast."""

import itertools
import json
import re
import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT
from onnx import TensorProto, helper, numpy_helper

GRAPH = ROOT / "examples" / "graphs" / "embedding_search.textproto"
SEARCH = ["queries=float32[2,384]", "table=float32[20,384]"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has a model whose inputs are `ids`, of any length, and `x`, of a fixed shape."""
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"], "lookup"),
        helper.make_node("MatMul", ["rows", "weights"], ["hidden"], "first"),
        helper.make_node("MatMul", ["hidden", "weights"], ["y"], "second"),
        helper.make_node("Cos", ["x"], ["z"], 'a "name"\n'),
    ]
    inputs = [
        helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"]),
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3]),
    ]
    shapes = {"table": (2, 8), "weights": (8, 8)}
    constants = [numpy_helper.from_array(np.ones(s, "f4"), name) for name, s in shapes.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in "yz"]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, constants)
    folder = tmp_path_factory.mktemp("bench")
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    onnx.save(model, folder / "model.onnx")
    (folder / "broken.onnx").write_text("no model")
    np.save(folder / "ids.npy", np.int64([0, 1, 0]))
    return folder


@pytest.fixture
def bench(cli, folder):
    def run(*args, env=None):
        finished = cli("bench", *args, "--time=1ms", cwd=folder, env=env)
        assert (finished.returncode, finished.stderr) == (0, "")
        return finished.stdout

    return run


def parsed(text):
    return json.loads(text, parse_constant=pytest.fail)


def steps_by_type(text):
    return {row["type"]: round(row["steps"], 6) for row in parsed(text)["types"]}


def test_an_operator(bench):
    inputs = ["float32[8,4]", "float32[6,4]", "--attr", "transpose_x2=true"]
    report = parsed(bench("MatMulV2", *inputs, "--json", "--threads=1"))
    assert report["calls"] >= 3
    assert report["first_call_ms"] > 0
    latencies = report["latency_ms"]
    assert list(latencies) == ["min", "p50", "p90", "p99", "max"]
    assert list(latencies.values()) == sorted(latencies.values())
    (row,) = report["types"]
    assert (row["type"], row["steps"]) == ("MatMulV2", 1)
    assert row["gflops"] * row["ms"] * 1e6 == pytest.approx(2 * 8 * 4 * 6)


def test_a_model_is_reported_by_type_and_by_node(bench):
    text = bench("model.onnx", "ids=@ids.npy", "--json")
    assert steps_by_type(text) == {"GatherV2": 1, "PackedMatMul": 2, "Cos": 1}
    report = parsed(text)
    for rows in [report["types"], report["nodes"]]:
        times = [row["ms"] for row in rows]
        assert times == sorted(times, reverse=True)
        assert sum(row["gflops"] * row["ms"] for row in rows) * 1e6 == pytest.approx(4 * 3 * 8 * 8)
    assert {row["type"] for row in report["nodes"] if "second" in row["node"]} == {"PackedMatMul"}


def test_the_text_has_a_line_for_each_type_and_node(bench):
    # Generated integers have to be valid indices into a table of two rows.
    summary, types, nodes = bench("model.onnx", "ids=int64[50]").split("\n\n")
    assert re.fullmatch(r"\d+ calls, after a first of \S+ ms\nLatency in ms: .* p99 .*", summary)
    assert (len(types.splitlines()), len(nodes.splitlines())) == (1 + 3 + 1, 1 + 4)
    assert re.search(r"second.* \(PackedMatMul\)", nodes)


def test_a_graph_file_or_a_graph_of_a_folder(bench, tmp_path):
    shutil.copy(GRAPH, tmp_path)
    of_file = steps_by_type(bench(GRAPH, *SEARCH, "--json"))
    assert of_file["TopKV2"] == 1
    assert (
        steps_by_type(bench("embedding_search", *SEARCH, "--graphs", tmp_path, "--json")) == of_file
    )


def test_a_server_in_the_environment_is_not_used(bench, folder):
    assert "Add" in bench("Add", "1", "2", env={"OPSERVE_SERVER": f"unix:{folder}/absent"})


def test_bfloat16_runs_on_any_processor(cli, folder):
    arguments = ["model.onnx", "ids=[1]", "--precision=bfloat16", "--time=1ms", "--json"]
    finished = cli("bench", *arguments, cwd=folder)
    assert steps_by_type(finished.stdout)["PackedMatMul"] == 2
    assert not finished.stderr or "lacks bfloat16" in finished.stderr


def test_a_trace_is_in_the_format_of_chrome(bench, folder):
    assert "Latency" in bench("model.onnx", "ids=[1,0]", "--trace=trace.json")
    events = parsed((folder / "trace.json").read_text())["traceEvents"]
    for event in events:
        assert event.keys() == {"name", "ph", "pid", "tid", "ts", "dur", "args"}
        assert event["ph"] == "X"
        assert min(event["ts"], event["dur"]) >= 0
    calls = [event for event in events if event["name"] == "call"]
    assert 3 <= len(calls) <= 5
    assert len(events) == 5 * len(calls)
    # A viewer drops events that overlap on one track. Times are rounded microseconds.
    for a, b in itertools.combinations(events, 2):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] + 1e-6


def test_a_trace_on_standard_output_stands_alone(bench):
    events = parsed(bench("Add", "1", "2", "--trace=-"))["traceEvents"]
    assert {event["name"] for event in events} == {"call", "Add"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Nope", 'unknown operator "Nope"'),
        ("Add", "the inputs are x1, x2"),
        ("Add float32[2] float32[3]", "cannot broadcast"),
        ("Add float32[?] 1", 'input "x1": it is float32[?]; give all its dims'),
        ("Add float32[1000000,1000000,1000] 1", "more than half of the memory"),
        ("absent.onnx", "absent.onnx: No such file"),
        ("broken.onnx", "broken.onnx: "),
        ("model.onnx", "it is int64[?]; give all its dims, as in ids=int64[1],"),
        ("ids.npy", "is not named like a model"),
        ("model.onnx ids=[1] idz=[1]", '"idz"'),
        ("model.onnx ids=[1] x=float32[3,3]", "[2,3]"),
        ("model.onnx ids=[2]", "lookup"),
        ("model.onnx ids=[1] --attr axis=1", "--attr and --declare are for operators"),
        ("Add 1 2 --time=0s", "--time takes a time above zero"),
        ("Add 1 2 --precision=half", "--precision takes float32 or bfloat16"),
        ("Add 1 2 --server=unix:absent", "--server"),
        # Before the hour is spent.
        ("Add 1 2 --time=3600 --trace=absent/trace.json", "cannot write absent/trace.json"),
    ],
)
def test_an_error_is_one_line(cli, folder, arguments, message):
    finished = cli("bench", *arguments.split(), cwd=folder)
    assert finished.returncode > 0
    assert not finished.stdout
    (line,) = finished.stderr.splitlines()
    assert line.startswith("opserve: ")
    assert message in line
