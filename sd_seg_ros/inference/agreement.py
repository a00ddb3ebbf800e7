"""Measures how closely an engine's result matches the reference engine's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

import cv2
import numpy as np

from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.street import draw_street

LIGHTS = ((1.0, 0), (0.35, 0), (1.5, 0), (0.35, 130))  # gain and offset: day, dusk, glare, fog
PROBE_SHARE = 0.75  # of the allowed error, since other frames can be further off than these


@dataclass(frozen=True)
class Agreement:
    same_labels: float  # share of the pixels
    entropy_error: float  # mean absolute difference
    epistemic_error: float  # the same, as a share of the reference's mean
    unknown_error: float = 0.0  # mean absolute difference
    confidence_error: float = 0.0  # likewise
    features_error: float = 0.0  # of what novelty is measured on: relative, root mean square

    @classmethod
    def of(cls, answer: Any, reference: Any) -> Agreement:
        """Compares two `Segmentation`s, or two `Statistics` on the CPU."""

        def error(name: str) -> float:
            return float(abs(getattr(answer, name) - getattr(reference, name)).mean())

        return cls(
            float(np.mean(np.asarray(answer.labels == reference.labels))),
            error("entropy"),
            # With one pass the mean is zero, and only rounding is left.
            error("epistemic") / max(float(reference.epistemic.mean()), 1e-4),
            0.0 if reference.unknown is None else error("unknown"),
            error("confidence"),
            _relative_error(getattr(answer, "features", ()), reference.features),
        )

    @classmethod
    def worst(cls, agreements: Iterable[Agreement]) -> Agreement:
        labels, *errors = np.array([astuple(each) for each in agreements]).T
        return cls(float(labels.min()), *(float(each.max()) for each in errors))

    @property
    def holds(self) -> bool:
        """Whether all errors are within the limits that every engine must meet. A NaN fails."""
        return self.within(1)

    def within(self, share: float) -> bool:
        """Whether no error is over this share of what is allowed."""
        return (
            self.same_labels >= 1 - 0.01 * share
            and self.entropy_error <= 0.005 * share
            and self.epistemic_error <= 0.1 * share
            and self.unknown_error <= 0.005 * share
            and self.confidence_error <= 0.01 * share
            and self.features_error <= 0.02 * share
        )

    def __str__(self) -> str:
        return (
            f"{self.same_labels:.2%} of labels the same, entropy off by {self.entropy_error:.2g}, "
            f"epistemic by {self.epistemic_error:.2%}, confidence by {self.confidence_error:.2g}, "
            f"features by {self.features_error:.2%}"
        ) + (f", unknown by {self.unknown_error:.2g}" if self.unknown_error else "")


def _relative_error(features: Any, reference: Any) -> float:
    """The relative RMS error, or 0 without features. Tiny features are scaled by the median."""
    if not len(features):
        return 0.0
    features, reference = np.asarray(features), np.asarray(reference)
    scale = np.maximum(abs(reference), np.median(abs(reference)) + 1e-9)
    return float(np.sqrt(np.mean(((features - reference) / scale) ** 2)))


def probe_frames(size: Size) -> list[np.ndarray]:
    """Drawn streets to check an engine on. On noise, a network would be unsure everywhere."""
    return [
        cv2.convertScaleAbs(draw_street(1.0 + 3 * number, size), alpha=gain, beta=offset)
        for number, (gain, offset) in enumerate(LIGHTS)
    ]
