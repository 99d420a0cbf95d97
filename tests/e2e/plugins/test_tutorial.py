"""docs/tutorial.md works as printed, as do the other things that authors do every day."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import opserve
import pytest
from console import check_example, examples_in
from harness import BUILD, FAULTS, ROOT, SERVER, Server


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHON", sys.executable)
    page = "docs/tutorial.md"
    for command, printed in examples_in(page):
        check_example(SimpleNamespace(address="unused:1"), tmp_path, command, printed)
    (block,) = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    test = doctest.DocTestParser().get_doctest(block, {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert failed == 0 < attempted


def test_a_local_server_lasts_for_its_block(monkeypatch):
    monkeypatch.setenv("OPSERVE_TOKEN_FILE", "/absent")
    with opserve.LocalServer(plugins=[FAULTS], flags=["--threads=1"], program=SERVER) as local:
        folder = Path(local.address.removeprefix("unix:")).parent
        assert folder.stat().st_mode & 0o077 == 0
        assert local.client.run("Faulty", np.float32(2)) == 4
        with pytest.raises(opserve.InternalError, match="thrown on request"):
            local.client.run("Faulty", np.float32(2), in_kernel="throw")
    assert re.search(r"backtrace .*Misbehave.*faults_plugin.cc:\d+", local.log)
    assert not folder.exists()
    assert subprocess.run(["grep", "-q", str(folder), "/proc/net/unix"], check=False).returncode


def test_a_local_server_that_does_not_start_says_why(tmp_path):
    with pytest.raises(opserve.UnavailableError, match=r"it has no plugin\.ini"):
        opserve.LocalServer(plugins=tmp_path, program=SERVER)
    with pytest.raises(FileNotFoundError, match="no program absent"):
        opserve.LocalServer(program="absent")


def mapped_plugins(server):
    tasks = Path(f"/proc/{server.process.pid}/task")
    workers = [pid for each in tasks.glob("*/children") for pid in each.read_text().split()]
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in workers)
    return set(re.findall(r" (/\S*plugin[-\w]*\.so.*)", maps))


def test_a_profiler_finds_a_plugins_code_in_a_file_even_afterwards(tmp_path):
    with Server(f"--plugin={FAULTS}", env={"TMPDIR": str(tmp_path)}) as server:
        (path,) = mapped_plugins(server)
        for _ in range(20):
            assert server.reload()
    copies = list(Path(path).parent.iterdir())
    assert Path(path).parent.parent == tmp_path
    assert len(copies) == 16
    assert all(each.read_bytes() == (FAULTS / "plugin.so").read_bytes() for each in copies)


def test_no_code_is_kept_where_others_could_change_it(tmp_path):
    shared = tmp_path / f"opserve-plugins-{os.geteuid()}"
    shared.mkdir()
    shared.chmod(0o777)
    with Server(f"--plugin={FAULTS}", env={"TMPDIR": str(tmp_path)}) as server:
        assert mapped_plugins(server) == {"/memfd:plugin.so (deleted)"}
    assert not list(shared.iterdir())
