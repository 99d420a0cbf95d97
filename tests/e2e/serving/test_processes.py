"""Standard streams that are closed, broken or full, and the memory that workers share."""

import contextlib
import fcntl
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from harness import (
    CLI,
    FAULTS,
    IS_SANITIZED,
    SERVER,
    Client,
    Server,
    clean_environment,
    failure,
    wait_for,
)

X = np.float32([1, 2, 3])


def without_streams(*command):
    return ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command]


def streams_of(pid):
    return [os.readlink(f"/proc/{pid}/fd/{number}") for number in range(3)]


@contextlib.contextmanager
def serving(command, folder, **options):
    """For a server whose log cannot be read."""
    address = f"unix:{folder}/a.sock"
    with subprocess.Popen(
        [*command, "--listen", address], env=clean_environment(), **options
    ) as process:
        try:
            wait_for((folder / "a.sock").exists, "the server")
            with Client(address) as client:
                grpc.channel_ready_future(client.channel).result(30)
                yield process, client
        finally:
            process.kill()


def test_a_server_without_standard_streams_logs_into_nothing_else(tmp_path):
    with serving(without_streams(SERVER), tmp_path) as (process, _):
        assert streams_of(process.pid) == ["/dev/null"] * 3


def test_no_log_line_reaches_a_plugins_results(tmp_path):
    x = np.arange(50_000, dtype=np.float32)
    command = without_streams(SERVER, "--plugin", FAULTS, "--log-level=debug")
    with serving(command, tmp_path) as (_, client):
        for _ in range(20):
            for _ in range(30):
                failure(lambda: client.run("n" * 100))
            np.testing.assert_array_equal(client.run("Faulty", x, in_kernel="print")[0], 2 * x)
        assert streams_of(int(client.run("ProcessId", X)[0][0])) == ["/dev/null"] * 3


def test_the_command_without_standard_streams_prints_into_nothing_else(tmp_path):
    os.mkfifo(tmp_path / "x.npy")
    command = without_streams(CLI, "run", "--local", "Neg", f"x=@{tmp_path}/x.npy")
    with subprocess.Popen(command) as process, (tmp_path / "x.npy").open("wb"):
        try:
            assert streams_of(process.pid) == ["/dev/null"] * 3
        finally:
            process.kill()


def test_sigterm_ends_a_server_whose_log_nobody_reads(tmp_path):
    with serving([SERVER, "--log-level=debug"], tmp_path, stderr=subprocess.PIPE) as (
        process,
        client,
    ):
        fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 16384)
        for _ in range(200):
            failure(lambda: client.run("n" * 100))
        process.terminate()
        assert process.wait(20) == 0


def test_a_plugin_may_print_to_a_closed_pipe(tmp_path):
    with serving([SERVER, "--plugin", FAULTS], tmp_path, stderr=subprocess.PIPE) as (
        process,
        client,
    ):
        process.stderr.close()
        np.testing.assert_array_equal(client.run("Faulty", X, in_kernel="print")[0], 2 * X)


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has a heap of its own")
def test_workers_heaps_together_keep_to_a_limit():
    def outcome(_):
        try:
            return client.run("Faulty", X, in_kernel="hold_48MiB")[0].tolist()
        except grpc.RpcError as error:
            return error.code()

    flags = ["--plugin", FAULTS, "--plugin-total-heap-limit=80MiB"]
    with (
        Server(*flags) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(3) as threads,
    ):
        outcomes = list(threads.map(outcome, range(3)))
        assert 1 <= outcomes.count(grpc.StatusCode.RESOURCE_EXHAUSTED) <= 2
        assert outcomes.count(grpc.StatusCode.RESOURCE_EXHAUSTED) + outcomes.count([2, 4, 6]) == 3
        wait_for(lambda: "had the largest heap" in server.log, "the log line")
