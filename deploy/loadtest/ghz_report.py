"""Reads the figures out of ghz's HTML report, since a run writes only one format."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    calls_per_second: float  # Failed calls included.
    latencies: dict[int, str]  # Of the calls that succeeded, by percentile, with a unit.
    statuses: dict[str, int]
    errors: list[str]


def table_under(heading: str, page: str) -> list[list[str]]:
    """The cells of each row, or no rows if there is no such heading."""
    table = page.partition(f"<h3>{heading}</h3>")[2].partition("</table>")[0]
    return [re.findall(r"<t[hd]>(.*?)</t[hd]>", row, re.S) for row in table.split("<tr>")[1:]]


def read_report(page: str) -> Report:
    summary = dict(table_under("Summary", page))
    percentiles, latencies = table_under("Latency distribution", page)
    _, *statuses = table_under("Status distribution", page)
    return Report(
        calls_per_second=float(summary["Requests / sec"]),
        latencies={
            int(percentile.removesuffix("%")): latency
            for percentile, latency in zip(percentiles, latencies, strict=True)
        },
        statuses={status: int(count) for status, count, _ in statuses},
        errors=[error for error, _, _ in table_under("Errors", page)[1:]],
    )
