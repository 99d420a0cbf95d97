"""Times models beside ONNX Runtime and OpenVINO. Start it with bench/run models."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from kernels.arguments import parse_arguments
from kernels.contenders import BenchmarkError
from kernels.report import Results, report

from .trial import Trial
from .workloads import MODELS

# None of these is among the workloads.
NEW_LENGTHS = {"MiniLM": [range(8, 16), range(17, 32), range(129, 144)], "BERT": [range(17, 32)]}


def measure(programs: Path, exported: Path, wanted: str) -> tuple[dict[str, str], Results]:
    results: Results = {"float32": {}, "int8": {}, "new lengths": {}, "loading": {}}
    versions: dict[str, str] = {}
    for model in MODELS:
        section = "int8" if model.is_quantized else "float32"
        rows = {f"{model.name} {shape}": inputs for shape, inputs in model.workloads.items()}
        rows = {name: inputs for name, inputs in rows.items() if wanted in f"{section}/{name}"}
        if not rows:
            continue
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            trial = Trial(stack, model, model.path(exported), programs, folder)
            versions = {each.name: each.about["version"] for each in [trial.ours, *trial.peers]}
            for name, inputs in rows.items():
                results[section][name] = trial.race(inputs)
            results["loading"][model.name] = trial.footprint()
            for lengths in NEW_LENGTHS.get(model.name, []):
                name = f"{model.name}, {lengths[0]} to {lengths[-1]} tokens"
                results["new lengths"][name] = trial.new_lengths(lengths)
    if not versions:
        raise BenchmarkError(f'No row is named with "{wanted}"; a name is SECTION/WORKLOAD')
    return versions, {section: rows for section, rows in results.items() if rows}


def main() -> None:
    arguments = parse_arguments(__doc__, exported="the folder of the exported models")
    try:
        report(*measure(arguments.programs, arguments.exported, arguments.filter), arguments.json)
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
