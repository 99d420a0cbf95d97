"""Times operators beside NumPy, PyTorch and ONNX Runtime. Start it with bench/run kernels."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .arguments import parse_arguments
from .contenders import BenchmarkError, Contender, started
from .field import Field
from .report import Results, report
from .sections import all_rows

THREADS = 2
ROUNDS = 5


def start_field(stack: ExitStack, programs: Path, torch_python: Path) -> Field:
    def start(name: str, *command: str | Path) -> Contender:
        return stack.enter_context(started(name, list(command)))

    def start_peer(name: str, python: str | Path, module: str) -> Contender:
        return start(name, python, "-P", "-m", f"{__package__}.peers.{module}", str(THREADS))

    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(THREADS)
    program = programs / "opserve-bench-kernels"
    return Field(
        ours=start("opserve", program, str(THREADS)),
        ours_on_one_thread=start("opserve", program, "1"),
        peers=[
            start_peer("NumPy", sys.executable, "with_numpy"),
            start_peer("PyTorch", torch_python, "with_torch"),
            start_peer("ORT", sys.executable, "with_onnxruntime"),
        ],
        server_program=programs / "opserve-server",
        folder=Path(stack.enter_context(tempfile.TemporaryDirectory())),
        rounds=ROUNDS,
    )


def measure(field: Field, wanted: str) -> Results:
    results: Results = {}
    for section, name, measure_row in all_rows(field):
        if wanted in f"{section}/{name}":
            if sys.stderr.isatty():
                print(f"\x1b[K{section}/{name}", end="\r", file=sys.stderr)
            results.setdefault(section, {})[name] = measure_row()
    if not results:
        raise BenchmarkError(f'No row is named with "{wanted}"; a name is SECTION/WORKLOAD')
    return results


def main() -> None:
    arguments = parse_arguments(__doc__, torch_python="a Python that has PyTorch")

    try:
        with ExitStack() as stack:
            field = start_field(stack, arguments.programs, arguments.torch_python)
            results = measure(field, arguments.filter)
    except BenchmarkError as error:
        sys.exit(str(error))
    versions = {each.name: each.about["version"] for each in [field.ours, *field.peers]}
    report(versions, results, arguments.json)


if __name__ == "__main__":
    main()
