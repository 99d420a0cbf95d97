"""HTTP's limits, credentials, slow and vanishing clients, and drain."""

import contextlib
import http.client
import json
import shutil
import signal
import ssl
import subprocess

import pytest
from harness import FAULTS, refusal, wait_for
from http_clients import NEG, HttpServer, answer, body, curl, exchange, head

MIB = 1 << 20
EXPECT = "Expect: 100-continue\r\n"
HANG = body(fields={"parameters": {"in_kernel": "await_cancel"}})
HANGING_CALL = head(len(HANG), "/v2/models/Faulty/infer") + HANG


@pytest.fixture(scope="module")
def limited():
    flags = ("--max-message-size=8MiB", "--memory-limit=14MiB", "--max-rpcs=2", "--plugin", FAULTS)
    with HttpServer(*flags) as running:
        yield running


@pytest.fixture
def server(limited):
    """Must be left with no call, and none of their memory."""
    yield limited
    limited.await_metric("open_rpcs", 0)
    limited.await_metric("memory_used_bytes", 0)


def test_a_body_above_the_limit(server):
    for extra in ("", EXPECT):
        with server.send(head(9 * MIB, extra=extra)) as connection:
            status, text = answer(connection)
        assert status == 413
        assert b"--max-message-size, 8 MiB" in text
    assert server.call(NEG, iter([bytes(9 * MIB)]))[0] in (413, 429)


def test_bodies_their_json_and_answers_count_in_the_budget(server):
    def refused(path, data):
        status, result = server.call(path, data)
        assert status == 429
        return result["error"]

    assert "better sent as bytes" in refused(NEG, body([0] * 200_000))
    dims = {"name": "dims", "datatype": "INT32", "shape": [1], "data": [MIB]}
    value = {"name": "value", "datatype": "FP32", "shape": [], "data": [1]}
    assert "the answer" in refused("/v2/models/Fill/infer", json.dumps({"inputs": [dims, value]}))
    # A call gives up its place just after it has answered.
    server.await_metric("open_rpcs", 0)
    with server.send(head(8 * MIB, extra=EXPECT)) as holder:
        assert holder.recv(100).startswith(b"HTTP/1.1 100")
        assert "the body" in refused(NEG, bytes(8 * MIB))


def test_too_many_calls_are_refused_but_probes_are_not(server):
    with server.send(head(9)), server.send(head(9)):
        server.await_metric("open_rpcs", 2)
        assert server.call(NEG, body())[0] == 429
        assert server.call("/v2/health/ready")[0] == 200


def test_headers_are_bounded_and_broken_http_is_refused(server):
    assert server.call(NEG, body(), {"X-Long": "x" * 16_000})[0] == 200
    for data, status in {
        head(0, extra=f"X-Long: {'x' * 33_000}\r\n"): 431,
        head("many"): 400,
        head(0, extra="Transfer-Encoding: chunked\r\n") + b"1\r\n{\r\nxyz\r\n": 400,
    }.items():
        with server.send(data) as connection:
            assert answer(connection)[0] == status


def test_pipelined_requests_are_answered_in_turn(server):
    bodies = [body([1] * 10_000), b"{", body([2])]
    last = head(0, "/none", "Connection: close\r\n")
    with (
        server.send(b"".join(head(len(each)) + each for each in bodies) + last) as connection,
        connection.makefile("rb") as stream,
    ):
        statuses = [each[:3] for each in stream.read().split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"400", b"200", b"404"]


def test_hanging_up_ends_the_call(server):
    cancelled = 'opserve_calls_total{op="Faulty",rpc="ModelInfer",status="CANCELLED"}'
    with server.send(HANGING_CALL):
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] > 0, "the call")
        assert server.call(NEG, body())[0] == 200
    wait_for(lambda: server.metrics().get(cancelled) == 1, "its end")


def test_hanging_up_in_a_body_frees_it(server):
    # The end of the stream comes together with the last bytes.
    before = server.log.count("the client stopped")
    server.process.send_signal(signal.SIGSTOP)
    try:
        server.send(head(MIB) + b"{").close()
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_for(lambda: server.log.count("the client stopped") > before, "its end")


STALLS = [b"", b"POST /v2/mod", head(MIB) + b"{", head(MIB, "/none") + b"{"]


def test_stalled_connections_block_nobody_not_even_an_exit():
    with contextlib.ExitStack() as stack, HttpServer("--grace-period=0") as server:
        for data in STALLS * 25:
            stack.enter_context(server.send(data))
        assert server.call(NEG, body())[0] == 200


def test_stalled_connections_time_out():
    dims = {"name": "dims", "datatype": "INT32", "shape": [1], "data": [8 * MIB]}
    value = {"name": "value", "datatype": "FP32", "shape": [], "data": [1]}
    fill = json.dumps({"inputs": [dims, value], "parameters": {"binary_data_output": True}})
    with HttpServer("--io-timeout=1s") as server, contextlib.ExitStack() as stack:
        unread = server.send(head(len(fill), "/v2/models/Fill/infer") + fill.encode())
        stack.enter_context(unread)
        for connection in [stack.enter_context(server.send(data)) for data in STALLS]:
            assert connection.recv(1) == b""
        server.await_metric("open_rpcs", 0)
        server.await_metric("memory_used_bytes", 0)


def test_a_drain_finishes_calls_and_takes_no_more():
    with (
        HttpServer() as server,
        contextlib.closing(http.client.HTTPConnection(server.http, timeout=60)) as idle,
        server.send(head(len(body()))) as begun,
    ):
        assert exchange(idle, "/v2/health/ready")[0] == 200
        server.await_metric("open_rpcs", 1)
        server.process.terminate()
        wait_for(lambda: curl(f"http://{server.http}/v2")[0] == 0, "the port to close")
        assert exchange(idle, NEG, body())[0] == 503
        assert idle.sock is None
        begun.sendall(body())
        assert answer(begun)[0] == 200
        server.process.wait(60)
        assert " warning " not in server.log


def test_calls_that_outlast_the_grace_period_are_cancelled():
    with HttpServer("--plugin", FAULTS, "--grace-period=0") as server, server.send(HANGING_CALL):
        server.await_metric("open_rpcs", 1)
        server.process.terminate()
        server.process.wait(60)
        assert "status=CANCELLED" in server.log
        assert "still busy" not in server.log


def test_an_open_address_needs_consent():
    assert "--allow-unauthenticated" in refusal("--listen=127.0.0.1:0", "--http-listen=0.0.0.0:0")


def reload(server):
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "info reloaded" in server.log, "the reload")


def test_tokens_and_their_reload(tmp_path):
    (tmp_path / "tokens").write_text("first")
    with HttpServer("--token-file", tmp_path / "tokens") as server:

        def statuses():
            headers = [{"Authorization": f"Bearer {each}"} for each in ("first", "second")]
            return [server.call(NEG, body(), each)[0] for each in ({}, *headers)]

        assert statuses() == [401, 200, 401]
        paths = ("/v2/health/live", "/v2/health/ready", "/v2", "/v2/models/stats", "/v2/models/Neg")
        assert [server.call(path)[0] for path in paths] == [200, 200, 401, 401, 401]
        with server.send(head(MIB, extra=EXPECT)) as stranger:
            assert answer(stranger)[0] == 401
        with server.send(head(len(body()), extra="Authorization: Bearer first\r\n")) as begun:
            server.await_metric("open_rpcs", 1)
            (tmp_path / "tokens").write_text("second")
            reload(server)
            begun.sendall(body())
            assert answer(begun)[0] == 401
        assert statuses() == [401, 401, 200]


def test_tls_client_certificates_and_their_reload(keys, tmp_path):
    keys = shutil.copytree(keys, tmp_path / "keys")
    for command in (
        "req -new -key client.key -subj /CN=expired -out expired.csr",
        "x509 -req -in expired.csr -CA ca.crt -CAkey ca.key -days -1 -out expired.crt",
        "req -x509 -key server.key -subj /CN=next -CA stranger.crt -CAkey stranger.key "
        "-addext subjectAltName=IP:127.0.0.1 -out next.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=keys, check=True, capture_output=True)
    shutil.copy(keys / "client.key", keys / "expired.key")
    shutil.copy(keys / "ca.crt", keys / "clients.crt")
    context = ssl.create_default_context(cafile=keys / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(keys / "client.crt", keys / "client.key")
    files = {"cert": "server.crt", "key": "server.key", "client-ca": "clients.crt"}
    with (
        HttpServer(*(f"--tls-{flag}={keys / name}" for flag, name in files.items())) as server,
        contextlib.closing(http.client.HTTPSConnection(server.http, context=context)) as kept,
    ):

        def status(ca, name, path=NEG):
            flags = ["--cert", keys / f"{name}.crt", "--key", keys / f"{name}.key"] * bool(name)
            data = body([1] * 50_000) if path == NEG else None
            url = f"https://{server.http}{path}"
            return curl(url, "--cacert", keys / f"{ca}.crt", *flags, data=data)[0]

        names = ("client", "", "expired", "stranger")
        assert [status("ca", name) for name in names] == [200, 401, 401, 401]
        assert status("ca", "", "/v2/health/ready") == 200
        assert curl(f"http://{server.http}/v2/health/ready")[0] == 0
        assert exchange(kept, NEG, body())[0] == 200

        shutil.copy(keys / "next.crt", keys / "server.crt")
        shutil.copy(keys / "stranger.crt", keys / "clients.crt")
        reload(server)
        assert status("ca", "client") == 0
        assert [status("stranger", name) for name in ("client", "stranger")] == [401, 200]
        assert exchange(kept, NEG, body())[0] == 401


def test_logs_carry_the_trace_and_request_ids(server):
    headers = {"traceparent": f"00-{'ab' * 16}-{'1' * 16}-01", "X-Request-Id": "mine"}
    server.call(NEG, b"{", headers)
    wait_for(lambda: f"trace_id={'ab' * 16} " in server.log, "the log line")
    assert "request_id=mine peer=http:127.0.0.1:" in server.log
