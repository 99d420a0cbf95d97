"""A reload replaces credentials, plugins and graphs together, or not at all."""

import contextlib
import os
import queue
import random
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from graphs import graph_request, run
from grpc.experimental import session_cache
from harness import BUGS, FAULTS, Client, Server, assemble, failure, pb, request, tensor, wait_for

UNAUTHENTICATED = grpc.StatusCode.UNAUTHENTICATED
X = np.float32([1])
# Version gives x in one plugin and 2x in the other, so each release's graph gives 8x.
RELEASES = [(FAULTS, 8), (BUGS, 4)]


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def write_graph(folder, op_type, factor=1):
    np.save(folder / "w.npy", np.float32([factor]))
    (folder / "g.textproto").write_text(f"""format_version: 1 weights: "w.npy" graph {{
      inputs {{ name: "x" dtype: DT_FLOAT shape: 1 }}
      nodes {{ name: "a" op_type: "{op_type}" inputs: "x" }}
      nodes {{ name: "y" op_type: "Mul" inputs: ["a", "w"] }} outputs: "y" }}""")


def install(folder, plugin, factor, op_type="Version"):
    shutil.copytree(plugin, folder / "plugin", dirs_exist_ok=True)
    (folder / "graphs").mkdir(exist_ok=True)
    write_graph(folder / "graphs", op_type, factor)
    return "--plugin", folder / "plugin", "--graphs", folder / "graphs"


@contextlib.contextmanager
def repeating(call):
    """Two threads call during the block, and must not fail."""
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.001):
            call()

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(repeat) for _ in range(2)]
        try:
            yield
        finally:
            stop.set()
        for load in loads:
            load.result()


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """The authorities old and new, each with a server and a client, and a client two steps down."""
    folder = tmp_path_factory.mktemp("pki")
    issuers = {"old": None, "new": None, "middle": "old", "far": "middle"}
    issuers |= {f"{ca}-{role}": ca for ca in ("old", "new") for role in ("server", "client")}
    for name, ca in issuers.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt "
            + (f"-CA {ca}.crt -CAkey {ca}.key -addext subjectAltName=IP:127.0.0.1" if ca else "")
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def install_tls(folder, pki, ca):
    files = {"cert": f"{ca}-server.crt", "key": f"{ca}-server.key", "client-ca": f"{ca}.crt"}
    for flag, name in files.items():
        (folder / flag).write_bytes(pki[name])
    return [f"--tls-{flag}={folder / flag}" for flag in files]


def tls_client(server, pki, name, *intermediates, options=()):
    chain = b"".join(pki[f"{each}.crt"] for each in (name, *intermediates))
    roots = pki["old.crt"] + pki["new.crt"]
    credentials = grpc.ssl_channel_credentials(roots, pki[f"{name}.key"], chain)
    return Client(server.address, credentials, options)


def served_certificate(server):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with context.wrap_socket(socket.create_connection(server.address.split(":"))) as connection:
        return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True)).encode()


def test_a_broken_graph_keeps_the_old_plugin(tmp_path):
    with Server(*install(tmp_path, *RELEASES[0])) as server, Client(server.address) as client:
        install(tmp_path, *RELEASES[1])
        (tmp_path / "graphs/broken.textproto").write_text("format_version: 1 graph {")
        assert not server.reload()
        assert run(client, "g", x=X)[0] == 8
        assert client.run("Version", X)[0] == 1


def test_renaming_an_operator_in_a_plugin_and_its_graph_fails_no_call(tmp_path):
    def call():
        assert run(client, "g", x=X)[0] == 8

    flags = install(tmp_path, FAULTS, 4, "Faulty")
    with Server(*flags) as server, Client(server.address) as client, repeating(call):
        install(tmp_path, BUGS, 4, "Version")
        # Weights that take a while to load.
        np.save(tmp_path / "graphs/big.npy", np.zeros(16 << 20, np.float32))
        (tmp_path / "graphs/h.textproto").write_text(
            'format_version: 1 weights: "big.npy" graph { outputs: "big" }'
        )
        assert server.reload()


@pytest.mark.parametrize("seed", range(2))
def test_reloads_that_fail_at_any_stage_change_nothing(tmp_path, pki, seed):
    def install_all(number):
        shutil.rmtree(tmp_path / "graphs", ignore_errors=True)
        (tmp_path / "tokens").write_text(f"always\ntoken{number}")
        tls = install_tls(tmp_path, pki, ["old", "new"][number % 2])
        (tmp_path / "client-ca").write_bytes(pki["old.crt"] + pki["new.crt"])
        return *install(tmp_path, *RELEASES[number % 2]), *tls, f"--token-file={tmp_path}/tokens"

    def call(token="always"):
        responses = client.run_graph(graph_request("g", x=X), metadata=bearer(token))
        assert assemble(responses)[0] == 8

    faults = [
        ("tokens", b"# none"),
        ("tokens", None),
        ("cert", pki["old-server.crt"] + pki["old.crt"][:200]),
        ("key", pki["far.key"]),
        ("key", pki["old-server.key"][:90] + pki["old-server.key"][-30:]),
        ("client-ca", pki["old.crt"] + pki["new.crt"][:200]),
        ("plugin/plugin.ini", b"[plugin]\nabi = 99"),
        ("plugin/plugin.so", b"text"),
        ("graphs/g.textproto", b"format_version: 1 graph {"),
        ("graphs/g.textproto", None),
        ("graphs/w.npy", None),
        ("graphs/h.textproto", b'format_version: 1 graph { nodes { name: "a" op_type: "No" } }'),
    ]
    steps = [*faults, *[None] * 4]
    random.Random(seed).shuffle(steps)
    served = 0
    with (
        Server(*install_all(served)) as server,
        tls_client(server, pki, "old-client") as client,
        repeating(call),
    ):
        for fault in steps:
            install_all(served + 1)
            if fault:
                path, content = tmp_path / fault[0], fault[1]
                path.unlink() if content is None else path.write_bytes(content)
            assert server.reload() == (fault is None), fault
            served += fault is None

            call(f"token{served}")
            for other in (served - 1, served + 1):
                assert failure(lambda n=other: call(f"token{n}")).code() == UNAUTHENTICATED
            version = client.run_op(request("Version", X), metadata=bearer("always"))
            assert assemble(version)[0] == 1 + served % 2
            assert served_certificate(server) == pki[f"{['old', 'new'][served % 2]}-server.crt"]


def expect_revocation(server, client, metadata, revoke):
    """Of a new call, an open stream, an upload, and a call whose request has yet to come."""
    calls, parts, late = queue.Queue(), queue.Queue(), queue.Queue()
    part = pb.RunOpStreamRequest(parts=[{"call": request("Neg", X)}])
    stream = client.run_op_stream(iter(calls.get, None), metadata=metadata, timeout=10)
    upload = client.put_tensor.future(iter(parts.get, None), metadata=metadata, timeout=10)
    unary = client.channel.stream_unary("/opserve.v1.OpService/ListOps").future(
        iter(late.get, None), metadata=metadata, timeout=10
    )
    try:
        parts.put(pb.PutTensorRequest(tensor=tensor(X, "t")))
        calls.put(part)
        assert next(stream).replies[0].status.code == 0
        wait_for(lambda: server.metrics()["opserve_open_rpcs"] == 3, "the RPCs to open")
        revoke()
        assert server.reload()
        calls.put(part)
        late.put(b"")
    finally:
        for messages in (calls, parts, late):
            messages.put(None)
    for ending in (
        lambda: next(stream),
        upload.result,
        unary.result,
        lambda: client.list_ops(pb.ListOpsRequest(), metadata=metadata),
    ):
        assert failure(ending).code() == UNAUTHENTICATED
    assert server.metrics()["opserve_resident_tensors"] == 0


def test_a_revoked_token_gets_no_more_calls(tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("old")
    with Server("--token-file", tokens, metrics=True) as server, Client(server.address) as client:
        expect_revocation(server, client, bearer("old"), lambda: tokens.write_text("new"))
        assert client.list_ops(pb.ListOpsRequest(), metadata=bearer("new")).ops


def test_a_client_of_a_removed_authority_gets_no_more_calls(tmp_path, pki):
    with Server(*install_tls(tmp_path, pki, "old"), metrics=True) as server:
        with tls_client(server, pki, "old-client") as client:
            expect_revocation(server, client, (), lambda: install_tls(tmp_path, pki, "new"))
        assert served_certificate(server) == pki["new-server.crt"]
        with tls_client(server, pki, "new-client") as client:
            assert client.run("Neg", X)[0] == -1


def test_a_client_below_an_intermediate_stays_trusted_in_a_resumed_session(tmp_path, pki):
    resuming = [("grpc.ssl_session_cache", session_cache.ssl_session_cache_lru(1))]
    with Server(*install_tls(tmp_path, pki, "old")) as server:
        for _ in range(2):
            with tls_client(server, pki, "far", "middle", options=resuming) as client:
                assert client.run("Neg", X)[0] == -1
                assert server.reload()
                assert client.run("Neg", X)[0] == -1


def test_a_token_from_a_pipe_lasts(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["once"], daemon=True).start()
    with Server("--token-file", tmp_path / "pipe") as server, Client(server.address) as client:
        assert server.reload()
        assert client.list_ops(pb.ListOpsRequest(), metadata=bearer("once")).ops


def test_an_emptied_folder_unloads_nothing(tmp_path):
    with Server("--graphs", tmp_path) as server, Client(server.address) as client:
        assert "warning the folder holds no graph" in server.log
        assert server.reload()
        write_graph(tmp_path, "Neg")
        assert server.reload()
        (tmp_path / "g.textproto").unlink()
        assert not server.reload()
        assert run(client, "g", x=X)[0] == -1


def test_a_burst_of_signals_is_merged_and_the_last_counts(tmp_path):
    write_graph(tmp_path, "Neg")
    with Server("--graphs", tmp_path) as server, Client(server.address) as client:
        started = time.monotonic()
        for _ in range(200):
            server.process.send_signal(signal.SIGHUP)
            time.sleep(0.001)
        write_graph(tmp_path, "Neg", 3)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: run(client, "g", x=X)[0] == -3, "the last reload")
        assert server.log.count("info reloaded") <= (time.monotonic() - started) / 0.05
