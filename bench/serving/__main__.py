"""Measures batching over gRPC. Start it with bench/run serving."""

import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
from kernels.arguments import parse_arguments
from kernels.contenders import BenchmarkError, Contender, Json, started
from kernels.field import Cells
from kernels.report import Results, report
from models.workloads import MODELS
from processes import serving

ROUNDS = 7
IN_FLIGHT = 32
GENERATORS = 16
UNBATCHED = "opserve, unbatched"


def _texts(count: int, shortest: int, longest: int) -> list[list[int]]:
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.integers(1000, 30000, length).tolist() for length in lengths]


def _race(entries: dict[str, tuple[Contender, Json]], rounds: int = ROUNDS) -> dict[str, Json]:
    """Each one's last answer, with its median rate. A first round warms up."""
    turns = [
        {name: contender.ask(request) for name, (contender, request) in entries.items()}
        for _ in range(1 + rounds)
    ]
    return {
        name: turns[-1][name]
        | {"rate": statistics.median(turn[name]["rate"] for turn in turns[1:])}
        for name in entries
    }


class Serving:
    def __init__(self, stack: ExitStack, programs: Path, exported: Path) -> None:
        self._stack, self._programs = stack, programs
        self._models = {
            "embed": MODELS[0].path(exported),
            "generate": exported / "gpt2_with_past.onnx",
        }
        self._client = cache(self._start_client)
        self.versions: dict[str, str] = {}

    def _start_client(self, model: str, *flags: str) -> Contender:
        server = [self._programs / "opserve-server", "--listen=127.0.0.1:0", "--threads=2"]
        command = [*map(str, server), f"--model={model}={self._models[model]}", *flags]
        address = self._stack.enter_context(serving(command)).address
        return self._start("opserve", self._programs / "opserve-bench-serving", address)

    def _start(self, name: str, *command: str | Path) -> Contender:
        contender = self._stack.enter_context(started(name, list(command)))
        self.versions[name] = contender.about["version"]
        return contender

    def _ours(self, model: str) -> dict[str, Contender]:
        return {
            "opserve": self._client(model),
            UNBATCHED: self._client(model, "--max-group-rows=1"),
        }

    def mixed_texts(self) -> Cells:
        request = {"op": "embed", "texts": _texts(256, 4, 24), "clients": IN_FLIGHT, "seconds": 1}
        peer = [sys.executable, "-P", "-m", f"{__package__}.peer"]
        peers = {
            f"{name}, {way}": self._start(name, *peer, name, way, self._models["embed"])
            for name in ("ORT", "OpenVINO")
            for way in ("streams", "padded")
        }
        field = peers | self._ours("embed")
        answers = _race({name: (each, request) for name, each in field.items()})
        for name, answer in answers.items():
            if not np.allclose(answer["results"][0], answers["opserve"]["results"][0], atol=1e-4):
                raise BenchmarkError(f"opserve and {name} disagree")
        rates = {name: answer["rate"] for name, answer in answers.items()}
        return rates | {
            "Mean group": answers["opserve"]["group"],
            "Over the best peer": rates["opserve"] / max(rates[name] for name in peers),
        }

    def lone_text(self) -> Cells:
        request = {"op": "embed", "texts": _texts(16, 4, 24), "clients": 1, "seconds": 0.15}
        field = self._ours("embed")
        answers = _race({name: (each, request) for name, each in field.items()}, 5 * ROUNDS)
        rates = {name: answer["rate"] for name, answer in answers.items()}
        return rates | {"Time, over unbatched": rates[UNBATCHED] / rates["opserve"]}

    def generation(self) -> Cells:
        request = {"op": "generate", "prompts": _texts(GENERATORS, 8, 32), "tokens": 32}
        ours = self._ours("generate")
        entries = {name: (each, request | {"clients": GENERATORS}) for name, each in ours.items()}
        answers = _race(entries | {"One client": (ours["opserve"], request | {"clients": 1})}, 3)
        if answers["opserve"]["results"] != answers[UNBATCHED]["results"]:
            raise BenchmarkError("batching changed the tokens")
        rates = {name: answer["rate"] for name, answer in answers.items()}
        return rates | {
            "Mean group": answers["opserve"]["group"],
            "Over one client": rates["opserve"] / rates["One client"],
        }


ROWS: dict[str, tuple[str, Callable[[Serving], Cells]]] = {
    "texts a second": (f"MiniLM, {IN_FLIGHT} in flight", Serving.mixed_texts),
    "lone calls a second": ("MiniLM", Serving.lone_text),
    "tokens a second": (f"GPT-2, {GENERATORS} clients", Serving.generation),
}


def main() -> None:
    arguments = parse_arguments(__doc__, exported="the folder of the exported models")
    try:
        with ExitStack() as stack:
            field = Serving(stack, arguments.programs, arguments.exported)
            results: Results = {
                section: {name: measure(field)}
                for section, (name, measure) in ROWS.items()
                if arguments.filter in f"{section}/{name}"
            }
    except BenchmarkError as error:
        sys.exit(str(error))
    if not results:
        sys.exit(f"No row matches. The sections are: {', '.join(ROWS)}")
    report(field.versions, results, arguments.json)


if __name__ == "__main__":
    main()
