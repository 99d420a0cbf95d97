"""What the wire benchmark measures, and the targets that the figures are held to."""

from collections.abc import Iterator
from dataclasses import dataclass

SIZES = {"64 B": 64, "64 KiB": 64 << 10, "1 MiB": 1 << 20, "16 MiB": 16 << 20}


@dataclass(frozen=True)
class Load:
    """The flags of opserve-bench-load."""

    bytes: int
    in_flight: int
    workload: str = "acos"
    rpc: str = "run-op"
    seconds: float = 0.4


@dataclass(frozen=True)
class Case:
    title: str
    server: str
    load: Load
    background: Load | None = None  # From a second client, for as long as `load` runs.

    @property
    def name(self) -> str:
        return f"{self.title}, {self.server}"


@dataclass(frozen=True)
class Target:
    """A bound on the ratio, or the difference, of two cases' figures."""

    text: str
    case: Case
    baseline: Case
    bound: float
    figure: str = "rate"
    baseline_figure: str = "rate"
    is_upper_bound: bool = False
    is_difference: bool = False


def run_op(size: str, in_flight: int, server: str = "opserve") -> Case:
    workload = "echo" if server == "floor" else "acos"
    return Case(f"{size} x{in_flight}", server, Load(SIZES[size], in_flight, workload))


def beside(title: str, large: Case) -> Case:
    """Small calls, while enough of the large ones are in flight to leave no worker idle."""
    background = Load(large.load.bytes, 4, large.load.workload, seconds=1.4)
    small = Load(64, 1, run_op("64 B", 1, large.server).load.workload, seconds=1)
    return Case(f"64 B x1 beside {title}", large.server, small, background)


def model_infer(size: str, in_flight: int, server: str) -> Case:
    return Case(
        f"{size} x{in_flight} ModelInfer", server, Load(SIZES[size], in_flight, rpc="model-infer")
    )


def through_client(size: str, client: str) -> Case:
    return Case(f"{size} x1 {client} client", "opserve", Load(SIZES[size], 1, rpc=CLIENTS[client]))


# python_load.py drives those in Python.
CLIENTS = {
    "C++": "client",
    "Python": "python",
    "asyncio": "python-asyncio",
    "bare grpcio": "python-bare",
}
MODEL_LOADS = {("64 B", 32): 3, ("64 B", 1): 3, ("16 MiB", 1): 1.5, ("16 MiB", 4): 1.5}
PLUGIN_SERVERS = ("plugin, isolated", "plugin, in process")
STREAMS = [
    Case("64 B x32 stream, a call per message", "opserve", Load(64, 32, rpc="stream")),
    Case("64 B x32 stream, batched", "opserve", Load(64, 32, rpc="stream-batched")),
]
DETERMINANTS = Case("16 MiB x1 determinants", "opserve", Load(16 << 20, 1, "determinants"))
LARGE_CALLS = {"16 MiB Acos": run_op("16 MiB", 1), "determinants": DETERMINANTS}


def all_cases() -> Iterator[Case]:
    """Those that are compared come close together, since the machine's speed drifts."""
    yield from STREAMS
    for size in SIZES:
        for in_flight in (32, 1):
            for server in ("floor", "opserve", "python"):
                yield run_op(size, in_flight, server)
    for size, in_flight in (("64 B", 32), ("64 B", 1), ("1 MiB", 1), ("16 MiB", 1)):
        for server in PLUGIN_SERVERS:
            yield run_op(size, in_flight, server)
    for size, in_flight in MODEL_LOADS:
        for server in ("opserve", "triton"):
            yield model_infer(size, in_flight, server)
    yield from (through_client("64 B", client) for client in ("C++", "Python", "asyncio"))
    yield from (through_client("16 MiB", client) for client in CLIENTS)
    yield DETERMINANTS
    for title, large in LARGE_CALLS.items():
        yield beside(title, large)
    yield beside("16 MiB echoes", run_op("16 MiB", 1, "floor"))


def all_targets() -> Iterator[Target]:
    large = [(size, in_flight, 0.75, 2) for size in ("1 MiB", "16 MiB") for in_flight in (1, 32)]
    for size, in_flight, of_floor, of_python in [("64 B", 32, 0.85, 5), *large]:
        ours = run_op(size, in_flight)
        yield Target("rate / the floor's", ours, run_op(size, in_flight, "floor"), of_floor)
        yield Target("rate / Python's", ours, run_op(size, in_flight, "python"), of_python)
    for load, of_triton in MODEL_LOADS.items():
        ours, theirs = (model_infer(*load, server) for server in ("opserve", "triton"))
        yield Target("rate / Triton's", ours, theirs, of_triton)
    for client in ("Python", "asyncio"):
        ours, theirs = (through_client("16 MiB", each) for each in (client, "C++"))
        yield Target("time / the C++ client's", ours, theirs, 1.5, "p50_us", "p50_us", True)
    for stream in STREAMS:
        yield Target("rate / RunOp's", stream, run_op("64 B", 32), 3)
    for title, alone in LARGE_CALLS.items():
        small = beside(title, alone)
        yield Target(
            "p99 / a lone large call", small, alone, 0.1, "p99_us", "p50_us", is_upper_bound=True
        )
    isolated, in_process = (run_op("64 B", 32, server) for server in PLUGIN_SERVERS)
    yield Target("rate / that in process", isolated, in_process, 0.6)
    for text, size, bound in (
        ("isolation adds, us", "64 B", 60),
        ("isolated / not", "16 MiB", 1.1),
    ):
        isolated, in_process = (run_op(size, 1, server) for server in PLUGIN_SERVERS)
        yield Target(text, isolated, in_process, bound, "p50_us", "p50_us", True, size == "64 B")
