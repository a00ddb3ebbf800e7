"""Trains and scores the runs of a study. Each has a folder, from which it goes on if cut off."""

from __future__ import annotations

import json
import logging
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.weights import load_model, save_model
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.tools.benchmark.machine import describe_machine
from sd_seg_training.data import Split
from sd_seg_training.evaluation.evaluate import costs, evaluate
from sd_seg_training.evaluation.report import as_json
from sd_seg_training.recipe import Recipe
from sd_seg_training.reproduction.studies import Run, Study
from sd_seg_training.train import loop
from sd_seg_training.train.fit import WEIGHTS
from sd_seg_training.train.trainer import Trainer, check_same_run, describe_run

log = logging.getLogger(__name__)

RESULT = "result.json"
EXPECTED_EPOCHS = 1000  # of a run that stops by itself: its rate is a hundredth by then
TIMED_CALLS = 4


@dataclass(frozen=True)
class Bench:
    """What all runs of a study have in common."""

    train: Split
    val: Split
    test: Split
    split_name: str
    test_frames: Sequence[int]
    passes: int  # 1 if the study is not about them
    device: torch.device


@dataclass(frozen=True)
class Job:
    """One run with one seed."""

    run: Run
    recipe_name: str
    recipe: Recipe
    seed: int
    bench: Bench
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / f"{self.run.name}-seed{self.seed}"

    def is_done(self) -> bool:
        """Raises if the folder's result is of other settings, since a table must not mix them."""
        if not (path := self.folder / RESULT).exists():
            return False
        result, bench = _read_result(path), self.bench
        wanted = describe_run(self.run.architecture, bench.train, self._recipe(), self.seed)
        check_same_run(result["run"], wanted | self._scoring(), path, but=("precision",))
        return not self._stochastic() or result.get("stochastic", {}).get("passes") == bench.passes

    def seconds_left(self) -> float:
        """From timing a step and a frame here and now."""
        trainer, bench = self._trainer(), self.bench
        if (checkpoint := self.folder / loop.CHECKPOINT).exists():
            trainer.resume(checkpoint)
        steps = trainer.recipe.steps
        if self.recipe.patience:
            steps = min(steps, EXPECTED_EPOCHS * trainer.steps_per_epoch)
        left = 0 if trainer.finished else max(0, steps - trainer.steps_done)
        trainer.steps_done = 0
        segmenter = Segmenter(trainer.model, 1, str(bench.device), "reference")
        step_s = _seconds(trainer.step)
        pass_s = _seconds(lambda: segmenter(bench.test.images[0].numpy()))
        passes = len(bench.test_frames) * (1 + bench.passes * self._stochastic())
        if self.recipe.patience:
            passes += left // trainer.steps_per_epoch * len(bench.val)
        return left * step_s + passes * pass_s

    def complete(self) -> None:
        """Scores as the paper does: no temperature, and masks drawn anew for each frame."""
        trainer, bench = self._trainer(), self.bench
        loop.train(trainer, bench.val, self.folder)
        save_model(trainer.result(), self.folder / WEIGHTS)
        model, device = load_model(self.folder / WEIGHTS), str(bench.device)
        whole = Segmenter(model, 1, device, "torch", probabilities=True)
        result = {
            "name": self.run.name,
            "recipe": self.recipe_name,
            "steps": trainer.steps_done,
            "split": bench.split_name,
            "run": trainer.run | self._scoring(),
            "machine": describe_machine() | {"device": device},
            "whole": evaluate(whole, bench.test, bench.test_frames),
        }
        if self._stochastic():
            fresh = Segmenter(
                model, bench.passes, device, "torch", "fresh", self.seed, probabilities=True
            )
            figures = evaluate(fresh, bench.test, bench.test_frames)
            result["stochastic"] = {"passes": bench.passes, **figures}
        write_atomically(self.folder / RESULT, as_json(result | costs(whole), 1).encode() + b"\n")

    def _recipe(self) -> Recipe:
        """The study sets the drop rates, whatever the recipe says."""
        own_rates = {"dropout": -1, "stochastic_depth": -1}
        return self.recipe.updated(own_rates).in_steps(len(self.bench.train))

    def _trainer(self) -> Trainer:
        bench = self.bench
        return Trainer(self.run.architecture, bench.train, self._recipe(), self.seed, bench.device)

    def _scoring(self) -> dict[str, int]:
        return {"test_frames": len(self.bench.test_frames)}

    def _stochastic(self) -> bool:
        architecture = self.run.architecture
        random = architecture.stochastic_depth or getattr(architecture, "dropout", 0)
        return self.bench.passes > 1 and bool(random)


def tabulate(study: Study, root: Path) -> str:
    """Of every result in the folder, so that subsets and seeds add up over several commands."""
    paths = {run.name: sorted(root.glob(f"{run.name}-seed*/{RESULT}")) for run in study.runs}
    return study.table({name: list(map(_read_result, each)) for name, each in paths.items()})


def _read_result(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: remove it, and the run is scored again") from error


def _seconds(call: Callable[[], object]) -> float:
    """The quickest of a few calls: the first two or three allocate, and take far longer."""
    return min(timeit.repeat(call, repeat=TIMED_CALLS, number=1))
