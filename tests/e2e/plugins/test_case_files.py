"""Cases that describe their inputs, have a NumPy reference, or are msopst's; and saved findings."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from harness import BUGS, BUILD, IS_SANITIZED, NODES, require_tool

LEAKY_RELU = BUILD / "examples" / "leaky_relu"
REFERENCES = """
import numpy as np

def leaky(x, negative_slope):
    print("what a reference prints is not shown")
    return np.where(x > 0, x, negative_slope * x.astype(np.float64))

def records(features):
    np.save(__file__ + f".{features.dtype}{features.shape}.npy", features)
    return {"y": np.maximum(features, 0)}

def wrong(x):
    return x

def raises(x):
    return 1 / 0

def exits(x):
    raise SystemExit

def empty(x):
    return {}

def too_many(x):
    return x, x

def calc_expect_func(x, y, negative_slope):
    assert y["shape"] == x["value"].shape and y["value"] is None
    return [leaky(x["value"], negative_slope)]
"""


@pytest.fixture
def check(cli, tmp_path):
    (tmp_path / "references.py").write_text(REFERENCES)

    def attempt(*cases, plugin=LEAKY_RELU, python=sys.executable, flags=()):
        path = tmp_path / "cases.json"
        path.write_text(json.dumps(cases))
        return cli("check", plugin, "--case-file", path, *flags, env={"PYTHON": python})

    return attempt


def described(function, **tensor):
    return {"inputs": {"x": {"shape": [4]} | tensor}, "reference": f"references.py:{function}"}


def test_lists_of_choices_make_a_case_each(check, tmp_path):
    choices = {"dtype": ["float16", "float32"], "shape": [[500], [2, 3]], "range": [3, 5]}
    plain = {"inputs": {"x": "float32[9]"}, "attrs": {"negative_slope": 0.25}}
    result = check(described("records", **choices), plain | {"reference": "references.py:leaky"})
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert "clean (5 of 5 cases accepted)" in result.stdout
    inputs = [np.load(path) for path in tmp_path.glob("references.py.*.npy")]
    assert len(inputs) == 4
    assert all(x.min() >= 3 and x.max() <= 5 for x in inputs)
    assert all(x.min() < 3.1 and x.max() > 4.9 for x in inputs if x.size == 500)


def test_nan_and_infinity_are_read_as_python_writes_them(check):
    case = {"inputs": {"x": [np.nan, -np.inf, 1]}, "attrs": {"negative_slope": 0.5}}
    assert check(case | {"expect": {"y": [np.nan, -np.inf, 1]}}).returncode == 0
    assert check(case | {"expect": {"y": [np.nan, np.inf, 1]}}).returncode == 1


def test_a_result_unlike_the_reference_is_a_finding_that_can_be_repeated(check):
    result = check(described("wrong", dtype=["float16", "float32"], range=[-2, -1]))
    assert result.returncode == 1
    assert result.stdout.count("wrong-result: element 0") == 2
    again = check(
        described("wrong", dtype=["float16", "float32"], range=[-2, -1]), flags=["--case=1/float32"]
    )
    assert again.stdout.splitlines()[1] in result.stdout


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (described("raises"), "ZeroDivisionError"),
        (described("too_many"), "it returned 2 arrays for 1 outputs"),
        (described("exits"), "SystemExit"),
        (described("empty"), "it returned 0 arrays for 1 outputs"),
        (described("absent"), "has no function absent"),
        (described("leaky") | {"reference": "absent.py:f"}, "absent.py, which does not exist"),
        (described("leaky") | {"reference": "references.py"}, "takes FILE.py:FUNCTION"),
        (described("leaky", dtype="int8"), "dtype int8 is not one of"),
        (described("leaky", dtype="flot"), "flot"),
        (described("leaky", shape=[-1]), "it needs a full shape"),
        (described("leaky", shape=[1 << 40]), "it would take"),
        (described("leaky", range=[2, 1]), "its range must be [least, most]"),
        (described("leaky", range="a"), "its range must be [least, most]"),
        (described("leaky", dtype="float16", range=[0, 1e9]), "float16"),
        (described("leaky", size=3), 'unknown key "size"'),
        ({"inputs": {"x": [1]}, "expect": {"z": 1}}, 'there is no output "z"'),
        ({"inputs": [[1], [2]]}, "2 tensors for 1 ports"),
        ({"input_desc": [1]}, '"input_desc" must hold objects'),
        ({"input_desc": [], "attr": [{}]}, '"attr" must hold objects with a "name"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_case_is_an_error_and_no_finding(check, case, message):
    result = check(case)
    assert (result.returncode, result.stdout) == (2, "")
    assert 'case "1"' in result.stderr
    assert message in result.stderr


def test_what_a_case_lacks_is_named(check):
    assert "absent-python" in check(described("leaky"), python="absent-python").stderr
    result = check({"op": "Bare", "inputs": {"a": 1, "b": 1}}, plugin=NODES)
    assert result.returncode == 2
    assert 'give the case a "declare"' in result.stderr


def msopst(**more):
    port = {"format": ["ND", "NCHW"], "type": ["float", "float16"], "shape": [2, 3, 4, 5]}
    ranges = {"value_range": [[-3, 3], [0.1, 1.0]], "data_distribute": ["uniform"]}
    return {
        "case_name": "Test_001",
        "op": "LeakyReluCust",
        "calc_expect_func_file": "/home/someone/else/references.py",
        "fuzz_impl": "",
        "input_desc": [{"name": "x", "ori_format": []} | port | ranges],
        "output_desc": [{"name": "y"} | port],
        "attr": [{"name": "negative_slope", "type": "float", "value": 0.5}],
    } | more


def test_msopst_files_are_read_as_they_are(check):
    result = check(msopst())
    assert result.returncode == 0, result.stdout + result.stderr
    assert "clean (4 of 4 cases accepted)" in result.stdout
    assert "the call is not refused" in check(msopst(expect="failed")).stdout


@pytest.mark.parametrize(
    "op_type", ["ReadsPastEnd", "ReversesPastEnd", "CountsNan", "DoesNotBroadcast"]
)
def test_a_saved_finding_shows_again(cli, tmp_path, op_type):
    saved = tmp_path / "it's saved"
    result = cli("check", BUGS, "--op", op_type, "--save", saved, "--json")
    for finding in json.loads(result.stdout)["ops"][0]["findings"]:
        again = cli("check", BUGS, "--op", op_type, "--case-file", finding["saved_as"], "--json")
        assert finding["kind"] in [
            each["kind"] for each in json.loads(again.stdout)["ops"][0]["findings"]
        ]
    assert (saved / f"{op_type}-1/case.json").exists()


@pytest.mark.skipif(IS_SANITIZED, reason="LeakSanitizer does not work under a debugger")
def test_the_printed_command_stops_gdb_at_the_fault(cli, tmp_path):
    require_tool("gdb")
    printed = cli("check", BUGS, "--op=ReadsPastEnd", "--save", tmp_path).stdout
    gdb, *words = shlex.split(printed.partition("debug: ")[2].splitlines()[0])
    words[words.index("--args") : 0] = ["-batch", "-ex", "run"]
    session = subprocess.run(
        [gdb, *words], capture_output=True, text=True, timeout=100, check=False
    )
    if "ptrace" in session.stderr:
        pytest.skip("this machine allows no debugger")
    assert "SIGSEGV" in session.stdout, session.stdout + session.stderr
    assert "ReadsPastEndKernel::Compute" in session.stdout
