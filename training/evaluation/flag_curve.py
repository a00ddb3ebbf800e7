"""Whether the flag goes up on the frames whose labels are wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Assessment
from sd_seg_training.data import VOID

FLAGGED_SHARES = (0, 5, 10, 15, 20, 30, 50, 70)  # percent


class FlagCurve:
    """A frame's error is the share of its labelled pixels ahead that are wrong. All in percent."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._frames: list[tuple[bool, float, float, float]] = []  # flagged, risk, expected, error

    def add(self, assessment: Assessment, labels: np.ndarray, truth: np.ndarray) -> None:
        labels, truth = self._region.of(labels), self._region.of(truth)
        wrong = (labels != truth)[truth != VOID]
        error = 100 * wrong.mean() if wrong.size else math.nan
        expected = assessment.scores["expected_error"]
        self._frames.append((assessment.unsafe, assessment.risk, expected, error))

    def summary(self) -> dict[str, Any]:
        frames = np.array(self._frames).reshape(-1, 4)
        flagged, risk, expected, error = frames[~np.isnan(frames[:, 3])].T
        worst = np.argsort(-error, kind="stable")[: math.ceil(len(error) / 10)]
        scores = {"error_let_through": risk, "by_expected_error": expected, "least_possible": error}
        orders = {name: np.argsort(by, kind="stable") for name, by in scores.items()}

        def point(share: int) -> dict[str, float]:
            kept = len(error) - len(error) * share // 100
            errors = {name: _mean(error[order[:kept]]) for name, order in orders.items()}
            found = 100 * _mean(np.isin(worst, orders["by_expected_error"][kept:]))
            return {"flagged": share, **errors, "worst_tenth_by_expected_error": found}

        return {
            "flagged": 100 * _mean(frames[:, 0]),
            "worst_tenth_flagged": 100 * _mean(flagged[worst]),
            "error_flagged": _mean(error[flagged == 1]),
            "error_let_through": _mean(error[flagged == 0]),
            "flag_curve": [point(share) for share in FLAGGED_SHARES],
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else math.nan
