"""The wire benchmark's servers and clients. None outlives its `with` block."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from cases import Load

SERVER_LIFETIME_SECONDS = 900
CLIENT_LIFETIME_SECONDS = 60

Command = Sequence[str | Path]


class BenchmarkError(Exception):
    pass


@contextmanager
def _running(
    command: Command, lifetime_seconds: int, stderr: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        # An alarm survives exec, so it ends the child even if this process is killed.
        preexec_fn=lambda: signal.alarm(lifetime_seconds),
    ) as process:
        try:
            yield process
        finally:
            # Triton has helper processes and shared memory to clear away.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def _with_descendants(pid: int) -> Iterator[int]:
    yield pid
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            for child in listing.read_text().split():
                yield from _with_descendants(int(child))


@dataclass(frozen=True)
class Server:
    pid: int
    address: str

    def usage(self) -> dict[str, float]:
        """What it and the processes that it started have used so far."""
        # The fields after the name, which is the second in proc(5).
        stats = [
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            for pid in _with_descendants(self.pid)
        ]
        minor_faults, major_faults, user, system = (
            sum(int(fields[n - 3]) for fields in stats) for n in (10, 12, 14, 15)
        )
        return {
            "faults": minor_faults + major_faults,
            "cpu_us": (user + system) * 1e6 / os.sysconf("SC_CLK_TCK"),
        }


@contextmanager
def serving(command: Command) -> Iterator[Server]:
    with (
        tempfile.NamedTemporaryFile() as log,
        _running(command, SERVER_LIFETIME_SECONDS, stderr=log) as process,
    ):
        while not (found := re.search(r"listening address=(\S+)\s", Path(log.name).read_text())):
            if process.poll() is not None:
                raise BenchmarkError(f"{command[0]} did not start:\n{Path(log.name).read_text()}")
            time.sleep(0.02)
        yield Server(process.pid, found[1])


class Client:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def read_line(self) -> str:
        assert self._process.stdout is not None
        if line := self._process.stdout.readline():
            return line
        raise BenchmarkError(f"the load client ended with code {self._process.wait()}")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def result(self) -> dict[str, float]:
        """Waits for the end of the measurement."""
        return dict(json.loads(self.read_line()))


@contextmanager
def loading(program: Path, server: Server, load: Load) -> Iterator[Client]:
    """Enters once the client has warmed up and begun to measure."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in asdict(load).items()]
    in_python: Command = [sys.executable, Path(__file__).with_name("python_load.py")]
    command = in_python if load.rpc.startswith("python") else [program]
    with _running([*command, server.address, *flags], CLIENT_LIFETIME_SECONDS) as process:
        client = Client(process)
        client.read_line()
        yield client
