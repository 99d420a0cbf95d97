"""How the Python client connects, balances, retries and gives up."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opserve
import pytest
from harness import BUGS, FAULTS, Server, wait_for
from python_clients import CLIENTS

ONE = np.float32([1])
with_each_client = pytest.mark.parametrize("connect", CLIENTS)


def calls_of(server, op_type):
    return sum(
        n
        for series, n in server.metrics().items()
        if f'calls_total{{op="{op_type}"' in series and "RunOp" in series
    )


@pytest.fixture
def closed_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


@pytest.mark.parametrize("address", ["", [], "host", "http://host:1", "::1:80", "a:1,", "a:70000"])
def test_a_bad_address_is_refused_at_once(address):
    with pytest.raises(opserve.InvalidArgumentError, match="write HOST:PORT"):
        opserve.Client(address)


@with_each_client
def test_a_server_out_of_reach_is_named(connect, closed_address):
    with (
        connect(closed_address, retries=1) as client,
        pytest.raises(opserve.UnavailableError, match=closed_address),
    ):
        client.run("Neg", ONE)


@with_each_client
def test_a_call_waits_for_a_server_to_start(connect, tmp_path):
    address = f"unix:{tmp_path}/socket"

    def call():
        with connect(address, retries=100, timeout=60) as client:
            return client.run("Neg", ONE)

    with ThreadPoolExecutor() as threads:
        result = threads.submit(call)
        with Server(listen=[address]):
            assert result.result() == -1


@with_each_client
def test_calls_are_balanced_and_residents_stay_with_one_replica(connect):
    with (
        Server(metrics=True) as a,
        Server(metrics=True) as b,
        connect([a.address, b.address.replace("127.0.0.1", "localhost")]) as client,
    ):
        one = client.put("one", ONE)
        for _ in range(10):
            assert client.run("Abs", one) == 1
        assert [client.run("Neg", ONE) for _ in range(10)] == [-1] * 10
        assert (calls_of(a, "Neg"), calls_of(b, "Neg")) == (5, 5)
        holder, other = sorted([a, b], key=lambda server: -calls_of(server, "Abs"))
        assert calls_of(other, "Abs") == 0

        holder.kill()
        large = np.ones(1 << 20, np.float32)
        assert all(client.run("Neg", large).sum() == -len(large) for _ in range(3))
        with pytest.raises(opserve.FailedPreconditionError):
            client.run("Abs", one)
        assert client.get(client.run("Neg", ONE, keep={"y": "one"})) == -1


@with_each_client
def test_residents_outlast_connections_that_end(connect):
    aging = "--max-connection-age=100ms"
    with Server(aging) as a, Server(aging) as b, connect([a.address, b.address]) as client:
        total = client.put("total", ONE)
        for _ in range(500):
            client.run("Add", total, 1, keep={"y": total})
        assert client.get(total) == 501


def test_an_older_tensor_on_another_replica_is_not_read():
    with Server() as a, Server() as b, opserve.Client([a.address, b.address], retries=0) as client:
        home, other = sorted([a, b], key=lambda server: server.address)
        client.put("t", 2 * ONE)
        with opserve.Client(other.address) as direct:
            direct.put("t", ONE)
        home.kill()
        with pytest.raises(opserve.FailedPreconditionError, match="was lost"):
            client.get("t")
        assert client.get(client.put("t", 3 * ONE)) == 3


@with_each_client
def test_health(connect, closed_address):
    with Server("--drain-delay=60s") as server, connect([closed_address, server.address]) as client:
        client.check_health()
        server.process.terminate()
        wait_for(lambda: "shutting down" in server.log, "the drain")
        with pytest.raises(opserve.UnavailableError, match="is shutting down"):
            client.check_health()


@with_each_client
def test_tls_certificates_and_tokens(connect, keys, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text("secret")
    flags = [f"--tls-cert={keys}/server.crt", f"--tls-key={keys}/server.key"]
    flags += [f"--tls-client-ca={keys}/ca.crt", f"--token-file={tmp_path}/tokens"]
    files = [keys / "ca.crt", str(keys / "client.crt"), (keys / "client.key").read_bytes()]
    with Server(*flags) as server:

        def call(tls, **options):
            address = server.address.replace("127.0.0.1", "localhost")
            with connect(address, tls=tls, retries=0, **options) as client:
                return client.run("Neg", client.put("one", ONE))

        assert call(opserve.Tls(*files), token="secret\n") == -1
        monkeypatch.setenv("OPSERVE_TOKEN", "secret")
        assert call(opserve.Tls(*files, server_name="opserve.test")) == -1
        for tls, token in ((opserve.Tls(*files), "wrong"), (opserve.Tls(files[0]), "secret")):
            with pytest.raises(opserve.UnauthenticatedError):
                call(tls, token=token)
        for tls in (False, True, opserve.Tls(*files, server_name="other.test")):
            with pytest.raises(opserve.UnavailableError):
                call(tls)


@with_each_client
def test_a_reloaded_operator_is_described_again(connect):
    with Server("--plugin", BUGS) as server, connect(server.address) as client:
        calls = getattr(client, "_client", client)._calls
        # As if the plugin had had an input of another name before.
        before = client.describe("Version")
        stale = (opserve.Port("old", "required", ("float32",)),)
        calls.prototypes["Version"] = opserve.Prototype("Version", "", stale, before.outputs, ())
        assert client.run("Version", ONE) == 2


@pytest.fixture
def hanging():
    """A server, and a way to wait for the number of calls in it."""
    with Server("--plugin", FAULTS, metrics=True) as server:
        yield (
            server.address,
            lambda n: wait_for(lambda: server.metrics()["opserve_open_rpcs"] == n, f"{n} calls"),
        )


def test_closing_ends_the_calls_in_flight(hanging):
    address, wait_for_calls = hanging
    with ThreadPoolExecutor() as threads, opserve.Client(address) as client:
        client.describe("Faulty")
        wait_for_calls(0)
        call = threads.submit(client.run, "Faulty", ONE, in_kernel="await_cancel")
        wait_for_calls(1)
    assert isinstance(call.exception(), opserve.CancelledError)
    with pytest.raises(opserve.CancelledError, match="closed"):
        client.list_ops()


@pytest.mark.parametrize("x", [ONE, np.ones(1 << 20, np.float32)], ids=["whole", "in chunks"])
def test_cancelling_a_task_cancels_its_call(hanging, x):
    address, wait_for_calls = hanging

    async def main():
        async with opserve.AsyncClient(address) as client:
            await client.describe("Faulty")
            await asyncio.to_thread(wait_for_calls, 0)
            task = asyncio.create_task(client.run("Faulty", x, in_kernel="await_cancel"))
            await asyncio.to_thread(wait_for_calls, 1)
            task.cancel()
            await asyncio.to_thread(wait_for_calls, 0)
            assert task.cancelled()

    asyncio.run(main())
