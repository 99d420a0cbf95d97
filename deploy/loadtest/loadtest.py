"""Runs load scenarios with ghz, and fails on an unexpected status, which ghz itself does not."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import encoder
from ghz_report import Report, read_report
from payloads import PROTO, REQUESTS, payload

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("OPSERVE_BUILD_DIR", HERE.parents[1] / "build")).resolve()
PERCENTILES = (50, 90, 99)
ROW = "{:<9} {:>8} {:>10} {:>10} {:>10}  {}"


class LoadTestError(Exception):
    pass


@dataclass(frozen=True)
class Scenario:
    name: str
    config: Path
    server_flags: list[str]
    statuses: set[str]
    needs_model: bool

    @staticmethod
    def load(name: str) -> "Scenario":
        if name not in REQUESTS:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(REQUESTS)}")
        config = HERE / f"{name}.toml"
        ours = tomllib.loads(config.read_text()).get("opserve", {})
        return Scenario(
            name,
            config,
            ours.get("server-flags", []),
            set(ours.get("statuses", ["OK"])),
            ours.get("needs-model", False),
        )


@contextlib.contextmanager
def own_server(flags: list[str], log: Path) -> Iterator[str]:
    """Gives the address of a server that lives as long as the `with` block."""
    command = [str(BUILD / "bin/opserve-server"), "--listen=127.0.0.1:0", *flags]
    # Whatever the environment says, the address must be logged, and as text.
    command += ["--log-level=info", "--log-format=text"]
    with log.open("wb") as stderr, subprocess.Popen(command, stderr=stderr) as server:
        try:
            while not (found := re.search(r"listening address=(\S+)\s", log.read_text())):
                if server.poll() is not None:
                    raise LoadTestError(f"the server did not start: {log.read_text().strip()}")
                time.sleep(0.01)
            yield found[1]
        finally:
            server.terminate()
    if server.returncode != 0:
        raise LoadTestError(f"the server exited with status {server.returncode}; see {log}")


def run_ghz(scenario: Scenario, address: str, options: argparse.Namespace) -> Report:
    page = options.out / f"{scenario.name}.html"
    command = ["ghz", f"--config={scenario.config}", f"--name={scenario.name}"]
    command += ["--format=html", f"--output={page}"]
    if options.duration:
        command.append(f"--duration={options.duration}")
    if options.proto:
        command.append(f"--proto={PROTO}")
    if subprocess.call([*command, *options.ghz, address], cwd=options.out) != 0:
        raise LoadTestError(f"ghz could not run against {address}")
    return read_report(page.read_text())


def print_row(name: str, report: Report) -> None:
    latencies = [report.latencies.get(percentile, "-") for percentile in PERCENTILES]
    statuses = ", ".join(f"{count} {status}" for status, count in report.statuses.items())
    print(ROW.format(name, f"{report.calls_per_second:.0f}", *latencies, statuses), flush=True)


def check_statuses(report: Report, allowed: set[str], required: set[str]) -> None:
    if unexpected := report.statuses.keys() - allowed:
        examples = "".join(f"\n  {error}" for error in report.errors[:3])
        raise LoadTestError(f"calls ended with {', '.join(sorted(unexpected))}{examples}")
    if missing := required - report.statuses.keys():
        raise LoadTestError(f"no call ended with {', '.join(sorted(missing))}")


def server_flags(scenario: Scenario, options: argparse.Namespace) -> list[str]:
    if not scenario.needs_model:
        return scenario.server_flags
    model = options.model
    if not model:
        model = options.out / f"{encoder.NAME}.onnx"
        model.write_bytes(encoder.onnx_file())
    return [*scenario.server_flags, f"--model={encoder.NAME}={model}"]


def run(scenario: Scenario, options: argparse.Namespace) -> None:
    (options.out / f"{scenario.name}.bin").write_bytes(payload(scenario.name))
    if options.server:
        report = run_ghz(scenario, options.server, options)
        required = {"OK"}  # With other limits than the scenario's, it may refuse nothing.
    else:
        flags = server_flags(scenario, options)
        with own_server(flags, options.out / f"{scenario.name}.log") as address:
            report = run_ghz(scenario, address, options)
        required = scenario.statuses
    print_row(scenario.name, report)
    check_statuses(report, scenario.statuses, required)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/loadtest", description=__doc__)
    add = parser.add_argument
    add(
        "scenarios",
        nargs="*",
        type=Scenario.load,
        metavar="SCENARIO",
        help=f"{', '.join(REQUESTS)} [all; with --server, all but model]",
    )
    either = parser.add_mutually_exclusive_group().add_argument
    either("--server", metavar="HOST:PORT", help="call this server instead of starting one")
    either("--model", metavar="FILE", help="an ONNX model with a BERT's inputs [a generated one]")
    add("--duration", metavar="TIME", help="of each scenario, such as 1m [10s]")
    add("--proto", action="store_true", help="use the .proto file instead of reflection")
    add(
        "--ghz",
        action="append",
        default=[],
        metavar="FLAG",
        help="pass a flag on, as in --ghz=--concurrency=100; may be repeated",
    )
    add(
        "--out",
        type=lambda text: Path(text).resolve(),
        default=BUILD / "loadtest",
        metavar="FOLDER",
        help="for payloads, reports and logs [build/loadtest]",
    )
    options = parser.parse_args()
    if not options.scenarios:
        every = map(Scenario.load, REQUESTS)
        options.scenarios = [each for each in every if not (options.server and each.needs_model)]
    return options


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    print(ROW.format("scenario", "calls/s", *(f"p{n}" for n in PERCENTILES), "statuses"))
    exit_status = 0
    for scenario in options.scenarios:
        try:
            run(scenario, options)
        except LoadTestError as error:
            print(f"{scenario.name} failed: {error}", file=sys.stderr)
            exit_status = 1
    print(f"The HTML reports are in {options.out}")
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
