"""Loading plugins, and loading them again."""

import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import BUGS, FAULTS, Client, Server, assemble, failure, pb, refusal, request, wait_for

X = np.float32([1, 2, 3])
both_modes = pytest.mark.parametrize("mode", ["process", "none"])


@pytest.fixture
def plugin(tmp_path):
    return shutil.copytree(FAULTS, tmp_path / "my plugin, v2")


def why_not(*plugins, mode="process", env=None):
    flags = [f"--plugin={plugin}" for plugin in plugins]
    return refusal(
        "--listen=127.0.0.1:0", "--log-level=error", "--plugin-isolation", mode, *flags, env=env
    )


def write_op_info(plugin, content):
    (plugin / "op_info").mkdir(exist_ok=True)
    (plugin / "op_info" / "ops.ini").write_bytes(content)


@both_modes
def test_a_plugin_wins_over_a_built_in(mode):
    env = {"OPSERVE_PLUGIN": str(FAULTS), "OPSERVE_PLUGIN_ISOLATION": mode}
    with Server(env=env) as server, Client(server.address) as client:
        np.testing.assert_array_equal(client.run("Acos", X)[0], -X)
        np.testing.assert_array_equal(client.run("Add", X, X)[0], X + X)
        assert f"replaces the built-in plugin={FAULTS} op=Acos" in server.log


@both_modes
def test_the_cli_loads_plugins(cli, mode):
    result = cli("run", "--local", "--plugin", FAULTS, "--plugin-isolation", mode, "Acos", "[1,2]")
    assert (result.stdout, result.stderr) == ("y: float32[2]\n[-1.0, -2.0]\n", "")


def test_a_default_that_is_not_utf8_is_escaped():
    with Server("--plugin", FAULTS) as server, Client(server.address) as client:
        attrs = client.describe_op(pb.DescribeOpRequest(op_type="Faulty")).attrs
        assert [attr.default_value.s for attr in attrs if attr.name == "latin1"] == [r"caf\xe9"]


def test_the_cli_shows_where_a_kernel_crashed(cli):
    result = cli("run", "--local", "--plugin", FAULTS, "Faulty", "1", "--attr", "in_kernel=abort")
    assert result.returncode == 1
    assert "faults_plugin.cc:" in result.stderr
    assert result.stderr.endswith("opserve: Faulty: the kernel crashed with SIGABRT (Aborted)\n")


@both_modes
def test_a_clash_is_refused_until_one_plugin_leaves_the_operator_out(plugin, mode):
    assert "both have Version; load only one, or" in why_not(f"{FAULTS},{BUGS}", mode=mode)
    (plugin / "plugin.ini").write_text("[plugin]\nabi = 1\noperators = Faulty, Zeros\n")
    flags = ["--plugin", plugin, "--plugin", BUGS, "--plugin-isolation", mode]
    with Server(*flags) as server, Client(server.address) as client:
        np.testing.assert_array_equal(client.run("Version", X)[0], 2 * X)
        assert "unknown operator" in failure(lambda: client.run("ProcessId", X)).details()


@both_modes
def test_a_missing_symbol_is_named(plugin, mode):
    source = "namespace lib { int Absent(int); } int value = lib::Absent(1);"
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", plugin / "plugin.so"]
    subprocess.run(command, input=source, text=True, check=True)
    assert "nothing defines lib::Absent(int); add its source" in why_not(plugin, mode=mode)


@both_modes
def test_a_kernel_needs_a_prototype(mode):
    error = why_not(FAULTS, mode=mode, env={"MISBEHAVE_ON_LOAD": "orphan"})
    assert '"Orphan" has no prototype; declare one of that name with REG_OP' in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plugin.ini", "[plugin]\nabi = 2", 'ABI version "2", but this is version 1; build'),
        ("plugin.ini", "", 'ABI version ""'),
        ("plugin.ini", "[plugin]\nabi=1\noperators=Nope", '"Nope" has no kernel'),
        ("plugin.ini", "[plugin]\nabi=1\npreload=/no/lib.so", "needs /no/lib.so"),
        ("plugin.ini", None, "make a plugin of sources with `opserve build"),
        ("plugin.so", None, "cannot read plugin.so: No such file"),
        ("plugin.so", "text", "plugin.so: file too short; build the plugin again"),
        ("op_info/a.ini", "[Acos]\n\nopInfo.flagSupportBlockDim=Maybe", "op_info/a.ini:3: "),
    ],
)
def test_a_broken_folder_is_refused_with_advice(plugin, name, content, message):
    (plugin / "op_info").mkdir(exist_ok=True)
    if content is None:
        (plugin / name).unlink()
    else:
        (plugin / name).write_text(content)
    error = why_not(plugin)
    assert f"plugin {plugin}: " in error
    assert message in error


def test_a_path_that_is_no_folder_is_refused(plugin):
    assert "No such file or directory; give the folder" in why_not(plugin / "absent")
    assert "not a folder; give the folder" in why_not(plugin / "plugin.so")


@pytest.mark.parametrize(
    ("how", "message"),
    [("segfault", "a static initializer crashed with SIGSEGV"), ("hang", "deadline passed")],
)
def test_a_static_initializer_is_contained(cli, how, message):
    timeout = "1s" if how == "hang" else "60s"
    flags = ["--local", "--plugin", FAULTS, "--timeout", timeout]
    result = cli("ops", *flags, env={"MISBEHAVE_ON_LOAD": how})
    assert result.returncode == 1
    assert message in result.stderr.splitlines()[-1]


@both_modes
def test_op_info_is_read_as_people_save_it(plugin, mode):
    lines = [
        b"\xef\xbb\xbf; saved by Notepad",
        b"[Version]",
        b"  opInfo.flagSupportBlockDim = false",
        b"opInfo.description = Caf\xe9 # Latin-1",
        b"[NotInThisPlugin]",
        b"opInfo.flagSupportBlockDim = whatever",
        b"[ Version ]",
        b"opInfo.flagSupportBlockDim = tRUE ; the later one counts",
        b"opInfo.functionName\t=RunCpuKernelWithBlock ",
        b"input0.type = " + b"DT_FLOAT," * 50,
    ]
    write_op_info(plugin, b"\r\n".join(lines))
    (plugin / "op_info" / "._ops.ini").write_bytes(b"\0\5\26\7 Mac OS X")
    flags = ["--plugin", plugin, "--plugin-isolation", mode, "--threads=1"]
    with Server(*flags) as server, Client(server.address) as client:
        assert client.describe_op(pb.DescribeOpRequest(op_type="Version")).description == r"Caf\xe9"
        responses = list(client.run_op(request("Version", np.ones(20_000, np.float32))))
        assert responses[-1].stats.blocks > 1


def reload(server, outcome):
    before = server.log.count(outcome)
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: server.log.count(outcome) > before, outcome)


@both_modes
def test_a_reload_fails_no_call(plugin, mode):
    flags = ["--plugin", plugin, "--plugin-isolation", mode]
    stop = threading.Event()
    with Server(*flags) as server, Client(server.address) as client:

        def keep_calling():
            while not stop.is_set():
                assert client.run("Version", X)[0].tolist() in ([1, 2, 3], [2, 4, 6])

        with ThreadPoolExecutor() as threads:
            loads = [threads.submit(keep_calling) for _ in range(3)]
            try:
                for source, factor in [(BUGS, 2), (FAULTS, 1)] * 3:
                    # Over the very file that is loaded.
                    (plugin / "plugin.so").write_bytes((source / "plugin.so").read_bytes())
                    reload(server, "info reloaded")
                    np.testing.assert_array_equal(client.run("Version", X)[0], factor * X)
            finally:
                stop.set()
            for load in loads:
                load.result()


def test_a_call_in_flight_keeps_its_operator(plugin):
    with Server("--plugin", plugin, metrics=True) as server, Client(server.address) as client:
        call = client.run_op(request("Faulty", X, await_file=str(plugin / "go")))
        used = "opserve_memory_peak_bytes"
        wait_for(lambda: server.metrics()[used] > 4096, "the call to reach a worker")
        shutil.copy(BUGS / "plugin.so", plugin)
        reload(server, "info reloaded")
        (plugin / "go").touch()
        np.testing.assert_array_equal(assemble(call)[0], 2 * X)
        assert "unknown operator" in failure(lambda: client.run("Faulty", X)).details()


@both_modes
def test_a_failed_reload_keeps_the_old_plugins(plugin, mode):
    flags = ["--plugin", plugin, "--plugin-isolation", mode]
    with Server(*flags) as server, Client(server.address) as client:
        write_op_info(plugin, b"[Acos]\nopInfo.blockDimByIndex=x")
        reload(server, "the reload failed")
        shutil.rmtree(plugin)
        reload(server, "the reload failed")
        if mode == "process":  # A new worker still gets the old code.
            failure(lambda: client.run("Faulty", X, in_kernel="quick_exit"))
        np.testing.assert_array_equal(client.run("Faulty", X)[0], 2 * X)


def test_a_server_without_plugins_survives_sighup():
    with Server() as server:
        reload(server, "info reloaded")
        assert server.process.poll() is None
