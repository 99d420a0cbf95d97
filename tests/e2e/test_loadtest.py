"""The ghz scenarios, briefly. Only statuses count, never times."""

import re
import subprocess
import sys

import onnx
import pytest
from harness import BUILD, ROOT, Server, clean_environment, require_tool

SCENARIOS = ROOT / "deploy/loadtest"


@pytest.fixture
def loadtest(tmp_path):
    require_tool("ghz")

    def run(*args):
        return subprocess.run(
            [sys.executable, SCENARIOS / "loadtest.py", "--duration=500ms", "--out=.", *args],
            cwd=tmp_path,
            env=clean_environment({"OPSERVE_BUILD_DIR": str(BUILD)}),
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_every_scenario_gets_its_statuses_and_a_report(loadtest, tmp_path):
    result = loadtest()
    assert result.returncode == 0, result.stderr
    scenarios = {path.stem for path in SCENARIOS.glob("*.toml")}
    assert {path.stem for path in tmp_path.glob("*.html")} == scenarios
    assert re.search(r"^overload .* \d+ OK, \d+ ResourceExhausted$", result.stdout, re.M)


def test_it_counts_what_a_given_server_counts_using_the_proto_file(loadtest):
    with Server(metrics=True) as server:
        result = loadtest("mix", "--proto", f"--server={server.address}")
        assert result.returncode == 0, result.stderr
        served = {
            series: count
            for series, count in server.metrics().items()
            if series.startswith("opserve_calls_total")
        }
    assert all('rpc="RunOp"' in series for series in served)  # So none is reflection.
    assert sum(served.values()) == int(re.search(r"(\d+) OK$", result.stdout, re.M)[1])


def test_the_model_scenario_needs_a_given_server_to_have_the_model(loadtest, tmp_path):
    assert loadtest("model").returncode == 0
    onnx.checker.check_model(tmp_path / "encoder.onnx", full_check=True)
    with Server(f"--model={tmp_path}/encoder.onnx") as server:
        result = loadtest("model", "--proto", f"--server={server.address}")
        assert result.returncode == 0, result.stderr
    with Server() as server:
        result = loadtest("model", f"--server={server.address}")
        assert "model failed: calls ended with NotFound" in result.stderr
        assert not re.search("^model ", loadtest(f"--server={server.address}").stdout, re.M)


def test_it_serves_the_model_that_it_is_given(loadtest):
    result = loadtest("model", "--model=missing.onnx")
    assert result.returncode == 1
    assert re.search("the server did not start: .*missing.onnx", result.stderr, re.S)


def test_it_fails_if_some_calls_do(loadtest):
    with Server("--memory-limit=1MiB") as server:
        result = loadtest("mix", f"--server={server.address}", "--ghz=--concurrency=20")
    assert result.returncode == 1
    assert "mix failed: calls ended with ResourceExhausted" in result.stderr


def test_it_fails_if_overload_overloads_nothing(loadtest):
    result = loadtest("overload", "--ghz=--concurrency=1", "--ghz=--connections=1")
    assert result.returncode == 1
    assert "no call ended with ResourceExhausted" in result.stderr
