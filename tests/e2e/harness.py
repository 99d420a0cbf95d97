"""Starts the real server, and calls it as any stock gRPC client would."""

import contextlib
import functools
import http.client
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import grpc
import ml_dtypes
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("OPSERVE_BUILD_DIR", "build")).resolve()
SERVER = BUILD / "bin" / "opserve-server"
CLI = BUILD / "bin" / "opserve"
FAULTS = BUILD / "tests" / "plugins" / "faults"
BUGS = BUILD / "tests" / "plugins" / "bugs"
NODES = BUILD / "tests" / "plugins" / "nodes"
IS_SANITIZED = "OPSERVE_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
SERVICE = "/opserve.v1.OpService/"


@functools.cache
def load_messages(import_dir, proto):
    """The message classes of a .proto file, by their short names."""
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["protoc", f"-I{import_dir}", f"-o{out.name}", proto], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    classes = message_factory.GetMessages(files)
    return SimpleNamespace(**{name.rsplit(".", 1)[1]: cls for name, cls in classes.items()})


pb = load_messages(ROOT / "protos", "opserve/v1/op_service.proto")
health_pb = load_messages("/usr/share/grpc-proto", "grpc/health/v1/health.proto")

WIRE_DTYPES = {
    np.dtype(np.float32): "DT_FLOAT",
    np.dtype(np.float64): "DT_DOUBLE",
    np.dtype(ml_dtypes.bfloat16): "DT_BF16",
} | {
    np.dtype(name): f"DT_{name.upper()}"
    for name in ["float16", "bool", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}
_NUMBERS = pb.Tensor.DESCRIPTOR.fields_by_name["dtype"].enum_type.values_by_name
NUMPY_DTYPES = {_NUMBERS[name].number: dtype for dtype, name in WIRE_DTYPES.items()}


def tensor(array, name=""):
    array = np.asarray(array)
    return pb.Tensor(
        name=name, dtype=WIRE_DTYPES[array.dtype], shape=array.shape, data=array.tobytes()
    )


def attr(value):
    if isinstance(value, list | tuple):
        kind = "floats" if any(isinstance(each, float) for each in value) else "ints"
        return pb.AttrValue(**{kind: {"values": value}})
    if isinstance(value, np.dtype | type):
        return pb.AttrValue(type=WIRE_DTYPES[np.dtype(value)])
    return pb.AttrValue(**{{bool: "b", int: "i", float: "f", str: "s"}[type(value)]: value})


def request(op_type, *arrays, **attrs):
    return pb.RunOpRequest(
        op_type=op_type,
        inputs=[tensor(array) for array in arrays],
        attrs={name: attr(value) for name, value in attrs.items()},
    )


def assemble(responses):
    """The arrays in a series of RunOpResponse messages."""
    outputs = []
    for response in responses:
        for chunk in response.outputs:
            if chunk.index == len(outputs):
                outputs.append((NUMPY_DTYPES[chunk.dtype], tuple(chunk.shape), bytearray()))
            data = outputs[chunk.index][2]
            assert chunk.offset == len(data)
            data += chunk.data
    return [np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in outputs]


def _serialize(message):
    return message if isinstance(message, bytes) else message.SerializeToString()


class Client:
    """Has gRPC's default limits. Takes messages, or bytes to send as they are."""

    def __init__(self, address, credentials=None, options=()):
        options = [("grpc.use_local_subchannel_pool", 1), *options]
        if credentials is None:
            self.channel = grpc.insecure_channel(address, options)
        else:
            self.channel = grpc.secure_channel(address, credentials, options)

        def method(kind, name, response):
            return kind(name, _serialize, response.FromString)

        unary, stream = self.channel.unary_unary, self.channel.unary_stream
        self.run_op = method(stream, SERVICE + "RunOp", pb.RunOpResponse)
        self.run_op_stream = method(
            self.channel.stream_stream, SERVICE + "RunOpStream", pb.RunOpStreamResponse
        )
        self.infer_shape = method(unary, SERVICE + "InferShape", pb.InferShapeResponse)
        self.list_ops = method(unary, SERVICE + "ListOps", pb.ListOpsResponse)
        self.describe_op = method(unary, SERVICE + "DescribeOp", pb.DescribeOpResponse)
        self.run_graph = method(stream, SERVICE + "RunGraph", pb.RunOpResponse)
        self.infer_graph = method(unary, SERVICE + "InferGraph", pb.InferGraphResponse)
        self.list_graphs = method(unary, SERVICE + "ListGraphs", pb.ListGraphsResponse)
        self.describe_graph = method(unary, SERVICE + "DescribeGraph", pb.DescribeGraphResponse)
        self.put_tensor = method(
            self.channel.stream_unary, SERVICE + "PutTensor", pb.ResidentTensor
        )
        self.put_rows = method(self.channel.stream_unary, SERVICE + "PutRows", pb.ResidentTensor)
        self.get_tensor = method(stream, SERVICE + "GetTensor", pb.RunOpResponse)
        self.list_tensors = method(unary, SERVICE + "ListTensors", pb.ListTensorsResponse)
        self.delete_tensor = method(unary, SERVICE + "DeleteTensor", pb.DeleteTensorResponse)
        health = health_pb.HealthCheckResponse
        self.check_health = method(unary, "/grpc.health.v1.Health/Check", health)
        self.watch_health = method(stream, "/grpc.health.v1.Health/Watch", health)

    def run(self, op_type, *arrays, **attrs):
        return assemble(self.run_op(request(op_type, *arrays, **attrs), timeout=120))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()


def failure(call):
    """The error with which an RPC must fail."""
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value


def wait_for(condition, what, seconds=30):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def clean_environment(extra=None):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPSERVE_")}
    return kept | (extra or {})


def refusal(*flags, env=None):
    """What a server that must not start says."""
    result = subprocess.run(
        [SERVER, *flags],
        env=clean_environment(env),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert result.returncode > 0
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def limit_descriptors(pid, most):
    """Once all threads have started: UBSan needs a pipe to check a new one, or reports it."""

    def states():
        return {stat.read_text().rpartition(")")[2].split()[0] for stat in threads.glob("*/stat")}

    def all_sleep():
        with contextlib.suppress(OSError):  # One has just ended.
            return states() == {"S"}
        return False

    threads = Path(f"/proc/{pid}/task")
    wait_for(all_sleep, "the server's threads to start")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, most))


def require_tool(name):
    """Skips the test if a program is missing, unless all are required, as they are in CI."""
    if not shutil.which(name):
        assert not os.environ.get("OPSERVE_REQUIRE_TOOLS"), f"{name} is not installed"
        pytest.skip(f"{name} is not installed")


class Server:
    """An opserve-server on loopback. Leaving the `with` block checks that it exits cleanly."""

    def __init__(self, *flags, listen=("127.0.0.1:0",), env=None, metrics=False):
        flags += ("--metrics-listen=127.0.0.1:0",) * metrics
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        command = [SERVER, *(f"--listen={address}" for address in listen), *map(str, flags)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, env=clean_environment(env))
        try:
            self.addresses = wait_for(lambda: self._listening(max(len(listen), 1)), "the server")
        except BaseException:
            self.kill()
            self._folder.cleanup()
            raise
        self.address = self.addresses[0]

    def _listening(self, count):
        assert self.process.poll() is None, self.log
        found = re.findall(r'listening(?: address=|","address":")([^"\s]+)["\s]', self.log)
        return found if len(found) == count else None

    @property
    def log(self):
        return self._log.read_text()

    def metrics(self):
        """Each series, with its labels as served, and its value."""
        address = re.search(r"serving metrics.*?(127[\d.:]+)", self.log)[1]
        with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        samples = [line.rpartition(" ") for line in lines if not line.startswith("#")]
        return {series: float(value) for series, _, value in samples}

    def reload(self):
        """Whether it worked."""

        def outcomes():
            log = self.log
            return log.count("info reloaded"), log.count("the reload failed")

        before = outcomes()
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: outcomes() != before, "the reload")
        return outcomes()[0] > before[0]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        was_killed = self.process.returncode == -signal.SIGKILL
        try:
            self.process.terminate()
            assert self.process.wait(timeout=60) == 0 or was_killed, self.log[-8000:]
        finally:
            self.kill()
            self._folder.cleanup()
