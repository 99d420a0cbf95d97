"""The processes that are timed: opserve and its peers.

Each first prints a line of JSON with its `version`, and then answers each request line with a line:
the median `seconds` of a call, the `outputs` if asked to save them, or an `error`. A peer that
lacks the operator answers with an empty object. Tensors travel as raw files.
"""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .calls import Array, Call

Json = dict[str, Any]


class BenchmarkError(Exception):
    pass


class Contender:
    """Stopped between requests, since an idle thread pool may spin."""

    def __init__(self, name: str, process: subprocess.Popen[str]) -> None:
        self.name = name
        self.pid = process.pid
        self._process = process
        self.about = self._read()

    def ask(self, request: Json, **changes: object) -> Json:
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps(request | changes), file=self._process.stdin, flush=True)
        reply = self._read()
        if "error" in reply:
            raise BenchmarkError(f"{self.name} failed at {request['op']}: {reply['error']}")
        return reply

    def _read(self) -> Json:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise BenchmarkError(f"{self.name} ended early")
        self._process.send_signal(signal.SIGSTOP)
        reply: Json = json.loads(line)
        return reply


@contextmanager
def started(name: str, command: list[str | Path]) -> Iterator[Contender]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Contender(name, process)
        finally:
            process.kill()


def request_for(call: Call, folder: Path) -> Json:
    """Valid until the next request in that folder."""
    inputs: list[Json] = []
    for name, array in call.inputs.items():
        path = folder / f"input{len(inputs)}.bin"
        array.tofile(path)
        inputs.append(
            {"name": name, "path": str(path), "dtype": array.dtype.name, "shape": array.shape}
        )
    return {
        "op": call.op,
        "inputs": inputs,
        "attrs": call.attrs,
        "is_nchw": call.is_nchw,
        "seconds": 0,
        "save_as": None,
        "baseline": None,
    }


def outputs_of(contender: Contender, request: Json, folder: Path) -> list[Array]:
    """Empty if it lacks the operator."""
    reply = contender.ask(request, save_as=str(folder / "output"))
    return [
        np.fromfile(saved["path"], saved["dtype"]).reshape(saved["shape"])
        for saved in reply.get("outputs", [])
    ]
