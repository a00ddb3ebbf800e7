"""Judges one frame by itself."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from sd_seg_ros.safety.blindness import contrast, is_black_ahead, is_covered
from sd_seg_ros.safety.options import SafetyOptions, Thresholds
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.segmentation import THING, Segmentation

RAISES = {
    "expected_error": Reason.UNCERTAIN,
    "epistemic": Reason.UNCERTAIN,
    "novelty": Reason.UNFAMILIAR,
    "unknown_object": Reason.UNKNOWN_OBJECT,
}
# Probabilities of free ground. The labels call it ground a little under a half, since the rest is
# spread over several classes.
PASSES, SURE = 0.4, 0.95
FOOT = 0.03  # of the picture's height: how far below a thing its ground is looked for


class SiteLimits(Protocol):
    """What `Judge` reads of a `Calibration`."""

    @property
    def region(self) -> Region: ...
    def thresholds_at(self, passes: int) -> Thresholds: ...


class JudgedModel(Protocol):
    """What `Judge` reads of a `Segmenter`."""

    classes: list[str]
    passes: int
    has_unknown: bool

    @property
    def calibration(self) -> SiteLimits | None: ...


@dataclass(frozen=True)
class Assessment:
    scores: dict[str, float]  # `contrast`, and those of `RAISES` that the model can give
    risk: float  # the highest doubt score over its threshold
    reasons: frozenset[Reason]

    @property
    def unsafe(self) -> bool:
        return bool(self.reasons)


class Judge:
    """Holds a segmenter's results against its calibration, and against `options` where set."""

    def __init__(self, segmenter: JudgedModel, options: SafetyOptions | None = None) -> None:
        options, calibration = options or SafetyOptions(), segmenter.calibration
        fitted = calibration.thresholds_at(segmenter.passes) if calibration else Thresholds()
        # Released calibrations can hold an expected error that no frame could reach.
        reachable = min(fitted.expected_error, highest_error_threshold(len(segmenter.classes)))
        fitted = replace(fitted, expected_error=reachable)
        self.region = options.region(calibration.region if calibration else Region())
        self.thresholds = {
            name: getattr(options, f"max_{name}") or limit for name, limit in asdict(fitted).items()
        }
        if calibration is None:
            del self.thresholds["novelty"]
        if segmenter.has_unknown:  # no calibration makes a thing in the way normal
            self.thresholds["unknown_object"] = options.max_unknown_object
        self._min_contrast = options.min_contrast

    def __call__(self, rgb: np.ndarray, result: Segmentation) -> Assessment:
        error, epistemic = uncertainty_ahead(result, self.region)
        measured = {"expected_error": error, "epistemic": epistemic, "novelty": result.novelty}
        measured["unknown_object"] = largest_thing_ahead(result, self.region)
        scores = {name: measured[name] for name in self.thresholds}
        risks = {
            name: math.inf if math.isnan(score) else score / self.thresholds[name]
            for name, score in scores.items()
        }
        reasons = {RAISES[name] for name, risk in risks.items() if risk > 1}
        scores["contrast"] = contrast(rgb)
        least = self._min_contrast
        if scores["contrast"] < least or is_covered(rgb, least) or is_black_ahead(rgb, least):
            reasons.add(Reason.BLIND)
        return Assessment(scores, max(risks.values()), frozenset(reasons))


def highest_error_threshold(classes: int) -> float:
    """A little under what a model expects that is only guessing."""
    return 0.9 * (1 - 1 / classes)


def uncertainty_ahead(result: Segmentation, region: Region) -> tuple[float, float]:
    """The share of the region that a calibrated model expects to be wrong, and mean epistemic.

    With a map of free ground, only one error counts: an obstacle that passes for free ground. So a
    model that hesitates between two kinds of ground, or of obstacle, raises neither score.
    """
    epistemic = region.of(result.epistemic)
    if result.free is None:
        return 1 - float(region.of(result.confidence).mean()), float(epistemic.mean())
    free = region.of(result.free)
    in_doubt = (free > 1 - SURE) & (free < SURE)
    return float(((1 - free) * (free > PASSES)).mean()), float((epistemic * in_doubt).mean())


def largest_thing_ahead(result: Segmentation, region: Region) -> float:
    """The share of the picture that the largest unknown thing covers in the region.

    A mean over the region would hide a small thing, and would add up scattered specks. With a map
    of free ground, a thing counts only if it stands on that ground in the region, or reaches the
    region's lower edge.
    """
    if result.unknown is None:
        return math.nan
    things = (region.of(result.unknown) > THING).astype(np.uint8)
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(things)
    areas = boxes[:, cv2.CC_STAT_AREA]
    counted: np.ndarray = np.arange(len(areas))
    if result.free is not None:
        gap = min(len(things), math.ceil(FOOT * len(result.free)))
        below = np.pad(region.of(result.free)[gap:] > PASSES, ((0, gap), (0, 0)), constant_values=1)
        counted = parts[below]
    return float(areas[counted[counted > 0]].max(initial=0)) / result.unknown.size
