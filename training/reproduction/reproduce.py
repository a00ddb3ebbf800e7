"""Trains and scores the runs of a study. An interrupted run resumes from its folder."""

from __future__ import annotations

import json
import logging
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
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
EXPECTED_EPOCHS = 1000  # with early stopping: the learning rate has fallen to 1% by then
TIMED_CALLS = 4


@dataclass(frozen=True)
class Setup:
    """The data and settings that all runs of a study share."""

    train: Split
    val: Split
    test: Split
    split_name: str
    test_frames: Sequence[int]
    passes: int  # 1 if the study does not compare stochastic passes
    device: torch.device


@dataclass(frozen=True)
class Job:
    """One run with one seed."""

    run: Run
    recipe_name: str
    recipe: Recipe
    seed: int
    setup: Setup
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / f"{self.run.name}-seed{self.seed}"

    def is_done(self) -> bool:
        """Raises if the stored result has other settings, because a table must not mix them."""
        if not (path := self.folder / RESULT).exists():
            return False
        result, setup = _read_result(path), self.setup
        wanted = describe_run(self.run.architecture, setup.train, self._recipe(), self.seed)
        check_same_run(result["run"], wanted | self._scoring(), path, but=("precision",))
        return not self._stochastic() or result.get("stochastic", {}).get("passes") == setup.passes

    def seconds_left(self) -> float:
        """Estimates the time by measuring a training step and a test frame on this machine."""
        trainer, setup = self._trainer(), self.setup
        if (checkpoint := self.folder / loop.CHECKPOINT).exists():
            trainer.resume(checkpoint)
        steps = trainer.recipe.steps
        if self.recipe.patience:
            steps = min(steps, EXPECTED_EPOCHS * trainer.steps_per_epoch)
        left = 0 if trainer.finished else max(0, steps - trainer.steps_done)
        trainer.steps_done = 0
        segmenter = Segmenter(trainer.model, 1, str(setup.device), "reference")
        step_s = _seconds(trainer.step)
        pass_s = _seconds(lambda: segmenter(setup.test.images[0].numpy()))
        passes = len(setup.test_frames) * (1 + setup.passes * self._stochastic())
        if self.recipe.patience:
            passes += left // trainer.steps_per_epoch * len(setup.val)
        return left * step_s + passes * pass_s

    def complete(self) -> None:
        """Trains, and scores as the paper does: no temperature, and new masks for each frame."""
        trainer, setup = self._trainer(), self.setup
        loop.train(trainer, setup.val, self.folder)
        save_model(trainer.result(), self.folder / WEIGHTS)
        model, device = load_model(self.folder / WEIGHTS), str(setup.device)
        whole = Segmenter(model, 1, device, "torch", probabilities=True)
        result = {
            "name": self.run.name,
            "recipe": self.recipe_name,
            "steps": trainer.steps_done,
            "split": setup.split_name,
            "run": trainer.run | self._scoring(),
            "machine": describe_machine() | {"device": device},
            "whole": evaluate(whole, setup.test, setup.test_frames),
        }
        if self._stochastic():
            fresh = Segmenter(
                model, setup.passes, device, "torch", "fresh", self.seed, probabilities=True
            )
            figures = evaluate(fresh, setup.test, setup.test_frames)
            result["stochastic"] = {"passes": setup.passes, **figures}
        write_atomically(self.folder / RESULT, as_json(result | costs(whole), 1).encode() + b"\n")

    def _recipe(self) -> Recipe:
        """The study sets the drop rates, whatever the recipe says."""
        own_rates = {"dropout": -1, "stochastic_depth": -1}
        return self.recipe.updated(own_rates).in_steps(len(self.setup.train))

    def _trainer(self) -> Trainer:
        setup = self.setup
        return Trainer(self.run.architecture, setup.train, self._recipe(), self.seed, setup.device)

    def _scoring(self) -> dict[str, int]:
        return {"test_frames": len(self.setup.test_frames)}

    def _stochastic(self) -> bool:
        architecture = self.run.architecture
        random = architecture.stochastic_depth or getattr(architecture, "dropout", 0)
        return self.setup.passes > 1 and bool(random)


def run_jobs(jobs: Sequence[Job], only_estimate: bool) -> None:
    """Logs how long the unfinished jobs will take, and then completes them."""
    unfinished, total = [job for job in jobs if not job.is_done()], timedelta()
    for job in unfinished:
        total += (left := timedelta(seconds=round(job.seconds_left())))
        log.info("%s: about %s", job.folder.name, left)
    done = len(jobs) - len(unfinished)
    log.info("%d of %d runs are done; the rest take about %s", done, len(jobs), total)
    if not only_estimate:
        for job in unfinished:
            log.info("running %s", job.folder.name)
            job.complete()


def tabulate(study: Study, root: Path) -> str:
    """A table of every result in the folder, including those of earlier commands."""
    paths = {run.name: sorted(root.glob(f"{run.name}-seed*/{RESULT}")) for run in study.runs}
    return study.table({name: list(map(_read_result, each)) for name, each in paths.items()})


def _read_result(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: remove it, and the run is scored again") from error


def _seconds(call: Callable[[], object]) -> float:
    """The fastest of a few calls. The first two or three allocate memory, and take far longer."""
    return min(timeit.repeat(call, repeat=TIMED_CALLS, number=1))
