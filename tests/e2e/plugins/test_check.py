"""`opserve check` finds each kind of bug, and none in sound operators."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from harness import BUGS, BUILD, FAULTS, ROOT

FINDINGS = {
    "WritesPastEnd": {"out-of-bounds": 'writes past the end of output "y" float32[7]'},
    "WritesBeforeStart": {"out-of-bounds": 'writes before output "y"'},
    "ReadsPastEnd": {"out-of-bounds": 'past the end of input "x" float32[64]'},
    "ReadsBeforeStart": {"out-of-bounds": 'before input "x"'},
    "UsesPadding": {"out-of-bounds": "depends on the bytes next to a tensor: element 6"},
    "DoesNotBroadcast": {"out-of-bounds": 'past the end of input "x2" float32[64]'},
    "SkipsNegatives": {"unwritten-output": 'of the 67 elements of output "y"'},
    "AllocatesAndSkipsLast": {"unwritten-output": "never writes 1 of the 7 elements"},
    "AddsToOutput": {"unwritten-output": "depends on what the outputs held before"},
    "SortsInput": {"input-modified": 'of input "x" from'},
    "DropsRemainder": {"block-dependent": "changes in 2 blocks: element 6"},
    "RestartsSum": {"block-dependent": "changes on 2 threads: element 3"},
    "Overclaims": {
        "refused": "the prototype declares float64, but: no code for this dtype",
        "crash": "SIGABRT",
    },
    "Throws": {"crash": "threw an exception"},
    "Flattens": {"bad-shape": "as float32[1], but it was inferred as float32[]"},
    "LeavesRange": {"bad-shape": "as float32[0], but it was inferred as float32[1..8]"},
    "HangsOnScalars": {"hang": "ran for more than the limit of 2s"},
    "ForgetsBegin": {"block-dependent": "changes when ParallelFor makes 3 ranges: element 3"},
    "ReversesPastEnd": {"out-of-bounds": 'past the end of input "x" float32[64]'},
    "RollsBackwardsWrongly": {"out-of-bounds": 'before input "x"'},
    "IgnoresDType": {"ignored-dtype": "is int32, but holds the same bytes as when it is float32"},
    "CountsNan": {"crash": "SIGSEGV"},
    "ReshapesOneElement": {"unwritten-output": "never writes 6 of the 7 elements"},
}


@pytest.fixture(scope="module")
def reports(cli, tmp_path_factory):
    plugin = shutil.copytree(BUGS, tmp_path_factory.mktemp("check") / "it's $HOME")
    result = cli("check", plugin, "--json", "--timeout=2s", "--seed=5")
    assert result.returncode == 1, result.stderr
    return {report["op_type"]: report for report in json.loads(result.stdout)["ops"]}


@pytest.mark.parametrize("op_type", FINDINGS)
def test_each_bug_is_found_and_reproduced(reports, op_type):
    findings = reports[op_type]["findings"]
    assert {finding["kind"] for finding in findings} == set(FINDINGS[op_type])
    for kind, text in FINDINGS[op_type].items():
        found = next((each for each in findings if text in each["text"]), None)
        assert found, findings
        again = subprocess.run(
            found["reproduce"], shell=True, capture_output=True, text=True, check=False
        )
        assert again.returncode == 1, again.stderr
        assert f"  {kind}: " in again.stdout
        needs_two = kind in ("refused", "ignored-dtype")
        assert f"of {'2 cases' if needs_two else '1 case'} accepted" in again.stdout


def test_a_fault_comes_with_its_line(reports):
    for op_type in ("ReadsPastEnd", "WritesBeforeStart", "HangsOnScalars", "Throws"):
        assert "bugs_plugin.cc:" in " ".join(reports[op_type]["findings"][0]["backtrace"])


def test_sound_operators_have_no_findings(reports):
    verdicts = {name: report["verdict"] for name, report in reports.items() if name not in FINDINGS}
    assert verdicts == {
        "Version": "clean",
        "Random": "clean",
        "Slow": "clean",
        "PairsDTypes": "clean",
        "LooksUnwritten": "clean",
        "SumsByRange": "clean",
        "SizesItsHeap": "clean",
        "TakesOnlyOneElement": "unchecked",
        "TakesOnlyEmptyOrRankNine": "unchecked",
    }
    assert not reports["Random"]["repeatable"]
    assert reports["Slow"]["too_slow"]


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in ROOT.glob("examples/*/op_proto"))
)
def test_the_examples_are_clean(cli, name):
    result = cli("check", BUILD / "examples" / name)
    assert result.returncode == 0, result.stdout
    assert result.stdout.endswith("1 operator: 1 clean, 0 with findings, 0 unchecked\n")


@pytest.mark.parametrize(
    ("plugin", "op_type", "why"),
    [
        (BUGS, "TakesOnlyEmptyOrRankNine", "refuses every"),
        (BUGS, "TakesOnlyOneElement", "only cases of one or two elements"),
        (FAULTS, "Shapeless", "no shape function; give it a line of op info"),
    ],
)
def test_an_operator_without_a_valid_input_is_not_clean(cli, plugin, op_type, why):
    result = cli("check", plugin, "--op", op_type)
    assert result.returncode == 3
    assert result.stdout.startswith(f"{op_type}: unchecked: ")
    assert why in result.stdout


def test_choosing_a_case_that_is_refused_finds_nothing(cli):
    result = cli("check", BUGS, "--op=TakesOnlyEmptyOrRankNine", "--case=float32/odd")
    assert result.returncode == 3


@pytest.fixture
def check_cases(cli, tmp_path):
    def check(cases, op_type="Faulty", plugin=FAULTS):
        path = tmp_path / "cases.json"
        path.write_text(cases if isinstance(cases, str) else json.dumps(cases))
        return cli("check", plugin, "--op", op_type, "--case-file", path)

    return check


def test_a_users_cases_pass(check_cases, tmp_path):
    x = np.linspace(0, 1, 12, dtype=np.float32).reshape(3, 4)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", 2 * x.astype(np.float64))
    cases = [
        {"inputs": {"x": "@x.npy"}, "expect": {"y": "@y.npy"}},
        {"inputs": {"x": "[nan, -inf, 1]"}, "expect": {"y": "[nan, -inf, 2.000001]"}},
        {
            "inputs": {"x": [1]},
            "attrs": {"in_kernel": "@text"},
            "expect": {"y": [2.1]},
            "atol": 0.2,
        },
        {"inputs": {"x": "[1]:int8"}, "refused": True},
    ]
    result = check_cases([{"op": "Faulty"} | case for case in cases])
    assert result.returncode == 0, result.stdout + result.stderr
    assert "clean (3 of 4 cases accepted)" in result.stdout

    assert check_cases([{"op": "Faulty"} | cases[-1]]).returncode == 3

    declared = {"inputs": {"x": 1}, "declare": {"y": "uint8[3]"}, "expect": {"y": [0, 1, 2]}}
    assert check_cases([{"op": "Shapeless"} | declared], "Shapeless").returncode == 0


@pytest.mark.parametrize(
    ("case", "finding"),
    [
        ({"expect": {"y": [2, 4.001]}}, 'wrong-result: element 1 of output "y" is 4.0, not 4.001'),
        ({"expect": {"y": "[2, inf]"}}, "is 4.0, not inf"),
        ({"expect": {"y": "[2, nan]"}}, "is 4.0, not nan"),
        ({"expect": {"y": [[2, 4]]}}, "is float32[2], not float32[1,2]"),
        ({"refused": True}, "the call is not refused"),
        ({"attrs": {"in_kernel": "refuse"}}, "refused: the call is refused"),
        ({"attrs": {"in_kernel": "abort"}, "refused": True}, "crash: "),
    ],
)
def test_a_users_case_fails(check_cases, case, finding):
    result = check_cases([{"op": "Faulty", "name": "a b", "inputs": {"x": [1, 2]}} | case])
    assert result.returncode == 1
    assert finding in result.stdout
    assert "--op Faulty '--case=a b'" in result.stdout


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("[{]", "line 1, column 3"),
        ("[" * 100_000, "nested too deeply"),
        ({}, "must hold a list of cases"),
        ([1], 'case "1": it must be an object'),
        ([{}], 'it needs an "op"'),
        ([{"op": "Falty"}], "did you mean Faulty"),
        ([{"op": "Faulty", "expected": {}}], 'unknown key "expected"'),
        ([{"op": "Faulty", "inputs": 1}], '"inputs" must be of type object'),
        ([{"op": "Faulty", "inputs": {"x": "@no.npy"}}], "no.npy: No such file"),
        ([{"op": "Faulty", "inputs": {"x": 1}, "expect": {"y": "float32[]"}}], "has no values"),
        ([{"op": "Faulty", "inputs": {"x": 1}, "name": "a"}] * 2, "an earlier case has that name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_of_cases_is_an_error(check_cases, cases, message):
    result = check_cases(cases)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--op", "Nope"], "unknown operator"), (["--case", "nope"], 'no case "nope"')],
)
def test_a_choice_of_nothing_is_an_error(cli, flags, message):
    result = cli("check", BUGS, *flags)
    assert result.returncode == 2
    assert message in result.stderr
