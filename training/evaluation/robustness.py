"""How often the flag cries wolf and how often it stays silent, frame by frame."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.images import read_image
from sd_seg_ros.perception import Perception
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.segmentation import resize_map
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.simulation.faults import FAULTS, STRENGTHS
from sd_seg_training.data import Split
from sd_seg_training.data.labels import counted_as
from sd_seg_training.evaluation.metrics import Confusion, auroc


@dataclass(frozen=True)
class _Trial:
    flagged: list[bool]
    all_scores: list[dict[str, float]]
    all_frames: Confusion
    let_through: Confusion

    def scores(self, name: str) -> np.ndarray:
        return np.array([each[name] for each in self.all_scores])


def robustness(
    segmenter: Segmenter, split: Split, foreign: list[Path], every: int = 1
) -> dict[str, dict[str, float]]:
    """A row for each condition. Faults are tried on every `every`-th frame of the split."""
    perception, judge = Perception(segmenter), Judge(segmenter)
    counts_as = counted_as(segmenter.classes, split.classes)

    def frame(index: int) -> tuple[np.ndarray, np.ndarray]:
        return split.images[index].numpy(), split.labels[index].numpy()

    def trial(
        name: str, frames: Iterable[tuple[np.ndarray, np.ndarray | None]], count: int
    ) -> _Trial:
        outcome = _Trial([], [], Confusion(len(split.classes)), Confusion(len(split.classes)))
        for rgb, truth in track(frames, name, count):
            result = (report := perception.step(rgb)).checked()
            outcome.flagged.append(report.verdict.unsafe)
            outcome.all_scores.append(report.scores)
            if truth is not None:
                predicted = counts_as[resize_map(result.labels, truth.shape)]
                outcome.all_frames.add(predicted, truth)
                if not report.verdict.unsafe:
                    outcome.let_through.add(predicted, truth)
        return outcome

    trials = {"clean": trial("clean", map(frame, range(len(split))), len(split))}
    if foreign:
        trials["foreign"] = trial("foreign", ((read_image(p), None) for p in foreign), len(foreign))
    chosen = range(0, len(split), every)
    for name, fault in FAULTS.items():
        for level, strength in STRENGTHS.items():
            frames = (
                (fault(rgb, strength, np.random.default_rng(index)), truth)
                for index, (rgb, truth) in zip(chosen, map(frame, chosen), strict=True)
            )
            trials[f"{name}, {level}"] = trial(f"{name}, {level}", frames, len(chosen))

    def row(each: _Trial) -> dict[str, float]:
        clean = trials["clean"]
        return {
            "frames": len(each.flagged),
            "flagged": 100 * float(np.mean(each.flagged)),
            **{
                f"auroc_{name}": np.nan
                if each is clean
                else auroc(clean.scores(name), each.scores(name))
                for name in judge.thresholds
            },
            **{f"p95_{name}": np.quantile(each.scores(name), 0.95) for name in judge.thresholds},
            "miou": each.all_frames.miou(),
            "miou_let_through": each.let_through.miou(),
        }

    return {name: row(each) for name, each in trials.items()}
