"""Draws the speed-ups of a run of the kernel or model benchmark: chart.py RESULTS.json CHART.svg"""

# It exists only in the benchmark's environment.
# mypy: disable-error-code="import-not-found"

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def main(results: Path, chart: Path) -> None:
    run = json.loads(results.read_text())
    sections = run["sections"]
    rows = sections.get("main") or sections["float32"] | sections["int8"]
    *others, last = (name for name in run["versions"] if name != "opserve")
    names = sorted(rows, key=lambda name: rows[name]["Speed-up"])
    speed_ups = [rows[name]["Speed-up"] for name in names]

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(8, 0.9 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots()
    colors = ["#2a78b5" if value >= 1 else "#d9822b" for value in speed_ups]
    bars = axes.barh(names, [value - 1 for value in speed_ups], left=1, color=colors)
    axes.bar_label(bars, [f"{value:.2f}x" for value in speed_ups], padding=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.minorticks_off()
    axes.set(
        xlim=(min(1, speed_ups[0]) / 1.5, speed_ups[-1] * 1.5),
        ylim=(-1, len(names)),
        xlabel=f"opserve's speed-up over the fastest of {', '.join(others)} and {last}",
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(chart, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
