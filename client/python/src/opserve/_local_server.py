"""A server for as long as a `with` block, as tests want one."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import TypeAlias

from ._client import Client
from ._errors import UnavailableError

PathLike: TypeAlias = str | os.PathLike[str]

_STOP_SECONDS = 30


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class LocalServer:
    """Starts opserve-server on a socket that only this user can reach, and waits until it serves.

    plugins: Folders that `opserve build` wrote.
    models: ONNX files, perhaps by the names to serve them under.
    graphs: A folder of graph files.
    flags: Any others of the server. It reads no OPSERVE_* variable.
    program: By default the opserve-server on the PATH.
    timeout: Seconds that the start may take.
    """

    def __init__(
        self,
        *,
        plugins: PathLike | Sequence[PathLike] = (),
        models: PathLike | Sequence[PathLike] | Mapping[str, PathLike] = (),
        graphs: PathLike | None = None,
        flags: Sequence[str] = (),
        program: PathLike = "opserve-server",
        timeout: float = 120,
    ) -> None:
        if (found := shutil.which(program)) is None:
            raise FileNotFoundError(
                f"there is no program {program}; put it on the PATH, or give program="
            )
        if isinstance(models, Mapping):
            models = [f"{name}={os.fspath(path)}" for name, path in models.items()]
        command = [found, *flags]
        for flag, given in (("--plugin", plugins), ("--model", models), ("--graphs", graphs or ())):
            paths = [given] if isinstance(given, str | os.PathLike) else given
            command += [f"{flag}={os.fspath(path)}" for path in paths]

        self._folder = tempfile.TemporaryDirectory(prefix="opserve-")
        self._last_log = ""
        self.address = f"unix:{self._folder.name}/socket"
        self.client = Client(self.address, token="")
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPSERVE_")}
        with Path(self._folder.name, "log").open("wb") as log:
            process = subprocess.Popen(
                [*command, f"--listen={self.address}"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._stop = weakref.finalize(self, _stop, process)
        try:
            self._await_start(process, timeout)
        except BaseException:
            self.close()
            raise

    def _await_start(self, process: "subprocess.Popen[bytes]", timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while process.poll() is None and time.monotonic() < deadline:
            # A connection that fails is not tried again for a while.
            if Path(self._folder.name, "socket").exists():
                with contextlib.suppress(UnavailableError):
                    return self.client.check_health(timeout=timeout)
            time.sleep(0.01)
        raise UnavailableError(f"the server did not start: {self.log.strip()}")

    @property
    def log(self) -> str:
        """What it has printed, backtraces of plugins included."""
        path = Path(self._folder.name, "log")
        return path.read_text("utf-8", "replace") if path.exists() else self._last_log

    def close(self) -> None:
        self.client.close()
        self._stop()
        self._last_log = self.log
        self._folder.cleanup()

    def __enter__(self) -> "LocalServer":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
