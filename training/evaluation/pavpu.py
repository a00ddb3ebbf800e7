"""Patch accuracy against patch uncertainty (Mukhoti and Gal, 2018), as the paper's code has it."""

from __future__ import annotations

import numpy as np

PATCH, THRESHOLDS = 4, 100


class Pavpu:
    """A patch is accurate if over half of its labelled pixels are right, and certain if their mean
    uncertainty is under a threshold. Thresholds run from a frame's calmest patch to its worst.
    """

    def __init__(self) -> None:
        self._certain = np.zeros((2, THRESHOLDS))  # of inaccurate patches, and of accurate ones
        self._patches = np.zeros((2, 1))

    def add(self, uncertainty: np.ndarray, correct: np.ndarray, labelled: np.ndarray) -> None:
        pixels, right, doubt = (_patch_sums(x * labelled) for x in (1, correct, uncertainty))
        if not (counted := pixels > 0).any():
            return
        accurate, doubt = 2 * right[counted] > pixels[counted], doubt[counted] / pixels[counted]
        thresholds = np.linspace(doubt.min(), doubt.max(), THRESHOLDS, endpoint=False)
        for kind in (0, 1):
            ordered = np.sort(doubt[accurate == kind])
            self._certain[kind] += np.searchsorted(ordered, thresholds)
            self._patches[kind] += len(ordered)

    def summary(self) -> dict[str, float]:
        """Each measure's mean over the thresholds at which it is defined, in percent."""
        certain, uncertain = self._certain, self._patches - self._certain
        ratios = {
            "pavpu": (certain[1] + uncertain[0], (certain + uncertain).sum(0)),
            "p_accurate_given_certain": (certain[1], certain.sum(0)),
            "p_uncertain_given_inaccurate": (uncertain[0], certain[0] + uncertain[0]),
        }
        return {
            name: 100 * float(np.mean(part[whole > 0] / whole[whole > 0]))
            if whole.any()
            else np.nan
            for name, (part, whole) in ratios.items()
        }


def _patch_sums(values: np.ndarray) -> np.ndarray:
    rows, columns = (side // PATCH for side in values.shape)
    whole = values[: rows * PATCH, : columns * PATCH].astype(np.float64)
    return whole.reshape(rows, PATCH, columns, PATCH).sum(1).sum(2)
