"""The opserve command, on files that NumPy writes, both in process and over gRPC."""

import io
import json
import os
import pickle
import resource
import signal
import socket
import stat
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import CLI
from numpy.typing import NDArray

Array = NDArray[Any]
Finished = subprocess.CompletedProcess[str]
Cli = Callable[..., Finished]

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def error_line(finished: Finished) -> str:
    assert finished.returncode > 0
    assert not finished.stdout
    (line,) = finished.stderr.splitlines()
    assert line.startswith("opserve: ")
    return line


def reshape_to(shape: tuple[int, ...]) -> str:
    return f"shape={list(shape)}"


@dataclass
class Opserve:
    """Runs the command against one backend, in the current folder."""

    cli: Cli
    backend: list[str]

    def text(self, *args: str) -> str:
        finished = self.cli(*self.backend, *args)
        assert (finished.returncode, finished.stderr) == (0, "")
        return finished.stdout

    def json(self, *args: str) -> Any:
        return json.loads(self.text(*args, "--json"), parse_constant=pytest.fail)

    def output(self, *args: str) -> Any:
        return self.json("run", *args)["outputs"][0]

    def error(self, *args: str) -> str:
        return error_line(self.cli(*self.backend, *args))

    def echo(self, value: str, shape: tuple[int, ...]) -> Array:
        """What the command takes `value` to be."""
        self.text("run", "ReshapeCust", f"tensor={value}", reshape_to(shape), "--out", "echo.npy")
        array: Array = np.load("echo.npy")
        return array

    def argv(self, *args: str) -> list[str]:
        """A command line for tests that arrange the process's files themselves."""
        return [str(CLI), *self.backend, *args]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def local(cli: Cli) -> Opserve:
    return Opserve(cli, ["--local"])


@pytest.fixture(params=["local", "grpc"])
def opserve(request: pytest.FixtureRequest, cli: Cli) -> Opserve:
    if request.param == "local":
        return Opserve(cli, ["--local"])
    return Opserve(cli, ["--server", request.getfixturevalue("server").address])


def random_array(dtype: str, shape: tuple[int, ...]) -> Array:
    """Spans the dtype's whole range, but has no NaN."""
    rng = np.random.default_rng(1)
    if dtype == "?":
        return rng.random(shape) < 0.5
    bits = rng.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    array = np.frombuffer(bits, dtype).reshape(shape)
    return np.where(np.isnan(array), np.zeros_like(array), array)


def npy_bytes(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz_bytes() -> bytes:
    file = io.BytesIO()
    np.savez(file, x=np.ones(3))
    return file.getvalue()


def assert_same(actual: Array, expected: Array) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)


class TestRun:
    def test_a_literal(self, opserve: Opserve) -> None:
        heading, values = opserve.text("run", "Acos", "x=[1,0.5,0]").splitlines()
        assert heading == "y: float32[3]"
        np.testing.assert_allclose(json.loads(values), np.arccos([1, 0.5, 0]), rtol=1e-6)

    def test_npy_to_npy(self, opserve: Opserve) -> None:
        logits = np.random.default_rng(1).normal(size=(4, 5, 3)).astype("f4")
        np.save("logits.npy", logits)
        printed = opserve.text(
            "run", "SoftmaxV2", "x=@logits.npy", "--attr", "axes=1", "--out", "y=probs.npy"
        )
        assert printed == "y: float32[4,5,3] -> probs.npy\n"
        expected = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(np.load("probs.npy"), expected, rtol=1e-5)

    def test_raw_files(self, opserve: Opserve) -> None:
        a, b = random_array("f2", (2, 3)), np.array([-1, 0, 1], "f2")
        a.tofile("a.bin")
        b.tofile("b.bin")
        inputs = ["x1=@a.bin:float16[2,3]", "x2=@b.bin:float16[3]"]
        assert opserve.output("Less", *inputs)["data"] == (a < b).tolist()
        opserve.text("run", "Less", *inputs, "--out", "y.bin")
        assert Path("y.bin").read_bytes() == (a < b).tobytes()

    def test_tensors_larger_than_a_message(self, opserve: Opserve) -> None:
        x = random_array("f4", (1000, 3000))
        np.save("x.npy", x)
        assert_same(opserve.echo("@x.npy", x.shape), x)

    def test_saves_some_outputs_and_prints_the_rest(self, opserve: Opserve) -> None:
        result = opserve.json(
            "run", "UniqueCust", "--attr", "out_idx=int64", "[3,1,3]", "--out", "idx=idx.npy"
        )
        assert result["outputs"] == [
            {"name": "y", "dtype": "int32", "shape": [2], "data": [3, 1]},
            {"name": "idx", "dtype": "int64", "shape": [3], "file": "idx.npy"},
        ]
        assert set(result["stats"]) == {"queue_ns", "compute_ns", "blocks"}
        assert_same(np.load("idx.npy"), np.array([0, 1, 0], "i8"))

    @pytest.mark.parametrize(
        ("args", "dtype", "data"),
        [
            (["Add", "x1=@half.npy", "x2=1"], "float16", [1.5]),
            (["Add", "[1,2]", "[0.5,1]"], "float32", [1.5, 3]),
            (["Add", "-1", "-2"], "int32", -3),
            (["Add", "-.5", "-inf"], "float32", "-Infinity"),
            (["Add", "9007199254740993", "2"], "int64", 9007199254740995),
            (["Acos", "x=[1,2]"], "float32", [0, "NaN"]),
            (["ReshapeCust", "[1+2j,-0.1j]", "[2,1]"], "complex64", [["1.0+2.0j"], ["0.0-0.1j"]]),
        ],
    )
    def test_literals_take_the_dtype_called_for(
        self, opserve: Opserve, args: list[str], dtype: str, data: Any
    ) -> None:
        np.save("half.npy", np.array([0.5], "f2"))
        output = opserve.output(*args)
        assert (output["dtype"], output["data"]) == (dtype, data)

    @pytest.mark.parametrize(
        ("args", "cause"),
        [
            (["Acoss", "1"], "Acos"),
            (["Ac\nos\x1b[2J", "1"], r"Ac\nos\x1b[2J"),
            (["Acos"], "Acos: got 0 inputs"),
            (["Acos", "z=1"], 'unknown input "z"'),
            (["Acos", "x=@missing.npy"], "cannot read missing.npy: No such file"),
            (["Acos", "x=@."], "Is a directory"),
            (["Acos", "x=float32[3]"], "use opserve infer"),
            (["Add", "1:int8", "300"], 'input "x2": 300 does not fit int8'),
            (["Add", "[1,2]", "[1,2,3]"], "Add: "),
            (["SoftmaxV2", "[1]", "--attr", "axis=1"], 'no attribute "axis"'),
            (["SoftmaxV2", "[1]", "--attr", "axes=one"], 'attribute "axes" (ListInt)'),
            (["SoftmaxV2", "[1]", "--attr", "axes=0", "--attr", "axes=0"], "given twice"),
            (["Acos", "1", "--format", "x=NWHC"], '"NWHC" is not a format'),
            (["Acos", "1", "--format", "z=NHWC"], '--format names "z"'),
        ],
    )
    def test_failures(self, opserve: Opserve, args: list[str], cause: str) -> None:
        assert cause in opserve.error("run", *args)


class TestOtherCommands:
    @pytest.mark.parametrize(
        ("args", "printed"),
        [
            (["Acos", "x=float32[-1,3]"], "y: float32[?,3]"),
            (["Acos", "x=float32[1..8,3]"], "y: float32[1..8,3]"),
            (["Acos", "x=float32[...]"], "y: float32[...]"),
            (["Less", "float16[?,1]", "[1,2]"], "y: bool[?,2]"),
            (["ReshapeCust", "int8[6]", "[2,3]"], "output: int8[2,3]"),
        ],
    )
    def test_infer(self, opserve: Opserve, args: list[str], printed: str) -> None:
        assert opserve.text("infer", *args) == printed + "\n"

    def test_infer_as_json(self, opserve: Opserve) -> None:
        (bounded,) = opserve.json("infer", "Acos", "float32[1..8,3]")["outputs"]
        assert (bounded["shape"], bounded["ranges"]) == ([-1, 3], [[1, 8], [3, 3]])
        (unranked,) = opserve.json("infer", "Acos", "float32[...]")["outputs"]
        assert unranked == {"name": "y", "dtype": "float32", "shape": None}

    def test_ops(self, opserve: Opserve, local: Opserve) -> None:
        ops = opserve.json("ops")["ops"]
        assert ops == local.json("ops")["ops"]
        assert {"Acos", "SoftmaxV2"} <= {op["op_type"] for op in ops}
        rows = [line.split(maxsplit=1) for line in opserve.text("ops").splitlines()]
        assert rows == [[op["op_type"], op["summary"]] for op in ops]

    def test_describe(self, opserve: Opserve, local: Opserve) -> None:
        prototype = opserve.json("describe", "SoftmaxV2")
        assert prototype == local.json("describe", "SoftmaxV2")
        axes = {"name": "axes", "type": "ListInt", "required": False, "default": [-1]}
        assert axes in prototype["attrs"]
        assert "ListInt, default [-1]" in opserve.text("describe", "SoftmaxV2")

    def test_health(self, opserve: Opserve) -> None:
        assert opserve.text("health") == "SERVING\n"
        assert opserve.json("health") == {"status": "SERVING"}


class TestOptions:
    def test_stand_on_either_side_of_the_command(self, cli: Cli) -> None:
        options = ["--local", "--threads", "2", "--timeout", "1m", "--json", "--verbose"]
        for args in ([*options, "run", "Add", "1", "2"], ["run", "Add", "1", *options, "2"]):
            assert json.loads(cli(*args).stdout)["outputs"][0]["data"] == 3

    def test_help_and_version(self, cli: Cli) -> None:
        assert "describe" in cli("--help").stdout
        assert "--attr NAME=VALUE" in cli("run", "--help").stdout
        assert cli("--version").stdout.startswith("opserve ")
        assert cli("run", "--version").stdout == cli("--version").stdout

    def test_the_environment_names_the_server_unless_a_flag_does(
        self, cli: Cli, server: Any
    ) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            closed = f"127.0.0.1:{listener.getsockname()[1]}"
        env = {"OPSERVE_SERVER": closed}
        assert closed in error_line(cli("health", env=env))
        assert closed in error_line(cli("run", "Acos", "1", env=env))
        assert cli("--server", server.address, "health", env=env).returncode == 0
        assert cli("health", "--local", env=env).returncode == 0

    def test_timeout_ends_a_call_to_a_silent_server(self, cli: Cli) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            silent = f"127.0.0.1:{listener.getsockname()[1]}"
            assert (
                "deadline" in error_line(cli("ops", "--server", silent, "--timeout=50ms")).lower()
            )

    @pytest.mark.parametrize(
        ("args", "cause"),
        [
            ([], "a command is needed"),
            (["rnu"], 'unexpected argument "rnu"'),
            (["run"], "OPERATOR is required"),
            (["run", "Acos", "1", "--bogus"], 'unexpected argument "--bogus"'),
            (["run", "Acos", "1", "--out"], "--out"),
            (["ops", "--threads", "0"], "--threads takes a number"),
            (["ops", "--timeout", "soon"], "--timeout takes a time"),
            (["ops", "--server", "127.0.0.1:1"], "not both"),
        ],
    )
    def test_bad_usage(self, cli: Cli, args: list[str], cause: str) -> None:
        finished = cli("--local", *args)
        assert cause in error_line(finished)
        assert finished.returncode == 2


class TestInputFiles:
    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("byte_order", ["<", ">"])
    @pytest.mark.parametrize("order", ["C", "F"])
    def test_npy_layouts(self, local: Opserve, dtype: str, byte_order: str, order: Any) -> None:
        x = random_array(dtype, (2, 3, 1, 4))
        np.save("x.npy", x.astype(x.dtype.newbyteorder(byte_order), order=order))
        local.echo("@x.npy", x.shape)
        assert Path("echo.npy").read_bytes() == npy_bytes(x)

    @pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
    @pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,)])
    def test_npy_versions_and_shapes(
        self, opserve: Opserve, version: tuple[int, int], shape: tuple[int, ...]
    ) -> None:
        x = random_array("i4", shape)
        with open("x.npy", "wb") as file:
            np.lib.format.write_array(file, x, version)
        opserve.text("run", "Add", "@x.npy", "0", "--out", "y.npy")
        assert_same(np.load("y.npy"), x)

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (npy_bytes(np.ones(3))[:-1], "truncated"),
            (npy_bytes(np.ones(3))[:40], "truncated"),
            (npy_bytes(np.ones(3)) * 2, "too long"),
            (npy_bytes(np.array([{}, 1], object)), "pickled"),
            (npy_bytes(np.zeros(2, "f4,i4")), "structured"),
            (npy_bytes(np.array(["one"])), "strings"),
            (npy_bytes(np.zeros(2, "datetime64[s]")), "dates"),
            (npy_bytes(np.zeros(2, "V2")), "bfloat16"),
            (npz_bytes(), ".npz"),
            (pickle.dumps(np.ones(3)), "pickle"),
            (b"", "empty"),
            (b"1,2,3\n", "not a .npy file"),
        ],
        ids=lambda value: value if isinstance(value, str) else "file",
    )
    def test_refused_npy(self, local: Opserve, content: bytes, cause: str) -> None:
        Path("x.npy").write_bytes(content)
        line = local.error("run", "Acos", "x=@x.npy")
        assert "cannot read x.npy" in line
        assert cause in line

    def test_a_suffix_converts_npy(self, local: Opserve) -> None:
        x = np.linspace(0, 1, 6)
        np.save("x.npy", x)
        assert_same(local.echo("@x.npy:float16[2,3]", (2, 3)), x.astype("f2").reshape(2, 3))
        assert "0.2 does not fit int8" in local.error("run", "Acos", "@x.npy:int8")

    def test_refused_raw_files(self, local: Opserve) -> None:
        Path("a.bin").write_bytes(bytes(10))
        assert "need a dtype and a shape" in local.error("run", "Acos", "@a.bin")
        assert "12 bytes, but the data has 10" in local.error("run", "Acos", "@a.bin:float32[3]")
        assert '"flot" is not a dtype' in local.error("run", "Acos", "@a.bin:flot[3]")

    @pytest.mark.parametrize("name", ["12:30 a=b.npy", "x:int8", "größe.NPY"])
    def test_unusual_names(self, local: Opserve, name: str) -> None:
        Path(name).write_bytes(npy_bytes(np.array([1, 2], "i8")))
        output = local.output("Add", f"@{name}", f"@{name}:int64[2]")
        assert (output["dtype"], output["data"]) == ("int64", [2, 4])

    def test_home_folder(self, local: Opserve, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("HOME", str(Path.cwd()))
        np.save("x.npy", np.ones(2))
        assert_same(local.echo("@~/x.npy", (2,)), np.ones(2))

    @pytest.mark.parametrize(("source", "target"), [("/dev/stdin", "/dev/stdout"), ("-", "-")])
    def test_pipes(self, local: Opserve, source: str, target: str) -> None:
        content = npy_bytes(random_array("i8", (400_000,)))
        argv = local.argv("run", "Add", f"@{source}", "0", "--out", target)
        assert subprocess.check_output(argv, input=content) == content

    def test_one_result_pipes_into_the_next_call(self, local: Opserve) -> None:
        first = local.text("run", "Add", "1:int8", "2", "--json")
        second = subprocess.check_output(local.argv("run", "Add", "@-", "4"), input=first.encode())
        assert second == b"y: int8[]\n7\n"

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
    def test_json_as_python_writes_it(self, local: Opserve, encoding: str) -> None:
        x = np.array([[0.5, np.nan], [-np.inf, 2]], "f4")
        Path("x.json").write_text(json.dumps(x.tolist(), indent=2), encoding, newline="\r\n")
        assert_same(local.echo("@x.json", x.shape), x)


class TestOutput:
    @pytest.mark.parametrize("dtype", DTYPES)
    def test_json_reads_back_without_loss(self, local: Opserve, dtype: str) -> None:
        x = random_array(dtype, (20, 30))
        np.save("x.npy", x)
        local.text("run", "ReshapeCust", "@x.npy", "[20,30]", "--out", "y.json")
        data = json.loads(Path("y.json").read_text(), parse_constant=pytest.fail)["data"]
        assert_same(np.array(data, dtype), x)
        assert_same(local.echo("@y.json", x.shape), x)

    @pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
    def test_floats_have_the_digits_that_numpy_prints(self, local: Opserve, dtype: str) -> None:
        x = random_array(dtype, (1000,))
        np.save("x.npy", x)
        _, values = local.text("run", "ReshapeCust", "@x.npy", "[1000]").split("\n", 1)
        assert values.strip("[]\n").replace(",", "").split() == [repr(float(str(v))) for v in x]

    @pytest.mark.parametrize(
        ("args", "cause"),
        [
            (["z=z.npy"], '--out names "z", but the outputs are y, idx'),
            (["y.npy"], "--out needs NAME=PATH"),
            (["y="], "no path"),
            (["y=nowhere/y.npy"], "No such file"),
            (["y=."], "Is a directory"),
            (["y=y.txt"], "must end in .npy, .bin or .json"),
            (["y=a.npy", "--out", "y=b.npy"], "twice"),
            (["y=a.npy", "--out", "idx=./a.npy"], "sends both"),
        ],
    )
    def test_destinations_are_checked_first(
        self, local: Opserve, args: list[str], cause: str
    ) -> None:
        assert cause in local.error("run", "UniqueCust", "@missing.npy", "--out", *args)
        assert os.listdir() == []

    def test_a_dtype_that_npy_lacks(self, local: Opserve) -> None:
        args = ["run", "ReshapeCust", "[1,2]:qint8", "[2]", "--out"]
        assert "no dtype for qint8; use .bin or .json" in local.error(*args, "y.npy")
        local.text(*args, "y.bin")
        assert os.listdir() == ["y.bin"]
        assert Path("y.bin").read_bytes() == b"\x01\x02"

    def test_a_failed_write_replaces_no_file(self, local: Opserve) -> None:
        np.save("x.npy", np.zeros(10_000, "i4"))
        Path("y.npy").write_text("old")
        finished = subprocess.run(
            local.argv("run", "UniqueCust", "@x.npy", "--out", "y=y.npy", "--out", "idx=idx.npy"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
            capture_output=True,
            text=True,
        )
        assert "cannot write idx.npy: File too large" in error_line(finished)
        assert sorted(os.listdir()) == ["x.npy", "y.npy"]
        assert Path("y.npy").read_text() == "old"

    def test_replacing_keeps_links_and_permissions(self, local: Opserve) -> None:
        np.save("x.npy", np.array([1, 2]))
        os.chmod("x.npy", 0o600)
        os.symlink("x.npy", "link.npy")
        local.text("run", "Add", "@x.npy", "1", "--out", "link.npy")
        assert_same(np.load("x.npy"), np.array([2, 3]))
        assert Path("link.npy").is_symlink()
        assert stat.S_IMODE(os.stat("x.npy").st_mode) == 0o600

    def test_a_fifo_is_written_not_replaced(self, local: Opserve) -> None:
        os.mkfifo("y.bin")
        with open(os.open("y.bin", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            local.text("run", "Add", "[1,2]:int8", "1", "--out", "y.bin")
            assert reader.read() == b"\x02\x03"
        assert Path("y.bin").is_fifo()

    def test_a_full_disk(self, local: Opserve) -> None:
        with open("/dev/full", "w") as full:
            finished = subprocess.run(
                local.argv("ops"), stdout=full, stderr=subprocess.PIPE, text=True
            )
        assert "standard output: No space left on device" in error_line(finished)

    def test_a_closed_pipe_ends_the_command_quietly(self, opserve: Opserve) -> None:
        read_end, write_end = os.pipe()
        os.close(read_end)
        with open(write_end, "w") as pipe:
            finished = subprocess.run(opserve.argv("ops"), stdout=pipe, stderr=subprocess.PIPE)
        assert (finished.returncode, finished.stderr) == (-signal.SIGPIPE, b"")
