"""A run's figures, as tables and as JSON."""

# It exists only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

import json
import statistics
from pathlib import Path

from tabulate import tabulate

from .field import Cells

Results = dict[str, dict[str, Cells]]  # By section, and then by row.


def _as_text(section: str, rows: dict[str, Cells]) -> str:
    table = [{section.title(): name, **cells} for name, cells in rows.items()]
    text: str = tabulate(table, "keys", "github", floatfmt=".3g")
    if speed_ups := [value for cells in rows.values() if (value := cells.get("Speed-up"))]:
        mean = statistics.geometric_mean(speed_ups)
        text += f"\n\nSpeed-up: geometric mean {mean:.2f}x, worst {min(speed_ups):.2f}x"
    return text


def report(versions: dict[str, str], results: Results, json_file: Path | None) -> None:
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    for section, rows in results.items():
        print(f"\n{_as_text(section, rows)}")
    if json_file:
        json_file.write_text(
            json.dumps({"versions": versions, "sections": results}, indent=2) + "\n"
        )
