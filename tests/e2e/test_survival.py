"""Limits, stalled and vanished clients, start-up and shutdown."""

import contextlib
import os
import signal
import socket
import subprocess
import sys

import grpc
import numpy as np
import pytest
from harness import (
    ROOT,
    Client,
    Server,
    assemble,
    failure,
    health_pb,
    limit_descriptors,
    pb,
    refusal,
    request,
    wait_for,
)

Code = grpc.StatusCode
Health = health_pb.HealthCheckResponse
COLUMN, ROW = np.ones((5000, 1), np.float32), np.ones(5000, np.float32)  # Broadcast to 100 MB.


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    flags = [
        "--memory-limit=256MiB",
        "--max-message-size=8MiB",
        "--io-timeout=2s",
        "--grace-period=1s",
    ]
    listen = ["127.0.0.1:0", f"unix:{tmp_path_factory.mktemp('strict')}/a.sock"]
    with Server(*flags, listen=listen, metrics=True) as running:
        yield running


def memory_used(server):
    return server.metrics()["opserve_memory_used_bytes"]


def test_a_small_request_for_a_huge_result_is_refused_before_allocating():
    x = np.ones(125_000, np.float32)
    with Server("--memory-limit=256MiB", metrics=True) as server, Client(server.address) as client:
        error = failure(lambda: client.run("Add", x.reshape(-1, 1), x[:20_000]))
        assert error.code() == Code.RESOURCE_EXHAUSTED
        assert "float32[125000,20000]: needs" in error.details()
        assert "above the memory limit of 256 MiB" in error.details()
        assert server.metrics()["opserve_memory_peak_bytes"] < 1 << 20


def test_limits_are_named(strict):
    deep = pb.Tensor(dtype="DT_FLOAT", shape=[1] * 33, data=bytes(4))
    refusals = {
        "larger than max": request("Acos", np.zeros(3 << 20, np.float32)),
        "limit of 32": pb.RunOpRequest(op_type="Acos", inputs=[deep]),
        "limit of 4096": pb.RunOpRequest(op_type="Acos", inputs=[{}] * 4097),
        "limit of 1 MiB": request("SoftmaxV2", ROW, axes=[0] * 200_000),
    }
    with Client(strict.address) as client:
        for text, call in refusals.items():
            assert text in failure(lambda call=call: list(client.run_op(call))).details()


# Holds the server's memory until it is killed: by not reading a result, or by half an upload.
HOLDER = """
import sys, threading
import numpy as np
from harness import Client, pb, request
client, forever = Client(sys.argv[1]), threading.Event()
def half_an_upload():
    x = {"dtype": "DT_FLOAT", "shape": [25_000_000], "chunked": True}
    yield pb.RunOpStreamRequest(parts=[{"call": {"op_type": "Acos", "inputs": [x]}}])
    forever.wait()
if sys.argv[2] == "upload":
    call = client.run_op_stream(half_an_upload())
else:
    call = client.run_op(request("Add", np.ones((5000, 1), "f4"), np.ones(5000, "f4")))
forever.wait(120)
"""


@pytest.mark.parametrize("holding", ["result", "upload"])
@pytest.mark.parametrize(
    ("fate", "over_unix"),
    [(None, False), (signal.SIGSTOP, False), (signal.SIGSTOP, True), (signal.SIGKILL, False)],
)
def test_a_stalled_or_vanished_client_holds_memory_only_until_the_timeout(
    strict, holding, fate, over_unix
):
    command = [sys.executable, "-c", HOLDER, strict.addresses[over_unix], holding]
    with subprocess.Popen(command, cwd=ROOT / "tests/e2e") as holder:
        try:
            wait_for(lambda: memory_used(strict) > 90e6, "the client to take memory")
            if fate:
                holder.send_signal(fate)
            assert wait_for(lambda: memory_used(strict) == 0, "the memory to be freed")
        finally:
            holder.kill()


def test_the_listener_survives_running_out_of_descriptors(cli):
    with Server() as server:
        pid, port = server.process.pid, int(server.address.rpartition(":")[2])
        limit_descriptors(pid, 40)
        with contextlib.ExitStack() as connections:
            for _ in range(60):
                connections.enter_context(socket.create_connection(("127.0.0.1", port)))
            wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) >= 40, "the descriptors to run out")
        assert wait_for(
            lambda: cli("health", "--server", server.address, "--timeout=1").returncode == 0,
            "an answer",
        )


def test_a_stream_pipelines_calls_and_takes_chunks(client):
    x = np.arange(6, dtype=np.int32)
    chunked = {"dtype": "DT_INT32", "shape": [6], "chunked": True}
    parts = [
        {"id": 1, "call": {"op_type": "UniqueCust", "inputs": [chunked]}},
        {"id": 2, "call": request("Add", x, x)},
        {"id": 3, "call": request("Nope")},
        {"id": 1, "chunk": {"data": x.tobytes()[:9]}},
        {"id": 1, "chunk": {"offset": 9, "data": x.tobytes()[9:]}},
    ]
    responses = client.run_op_stream(pb.RunOpStreamRequest(parts=[part]) for part in parts)
    replies = {reply.id: reply for response in responses for reply in response.replies}
    assert [replies[i].status.code for i in (1, 2, 3)] == [0, 0, Code.NOT_FOUND.value[0]]
    np.testing.assert_array_equal(assemble([replies[1].response])[0], x)
    np.testing.assert_array_equal(assemble([replies[2].response])[0], 2 * x)


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(server.address.rpartition(":")[2]))) == 0


def test_sigterm_lets_calls_in_flight_finish():
    ask = health_pb.HealthCheckRequest()
    with Server() as server, Client(server.address) as client:
        watch = client.watch_health(ask)
        assert next(watch).status == Health.SERVING
        in_flight = client.run_op(request("Add", COLUMN, ROW))
        first = next(in_flight)
        server.process.terminate()
        assert next(watch).status == Health.NOT_SERVING
        assert failure(lambda: next(watch)).code() == Code.UNAVAILABLE
        wait_for(lambda: not is_listening(server), "the port to close")
        assert failure(lambda: client.run("Acos", ROW)).code() == Code.UNAVAILABLE
        assert (assemble([first, *in_flight])[0] == 2).all()
        assert server.process.wait(60) == 0


def test_calls_are_taken_during_the_drain_delay():
    ask = health_pb.HealthCheckRequest()
    with Server("--drain-delay=10m") as server, Client(server.address) as client:
        server.process.terminate()
        wait_for(lambda: client.check_health(ask).status == Health.NOT_SERVING, "the signal")
        assert not client.run("Acos", ROW)[0].any()


def test_the_grace_period_ends():
    with Server("--grace-period=100ms") as server, Client(server.address) as client:
        never_read = client.run_op(request("Add", COLUMN, ROW))
        next(never_read)
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "cancelling the calls" in server.log
        assert failure(lambda: list(never_read)).code() != Code.OK


def test_several_addresses_serve_and_none_can_be_taken_over(tmp_path, cli):
    stale = tmp_path / "a.sock"
    with socket.socket(socket.AF_UNIX) as left_behind:
        left_behind.bind(str(stale))
    with Server(listen=["127.0.0.1:0", f"unix:{stale}"]) as server:
        for address in server.addresses:
            assert "already in use" in refusal("--listen", address)
            assert cli("health", "--server", address).stdout == "SERVING\n"
        taken = ["--listen=127.0.0.1:0", "--metrics-listen", server.address]
        assert "already in use" in refusal(*taken)


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("--listen=50051", "is not an address"),
        ("--listen=unix:/no/such/folder/a.sock", "No such file or directory"),
        ("--threads=0", "--threads"),
        ("--memory-limit=lots", "is not a size"),
        ("--io-timeout=0", "above zero"),
        ("--log-level=loud", "debug, info"),
        ("--nope", "--nope"),
    ],
)
def test_a_bad_flag_is_one_clear_line(flag, text):
    assert text in refusal(flag)


def test_the_environment_sets_flags_and_flags_win():
    env = {"OPSERVE_LISTEN": "127.0.0.1:0", "OPSERVE_THREADS": "3", "OPSERVE_MEMORY_LIMIT": "1GiB"}
    with Server("--threads=5", listen=[], env=env) as server:
        assert 'threads=5 memory_limit="1 GiB"' in server.log
    assert "is not a size" in refusal(env={"OPSERVE_MEMORY_LIMIT": "lots"})
