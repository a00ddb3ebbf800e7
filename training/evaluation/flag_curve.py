"""Whether the flag goes up on the frames whose labels are wrong."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Assessment

FLAGGED_SHARES = (0, 5, 10, 15, 20, 30, 50, 70)  # percent


class FlagCurve:
    """A frame's error is the share of its labelled pixels ahead that are wrong. All in percent.

    Its miss is the share of them that are an obstacle and pass for free ground.
    """

    def __init__(self, region: Region) -> None:
        self._region = region
        self._frames: list[tuple[float, ...]] = []  # flagged, risk, expected error, error, miss

    def add(
        self, assessment: Assessment, wrong: np.ndarray, missed: np.ndarray, labelled: np.ndarray
    ) -> None:
        labelled = self._region.of(labelled)
        error, miss = (100 * _mean(self._region.of(each)[labelled]) for each in (wrong, missed))
        expected = assessment.scores["expected_error"]
        self._frames.append((assessment.unsafe, assessment.risk, expected, error, miss))

    def summary(self) -> dict[str, Any]:
        frames = np.array(self._frames).reshape(-1, 5)
        flagged, risk, expected, error, miss = frames[~np.isnan(frames[:, 3])].T
        worst, most_missed = (
            np.argsort(-each, kind="stable")[: math.ceil(len(each) / 10)] for each in (error, miss)
        )
        most_missed = most_missed[miss[most_missed] > 0]
        scores = {"error_let_through": risk, "by_expected_error": expected, "least_possible": error}
        orders = {name: np.argsort(by, kind="stable") for name, by in scores.items()}

        def point(share: int) -> dict[str, float]:
            kept = len(error) - len(error) * share // 100
            errors = {name: _mean(error[order[:kept]]) for name, order in orders.items()}
            found = {
                f"{name}_by_expected_error": 100
                * _mean(np.isin(tenth, orders["by_expected_error"][kept:]))
                for name, tenth in (("worst_tenth", worst), ("missed_tenth", most_missed))
            }
            return {"flagged": share, **errors, **found}

        return {
            "flagged": 100 * _mean(frames[:, 0]),
            "worst_tenth_flagged": 100 * _mean(flagged[worst]),
            "missed_tenth_flagged": 100 * _mean(flagged[most_missed]),
            "error_flagged": _mean(error[flagged == 1]),
            "error_let_through": _mean(error[flagged == 0]),
            "flag_curve": [point(share) for share in FLAGGED_SHARES],
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else math.nan
