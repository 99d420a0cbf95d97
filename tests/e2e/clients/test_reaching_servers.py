"""Which server a client reaches, and by what way."""

import contextlib
import json
import socket
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import opserve
import pytest
from harness import CLI, Server, clean_environment, wait_for
from opserve._endpoints import replicas_of
from opserve._settings import parse_addresses
from python_clients import CLIENTS

OLD, NEW = np.int32(1), np.int32(2)


class Cli:
    """The CLI, and so the C++ client, with a few of the Python client's methods."""

    def __init__(self, addresses):
        self._server = "--server=" + ",".join(addresses)

    def _call(self, *arguments):
        command = [CLI, self._server, "--json", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        if "no resident tensor" in done.stderr:
            raise opserve.FailedPreconditionError(done.stderr)
        if "no answer from" in done.stderr:
            raise opserve.UnavailableError(done.stderr)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def put(self, name, value):
        self._call("put", name, value)

    def get(self, name):
        return self._call("get", name)["outputs"][0]["data"]

    def delete(self, name):
        self._call("delete", name)

    def run(self, op_type, x, keep):
        self._call("run", op_type, x, f"--keep=y={keep['y']}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


EVERY_CLIENT = [*CLIENTS, Cli]
WRITES = {
    "put": lambda client: client.put("t", NEW),
    "keep": lambda client: client.run("Identity", NEW, keep={"y": "t"}),
    "delete": lambda client: client.delete("t"),
}


def read(connect, addresses):
    with connect(addresses) as client, contextlib.suppress(opserve.FailedPreconditionError):
        return int(client.get("t"))
    return None


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_no_new_client_reads_what_was_replaced(connect, write):
    with Server() as a, Server() as b:
        addresses = [a.address, b.address]
        for address in addresses:
            with opserve.Client(address) as direct:
                direct.put("t", OLD)
                direct.put("other", OLD)
        with connect(addresses) as client:
            WRITES[write](client)
        seen = {read(each, addresses[::step]) for each in EVERY_CLIENT for step in (1, -1)}
        assert seen == {None if write == "delete" else NEW}

        first, second = sorted([a, b], key=lambda server: server.address)
        first.kill()
        assert read(connect, addresses) is None
        with opserve.Client(second.address) as direct:
            assert direct.list_tensors().keys() == {"other"}


@contextlib.contextmanager
def out_of_reach(socket_path):
    """Its server lives on, and keeps the connections that it has."""
    hidden = socket_path.rename(socket_path.with_suffix(".hidden"))
    yield
    hidden.rename(socket_path)


@contextlib.contextmanager
def silenced(socket_path):
    """As across a broken network: connections are not refused, and nothing arrives."""
    with out_of_reach(socket_path), socket.socket(socket.AF_UNIX) as void:
        void.bind(str(socket_path))
        void.listen()
        yield


@contextlib.contextmanager
def holding_the_old_value(folder, names):
    """Clients prefer the first."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(listen=[f"unix:{folder}/{name}"])) for name in names]
        for server in servers:
            with opserve.Client(server.address) as direct:
                direct.put("t", OLD)
                direct.put("other", OLD)
        addresses = [server.address for server in servers]
        yield SimpleNamespace(folder=folder, first=servers[0], servers=servers, addresses=addresses)


@pytest.fixture
def replicas(tmp_path_factory):
    with holding_the_old_value(tmp_path_factory.mktemp("r"), "ab") as two:
        yield two


@pytest.fixture
def three(tmp_path_factory):
    with holding_the_old_value(tmp_path_factory.mktemp("r"), "abc") as started:
        yield started


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_replica_that_missed_a_write_does_not_serve_its_old_value(replicas, connect, write):
    with out_of_reach(replicas.folder / "a"), connect(replicas.addresses) as writer:
        WRITES[write](writer)
    assert read(connect, replicas.addresses) is None
    with connect(replicas.addresses) as client:
        assert client.get("other") == OLD
        client.put("t", 3)
    assert {read(each, replicas.addresses) for each in EVERY_CLIENT} == {3}


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_nor_to_a_client_that_never_lost_it(replicas, connect):
    with opserve.Client(replicas.addresses) as reader:
        reader.list_tensors()
        with out_of_reach(replicas.folder / "a"), connect(replicas.addresses) as writer:
            assert reader.get("t") == OLD
            writer.put("t", NEW)
            with pytest.raises(opserve.FailedPreconditionError):
                reader.get("t")


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_nor_when_it_takes_over_later(replicas, connect):
    with out_of_reach(replicas.folder / "b"), connect(replicas.addresses) as writer:
        writer.put("t", NEW)
    assert read(connect, replicas.addresses) == NEW
    replicas.first.kill()
    assert read(connect, replicas.addresses) is None


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_nor_when_the_replica_that_took_the_write_is_lost(three, connect, write):
    with out_of_reach(three.folder / "b"), connect(three.addresses) as writer:
        WRITES[write](writer)
    three.first.kill()
    assert read(connect, three.addresses) is None
    with connect(three.addresses) as client:
        assert client.get("other") == OLD


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_read_is_refused_while_the_only_witness_is_silent(three, connect):
    with out_of_reach(three.folder / "b"), connect(three.addresses) as writer:
        writer.put("t", NEW)
    three.first.kill()
    with silenced(three.folder / "c"), pytest.raises(opserve.UnavailableError, match="/c, which"):
        read(connect, three.addresses)
    assert read(connect, three.addresses) is None


@pytest.mark.parametrize("connect", EVERY_CLIENT)
@pytest.mark.parametrize("silent", "ac")
def test_a_write_that_a_running_replica_does_not_hear_of_is_no_success(three, connect, silent):
    """It would serve the old value once the others had restarted."""
    with silenced(three.folder / silent), connect(three.addresses) as client:
        with pytest.raises(opserve.UnavailableError, match=f"/{silent}, which could later serve"):
            client.put("t", NEW)
        assert client.get("other") == OLD
    with connect(three.addresses) as client:
        client.put("t", 3)
        assert client.get("t") == 3


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_tensor_outlives_the_restart_of_all_other_replicas(three, connect):
    with connect(three.addresses) as client:
        client.put("t", NEW)
    for server in three.servers[1:]:
        server.kill()
    with Server(listen=three.addresses[1:2]), Server(listen=three.addresses[2:]):
        assert read(connect, three.addresses) == NEW


@pytest.fixture
def named(monkeypatch):
    """Two servers on one port, and a name for them. Its answer is a list, an error or a wait."""
    look_up = socket.getaddrinfo

    def look_up_name(host, *arguments, **options):
        answer = name.answer if host == "opserve.test" else [host]
        if isinstance(answer, threading.Event):
            answer.wait()
            answer = socket.EAI_AGAIN
        if isinstance(answer, int):
            raise socket.gaierror(answer, "no answer")
        return [entry for ip in answer for entry in look_up(ip, *arguments, **options)]

    def change(answer):
        name.answer = answer
        time.sleep(1.1)  # Until clients look again.

    with Server(listen=["127.0.0.2:0"]) as first:
        port = first.address.rpartition(":")[2]
        name = SimpleNamespace(address=f"opserve.test:{port}", answer=["127.0.0.2"], change=change)
        with (
            Server(listen=[f"127.0.0.3:{port}"]) as other,
            opserve.Client(other.address) as name.other,
        ):
            monkeypatch.setattr(socket, "getaddrinfo", look_up_name)
            yield name


@pytest.mark.parametrize("connect", CLIENTS)
def test_a_write_follows_what_a_name_stands_for(connect, named):
    hanging = threading.Event()
    with connect(named.address) as writer:
        writer.put("t", OLD)
        for answer in (["127.0.0.2", "127.0.0.3"], socket.EAI_AGAIN, hanging):
            named.other.put("t", OLD)
            named.change(answer)
            writer.put("t", NEW)
            assert not named.other.list_tensors()
        hanging.set()


@pytest.mark.parametrize("connect", CLIENTS)
def test_a_reader_follows_a_name_that_has_moved(connect, named):
    with connect(named.address) as reader:
        reader.list_tensors()
        with connect(named.address) as writer:
            writer.put("t", OLD)
            named.change(["127.0.0.3"])
            writer.put("t", NEW)
        assert reader.get("t") == NEW


@pytest.mark.parametrize("connect", CLIENTS)
def test_a_replica_that_was_missing_from_its_name_catches_up(connect, named):
    for named.answer, value in ((["127.0.0.2"], OLD), (["127.0.0.3"], NEW)):
        with connect(named.address) as writer:
            writer.put("t", value)
    named.answer = ["127.0.0.2", "127.0.0.3"]
    assert read(connect, named.address) is None


def test_a_name_that_only_a_proxy_may_know_stays_listed(named, monkeypatch):
    named.answer = socket.EAI_NONAME
    targets = parse_addresses(named.address)
    first = replicas_of(targets)
    monkeypatch.setenv("grpc_proxy", "http://127.0.0.1:1")
    assert replicas_of(targets, first) == first != []


def test_a_replica_that_turns_the_news_down_is_quoted(replicas, tmp_path):
    (tmp_path / "token").write_text("x" * 40)
    with Server(f"--token-file={tmp_path}/token", listen=[f"unix:{replicas.folder}/c"]) as locked:
        for connect in (opserve.Client, Cli):
            with (
                connect([*replicas.addresses, locked.address]) as client,
                pytest.raises(opserve.UnavailableError, match=r"/c, which .*\(.*token"),
            ):
                client.put("t", NEW)


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_the_last_replica_that_runs_is_enough(connect):
    with Server() as a, Server() as b, Server() as c:
        addresses = [server.address for server in (a, b, c)]
        a.kill()
        b.kill()
        with connect(addresses) as client:
            client.put("t", NEW)
        assert read(connect, addresses) == NEW


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_replica_that_the_writer_did_not_list_catches_up(three, connect):
    with connect(three.addresses[1:]) as writer:
        writer.put("t", NEW)
    assert read(connect, three.addresses) is None


def test_news_that_waited_for_a_silent_replica_spares_a_later_write(three):
    with (
        opserve.Client(three.addresses) as slow,
        opserve.Client(three.addresses[0]) as first,
        opserve.Client(three.addresses[2]) as last,
        silenced(three.folder / "b"),
        ThreadPoolExecutor() as threads,
    ):
        written = threads.submit(slow.put, "t", NEW)
        wait_for(lambda: first.get("t") == NEW, "the write")
        time.sleep(0.4)  # Into its wait for the second replica.
        last.put("t", 3)
        assert isinstance(written.exception(), opserve.UnavailableError)
        assert last.get("t") == 3


def test_writes_go_on_while_the_other_replica_restarts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    addresses = [f"unix:{folder}/a", f"unix:{folder}/b"]
    with Server(listen=addresses[:1]), opserve.Client(addresses) as client:
        client.put("t", OLD)
        with Server(listen=addresses[1:]):
            client.put("t", NEW)
            assert client.get("t") == NEW


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_late_news_spares_a_later_write(replicas, connect):
    with out_of_reach(replicas.folder / "a"), connect(replicas.addresses) as writer:
        writer.put("t", NEW)
    with opserve.Client(replicas.first.address) as direct:
        direct.put("t", 3)
    assert read(connect, replicas.addresses) == 3


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_tensor_that_only_another_replica_holds_can_be_deleted(connect):
    with Server() as a, Server() as b, opserve.Client(max(a.address, b.address)) as direct:
        direct.put("t", OLD)
        with connect([a.address, b.address]) as client:
            client.delete("t")
        assert not direct.list_tensors()


@pytest.mark.parametrize("connect", EVERY_CLIENT)
def test_a_server_with_two_addresses_keeps_what_is_put(connect):
    with Server(listen=["127.0.0.1:0", "127.0.0.2:0"]) as server:
        with connect(server.addresses) as client:
            client.put("t", NEW)
            assert client.get("t") == NEW
        with opserve.Client(server.address) as direct:
            assert direct.list_tensors().keys() == {"t"}


@pytest.mark.parametrize("name", ["a#b", "a%41", "a?b", "100%"])
def test_a_socket_has_the_path_that_was_written(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("socket") / name
    with Server(listen=[f"unix:{path}"]):
        assert stat.S_ISSOCK(path.stat().st_mode)
        for connect in EVERY_CLIENT:
            with connect([f"unix:{path}"]) as client:
                client.put("t", NEW)
                assert client.get("t") == NEW


@pytest.fixture
def http_proxy():
    """Its address, and the first bytes of each connection, which it then closes."""
    heard = []

    def listen():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    heard.append(connection.recv(100))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=listen)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", heard
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


CALL_BOTH_CLIENTS = """
import asyncio, sys, opserve
for address in sys.argv[1:]:
    with opserve.Client(address, retries=0, timeout=30) as client:
        client.check_health(), client.list_tensors()
async def main():
    async with opserve.AsyncClient(sys.argv[1], retries=0, timeout=30) as client:
        await client.check_health()
asyncio.run(main())
"""


@pytest.mark.parametrize("variable", ["http_proxy", "https_proxy", "grpc_proxy"])
@pytest.mark.parametrize("program", ["python", "cli"])
def test_loopback_never_goes_through_a_proxy(http_proxy, tmp_path_factory, variable, program):
    url, heard = http_proxy
    kept = {k: v for k, v in clean_environment().items() if not k.lower().endswith("_proxy")}
    environment = kept | {variable: url, "PYTHONPATH": f"{opserve.__path__[0]}/.."}
    # c-ares keeps a copy of the name "localhost".
    suppressions = tmp_path_factory.mktemp("leaks") / "known"
    suppressions.write_text("leak:libcares.so\n")
    environment["LSAN_OPTIONS"] = f"suppressions={suppressions}"

    def reaches(*addresses):
        commands = [[sys.executable, "-c", CALL_BOTH_CLIENTS, *addresses]]
        if program == "cli":
            commands = [[CLI, "health", "--timeout=30", "--server", each] for each in addresses]
        runs = (subprocess.run(each, env=environment, check=False) for each in commands)
        return all(run.returncode == 0 for run in runs)

    unix = f"unix:{tmp_path_factory.mktemp('socket')}/s"
    with Server(listen=["127.0.0.1:0", "127.0.0.2:0", unix]) as server:
        # With this machine's other names for it.
        hosts = {"localhost", "[::ffff:127.0.0.1]"}
        for ip, *names in filter(None, map(str.split, Path("/etc/hosts").read_text().splitlines())):
            hosts.update(names[:1] if ip == "127.0.0.1" else ())
        assert reaches(*server.addresses, *(server.address.replace("127.0.0.1", h) for h in hosts))
    assert not heard
    assert not reaches("opserve.test:1")
    assert wait_for(lambda: heard, "the proxy")[0].startswith(b"CONNECT opserve.test:1")


@contextlib.contextmanager
def failing_once(code, trailers):
    """A server whose first call fails. Later ones get an empty message."""
    calls = []

    def answer(_, context):
        calls.append(context)
        if len(calls) == 1:
            context.set_trailing_metadata(trailers)
            context.abort(code, "the first call")
        return b""

    methods = {"ListOps": grpc.unary_unary_rpc_method_handler(answer)}
    handler = grpc.method_handlers_generic_handler("opserve.v1.OpService", methods)
    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads, [handler])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(None).wait()


@pytest.mark.parametrize("code", ["UNKNOWN", "INTERNAL", "CANCELLED"])
@pytest.mark.parametrize("connect", CLIENTS)
def test_a_failure_that_is_not_a_servers_own_is_retried(connect, code):
    with failing_once(grpc.StatusCode[code], ()) as address, connect(address) as client:
        assert client.list_ops() == {}


@pytest.mark.parametrize(
    ("code", "kind"), [("INTERNAL", "InternalError"), ("ABORTED", "AbortedError")]
)
@pytest.mark.parametrize("connect", CLIENTS)
def test_a_servers_own_failure_is_raised(connect, code, kind):
    with (
        failing_once(grpc.StatusCode[code], [("x-request-id", "7")]) as address,
        connect(address) as client,
        pytest.raises(getattr(opserve, kind), match="the first call") as raised,
    ):
        client.list_ops()
    assert raised.value.request_id == "7"
