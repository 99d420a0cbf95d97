"""Metrics, logs and the CLI's progress line."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from graphs import run
from harness import CLI, Client, Server, failure, pb, request, wait_for

HOSTILE = 'x"\\\n\x1b[2J算 level=error'


def test_metrics_count_calls_under_our_own_names():
    with Server("--threads=3", "--memory-limit=64MiB", metrics=True) as server:
        with Client(server.address) as client:
            for size in (1, 1 << 20):
                client.run("Acos", np.zeros(size, np.float32))
            for name in ("Acos", "made-up-1", "made-up-2"):
                failure(lambda name=name: client.run(name))
            failure(lambda: client.channel.unary_unary("/made-up/3")(b""))
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == 0, "the last write")
        metrics = server.metrics()
    assert metrics['opserve_calls_total{op="Acos",rpc="RunOp",status="OK"}'] == 2
    assert metrics['opserve_calls_total{op="Acos",rpc="RunOp",status="INVALID_ARGUMENT"}'] == 1
    assert metrics['opserve_calls_total{op="unknown",rpc="RunOp",status="NOT_FOUND"}'] == 2
    assert metrics['opserve_queue_seconds_count{op="Acos"}'] == 2
    assert metrics['opserve_compute_seconds_sum{op="Acos"}'] > 0
    assert metrics["opserve_pool_threads"] == 3
    assert metrics["opserve_memory_limit_bytes"] == 64 << 20
    assert metrics["opserve_memory_cached_bytes"] >= 8 << 20
    assert not [series for series in metrics if "made-up" in series]


def test_metrics_of_models_and_reloads(tmp_path):
    np.save(tmp_path / "w.npy", np.ones(1 << 16, np.float32))
    (tmp_path / "g.textproto").write_text("""format_version: 1 weights: "w.npy" graph {
      inputs { name: "x" dtype: DT_FLOAT shape: 1 }
      nodes { name: "y" op_type: "Mul" inputs: ["x", "w"] } outputs: "y" }""")
    ended, worked = "opserve_last_reload_timestamp_seconds", "opserve_last_reload_successful"
    with Server("--graphs", tmp_path, metrics=True) as server, Client(server.address) as client:

        def reload():
            before = server.metrics()[ended]
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: server.metrics()[ended] != before, "the reload")
            return server.metrics()

        run(client, "g", x=np.float32([1]))
        metrics = server.metrics()
        assert metrics['opserve_call_seconds_count{op="g"}'] == 1
        compute = metrics['opserve_compute_seconds_sum{op="g"}']
        assert metrics['opserve_call_seconds_sum{op="g"}'] >= compute
        assert metrics['opserve_calls_in_group_sum{op="g"}'] == 1
        assert metrics['opserve_model_memory_bytes{model="g",version="1"}'] >= 4 << 16
        assert (metrics[ended], metrics[worked]) == (0, 1)
        (tmp_path / "g.textproto").write_text("broken")
        assert reload()[worked] == 0
        (tmp_path / "g.textproto").unlink()
        (tmp_path / "h.textproto").write_text("""format_version: 1 graph {
          inputs { name: "x" dtype: DT_FLOAT shape: 1 } outputs: "x" }""")
        metrics = reload()
        assert metrics[worked] == 1
        assert not [series for series in metrics if 'model="g"' in series]


def test_logs_carry_a_well_formed_trace_id():
    ids = ["0" * 32, "X" * 32, "abc", "0af7651916cd43dd8448eb211c80319c"]
    with Server() as server, Client(server.address) as client:
        for each in ids:
            header = ("traceparent", f"00-{each}-b7ad6b7169203331-01")
            call = client.run_op(request("Nope"), metadata=[header])
            failure(lambda call=call: list(call))
        wait_for(lambda: server.log.count("call failed") == len(ids), "the log lines")
        assert re.findall(r"trace_id=(\S+)", server.log) == ids[-1:]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_logs_carry_request_ids_and_escape_client_text(log_format):
    with Server(f"--log-format={log_format}") as server, Client(server.address) as client:
        named = client.run_op(request(HOSTILE), metadata=[("x-request-id", 'mine"1')])
        assert dict(failure(lambda: list(named)).trailing_metadata())["x-request-id"] == 'mine"1'
        made_up = dict(failure(lambda: client.run("Nope")).trailing_metadata())["x-request-id"]
        wait_for(lambda: made_up in server.log, "the log line")
        lines = server.log.splitlines()
    assert all(line.isprintable() for line in lines)
    (hostile,) = [line for line in lines if "level=error" in line]
    if log_format == "json":
        assert {json.loads(line)["level"] for line in lines} == {"info"}
        assert json.loads(hostile)["request_id"] == 'mine"1'
        assert json.loads(hostile)["op"] == r'x"\\n\x1b[2J算 level=error'
    else:
        assert r' info call failed request_id="mine\"1" ' in hostile


def test_a_flood_of_failures_is_counted_and_not_all_logged():
    flood = pb.RunOpStreamRequest(
        parts=[{"id": i, "call": {"op_type": "Nope"}} for i in range(1000)]
    )
    with Server() as server, Client(server.address) as client:
        assert (
            sum(len(response.replies) for response in client.run_op_stream(iter([flood]))) == 1000
        )
        time.sleep(1)  # For a new second's quota.
        failure(lambda: client.run("Last"))
        wait_for(lambda: "op=Last" in server.log, "the last line")
        left_out = sum(map(int, re.findall(r"failures_not_logged=(\d+)", server.log)))
        assert server.log.count("call failed") + left_out == 1001
        assert left_out > 0


def test_progress_shows_only_on_a_terminal(server, tmp_path, cli):
    np.save(tmp_path / "x.npy", np.ones(8 << 20, np.float32))
    arguments = ["run", "Acos", "x=@x.npy", "--out", "y.npy", "--server", server.address]
    assert cli(*arguments, cwd=tmp_path).stderr == ""
    ours, theirs = pty.openpty()
    try:
        subprocess.run([CLI, *arguments], cwd=tmp_path, stderr=theirs, check=True)
        shown = os.read(ours, 1 << 16).decode()
    finally:
        os.close(ours)
        os.close(theirs)
    assert "sending 0 B of 32 MiB (0%)" in shown
    assert not np.load(tmp_path / "y.npy").any()
