"""Accuracy and calibration, streamed frame by frame in constant memory. Results are in percent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sd_seg_ros.costmap.costs import free_classes, free_ground
from sd_seg_ros.segmentation import Segmentation
from sd_seg_training.data import VOID
from sd_seg_training.data.labels import counted_as
from sd_seg_training.evaluation.pavpu import Pavpu

RELIABILITY_BINS = 11  # as in the code behind the paper
ROAD_USERS = (
    "pedestrian",
    "person",
    "bicyclist",
    "rider",
    "bicycle",
    "car",
    "vehicle",
    "truck",
    "bus",
)


def road_users(classes: Sequence[str]) -> list[int]:
    return [id_ for id_, name in enumerate(classes) if name.lower() in ROAD_USERS]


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

    def __init__(self, bins: int = RELIABILITY_BINS) -> None:
        self.pixels, self._confidence, self._correct = np.zeros((3, bins))

    def add(self, confidence: np.ndarray, correct: np.ndarray) -> None:
        bins = len(self.pixels)
        index = (np.ceil(confidence * bins).astype(np.intp) - 1).clip(0, bins - 1)
        self.pixels += np.bincount(index, minlength=bins)
        self._confidence += np.bincount(index, confidence, bins)
        self._correct += np.bincount(index, correct, bins)

    def ece(self) -> float:
        return float(_percent(self._gaps().sum(), self.pixels.sum()))

    def mce(self) -> float:
        """The largest gap of any bin, however few pixels it has: the paper's equation."""
        return float(np.fmax.reduce(_percent(self._gaps(), self.pixels)))

    def weighted_mce(self) -> float:
        """The largest of the gaps times their bins' shares: what the paper's tables call MCE."""
        return float(_percent(self._gaps().max(), self.pixels.sum()))

    def diagram(self) -> dict[str, list[float]]:
        return {
            "confidence": _percent(self._confidence, self.pixels).tolist(),
            "accuracy": _percent(self._correct, self.pixels).tolist(),
            "share": _percent(self.pixels, self.pixels.sum()).tolist(),
        }

    def _gaps(self) -> np.ndarray:
        return np.abs(self._confidence - self._correct)


class ProperScores:
    """Negative log-likelihood in nats, and the Brier score summed over classes. No percentages."""

    def __init__(self) -> None:
        self._pixels, self._sums = 0, np.zeros(2)

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        """Takes (classes, H, W) and (H, W)."""
        labelled = truth != VOID
        of_truth = np.take_along_axis(probabilities, np.where(labelled, truth, 0)[None], 0)[0]
        p = of_truth[labelled].astype(np.float64)
        squares = np.einsum("chw,chw->hw", probabilities, probabilities)[labelled]
        self._sums += -np.log(p.clip(1e-12)).sum(), (squares - 2 * p + 1).sum()
        self._pixels += len(p)

    def summary(self) -> dict[str, float]:
        means = self._sums / (self._pixels or math.nan)
        return dict(zip(("nll", "brier"), means.tolist(), strict=True))


class ErrorDetection:
    """How well a score from 0 to 1 picks out some pixels, such as the wrong ones."""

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

    def average_precision(self) -> float:
        false, true = self._counts[:, ::-1]
        precision = true.cumsum() / np.maximum((true + false).cumsum(), 1)
        return float(_percent(true @ precision, true.sum()))

    def false_positives_at(self, recall: float) -> float:
        """The share of the other pixels that pass the limit which so many of those sought pass."""
        false, true = self._counts[:, ::-1].cumsum(1)
        limit = np.searchsorted(true, recall * true[-1])
        return float(_percent(false[limit], false[-1])) if true[-1] else math.nan


def auroc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The chance that a positive scores above a negative; a tie counts half."""
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives) + np.searchsorted(ordered, positives, "right")
    return float(_percent(beaten.sum() / 2, len(negatives) * len(positives)))


class Scorecard:
    """Every measure of a model on labelled frames. Void pixels count in none.

    A class that the set lacks counts as one that it has: see `counted_as`. NLL and Brier are NaN
    unless the results hold their probabilities.
    """

    def __init__(self, classes: Sequence[str], of_model: Sequence[str] | None = None) -> None:
        self._classes, self._of_model = classes, of_model or classes
        self._counts_as = counted_as(self._of_model, classes)
        self._confusion, self._reliability = Confusion(len(classes)), Reliability()
        self._proper, self._pavpu = ProperScores(), Pavpu()
        self._detection = {"entropy": ErrorDetection(), "epistemic": ErrorDetection()}
        self._road_users, self._ground = road_users(classes), free_classes(classes)
        self._their_pixels = np.zeros(2)  # that are not free ground, and that are
        self._free, self._lower_half = Confusion(2), Confusion(2)

    def add(self, result: Segmentation, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pixels whose label is wrong, and the obstacles that pass for free ground."""
        labelled, free = truth != VOID, free_ground(result, self._of_model)
        result = self._in_the_sets_classes(result)
        correct = (result.labels == truth)[labelled]
        self._confusion.add(result.labels, truth)
        self._reliability.add(result.confidence[labelled], correct)
        for name, detection in self._detection.items():
            detection.add(getattr(result, name)[labelled], ~correct)
        self._pavpu.add(result.epistemic, result.labels == truth, labelled)
        if result.probabilities is not None:
            self._proper.add(result.probabilities, truth)
        self._their_pixels += np.bincount(free[np.isin(truth, self._road_users)], minlength=2)
        # A set without a ground class cannot tell.
        ground = np.where(labelled & bool(self._ground), np.isin(truth, self._ground), VOID)
        self._free.add(free, ground)
        self._lower_half.add(free[len(free) // 2 :], ground[len(free) // 2 :])
        return labelled & (result.labels != truth), free & (ground == 0)

    def _in_the_sets_classes(self, result: Segmentation) -> Segmentation:
        if np.array_equal(self._counts_as, range(len(self._classes))):
            return result
        result = replace(result, labels=self._counts_as[result.labels])
        if result.probabilities is None:
            return result
        summed = np.zeros((len(self._classes), *result.labels.shape), np.float32)
        for each, index in zip(result.probabilities, self._counts_as, strict=True):
            summed[index] += each
        confidence = np.take_along_axis(summed, result.labels[None], 0)[0]
        return replace(result, probabilities=summed, confidence=confidence.clip(0, 1))

    def summary(self) -> dict[str, Any]:
        others = self._lower_half.counts[0]
        return {
            "miou": self._confusion.miou(),
            "global_accuracy": self._confusion.global_accuracy(),
            "class_accuracy": self._confusion.class_accuracy(),
            "ece": self._reliability.ece(),
            "mce": self._reliability.mce(),
            "weighted_mce": self._reliability.weighted_mce(),
            **self._proper.summary(),
            **self._pavpu.summary(),
            **{f"auroc_{name}": each.auroc() for name, each in self._detection.items()},
            "road_users_free": float(_percent(self._their_pixels[1], self._their_pixels.sum())),
            "free_iou": float(self._free.iou()[1]),
            "others_free": float(_percent(others[1], others.sum())),
            "iou": dict(zip(self._classes, self._confusion.iou().tolist(), strict=True)),
            "reliability": self._reliability.diagram(),
        }


def share(cases: Sequence[bool]) -> float:
    return float(_percent(sum(cases), len(cases)))


def _percent(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    return 100 * np.asarray(part) / np.where(whole, whole, np.nan)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else math.nan
