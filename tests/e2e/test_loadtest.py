"""The ghz scenarios, briefly. Only statuses count, never times."""

import re
import subprocess
import sys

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


def test_it_fails_if_some_calls_do(loadtest):
    with Server("--memory-limit=1MiB") as server:
        result = loadtest("mix", f"--server={server.address}", "--ghz=--concurrency=20")
    assert result.returncode == 1
    assert "mix failed: calls ended with ResourceExhausted" in result.stderr


def test_it_fails_if_overload_overloads_nothing(loadtest):
    result = loadtest("overload", "--ghz=--concurrency=1", "--ghz=--connections=1")
    assert result.returncode == 1
    assert "no call ended with ResourceExhausted" in result.stderr
