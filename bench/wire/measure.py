"""Measures opserve beside gRPC's floor and other servers. Start it with bench/run."""

import argparse
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

from cases import Case, all_cases
from processes import BenchmarkError, Command, Server, loading, serving
from report import Figures, as_json, as_text

ROUNDS = 5


def server_commands(programs: Path, triton_python: Path) -> dict[str, Command]:
    # 32 calls of 16 MiB hold 1 GiB, which the default limit allows only on larger machines.
    ours: Command = [programs / "opserve-server", "--listen=127.0.0.1:0", "--memory-limit=2GiB"]
    with_plugin: Command = [*ours, "--plugin", programs.parent / "bench" / "acos_plugin"]
    return {
        "floor": [programs / "opserve-bench-floor"],
        "opserve": ours,
        "plugin, in process": [*with_plugin, "--plugin-isolation=none"],
        "plugin, isolated": with_plugin,
        "python": [sys.executable, Path(__file__).with_name("python_server.py")],
        "triton": [triton_python, Path(__file__).with_name("triton_server.py")],
    }


def measure_once(client_program: Path, server: Server, case: Case) -> Figures:
    if case.background is None:
        with loading(client_program, server, case.load) as client:
            before = server.usage()
            figures = client.result()
            after = server.usage()
        calls = figures["calls"]
        return figures | {f"{key}_per_call": (after[key] - before[key]) / calls for key in after}

    with (
        loading(client_program, server, case.background) as background,
        loading(client_program, server, case.load) as client,
    ):
        figures = client.result()
        if not background.is_running():
            raise BenchmarkError("the large calls ended before the small ones")
        return figures | {"background_rate": background.result()["rate"]}


def medians(rounds: list[Figures]) -> Figures:
    return {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}


def measure(programs: Path, triton_python: Path, cases: list[Case]) -> dict[Case, Figures]:
    """Each round goes through all the cases, so that a slow spell spoils at most one of each."""
    client_program = programs / "opserve-bench-load"
    rounds: dict[Case, list[Figures]] = {case: [] for case in cases}
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(serving(command))
            for name, command in server_commands(programs, triton_python).items()
            if any(case.server == name for case in cases)
        }
        for number in range(1, ROUNDS + 1):
            print(f"Round {number} of {ROUNDS}", file=sys.stderr)
            for case in cases:
                try:
                    rounds[case].append(measure_once(client_program, servers[case.server], case))
                except BenchmarkError as error:
                    raise BenchmarkError(f"{case.name}: {error}") from None
    return {case: medians(figures) for case, figures in rounds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("triton_python", type=Path, help="a Python that has Triton")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--filter", default="", metavar="TEXT", help="only cases named with this")
    arguments = parser.parse_args()

    cases = [case for case in all_cases() if arguments.filter in case.name]
    if not cases:
        sys.exit("No case matches. They are:\n" + "\n".join(case.name for case in all_cases()))
    try:
        results = measure(arguments.programs, arguments.triton_python, cases)
    except BenchmarkError as error:
        sys.exit(str(error))
    print(as_text(results))
    if arguments.json:
        arguments.json.write_text(as_json(results))


if __name__ == "__main__":
    main()
