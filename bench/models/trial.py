"""One model in all contenders."""

import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from kernels.calls import Array, Call
from kernels.contenders import BenchmarkError, Contender, outputs_of, request_for, started
from kernels.field import Cells

from .memory import peak_rss
from .workloads import Inputs, Model, texts

THREADS = "2"
PEERS = ("ORT", "OpenVINO")
ROUNDS = 7
SECONDS_PER_TURN = 0.3


def _distance(actual: list[Array], expected: list[Array]) -> float:
    if [each.shape for each in actual] != [each.shape for each in expected]:
        return float("inf")
    pairs = zip(actual, expected, strict=True)
    return max(float(np.linalg.norm(a.astype(float) - b) / np.linalg.norm(b)) for a, b in pairs)


class Trial:
    def __init__(self, stack: ExitStack, model: Model, path: Path, programs: Path, folder: Path):
        def start(name: str, *command: str | Path) -> Contender:
            return stack.enter_context(started(name, list(command)))

        self._model, self._folder = model, folder
        # So that the first to load is not the only one to wait for the disk.
        for file in path.parent.glob(f"{path.name}*"):
            file.read_bytes()
        ours = (programs / "opserve-bench-models", THREADS, path)
        self.ours = start("opserve", *ours)
        self.peers = [
            start(name, sys.executable, "-P", "-m", f"{__package__}.peer", name, THREADS, path)
            for name in PEERS
        ]
        narrows = self.ours.about["has_bfloat16"] and not model.is_quantized
        self._narrow = [start("bfloat16", *ours, "bfloat16")] if narrows else []

    def race(self, inputs: Inputs) -> Cells:
        request = request_for(Call(self._model.name, inputs), self._folder)
        expected = outputs_of(self.peers[0], request, self._folder)
        result = outputs_of(self.ours, request, self._folder)
        if not _distance(result, expected) < self._model.tolerance:
            raise BenchmarkError(f"{self._model.name}: opserve and {PEERS[0]} disagree")

        entries = [*self.peers, self.ours, *self._narrow]
        turns: list[list[float]] = []
        peaks: list[float] = []
        for _ in range(ROUNDS):
            turns.append(
                [each.ask(request, seconds=SECONDS_PER_TURN)["seconds"] for each in entries]
            )
            peaks.append(self.ours.ask(request, peak=True)["flops"])
        ms = {
            each.name: 1000 * statistics.median(seconds)
            for each, seconds in zip(entries, zip(*turns, strict=True), strict=True)
        }
        flops = 1000 * self.ours.ask(request)["operations"] / ms["opserve"]
        cells: Cells = {
            **ms,
            "Speed-up": min(ms[name] for name in PEERS) / ms["opserve"],
            "GFLOP/s": flops / 1e9,
            "Of the peak": flops / statistics.median(peaks),
        }
        for narrow in self._narrow:
            cells["bfloat16 gain"] = ms["opserve"] / ms[narrow.name]
            cells["bfloat16 error"] = _distance(outputs_of(narrow, request, self._folder), result)
        return cells

    def footprint(self) -> Cells:
        """Memory is the peak so far, less that of a peer's process before it loaded the model."""
        both = (self.peers[0], self.ours)
        return {f"{each.name} load, s": each.about["load_seconds"] for each in both} | {
            f"{each.name} MiB": (peak_rss(each.pid) - each.about["idle_bytes"]) / 2**20
            for each in both
        }

    def new_lengths(self, lengths: range) -> Cells:
        (inputs,) = texts((1, 512)).values()
        request = request_for(Call(self._model.name, inputs), self._folder)
        ratios = self.ours.ask(request, lengths=list(lengths))["ratios"]
        return {"First call over the next": statistics.median(ratios)}
