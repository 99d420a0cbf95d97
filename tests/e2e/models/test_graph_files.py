"""Named graphs and their weights, and the commands that show graphs."""

import json
import re
import signal

import ml_dtypes
import numpy as np
import pytest
from arrays import assert_identical
from graphs import run
from harness import Client, Server, failure, pb, refusal, wait_for
from safetensors.numpy import save, save_file

X = np.float32([1, 2, 3])


def text(op_type="Add", operand="w", weights="w.npy"):
    return f"""format_version: 1
weights: "{weights}"
graph {{
  description: "Applies w.\\nTo x."
  inputs {{ name: "x" dtype: DT_FLOAT shape: [-1] }}
  nodes {{ name: "y" op_type: "{op_type}" inputs: ["x", "{operand}"] }}
  outputs: "y"
}}
"""


def as_json(**changes):
    nodes = [
        {"name": "a", "opType": "Neg", "inputs": ["x"]},
        {"name": "y", "op_type": "Neg", "inputs": ["a"]} | changes,
    ]
    inputs = [{"name": "x", "dtype": "DT_FLOAT", "shape": [3]}]
    lines = ",\n".join(map(json.dumps, nodes))
    return f"""{{"format_version": 1, "graph": {{
"inputs": {json.dumps(inputs)}, "outputs": ["y"], "nodes": [
{lines}
]}}}}"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "graphs").mkdir()
    np.save(tmp_path / "graphs/w.npy", X)
    np.save(tmp_path / "outside.npy", X)
    (tmp_path / "graphs/link.npy").symlink_to(tmp_path / "outside.npy")
    (tmp_path / "graphs/g.textproto").write_text(text())
    return tmp_path / "graphs"


def test_graphs_are_listed_described_and_reloaded(folder):
    (folder / "twice.JSON").write_bytes(b"\xef\xbb\xbf" + as_json().replace("\n", "\r\n").encode())
    (folder / "._g.textproto").write_bytes(b"\0")
    with Server("--graphs", folder) as server, Client(server.address) as client:
        listed = client.list_graphs(pb.ListGraphsRequest()).graphs
        assert [(each.name, each.summary) for each in listed] == [
            ("g", "Applies w."),
            ("twice", ""),
        ]
        (weight,) = client.describe_graph(pb.DescribeGraphRequest(name="g")).graph.constants
        assert weight == pb.Tensor(name="w", dtype="DT_FLOAT", shape=[3])
        assert "did you mean twice" in failure(lambda: run(client, "twise")).details()
        assert (
            failure(lambda: run(client, "g"))
            .details()
            .startswith('graph "g": input "x" is missing')
        )
        details = failure(lambda: run(client, "g", x=X[:2])).details()
        assert details.startswith('graph "g": g.textproto:6: node "y": Add: cannot broadcast')

        np.save(folder / "w.npy", 2 * X)
        (folder / "g.textproto").write_text(text("Nope"))
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "all stays as it was" in server.log, "a failed reload")
        assert_identical(run(client, "g", x=X)[0], X + X)

        (folder / "g.textproto").write_text(text("Mul"))
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in server.log, "a reload")
        assert_identical(run(client, "g", x=X)[0], 2 * X * X)


def test_files_that_are_plainly_no_graph_are_passed_over(folder):
    (folder / "config.json").write_text('{"url": "a\\/b", "eps": NaN, "inner": {"graph": 1}}')
    (folder / "config.pbtxt").write_text(
        "# It's Triton's.\nname: \"g\"\ninput [ { dims: [ -1 ] } ]"
    )
    (folder / "tokenizer.json").write_text(json.dumps([{"token": "x" * 1000}] * 17_000))
    with Server("--graphs", folder) as server, Client(server.address) as client:
        assert [each.name for each in client.list_graphs(pb.ListGraphsRequest()).graphs] == ["g"]
        assert all(name in server.log for name in ("config.json", "config.pbtxt", "tokenizer.json"))


def test_a_snapshot_of_links_into_one_folder_loads(folder):
    snapshot = folder.parent / "snapshot"
    snapshot.mkdir()
    for name, blob in [("g.textproto", "1a"), ("w.npy", "2b")]:
        (snapshot / name).symlink_to((folder / name).rename(folder / blob))
    with Server("--graphs", snapshot) as server, Client(server.address) as client:
        assert_identical(run(client, "g", x=X)[0], X + X)

    (snapshot / "w.npy").unlink()
    (snapshot / "w.npy").symlink_to(folder.parent / "outside.npy")
    assert "must stay within" in refusal("--listen=127.0.0.1:0", "--graphs", snapshot)


def test_safetensors_of_every_dtype(tmp_path):
    dtypes = [*"?bBhHiIlLefdF", ml_dtypes.bfloat16]
    weights = {
        f"layer.{i}": np.arange(6).reshape(2, 3).astype(each) for i, each in enumerate(dtypes)
    }
    weights |= {"scalar": np.array(1.5), "empty": np.zeros((0, 2))}
    unused = {"large": np.zeros(4 << 20), "odd": np.zeros(2, ml_dtypes.float8_e5m2)}
    save_file(weights | unused, tmp_path / "w.safetensors", {"format": "np"})
    document = {"format_version": 1, "weights": ["w.safetensors"], "graph": {"outputs": [*weights]}}
    (tmp_path / "g.json").write_text(json.dumps(document))
    with (
        Server("--graphs", tmp_path, "--memory-limit=8MiB") as server,
        Client(server.address) as client,
    ):
        for actual, expected in zip(run(client, "g"), weights.values(), strict=True):
            assert_identical(actual, expected)


def test_a_safetensors_file_of_many_tensors(cli, folder):
    save_file({f"unused{i}": X for i in range(50_000)} | {"w": X}, folder / "w.safetensors")
    (folder / "g.textproto").write_text(text(weights="w.safetensors"))
    assert "[2.0, 3.0, 4.0]" in cli("--local", "run-graph", folder / "g.textproto", "[1]").stdout


def test_graphs_share_their_weights(folder):
    np.save(folder / "w.npy", np.ones(1 << 20, np.float32))
    (folder / "h.textproto").write_text(text("Mul"))
    with Server("--graphs", folder, metrics=True) as server:
        assert 4 << 20 < server.metrics()["opserve_memory_used_bytes"] < 5 << 20


IN_BRACKETS = 'format_version: 1 graph { outputs: "a" nodes: [\n{name: "a"},\n{name: "a"}] }'
BAD_FILES = [
    ("g.textproto", text(operand="v"), 'g.textproto:6: node "y": input 1: "v" is no input'),
    ("g.textproto", text("Acos"), 'g.textproto:6: node "y": Acos: 2 inputs do not fit'),
    ("g.textproto", IN_BRACKETS, 'g.textproto:3: node "a": the name is already'),
    ("g.textproto", text().replace("op_type", "op"), 'g.textproto:6: Message type "opserve.v1'),
    ("g.textproto", text()[:-3], "g.textproto:7: "),
    ("g.textproto", text().replace("Applies", r"caf\351"), "`description` is not UTF-8"),
    ("g.textproto", "", "g.textproto: format_version is missing"),
    ("g.textproto", "novelty { a: 1 } format_version: 2", "format_version is 2, but"),
    ("g.textproto", "a {" * 10_000, "g.textproto:1: "),
    ("g.json", as_json(), "a graph's name must be printable and its own"),
    ("h.json", as_json(inputs=["b"]), 'h.json:4: node "y": input 0: "b" is no input'),
    ("h.json", as_json(op="Neg"), "h.json:4: "),
    ("h.json", as_json().replace('"outputs":', '"outputs"'), "h.json:2: syntax error"),
    ("h.json", '{"novelty": 1, "format_version": 2}', "format_version is 2, but"),
    ("h.json", '{"Nodes": []}', "h.json"),
    ("config.json", '{"hidden_size": 384', "config.json:1: "),
    ("h.json", "[" * 100_000, "h.json:1: "),
    ("g.textproto", text(weights="../outside.npy"), "must stay within the graph's folder"),
    ("g.textproto", text(weights="link.npy"), "must stay within the graph's folder"),
    ("g.textproto", text(weights="/w.npy"), "must stay within the graph's folder"),
    ("g.textproto", text(weights="v.npy"), 'g.textproto: weights "v.npy": No such file'),
    ("g.textproto", text(weights="g.textproto"), "use a .npy or .safetensors file"),
    ("w.npy", "text", 'g.textproto: weights "w.npy": '),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_file_stops_the_server(folder, name, content, message):
    (folder / name).write_text(content)
    assert message in refusal("--listen=127.0.0.1:0", "--graphs", folder)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: whole[:-1], "it may be truncated"),
        (lambda whole: whole[:20], "is truncated"),
        (lambda whole: whole.replace(b"[3]", b"[4]"), "float32[4] takes 16 bytes, but it has 12"),
        (lambda whole: whole.replace(b"[0,", b"[4,"), "begins at byte 4"),
        (lambda whole: whole.replace(b"F32", b"F31"), 'the dtype "F31"'),
    ],
)
def test_a_bad_safetensors_file_stops_the_server(folder, spoil, message):
    (folder / "w.safetensors").write_bytes(spoil(save({"w": X})))
    (folder / "g.textproto").write_text(text(weights="w.safetensors"))
    assert message in refusal("--listen=127.0.0.1:0", "--graphs", folder)


def test_a_server_cites_the_line_of_a_file_that_the_command_sends(cli, server, folder):
    result = cli("--server", server.address, "run-graph", "g.textproto", "[1,2]", cwd=folder)
    assert result.stderr.startswith('opserve: g.textproto:6: node "y": Add: cannot broadcast')


def test_the_command_lists_describes_and_times(cli, folder):
    def printed(*args):
        return cli("--local", "--graphs", folder, *args).stdout

    assert re.fullmatch(r"g  version 1  \w{12}  .* s  Applies w\.\n", printed("graphs"))
    assert printed("graphs", "g") == (
        "g\n  Applies w.\n  To x.\n\nInputs:\n  x  float32[?]\n\nOutputs:\n  y  float32[3]\n\n"
        "Constants:\n  w  float32[3]\n\nNodes:\n  y  Add(x, w)\n"
    )
    result = json.loads(printed("run-graph", "g", "x=[1]", "--time-nodes", "--json"))
    assert result["outputs"][0]["data"] == [2, 3, 4]
    assert [time["name"] for time in result["node_times"]] == ["y"]


def test_drawings_keep_names_as_text(cli, folder):
    (folder / "g.textproto").write_text(text().replace('"y"', r'"<b>\"\\"'))
    assert cli("--local", "draw", "g.textproto", "x=float32[1]", cwd=folder).stdout == (
        "flowchart TD\n"
        '  n0(["x"])\n'
        '  n1(["w"])\n'
        '  n2["#60;b#62;#34;#92;<br>Add"]\n'
        '  n3(["#60;b#62;#34;#92;"])\n'
        '  n0 -->|"float32[1]"| n2\n'
        '  n1 -->|"float32[3]"| n2\n'
        '  n2 -->|"float32[3]"| n3\n'
    )
    dot = cli("--local", "draw", "--dot", "g.textproto", cwd=folder).stdout
    assert r'  n2 [label="<b>\"\\\nAdd", shape=box]' in dot
    assert '  n0 -> n2 [label="float32[?]"]' in dot


def test_the_magnitude_of_complex_numbers_is_not_fused_as_floats(tmp_path):
    (tmp_path / "power.textproto").write_text("""format_version: 1
graph {
  inputs { name: "x" dtype: DT_COMPLEX64 shape: [2] }
  nodes { name: "size" op_type: "Abs" inputs: "x" }
  nodes { name: "y" op_type: "Mul" inputs: ["size", "size"] }
  outputs: "y"
}""")
    with Server("--graphs", tmp_path) as server, Client(server.address) as client:
        (y,) = run(client, "power", x=np.complex64([3 + 4j, 6 + 8j]))
    assert_identical(y, np.float32([25, 100]))
