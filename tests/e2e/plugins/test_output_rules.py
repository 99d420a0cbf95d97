"""A line of op info stands in for a shape function."""

import json
import shutil

import numpy as np
import opserve
import pytest
from harness import NODES, Server


@pytest.fixture
def bare(cli, tmp_path):
    plugin = shutil.copytree(NODES, tmp_path / "plugin")
    (plugin / "op_info").mkdir(exist_ok=True)

    def attempt(rules, *arguments, command="run"):
        if rules is not None:
            (plugin / "op_info/bare.ini").write_text(f"[Bare]\nopInfo.outputs={rules}\n")
        inputs = ["a=[[1],[2]]:float32", "b=[1,2,3]:int32"]
        return cli(command, "--local", "--json", "--plugin", plugin, "Bare", *inputs, *arguments)

    return attempt


@pytest.mark.parametrize(
    ("rules", "arguments", "y", "z"),
    [
        ("like a", [], "float32[2, 1]", "float32[2, 1]"),
        ("like b,  like a\tas b", [], "int32[3]", "int32[2, 1]"),
        ("broadcast, scalar", [], "float32[2, 3]", "float32[]"),
        ("broadcast as bool, scalar DT_INT32", [], "bool[2, 3]", "int32[]"),
        ("like a int32, broadcast b a", [], "int32[2, 1]", "int32[2, 3]"),
        ("broadcast, broadcast a b bool", ["c=[[[1]]]"], "float32[1, 2, 3]", "bool[2, 3]"),
        ("like b as out_type", [], "bool[3]", "bool[3]"),
        ("scalar as out_type", ["--attr=out_type=int32"], "int32[]", "int32[]"),
    ],
)
def test_rules_give_dtypes_and_shapes(bare, rules, arguments, y, z):
    for command in ("run", "infer"):
        result = bare(rules, *arguments, command=command)
        assert result.returncode == 0, result.stderr
        outputs = json.loads(result.stdout)["outputs"]
        assert [f"{each['dtype']}{each['shape']}" for each in outputs] == [y, z]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            None,
            "such as opInfo.outputs=like x, or declare the outputs in the request, as --declare",
        ),
        ("", 'bare.ini:2: op info outputs: "" is not "like INPUT"'),
        ("like", 'is not "like INPUT"'),
        ("same as a", 'is not "like INPUT"'),
        ("like x", 'there is no input "x"; the inputs are a, b, c'),
        ("like a as flot", '"flot" is no dtype, input or dtype attribute'),
        ("scalar, scalar, scalar", "3 rules for 2 outputs"),
        ("like c", 'the input that output "y" follows is absent'),
        ("like a as int8", "would have dtype int8"),
    ],
)
def test_a_bad_rule_or_none_is_named(bare, rules, message):
    result = bare(rules)
    assert result.returncode == 1
    assert message in result.stderr


def test_all_tensors_of_a_dynamic_port_broadcast(cli, tmp_path):
    plugin = shutil.copytree(NODES, tmp_path / "plugin")
    (plugin / "op_info").mkdir(exist_ok=True)
    (plugin / "op_info/rule.ini").write_text("[Balance]\nopInfo.outputs=broadcast plus\n")
    inputs = ["plus0=float32[1]", "plus1=float32[3]", "minus0=float32[2,1]"]
    result = cli("infer", "--local", "--plugin", plugin, "Balance", *inputs, "--attr=plus_count=2")
    assert result.stdout == "y: float32[3]\n", result.stderr


def test_a_shape_function_that_changes_its_mind_is_followed():
    with Server(f"--plugin={NODES}") as server, opserve.Client(server.address) as client:
        results = [client.run("Growing", np.float32(0)) for _ in range(4)]
    assert all(np.all(y == len(y)) for y in results)
    assert np.all(np.diff([len(y) for y in results]) > 0)
