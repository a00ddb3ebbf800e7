"""Accuracy and calibration, streamed frame by frame in constant memory. Results are in percent."""

from __future__ import annotations

import math

import numpy as np

from sd_seg_ros.inference.segmentation import Segmentation
from sd_seg_training.data import VOID

CALIBRATION_BINS = 11  # as in the code behind the paper


class Confusion:
    def __init__(self, classes: int) -> None:
        self.counts = np.zeros((classes, classes), np.int64)  # truth by prediction

    def add(self, predicted: np.ndarray, truth: np.ndarray) -> None:
        classes, labelled = len(self.counts), truth != VOID
        pairs = truth[labelled].astype(np.int32) * classes + predicted[labelled]
        self.counts += np.bincount(pairs, minlength=classes**2).reshape(classes, classes)

    def iou(self) -> np.ndarray:
        """For each class; NaN for one that is neither there nor predicted."""
        hits = self.counts.diagonal()
        return _percent(hits, self.counts.sum(0) + self.counts.sum(1) - hits)

    def miou(self) -> float:
        return _mean(self.iou())

    def global_accuracy(self) -> float:
        return float(_percent(self.counts.trace(), self.counts.sum()))

    def class_accuracy(self) -> float:
        return _mean(_percent(self.counts.diagonal(), self.counts.sum(1)))


class Reliability:
    """Top-label calibration, pooled over all pixels, in bins (0, 1/M], (1/M, 2/M] and so on."""

    def __init__(self, bins: int = CALIBRATION_BINS) -> None:
        self.pixels, self._surplus = np.zeros(bins), np.zeros(bins)

    def add(self, confidence: np.ndarray, correct: np.ndarray) -> None:
        bins = len(self.pixels)
        index = (np.ceil(confidence * bins).astype(np.intp) - 1).clip(0, bins - 1)
        self.pixels += np.bincount(index, minlength=bins)
        self._surplus += np.bincount(index, confidence - correct, bins)

    def ece(self) -> float:
        return float(_percent(np.abs(self._surplus).sum(), self.pixels.sum()))


class ErrorDetection:
    """The AUROC with which a score from 0 to 1 picks out the wrong pixels."""

    BINS = 4096

    def __init__(self) -> None:
        self._counts = np.zeros((2, self.BINS))  # of right pixels, and of wrong ones

    def add(self, score: np.ndarray, wrong: np.ndarray) -> None:
        # Most scores are tiny. The fourth root spreads them over the bins and keeps their order.
        index = (np.sqrt(np.sqrt(score)) * (self.BINS - 1)).astype(np.intp) + self.BINS * wrong
        self._counts += np.bincount(index, minlength=2 * self.BINS).reshape(2, -1)

    def auroc(self) -> float:
        right, wrong = self._counts
        return float(_percent(wrong @ (right.cumsum() - right / 2), right.sum() * wrong.sum()))


def auroc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The chance that a positive scores above a negative; a tie counts half."""
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives) + np.searchsorted(ordered, positives, "right")
    return float(_percent(beaten.sum() / 2, len(negatives) * len(positives)))


class Scorecard:
    """Every measure of a model on labelled frames. Void pixels count in none."""

    def __init__(self, classes: list[str]) -> None:
        self._classes = classes
        self._confusion, self._reliability = Confusion(len(classes)), Reliability()
        self._detection = {"entropy": ErrorDetection(), "epistemic": ErrorDetection()}

    def add(self, result: Segmentation, truth: np.ndarray) -> None:
        labelled = truth != VOID
        correct = (result.labels == truth)[labelled]
        self._confusion.add(result.labels, truth)
        self._reliability.add(result.confidence[labelled], correct)
        for name, detection in self._detection.items():
            detection.add(getattr(result, name)[labelled], ~correct)

    def summary(self) -> dict[str, object]:
        return {
            "miou": self._confusion.miou(),
            "global_accuracy": self._confusion.global_accuracy(),
            "class_accuracy": self._confusion.class_accuracy(),
            "ece": self._reliability.ece(),
            **{f"auroc_{name}": each.auroc() for name, each in self._detection.items()},
            "iou": dict(zip(self._classes, self._confusion.iou().tolist(), strict=True)),
        }


def _percent(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    return 100 * np.asarray(part) / np.where(whole, whole, np.nan)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else math.nan
