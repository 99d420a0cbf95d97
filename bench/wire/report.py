"""Turns the wire benchmark's figures into tables and JSON."""

import json
from dataclasses import asdict, dataclass

from cases import Case, all_targets

Figures = dict[str, float]

COLUMNS = {
    "rate": "calls/s",
    "p50_us": "p50 us",
    "p99_us": "p99 us",
    "max_us": "max us",
    "cpu_us_per_call": "server CPU us/call",
    "faults_per_call": "server faults/call",
}


@dataclass(frozen=True)
class Verdict:
    case: str
    target: str
    bound: str
    measured: float
    met: bool


def judge(results: dict[Case, Figures]) -> list[Verdict]:
    """Of the targets whose cases were both measured."""
    verdicts = []
    for target in all_targets():
        if target.case not in results or target.baseline not in results:
            continue
        baseline = results[target.baseline][target.baseline_figure]
        figure = results[target.case][target.figure]
        measured = figure - baseline if target.is_difference else figure / baseline
        met = measured < target.bound if target.is_upper_bound else measured >= target.bound
        bound = f"{'<' if target.is_upper_bound else '>='} {target.bound}"
        verdicts.append(Verdict(target.case.title, target.text, bound, measured, met))
    return verdicts


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value < 10 else f"{value:.1f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    """Two columns of text, then numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < 2 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in [header, ["-" * width for width in widths], *rows]
    )


def as_text(results: dict[Case, Figures]) -> str:
    figure_rows = [
        [case.title, case.server, *(_number(figures.get(key)) for key in COLUMNS)]
        for case, figures in results.items()
    ]
    tables = [_table(["size x in flight", "server", *COLUMNS.values()], figure_rows)]
    if verdict_rows := [
        [
            each.case,
            each.target,
            each.bound,
            f"{each.measured:.3f}",
            "met" if each.met else "MISSED",
        ]
        for each in judge(results)
    ]:
        tables.append(_table(["case", "figure", "target", "measured", "verdict"], verdict_rows))
    return "\n\n".join(tables)


def as_json(results: dict[Case, Figures]) -> str:
    document = {
        "cases": [asdict(case) | figures for case, figures in results.items()],
        "targets": [asdict(verdict) for verdict in judge(results)],
    }
    return json.dumps(document, indent=2) + "\n"
