"""Loads the paper's studies from `studies.yaml`, and tabulates our results beside the paper's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from sd_seg_ros.network.presets import Architecture, preset
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml
from sd_seg_ros.support.tables import markdown_table
from sd_seg_training.evaluation import cost

PAPER_SIZE, PAPER_CLASSES = (360, 480), 11


@dataclass(frozen=True)
class Run:
    name: str
    architecture: Architecture
    recipe: str
    paper: dict[str, float]


@dataclass(frozen=True)
class Study:
    name: str
    runs: tuple[Run, ...]
    stochastic: bool  # False if it scores only a single pass with nothing dropped

    def only(self, names: Sequence[str]) -> tuple[Run, ...]:
        known = [run.name for run in self.runs]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{self.name} has no run {unknown[0]!r}, only {', '.join(known)}")
        return tuple(run for run in self.runs if not names or run.name in names)

    def table(self, results: Mapping[str, Sequence[dict[str, Any]]]) -> str:
        """`results` has each run's results by its name, one for each seed."""
        rows = [self._row(run, results.get(run.name, ())) for run in self.runs]
        legend = "The paper's figures, on its own split and recipe, are in brackets."
        if self.stochastic:
            legend += " T: with stochastic passes. MCE is weighted, as the paper's is."
        return f"{markdown_table(rows)}\n\n{legend}\n"

    def _row(self, run: Run, results: Sequence[dict[str, Any]]) -> dict[str, str]:
        def cell(key: str, ours: Sequence[float]) -> str:
            text = f"{fmean(ours):.2f}" if ours else "-"
            text += f" ± {stdev(ours):.2f}" if len(ours) > 1 else ""
            return text + (f" ({run.paper[key]:.2f})" if key in run.paper else "")

        def measured(key: str) -> str:
            part, name = ("stochastic", key[:-2]) if key.endswith("_t") else ("whole", key)
            values = [result[part][name] for result in results if part in result]
            return cell(key, [value for value in values if value is not None])

        budgets = {f"{r['recipe']}, {r['steps']} steps, {r['split']}" for r in results}
        row = {"run": run.name, "trained": "; ".join(sorted(budgets)) or "not run"}
        if self.stochastic:
            columns = {"mIoU": "miou", "mIoU, T": "miou_t", "ECE": "ece", "ECE, T": "ece_t"}
            columns |= {"MCE, T": "weighted_mce_t", "PAvPU": "pavpu_t"}
            return row | {title: measured(key) for title, key in columns.items()}
        network = run.architecture.build(PAPER_CLASSES)
        return row | {
            "M parameters": cell("parameters", [cost.parameters(network) / 1e6]),
            "GFLOPs": cell("gflops", [cost.gflops(network, PAPER_SIZE)]),
            "mIoU": measured("miou"),
        }


def load_study(name: str) -> Study:
    listed = read_yaml(Path(__file__).with_suffix(".yaml"))
    if name not in listed["studies"]:
        raise InputError(f"there is no study {name!r}; choose from {', '.join(listed['studies'])}")

    def run(name: str) -> Run:
        entry = listed["runs"][name]
        settings = {"stochastic_depth": 0.0, **entry["network"]}
        architecture = replace(preset(entry.get("preset", "baseline")), **settings)
        return Run(name, architecture, entry.get("recipe", "paper"), entry["paper"])

    study = listed["studies"][name]
    return Study(name, tuple(map(run, study["runs"])), study.get("stochastic", False))
