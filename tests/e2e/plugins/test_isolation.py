"""A plugin's faults fail its own call and no other."""

import contextlib
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import FAULTS, Client, Server, assemble, failure, pb, request, tensor, wait_for

Code = grpc.StatusCode
X = np.float32([1, 2, 3])


def serve(*flags, **options):
    return Server("--plugin", FAULTS, "--threads=2", *flags, **options)


@pytest.fixture(scope="module")
def server():
    flags = ["--plugin-heap-limit=64MiB", "--plugin-max-compute-time=3s"]
    with serve(*flags, metrics=True) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


def faulty(client, timeout=60, **attrs):
    return failure(lambda: list(client.run_op(request("Faulty", X, **attrs), timeout=timeout)))


def worker_id(client):
    return int(client.run("ProcessId", X)[0][0])


def living():
    """The parent and the session of each process that has not ended."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent, _, session = stat.read_text().rpartition(")")[2].split()[:4]
            if state != "Z":
                found[int(stat.parent.name)] = (int(parent), int(session))
    return found


def members_of(session):
    return [process for process, (_, its) in living().items() if its == session]


@contextlib.contextmanager
def sound_load(server):
    """Keeps calls of the same operator going, which must all be right."""
    stop = threading.Event()

    def keep_calling(size):
        x = np.arange(size, dtype=np.float32)
        with Client(server.address) as client:
            while True:
                is_last = stop.is_set()
                np.testing.assert_array_equal(client.run("Faulty", x)[0], 2 * x)
                if is_last:
                    return

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(keep_calling, size) for size in (5, 100_000, 1_000_000)]
        try:
            yield
        finally:
            stop.set()
        for load in loads:
            load.result()


CRASHES = [
    ("in_kernel", "segfault", "the kernel crashed with SIGSEGV"),
    ("in_kernel", "abort", "SIGABRT"),
    ("in_kernel", "divide", "SIGFPE"),
    ("in_kernel", "recurse", "SIGSEGV"),
    ("in_kernel", "exit", "ended its process with exit code 7"),
    ("in_kernel", "quick_exit", "exit code 0"),
    ("in_kernel", "kill", "SIGKILL"),
    ("in_kernel", "throw", "threw an exception: thrown on request"),
    ("in_kernel", "throw_in_thread", "SIGABRT"),
    ("in_kernel", "crash_with_child", "SIGABRT"),
    ("in_kernel", "scribble", "crashed with SIG"),
    ("in_kernel", "scribble_back", "SIGSEGV"),
    ("in_kernel", "garbage", "bytes that are no message"),
    ("in_kernel", "close", "closed a descriptor"),
    ("in_kernel", "grow", "takes 16 bytes, but 12"),
    ("in_kernel", "retype", "its prototype allows only float32"),
    ("in_block", "segfault", "SIGSEGV"),
    ("in_block", "recurse", "SIGSEGV"),
    ("in_shape_function", "segfault", "shape function crashed with SIGSEGV"),
]


@pytest.mark.parametrize(("where", "how", "message"), CRASHES)
def test_a_crash_fails_only_its_call(server, client, where, how, message):
    with sound_load(server):
        error = faulty(client, **{where: how})
    assert error.code() == Code.INTERNAL
    assert error.details().startswith("Faulty: ")
    assert message in error.details()


@pytest.mark.parametrize(
    ("where", "how"),
    [("in_kernel", how) for how in ("segfault", "abort", "exit", "recurse", "hang")]
    + [("in_block", "recurse")],
)
def test_the_log_has_a_backtrace_with_lines(server, client, where, how):
    seen = len(server.log)
    faulty(client, timeout=1 if how == "hang" else 60, **{where: how})
    frame = r"backtrace worker=\1 function=.*(Misbehave|Recurse).* at=\S*faults_plugin.cc:\d+"
    # Lines of the previous test may still be arriving.
    failed = r"worker failed worker=(\d+) plugin=\S+ op=Faulty cause=[\s\S]*"
    wait_for(lambda: re.search(failed + frame, server.log[seen:]), "the backtrace")


def test_hangs_end_at_the_maximum_compute_time(server, client):
    hangs = [{"in_kernel": how} for how in ("hang", "hang_deaf", "await_cancel")]
    hangs += [{"in_block": "hang"}, {"in_shape_function": "hang"}]
    with sound_load(server), ThreadPoolExecutor(len(hangs)) as threads:
        errors = list(threads.map(lambda attrs: faulty(client, **attrs), hangs))
    for error in errors:
        assert error.code() == Code.DEADLINE_EXCEEDED
        assert re.match("Faulty: .* ran for more than the limit of 3s", error.details())


@pytest.mark.parametrize("how", ["hang", "hang_with_child", "chatter"])
def test_a_hang_ends_at_the_deadline(how):
    flags = ["--plugin-max-compute-time=0", "--plugin-workers=1"]
    with serve(*flags) as server, Client(server.address) as client:
        hung = worker_id(client)
        assert faulty(client, timeout=0.3, in_kernel=how).code() == Code.DEADLINE_EXCEEDED
        assert worker_id(client) != hung
        wait_for(lambda: not members_of(hung), "the worker and its children to end")
        assert server.log.count("still here") <= 1000


def test_a_kernel_that_heeds_a_cancellation_keeps_its_worker():
    with serve("--plugin-workers=1") as server, Client(server.address) as client:
        first = worker_id(client)
        faulty(client, timeout=0.2, in_kernel="await_cancel")
        assert worker_id(client) == first


def test_infer_shape_is_contained_too(client):
    def infer(how, timeout):
        call = request("Faulty", X, in_shape_function=how).SerializeToString()
        return client.infer_shape(call, timeout=timeout)

    assert "SIGABRT" in failure(lambda: infer("abort", 60)).details()
    assert failure(lambda: infer("hang", 0.2)).code() == Code.DEADLINE_EXCEEDED
    assert list(infer("", 60).outputs[0].shape) == [3]


def test_a_plugin_whose_workers_all_hang_holds_up_no_built_in():
    flags = ["--plugin-workers=2", "--max-queued=2"]
    with serve(*flags, metrics=True) as server, Client(server.address) as client:

        def used():
            return server.metrics()["opserve_memory_used_bytes"]

        big = np.ones(1_000_000, np.float32)
        hang = request("Faulty", big, in_kernel="hang")
        hung = [client.run_op(hang, timeout=60) for _ in range(2)]
        wait_for(lambda: used() > 16e6, "both calls to have their outputs")
        np.testing.assert_array_equal(client.run("Add", big, big)[0], 2 * big)
        wait_for(lambda: used() < 17e6, "only the hung calls to hold memory")

        queued = [client.run_op(hang, timeout=60) for _ in range(2)]
        wait_for(lambda: used() > 24e6, "two calls to queue")
        wait_for(lambda: "overloaded" in faulty(client, timeout=1).details(), "a full queue")
        for call in queued:
            call.cancel()
        wait_for(lambda: used() < 17e6, "cancelled calls to leave the queue")
        for call in hung:
            call.cancel()
        wait_for(lambda: used() == 0, "the budget to come back")


def test_the_heap_is_limited():
    with (
        serve("--plugin-heap-limit=64MiB", metrics=True) as server,
        Client(server.address) as client,
        sound_load(server),
    ):
        error = faulty(client, in_kernel="hog")
    # A sanitizer's operator new aborts instead of throwing.
    assert "ran out of memory" in error.details() or "SIGABRT" in error.details()


@pytest.mark.parametrize("how", ["fork", "leak", "spoil_library"])
def test_a_kernel_that_succeeds_untidily_harms_no_later_call(client, how):
    for _ in range(20):
        np.testing.assert_array_equal(client.run("Faulty", X, in_kernel=how)[0], 2 * X)
        time.sleep(0.002)  # A worker looks at its heap at most twice a millisecond.
    faulty(client, in_kernel="quick_exit")
    np.testing.assert_array_equal(client.run("Faulty", X)[0], 2 * X)


def test_a_stray_read_finds_nothing_of_an_earlier_call():
    with serve() as server, Client(server.address) as client:
        client.run("Faulty", np.full(1_000_000, 7, np.float32))
        assert not client.run("Faulty", np.zeros(100, np.float32), in_kernel="overread")[0].any()
        further = np.zeros(1000, np.float32)
        error = failure(lambda: client.run("Faulty", further, in_kernel="overread"))
        assert "SIGSEGV" in error.details()


def test_a_worker_that_dies_between_calls_fails_none():
    with serve() as server, Client(server.address) as client:
        first = worker_id(client)
        client.run("Faulty", X, in_kernel="crash_later")
        wait_for(lambda: not members_of(first), "the crash")
        assert worker_id(client) != first
        wait_for(lambda: "SIGABRT" in server.log, "the log line")


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_workers_and_their_children_end_with_the_server(ending):
    with serve("--grace-period=0") as server, Client(server.address) as client:
        busy = worker_id(client)
        call = client.run_op(request("Faulty", X, in_kernel="hang_with_child"), timeout=60)
        wait_for(lambda: len(members_of(busy)) == 2, "the kernel's child")
        idle = worker_id(client)
        getattr(server.process, ending)()
        server.process.wait(timeout=60)
        wait_for(lambda: not members_of(busy) + members_of(idle), "all to end")
        call.cancel()


def test_blocks_run_side_by_side_in_a_worker(client):
    np.testing.assert_array_equal(client.run("Faulty", X, in_block="nothing")[0], 2 * X)


def test_what_a_kernel_prints_and_logs_reaches_the_log(server, client):
    client.run("Faulty", X, in_kernel="print")
    wait_for(lambda: 'op=Faulty text="logged by a kernel"' in server.log, "the log line")
    assert "printed by a kernel" in server.log


def test_outputs_hold_no_earlier_bytes_and_count_against_the_budget():
    with serve("--memory-limit=32MiB") as server, Client(server.address) as client:
        client.run("Faulty", np.ones(1_000_000, np.float32))
        assert not client.run("Zeros", np.float32([1_500_000]))[0].any()
        error = failure(lambda: client.run("Zeros", np.float32([10_000_000])))
        assert error.code() == Code.RESOURCE_EXHAUSTED
        assert "32 MiB" in error.details()


@pytest.mark.parametrize("mode", ["process", "none"])
def test_a_request_declares_what_no_shape_function_infers(mode):
    with serve("--plugin-isolation", mode) as server, Client(server.address) as client:
        assert (worker_id(client) == server.process.pid) == (mode == "none")
        assert "opInfo.outputs=like x" in failure(lambda: client.run("Shapeless", X)).details()
        declared = pb.Tensor(dtype="DT_UINT8", shape=[2, 2])
        call = pb.RunOpRequest(op_type="Shapeless", inputs=[tensor(X)], outputs=[declared])
        assert assemble(client.run_op(call))[0].tolist() == [[0, 1], [2, 3]]


def test_a_kernel_sees_the_attributes_that_its_shape_function_set(client):
    assert client.run("TimesRank", X.reshape(1, 1, 3))[0].tolist() == [[[3, 6, 9]]]
