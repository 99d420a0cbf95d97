"""What clients, proxies and scrapers may do on a connection."""

import contextlib
import gzip
import http.client
import os
import queue
import re
import socket
import time
import zlib
from pathlib import Path

import grpc
import numpy as np
import pytest
from graphs import put
from harness import (
    IS_SANITIZED,
    Client,
    Server,
    assemble,
    failure,
    health_pb,
    limit_descriptors,
    pb,
    request,
    tensor,
    wait_for,
)

Code = grpc.StatusCode
X = np.float32([1])
DATA, HEADERS, SETTINGS, PING, GOAWAY = 0, 1, 4, 6, 7
ALGORITHMS = [grpc.Compression.Gzip, grpc.Compression.Deflate]


class Http2:
    """As much of a client as shows what a gRPC library hides."""

    def __init__(self, address):
        if address.startswith("unix:"):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address.removeprefix("unix:"))
        else:
            self.socket = socket.create_connection(address.split(":"))
        self.socket.settimeout(10)
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send(SETTINGS)

    def send(self, kind, payload=b"", flags=0, stream=0):
        head = len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4)
        self.socket.sendall(head + payload)

    def read(self, size):
        data = b""
        while len(data) < size:
            data += (more := self.socket.recv(size - len(data)))
            assert more, "the connection has closed"
        return data

    def await_frame(self, kind, flags=0):
        while True:
            head = self.read(9)
            payload = self.read(int.from_bytes(head[:3]))
            if head[3] == kind and head[4] & flags == flags:
                return payload

    def call_compressed(self, encoding, message):
        """The trailers of a RunOp."""
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": "/opserve.v1.OpService/RunOp",
            ":authority": "test",
            "te": "trailers",
            "content-type": "application/grpc",
            "grpc-encoding": encoding,
        }
        block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items())
        self.send(HEADERS, block.encode(), flags=4, stream=1)
        self.send(DATA, b"\1" + len(message).to_bytes(4) + message, flags=1, stream=1)
        return self.await_frame(HEADERS, flags=1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


def status_of(server, field):
    text = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", text)[1]) << 10


def metrics_address(server):
    return re.search(r"serving metrics address=(\S+)", server.log)[1]


def test_a_drain_sends_clients_away_and_lets_an_upload_finish():
    parts = queue.Queue()
    with Server(metrics=True) as server, Client(server.address) as client:
        upload = client.put_tensor.future(iter(parts.get, None))
        try:
            parts.put(pb.PutTensorRequest(tensor=tensor(X, "t")))
            wait_for(lambda: server.metrics()["opserve_open_rpcs"] == 1, "the upload")
            with Http2(server.address) as bystander:
                bystander.await_frame(SETTINGS, flags=1)
                server.process.terminate()
                bystander.await_frame(GOAWAY)
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(server.address.split(":"))
        finally:
            parts.put(None)
        assert upload.exception() is None
        assert server.process.wait(60) == 0


def test_headers_have_a_limit_that_spares_the_connection(client):
    def call(size):
        return assemble(client.run_op(request("Neg", X), metadata=[("x-big", "a" * size)]))

    calls = queue.Queue()
    stream = client.run_op_stream(iter(calls.get, None))
    try:
        for size in (9000, 64 << 10, 127 << 10):
            assert call(size)[0] == -1
        error = failure(lambda: call(500 << 10))
        assert error.code() == Code.RESOURCE_EXHAUSTED
        assert "limit of 128 KiB" in error.details()
        calls.put(pb.RunOpStreamRequest(parts=[{"call": request("Neg", X)}]))
        assert next(stream).replies[0].status.code == 0
    finally:
        calls.put(None)


def test_pings_never_close_a_connection(server):
    with Http2(server.address) as connection:
        for number in range(20):
            connection.send(PING, number.to_bytes(8))
            assert connection.await_frame(PING, flags=1) == number.to_bytes(8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_compressed_requests_are_served(client, rng, algorithm):
    asked = health_pb.HealthCheckRequest()
    assert client.check_health(asked, compression=algorithm).status == 1
    arrays = [rng.integers(0, 9, size, np.int32) for size in (1, 100, 4090, 5000, 300_000)]
    for x in arrays:
        (y,) = assemble(client.run_op(request("Neg", x), compression=algorithm))
        np.testing.assert_array_equal(y, -x)
    parts = [{"id": i, "call": request("Neg", x)} for i, x in enumerate(arrays[:4])]
    messages = (pb.RunOpStreamRequest(parts=[part]) for part in parts)
    responses = client.run_op_stream(messages, compression=algorithm)
    replies = {reply.id: reply for response in responses for reply in response.replies}
    for i in range(4):
        np.testing.assert_array_equal(assemble([replies[i].response])[0], -arrays[i])


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--max-message-size=8MiB", "--max-message-size is 8 MiB"),
        ("--memory-limit=8MiB", "inflating"),
    ],
)
def test_inflating_stops_at_the_limits(flag, said):
    bomb = request("Neg", np.zeros(24 << 20, np.float32))
    with Server(flag, metrics=True) as server, Client(server.address) as client:
        before = status_of(server, "VmHWM")
        error = failure(lambda: list(client.run_op(bomb, compression=ALGORITHMS[0])))
        assert error.code() == Code.RESOURCE_EXHAUSTED
        assert said in error.details()
        assert status_of(server, "VmHWM") - before < 48 << 20
        assert server.metrics()["opserve_memory_used_bytes"] == 0


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_damaged_compressed_message_is_refused(server, encoding, compress):
    whole = compress(request("Neg", X).SerializeToString())
    for message in (whole, b"", whole[:-1], whole + b"\0", whole[:-1] + bytes([whole[-1] ^ 1])):
        with Http2(server.address) as connection:
            assert (b"damaged" in connection.call_compressed(encoding, message)) == (
                message != whole
            )


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has its own allocator")
def test_memory_falls_when_idle_beside_a_resident_tensor():
    message = pb.InferShapeRequest(op_type="Nope", inputs=[tensor(np.zeros(32 << 20, np.uint8))])
    # With one arena, since the C library never trims the end of another.
    with Server(env={"MALLOC_ARENA_MAX": "1"}) as server, Client(server.address) as client:
        put(client, "t", X)
        idle = status_of(server, "VmRSS")
        failure(lambda: client.infer_shape(message))
        busy = status_of(server, "VmRSS")
        assert busy - idle > 24 << 20
        wait_for(lambda: status_of(server, "VmRSS") < idle + (16 << 20), "memory to fall")


def test_idle_connections_hold_up_no_scrape():
    with Server(metrics=True) as server, contextlib.ExitStack() as stack:
        address = metrics_address(server)
        for sent in [b"", b"GET /met"] * 50:
            stack.enter_context(socket.create_connection(address.split(":"))).sendall(sent)
        scraper = stack.enter_context(
            contextlib.closing(http.client.HTTPConnection(address, timeout=5))
        )
        for _ in range(2):
            scraper.request("GET", "/metrics")
            assert b"opserve_open_rpcs 0" in scraper.getresponse().read()


def test_reused_plans_are_a_counter():
    with (
        Server(metrics=True) as server,
        contextlib.closing(http.client.HTTPConnection(metrics_address(server))) as scraper,
    ):
        scraper.request("GET", "/metrics")
        assert b"# TYPE opserve_reused_plans counter\n" in scraper.getresponse().read()


def test_metrics_are_served_over_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 here")
    with (
        Server("--metrics-listen=[::1]:0") as server,
        contextlib.closing(http.client.HTTPConnection(metrics_address(server))) as scraper,
    ):
        scraper.request("GET", "/metrics")
        assert b"opserve_open_rpcs 0" in scraper.getresponse().read()


@pytest.mark.parametrize("over_unix", [False, True])
@pytest.mark.skipif(IS_SANITIZED, reason="UBSan needs a descriptor to check an object's type")
def test_clients_that_wait_for_a_descriptor_are_accepted(tmp_path, over_unix):
    def cpu_seconds():
        fields = Path(f"/proc/{pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    listen = [f"unix:{tmp_path}/a.sock" if over_unix else "127.0.0.1:0"]
    with Server(listen=listen, metrics=True) as server, contextlib.ExitStack() as waiting:
        pid = server.process.pid
        limit_descriptors(pid, 40)
        with contextlib.ExitStack() as crowd:
            for _ in range(45):
                crowd.enter_context(Http2(server.address))
            wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) >= 39, "descriptors to run out")
            last = waiting.enter_context(Http2(server.address))
            scrapers = [
                http.client.HTTPConnection(metrics_address(server), timeout=10) for _ in "ab"
            ]
            for scraper in scrapers:
                waiting.callback(scraper.close)
                scraper.request("GET", "/metrics")
            before = cpu_seconds()
            time.sleep(0.5)
            assert cpu_seconds() - before < 0.1
        last.await_frame(SETTINGS, flags=1)
        assert [scraper.getresponse().status for scraper in scrapers] == [200, 200]
