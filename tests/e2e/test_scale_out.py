"""Three real servers under load, behind the shipped proxy configuration and without a proxy.

Each replica has a loopback address of its own, and a DNS server lists them under one name, as in
Compose and Kubernetes. With OPSERVE_SCALE_OUT_SECONDS=60, each test of restarts lasts that long.
"""

import contextlib
import itertools
import json
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import opserve
import pytest
from graphs import put
from harness import (
    BUILD,
    ROOT,
    Client,
    Server,
    assemble,
    health_pb,
    pb,
    require_tool,
    tensor,
    wait_for,
)
from python_clients import CLIENTS

SECONDS = float(os.environ.get("OPSERVE_SCALE_OUT_SECONDS", "0"))
NAME = "opserve.test"
REPLICA_HOSTS = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
DNS_HOST = "127.0.0.11"
PROXY_HOST = "127.0.0.12"
DRAIN_DELAY = "--drain-delay=2s"  # As in compose.yaml.

# The two loads call different operators, so a server's metrics tell them apart.
OUR_OP, STOCK_OP = "Add", "AddBlockCust"

NO_RETRIES = [("grpc.enable_retries", 0)]
# What docs/deployment.md tells a stock client to set.
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": ""},
}
BALANCING = [
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    # Only so that the tests need not wait for gRPC's defaults.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.dns_min_time_between_resolutions_ms", 100),
]


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def accepts_connections(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def is_serving(address):
    with Client(address) as client, contextlib.suppress(grpc.RpcError):
        answer = client.check_health(health_pb.HealthCheckRequest(), timeout=30)
        return answer.status == answer.SERVING
    return False


class Cluster(contextlib.ExitStack):
    """Replicas, their DNS server and a proxy, each on its own address and all on one port."""

    def __init__(self, folder):
        super().__init__()
        with socket.create_server((DNS_HOST, 0)) as placeholder:
            self.port = placeholder.getsockname()[1]
        self.replicas = {}
        self._proxy = None
        self.address_list = ",".join(f"{host}:{self.port}" for host in REPLICA_HOSTS)
        self.dns_target = f"dns://{DNS_HOST}:{self.port}/{NAME}:{self.port}"
        self._hosts_file = folder / "hosts"
        self.proxy_state = folder

    def start_dns(self):
        self._hosts_file.touch()
        command = ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
        command += [f"--listen-address={DNS_HOST}", f"--port={self.port}", "--bind-interfaces"]
        command += [f"--addn-hosts={self._hosts_file}", "--local=/#/"]
        self._dns = self.enter_context(running(command))
        wait_for(lambda: accepts_connections(DNS_HOST, self.port), "the DNS server")

    def start_replica(self, host, *flags):
        replica = Server("--threads=1", *flags, listen=[f"{host}:{self.port}"], metrics=True)
        self.replicas[host] = self.enter_context(replica)
        self.list_in_dns(self.replicas)
        return replica

    def list_in_dns(self, hosts):
        self._hosts_file.write_text("".join(f"{each} {NAME}\n" for each in hosts))
        self._dns.send_signal(signal.SIGHUP)

    def launch_proxy(self, **options):
        require_tool("haproxy")
        settings = {
            "PROXY_LISTEN": f"{PROXY_HOST}:{self.port}",
            "PROXY_STATE": str(self.proxy_state),
            "PROXY_DNS": f"{DNS_HOST}:{self.port}",
            "PROXY_REPLICAS": f"{NAME}:{self.port}",
        }
        command = ["haproxy", "-db", "-f", ROOT / "deploy/compose/haproxy.cfg"]
        return self.enter_context(running(command, env=os.environ | settings, **options))

    def start_proxy(self):
        """In place of any that runs."""
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()
        self._proxy = self.launch_proxy()
        address = f"{PROXY_HOST}:{self.port}"
        wait_for(lambda: is_serving(address), "the proxy")
        return address

    def stop_replica(self, host):
        """Waits until its address is free. How it exits is checked when the cluster closes."""
        self.replicas[host].process.terminate()
        wait_for(lambda: not accepts_connections(host, self.port), "the replica to stop")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    # Debian keeps both programs where an ordinary user's PATH does not look.
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    require_tool("dnsmasq")
    with Cluster(tmp_path) as started:
        started.start_dns()
        yield started
        for replica in started.replicas.values():
            replica.kill()  # Sooner than a drain.


@contextlib.contextmanager
def our_load(address):
    """Calls through the C++ client during the block. None may fail or be answered wrongly."""
    command = [BUILD / "tests/bin/checked_load", address]
    with running(command, stdin=subprocess.PIPE) as process:
        yield
        process.stdin.close()
        assert process.wait(timeout=120) == 0


@contextlib.contextmanager
def stock_load(target, options=()):
    """Likewise through gRPC's Python client, which gets one try for each call."""
    stop = threading.Event()
    numbers = itertools.count()

    def call_until_stopped(client):
        while not stop.is_set():
            number = next(numbers)
            x = np.arange(600_000 if number % 50 == 0 else 16) + number
            [y] = client.run(STOCK_OP, x, x)
            assert np.array_equal(y, 2 * x)

    with Client(target, options=[*NO_RETRIES, *options]) as client, ThreadPoolExecutor() as pool:
        callers = [pool.submit(call_until_stopped, client) for _ in range(3)]
        try:
            yield
        finally:
            stop.set()
            for caller in callers:
                caller.result()
    print(next(numbers), "calls by the stock client")


def wait_for_traffic(replica, *op_types):
    def has_answered(op_type):
        series = f'opserve_calls_total{{op="{op_type}",rpc="RunOp",status="OK"}}'
        return replica.metrics().get(series, 0) >= 10

    wait_for(lambda: all(map(has_answered, op_types)), f"calls to reach {replica.address}")


def each_host_in_turn():
    deadline = time.monotonic() + SECONDS
    yield from REPLICA_HOSTS
    while time.monotonic() < deadline:
        yield from REPLICA_HOSTS


@pytest.mark.parametrize("balancer", ["proxy", "client"])
def test_a_rolling_restart_fails_no_call(cluster, balancer):
    for host in REPLICA_HOSTS:
        cluster.start_replica(host, DRAIN_DELAY)
    if balancer == "proxy":
        proxy = cluster.start_proxy()
        ours, stock = our_load(proxy), stock_load(proxy)
    else:
        ours, stock = our_load(cluster.address_list), stock_load(cluster.dns_target, BALANCING)

    with ours, stock:
        for host in each_host_in_turn():
            wait_for_traffic(cluster.replicas[host], OUR_OP, STOCK_OP)
            cluster.stop_replica(host)
            wait_for_traffic(cluster.start_replica(host, DRAIN_DELAY), OUR_OP, STOCK_OP)


@pytest.mark.parametrize("balancer", ["proxy", "client"])
def test_a_killed_replica_fails_no_call_of_our_client(cluster, balancer):
    for host in REPLICA_HOSTS:
        cluster.start_replica(host)

    with our_load(cluster.start_proxy() if balancer == "proxy" else cluster.address_list):
        for host in each_host_in_turn():
            victim = cluster.replicas[host]
            wait_for_traffic(victim, OUR_OP)
            # Frozen first, so that it dies with calls in hand.
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            victim.kill()
            wait_for_traffic(cluster.start_replica(host), OUR_OP)


@pytest.mark.parametrize("connect", CLIENTS)
def test_the_python_client_outlives_a_replica_that_dies_in_mid_answer(cluster, connect):
    replicas = [cluster.start_replica(host) for host in REPLICA_HOSTS[:2]]
    with connect(cluster.start_proxy(), timeout=60) as client:
        client.describe("Fill")
        channels = getattr(client, "_client", client)
        killed = []

        def killing_at_first_message(start):
            def start_call(step):
                def receive(message, deliver=step.receive):
                    if not killed:
                        killed.append(max(replicas, key=lambda r: r.metrics()["opserve_open_rpcs"]))
                        killed[0].kill()
                    deliver(message)

                object.__setattr__(step, "receive", receive)
                return start(step)

            return start_call

        for each in (channels._blocking, channels._awaitable):
            each.start = killing_at_first_message(each.start)
        assert client.run("Fill", [1 << 27], np.uint8(1)).all()
        assert killed


def test_the_proxy_keeps_resident_calls_together(cluster, cli):
    replicas = [cluster.start_replica(host) for host in REPLICA_HOSTS]
    proxy = cluster.start_proxy()
    with opserve.Client(proxy) as client:

        def has_reached_all():
            client.run("Neg", [1])
            series = 'opserve_calls_total{op="Neg",rpc="RunOp",status="OK"}'
            return all(series in replica.metrics() for replica in replicas)

        wait_for(has_reached_all, "calls to reach every replica")
        total = client.put("total", 0)
        for _ in range(6):
            client.run("Add", total, 1, keep={"y": total})
            added = cli(
                "--server", proxy, "run", "Add", "--resident=x1=total", "x2=1", "--keep=y=total"
            )
            assert added.returncode == 0, added.stderr
    with Client(proxy) as stock:
        for _ in range(6):
            assert assemble(stock.get_tensor(pb.GetTensorRequest(name="total"))) == [12]

        put(stock, "rows", np.int32([0]))
        put_rows = stock.channel.stream_unary("/opserve.v1.OpService/PutRows")
        for row in range(1, 7):
            message = pb.PutTensorRequest(tensor=tensor(np.int32([row]), "rows"))
            put_rows(iter([message.SerializeToString()]), timeout=10)
        (rows,) = assemble(stock.get_tensor(pb.GetTensorRequest(name="rows")))
        assert rows.tolist() == list(range(7))


def read_through(proxy, name):
    with opserve.Client(proxy) as client, contextlib.suppress(opserve.FailedPreconditionError):
        return client.get(name)
    return None


def put_through(proxy, name, value):
    with opserve.Client(proxy) as client:
        client.put(name, value)


def test_resident_tensors_outlive_the_proxy(cluster):
    cluster.start_replica(REPLICA_HOSTS[1])
    put_through(cluster.start_proxy(), "t", 1)
    for newcomer in REPLICA_HOSTS[::2]:
        cluster.start_replica(newcomer)
        assert read_through(cluster.start_proxy(), "t") == 1


def test_resident_tensors_outlive_a_hang_of_their_replica(cluster):
    home, other = (cluster.start_replica(host) for host in REPLICA_HOSTS[:2])
    with opserve.Client(cluster.start_proxy(), retries=0) as client:
        client.put("t", 1)

        def is_refused():
            with pytest.raises((opserve.DeadlineExceededError, opserve.UnavailableError)) as raised:
                client.put("u", 2, timeout=1)
            return raised.type is opserve.UnavailableError

        def reads_again():
            with contextlib.suppress(opserve.UnavailableError):
                return client.get("t") == 1
            return False

        home.process.send_signal(signal.SIGSTOP)
        os.waitpid(home.process.pid, os.WUNTRACED)
        wait_for(is_refused, "the proxy to notice")
        assert is_refused()
        home.process.send_signal(signal.SIGCONT)
        wait_for(reads_again, "the replica's return")
    assert read_through(other.address, "u") is None


def test_the_proxy_leaves_a_replica_that_has_died(cluster):
    home, _ = (cluster.start_replica(host) for host in REPLICA_HOSTS[:2])
    proxy = cluster.start_proxy()
    put_through(proxy, "t", 1)
    home.kill()
    assert read_through(proxy, "t") is None
    put_through(proxy, "t", 2)
    cluster.start_replica(REPLICA_HOSTS[0])
    assert read_through(cluster.start_proxy(), "t") == 2


@pytest.mark.parametrize("loses_its_state", [False, True])
def test_a_replica_that_the_proxy_returns_to_has_dropped_its_old_value(cluster, loses_its_state):
    first, second = (cluster.start_replica(host) for host in REPLICA_HOSTS[:2])
    put_through(first.address, "weights", 7)
    put_through(cluster.start_proxy(), "t", 1)
    cluster.list_in_dns(REPLICA_HOSTS[1:2])
    put_through(cluster.start_proxy(), "t", 2)
    assert read_through(second.address, "t") == 2
    second.kill()
    cluster.list_in_dns(REPLICA_HOSTS[:1])
    if loses_its_state:
        next(cluster.proxy_state.glob("opserve-*")).unlink()
    with opserve.Client(cluster.start_proxy()) as client:
        assert client.list_tensors().keys() == {"weights"}
        client.put("t", 3)
        assert client.get("t") == 3


def test_the_proxy_moves_as_one_when_a_replica_takes_anothers_place_in_dns(cluster):
    old, new = (cluster.start_replica(host) for host in REPLICA_HOSTS[:2])
    cluster.list_in_dns(REPLICA_HOSTS[:1])
    proxy = cluster.start_proxy()
    put_through(proxy, "t", 1)
    unsent = queue.Queue()
    with Client(proxy) as stock:
        # It keeps a connection to the old replica busy.
        upload = stock.channel.stream_stream("/opserve.v1.OpService/PutTensor")(
            iter(unsent.get, None)
        )
        cluster.list_in_dns(REPLICA_HOSTS[1:2])
        time.sleep(2)
        assert read_through(proxy, "t") == 1  # A gap in DNS may be brief.
        wait_for(lambda: read_through(proxy, "t") is None, "the move")
        for value in range(2, 8):
            put_through(proxy, "t", value)
            assert read_through(new.address, "t") == value
        upload.cancel()
        unsent.put(None)
    assert read_through(old.address, "t") == 1


def test_a_client_cannot_begin_a_turn(cluster):
    cluster.start_replica(REPLICA_HOSTS[0])
    proxy = cluster.start_proxy()
    put_through(proxy, "t", 1)
    with Client(proxy) as stock:
        run = stock.channel.unary_unary("/opserve.v1.OpService/RunOp")
        with pytest.raises(grpc.RpcError):
            run(b"", metadata=[("opserve-turn", str(2**63))], timeout=10)
    assert read_through(proxy, "t") == 1


@pytest.mark.parametrize("fault", ["set PROXY_STATE to a folder", "is damaged; delete it"])
def test_the_proxy_does_not_start_without_its_state(cluster, fault):
    (cluster.proxy_state / f"opserve-{PROXY_HOST}_{cluster.port}").write_text("127.0.0.2:1")
    if "folder" in fault:
        cluster.proxy_state /= "missing"
    proxy = cluster.launch_proxy(stderr=subprocess.PIPE, text=True)
    assert fault in proxy.communicate(timeout=30)[1]
    assert proxy.returncode != 0


def test_the_proxy_passes_large_headers(cluster):
    cluster.start_replica(REPLICA_HOSTS[0])
    with grpc.insecure_channel(cluster.start_proxy()) as channel:
        check = channel.unary_unary(
            "/grpc.health.v1.Health/Check",
            response_deserializer=health_pb.HealthCheckResponse.FromString,
        )
        answer = check(b"", metadata=[("baggage", "x" * (90 << 10))], timeout=10)
    assert answer.status == health_pb.HealthCheckResponse.SERVING


def test_a_maximum_connection_age_leads_clients_to_a_new_replica(cluster):
    first = cluster.start_replica(REPLICA_HOSTS[0], "--max-connection-age=500ms")
    with stock_load(cluster.dns_target, BALANCING):
        wait_for_traffic(first, STOCK_OP)
        wait_for_traffic(cluster.start_replica(REPLICA_HOSTS[1]), STOCK_OP)
