"""Fits a calibration to footage of normal operation. It needs no labels.

Neighbouring frames are near copies, so a threshold that suits the frames it was fitted on says
little about the next minute. Every figure here is therefore taken on a stretch of time that was
held out of the fit, together with the frames around it.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.novelty import LEAST_THRESHOLD, Familiarity
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import (
    FALSE_ALARM_RATE,
    SafetyOptions,
    Thresholds,
    check_enough_frames,
)
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import highest_error_threshold, largest_thing_ahead, uncertainty_ahead
from sd_seg_ros.segmentation import Segmentation, resize_frame

log = logging.getLogger(__name__)

STRETCHES = 8
GUARD_FRAMES = 90  # three seconds of a usual camera
NOVELTY_SHARE = 0.8  # of the false alarms, since it catches most; the other two share the rest
# A model is far surer of the frames that it was trained on, and of a `val` that is cut from the
# same drives, than of a new street. docs/safety.md says how this was measured.
SEEN_FRAMES_MARGIN = 2.2
MOST_EPISTEMIC = 0.5  # a higher threshold would never be passed
ALARMS_TO_SUPPORT_A_RATE = 5
# The scores at these numbers of passes are measured on a few frames; others are interpolated.
PASSES_MEASURED = (*range(1, 11), 16, 32)  # with few, much depends on the very masks
FRAMES_FOR_PASSES = 6


class FittedModel(Protocol):
    """What the fitting uses of a `Segmenter`."""

    source: str
    classes: list[str]
    passes: int
    fixed_passes: bool
    own_calibration: dict[str, Any]

    @property
    def fingerprint(self) -> str: ...
    def unscaled(self, rgb: np.ndarray) -> Segmentation: ...
    def with_passes(self, passes: int, backend: str | None = None) -> FittedModel: ...


class Fold(NamedTuple):
    held: np.ndarray  # indices of frames
    rest: np.ndarray


class _Observed(NamedTuple):
    features: np.ndarray  # (frames, features)
    uncertainty: np.ndarray  # (frames, 2): expected error and epistemic
    things: np.ndarray  # (frames,): whether an unknown thing is ahead
    samples: list[np.ndarray]  # a few of the frames, evenly spread


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    held_out_rate: float  # share of frames flagged by thresholds fitted without their stretch
    samples: list[np.ndarray] = field(default_factory=list, repr=False)  # a few of the frames

    def __str__(self) -> str:
        fitted = self.calibration
        limits = ", ".join(f"{name} {x:.3g}" for name, x in asdict(fitted.thresholds).items())
        return (
            f"Fitted {fitted.model} to {fitted.frames} frames. Thresholds: {limits}.\n"
            f"Holding out each of {STRETCHES} stretches in turn, {self.held_out_rate:.1%} of "
            f"frames were flagged ({100 * fitted.false_alarm_rate:.2g}% aimed at)."
        )


def fit_calibration(
    segmenter: FittedModel,
    frames: Iterable[np.ndarray],
    false_alarm_rate: float,
    region: Region | None = None,
    guard_frames: int = GUARD_FRAMES,
    uncertainty_margin: float = 1.0,
) -> Fit:
    """`frames` are RGB, in the order in which they were taken.

    `guard_frames` on each side of a held-out stretch count as its near copies.
    `uncertainty_margin` multiplies the two thresholds of `uncertain`, for frames that the model
    was trained on and so is too sure of.
    """
    rate = FALSE_ALARM_RATE.parse("false_alarm_rate", false_alarm_rate)
    region = region or Region()
    features, uncertainty, things, samples = _observe(segmenter, frames, region)
    count = len(features)
    check_enough_frames(count)
    if things.mean() > rate:
        log.warning(
            "%.1f%% of the frames have an unknown thing ahead, and no calibration lets that pass. "
            "If it is the robot's own body, leave it out of the region; if it is small and "
            "harmless, raise safety.max_unknown_object",
            100 * things.mean(),
        )
    if rate < lowest_supported_rate(count):
        log.warning(
            "%d frames are too few to support a false alarm rate of %g: record %d or more",
            *(count, rate, math.ceil(ALARMS_TO_SUPPORT_A_RATE / rate)),
        )
    at_home, most_error = (
        _uncertainty_at_home(segmenter),
        highest_error_threshold(len(segmenter.classes)),
    )

    def fitted_to(chosen: np.ndarray) -> tuple[Thresholds, Familiarity]:
        folds = stretches(len(chosen), guard_frames)
        novelty = allowing(held_out_novelty(features[chosen], folds), NOVELTY_SHARE * rate)
        error, epistemic = (
            uncertainty_margin
            * held_out_threshold(score, folds, (1 - NOVELTY_SHARE) / 2 * rate, least)
            for score, least in zip(uncertainty[chosen].T, at_home, strict=True)
        )
        limits = (
            min(error, most_error),
            min(epistemic, MOST_EPISTEMIC),
            max(novelty, LEAST_THRESHOLD),
        )
        return Thresholds(*limits), Familiarity.fit(features[chosen])

    flagged = things.copy()
    for held, rest in stretches(count, guard_frames):
        limits, familiarity = fitted_to(rest)
        scores = np.column_stack([uncertainty[held], familiarity.distance(features[held])])
        flagged[held] |= (scores > astuple(limits)).any(1)
    thresholds, familiarity = fitted_to(np.arange(count))
    calibration = Calibration(
        segmenter.source,
        segmenter.fingerprint,
        count,
        rate,
        region,
        thresholds,
        factors_by_passes(segmenter, samples, region),
        familiarity,
    )
    return Fit(calibration, float(flagged.mean()), samples)


def lowest_supported_rate(frames: int) -> float:
    return ALARMS_TO_SUPPORT_A_RATE / frames


def stretches(frames: int, guard_frames: int) -> list[Fold]:
    """Each stretch in turn, and the frames that lie clear of it. The guard is a stretch at most."""
    index, guard = np.arange(frames), min(guard_frames, frames // STRETCHES)
    return [
        Fold(held, index[(index < held[0] - guard) | (index > held[-1] + guard)])
        for held in np.array_split(index, STRETCHES)
    ]


def held_out_novelty(features: np.ndarray, folds: list[Fold]) -> np.ndarray:
    return np.concatenate(
        [Familiarity.fit(features[rest]).distance(features[held]) for held, rest in folds]
    )


def held_out_threshold(
    score: np.ndarray, folds: list[Fold], rate: float, least: float = 0.0
) -> float:
    """The score's quantile at this rate, raised by as much as the quantile of the other frames
    had to be raised to keep the rate on each stretch, or `least` if that is more."""
    score = np.maximum(score, 1e-6)
    excess = np.concatenate(
        [score[held] / np.quantile(score[rest], 1 - rate) for held, rest in folds]
    )
    margin = max(1.0, allowing(excess, rate))
    return max(float(margin * np.quantile(score, 1 - rate)), least)


def _uncertainty_at_home(segmenter: FittedModel) -> tuple[float, float]:
    """What the model reaches where it is at home, which is no cause for doubt anywhere.

    Fitted to an empty road alone, the thresholds would take the first passing car for danger.
    """
    if not segmenter.own_calibration:
        return 0.0, 0.0
    own = Calibration.from_dict(segmenter.own_calibration, segmenter.source)
    limits = own.thresholds_at(segmenter.passes)
    return limits.expected_error / SEEN_FRAMES_MARGIN, limits.epistemic / SEEN_FRAMES_MARGIN


def allowing(values: np.ndarray, rate: float) -> float:
    """The lowest limit that no more than `rate` of the values pass."""
    return float(np.sort(values)[-1 - int(rate * len(values))])


def _observe(segmenter: FittedModel, frames: Iterable[np.ndarray], region: Region) -> _Observed:
    features: list[np.ndarray] = []
    uncertainty, things, samples = [], [], []
    spacing, blind, usual = 1, 0, SafetyOptions()
    for rgb in frames:
        result = segmenter.unscaled(rgb)
        if contrast(rgb) < usual.min_contrast:
            blind += 1
            continue
        if len(features) % spacing == 0:
            samples.append(resize_frame(rgb, result.labels.shape[:2]).copy())
            if len(samples) == 2 * FRAMES_FOR_PASSES:
                samples, spacing = samples[::2], 2 * spacing
        features.append(result.features)
        uncertainty.append(uncertainty_ahead(result, region))
        things.append(largest_thing_ahead(result, region) > usual.max_unknown_object)
    if blind:
        log.warning("left out %d frames with nothing in them", blind)
    return _Observed(np.array(features), np.array(uncertainty), np.array(things), samples)


def factors_by_passes(
    segmenter: FittedModel, samples: list[np.ndarray], region: Region
) -> dict[int, tuple[float, float]]:
    """How the two uncertainty scores at other numbers of passes compare with those fitted."""
    if segmenter.fixed_passes:
        return {segmenter.passes: (1.0, 1.0)}
    spread = np.linspace(0, len(samples) - 1, FRAMES_FOR_PASSES).round().astype(int)

    def level(passes: int) -> np.ndarray:
        other = segmenter.with_passes(passes, backend="torch")  # which has nothing to compile
        scores = [uncertainty_ahead(other.unscaled(samples[index]), region) for index in spread]
        return np.maximum(np.mean(scores, axis=0), 1e-6)

    levels = {passes: level(passes) for passes in sorted({*PASSES_MEASURED, segmenter.passes})}
    factors = {
        passes: (each / levels[segmenter.passes]).tolist() for passes, each in levels.items()
    }
    return {passes: (error, epistemic) for passes, (error, epistemic) in factors.items()}
