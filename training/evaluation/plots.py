"""The pictures of an evaluation report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.support.files import printable
from sd_seg_ros.views import rendering
from sd_seg_training.evaluation.evaluate import SWEEP_MEASURES

Sample = tuple[str, np.ndarray, np.ndarray | None]  # a title, RGB, and the true labels if known


def plot_reliability(diagram: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(8.4, 3.8), layout="constrained")
    curve, histogram = figure.subplots(1, 2)
    width = 100 / len(diagram["share"])
    centres = width * (np.arange(len(diagram["share"])) + 0.5)
    curve.plot([0, 100], [0, 100], ":", color="grey", label="calibrated")
    curve.plot(diagram["confidence"], diagram["accuracy"], "o-", label="this model")
    curve.set(xlabel="confidence (%)", ylabel="accuracy (%)")
    curve.legend()
    histogram.bar(centres, diagram["share"], 0.9 * width, log=True)
    histogram.set(xlabel="confidence (%)", ylabel="share of pixels (%)", xlim=(0, 100))
    figure.savefig(path, dpi=100)


def plot_flag(figures_by_set: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(5.6, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, figures in figures_by_set.items():
        rows = (row.values() for row in figures["flag_curve"])
        flagged, error, by_expected, least, *_ = zip(*rows, strict=True)
        (line,) = axes.plot(flagged, error, label=printable(name))
        axes.plot(flagged, by_expected, "--", color=line.get_color())
        axes.plot(flagged, least, ":", color=line.get_color())
        axes.plot(figures["flagged"], figures["error_let_through"], "o", color=line.get_color())
    axes.set(xlabel="frames flagged (%)", ylabel="wrong pixels ahead, in the rest (%)")
    axes.set_title("dot: these thresholds; dashed: by expected error; dotted: at best", fontsize=9)
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=100)


def plot_sweep(rows: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(3.1 * len(SWEEP_MEASURES), 3.2), layout="constrained")
    whole, *drawn = rows
    passes = [row["passes"] for row in drawn]
    for axes, name in zip(figure.subplots(1, len(SWEEP_MEASURES)), SWEEP_MEASURES, strict=True):
        means, errors = ([row[key] for row in drawn] for key in (name, f"{name}_std"))
        axes.errorbar(passes, means, errors, fmt="o-", capsize=3, label="stochastic")
        axes.axhline(whole[name], color="grey", linestyle="--", label="nothing dropped")
        axes.set_xscale("log", base=2)
        axes.set_xticks(passes, [str(count) for count in passes])
        axes.set(xlabel="passes (T)", title=f"{name} (%)")
    figure.axes[0].legend()
    figure.savefig(path, dpi=100)


def plot_samples(
    segmenter: Segmenter, samples: list[Sample], colours: rendering.Colours, path: Path
) -> None:
    """A row for each frame, on the node's own scales. `colours` are those of the true labels."""
    titles = (rendering.STRIP_TITLES[0], "truth", *rendering.STRIP_TITLES[1:])
    figure = Figure(figsize=(2.7 * len(titles), 2.1 * len(samples)), layout="constrained")
    grid = figure.subplots(len(samples), len(titles), squeeze=False)
    for row, (name, rgb, truth) in zip(grid, samples, strict=True):
        result = segmenter(rgb)
        pictures = (
            rgb,
            None if truth is None else rendering.paint(truth, colours),
            rendering.paint(result.labels, segmenter.colours),
            rendering.heat(result.entropy, rendering.ENTROPY_FULL_SCALE),
            rendering.heat(result.epistemic, rendering.EPISTEMIC_FULL_SCALE),
        )
        for axes, picture in zip(row, pictures, strict=True):
            axes.set(xticks=[], yticks=[], frame_on=False)
            if picture is not None:
                axes.imshow(picture)
        row[0].set_ylabel(printable(name), fontsize=8, parse_math=False)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize=10)
    figure.savefig(path, dpi=100)
