"""Whether the flag goes up on the frames whose labels are wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Assessment
from sd_seg_training.data import VOID

FLAGGED_SHARES = (0, 5, 10, 20, 30, 50, 70)  # percent


class FlagCurve:
    """A frame's error is the share of its labelled pixels ahead that are wrong. All in percent."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._frames: list[tuple[bool, float, float]] = []  # flagged, risk, error

    def add(self, assessment: Assessment, labels: np.ndarray, truth: np.ndarray) -> None:
        labels, truth = self._region.of(labels), self._region.of(truth)
        wrong = (labels != truth)[truth != VOID]
        error = 100 * wrong.mean() if wrong.size else math.nan
        self._frames.append((assessment.unsafe, assessment.risk, error))

    def summary(self) -> dict[str, Any]:
        frames = np.array(self._frames).reshape(-1, 3)
        flagged, risk, error = frames[~np.isnan(frames[:, 2])].T
        worst = np.argsort(-error, kind="stable")[: math.ceil(len(error) / 10)]
        by_risk, by_error = error[np.argsort(risk, kind="stable")], np.sort(error)

        def point(share: int) -> dict[str, float]:
            kept = len(error) - len(error) * share // 100
            errors = {"error_let_through": by_risk[:kept], "least_possible": by_error[:kept]}
            return {"flagged": share, **{name: _mean(each) for name, each in errors.items()}}

        return {
            "flagged": 100 * _mean(frames[:, 0]),
            "worst_tenth_flagged": 100 * _mean(flagged[worst]),
            "error_flagged": _mean(error[flagged == 1]),
            "error_let_through": _mean(error[flagged == 0]),
            "flag_curve": [point(share) for share in FLAGGED_SHARES],
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else math.nan
