"""Plots each engine's time against the number of passes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

FRAME_MS = 1000 / 30


def plot_times(rows: list[dict[str, Any]], path: Path) -> None:
    models = list(dict.fromkeys(row["model"] for row in rows))
    figure = Figure(figsize=(4.8 * len(models), 3.8), layout="constrained")
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for model, axes in zip(models, panels, strict=True):
        for engine in dict.fromkeys(row["engine"] for row in rows):
            line = [row for row in rows if (row["model"], row["engine"]) == (model, engine)]
            passes = [row["passes"] for row in line]
            axes.loglog(passes, [row["median_ms"] for row in line], "o-", label=engine)
        axes.axhline(FRAME_MS, color="grey", linestyle=":", label="30 Hz")
        axes.set_title(Path(model).name, parse_math=False)
        axes.set_xlabel("passes (T)")
        axes.set_xticks(passes, [str(count) for count in passes])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("median time of a call (ms)")
    panels[0].legend()
    figure.savefig(path, dpi=110)
