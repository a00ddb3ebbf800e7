"""Detects pictures that show nothing, as from a covered lens."""

from __future__ import annotations

import cv2
import numpy as np

CELLS = (32, 24)  # across and down
OVERLAY_ROWS = 5  # of cells, that a burnt-in clock or caption may take
LEAST_DETAIL = 0.01  # of the cells
DARK, BLACK = 50, 8  # grey levels


def contrast(rgb: np.ndarray) -> float:
    """How much the picture varies, in grey levels, once sensor noise is averaged away."""
    sample = cv2.resize(rgb, (128, 96), interpolation=cv2.INTER_NEAREST)
    cells = cv2.resize(sample, (16, 12), interpolation=cv2.INTER_AREA)
    return float(cv2.meanStdDev(cells)[1].max())


def is_black_ahead(rgb: np.ndarray, min_contrast: float) -> bool:
    """Whether the lower half is nearly black and has no detail, whatever the sky shows.

    Steps of under a grey level are then just the blocks of its compression.
    """
    lower = rgb[len(rgb) // 2 :]
    sample = cv2.resize(lower, CELLS, interpolation=cv2.INTER_NEAREST)
    is_black = np.median(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)) < BLACK
    return bool(is_black and is_covered(lower, min_contrast, least_step=1))


def is_covered(rgb: np.ndarray, min_contrast: float, least_step: float = 0.25) -> bool:
    """Whether the picture is dark or plain, apart from a line of text or a smooth light leak.

    Detail stands out by `least_step` grey levels. A `min_contrast` of 0 turns this check off.
    """
    if not min_contrast:
        return False
    sample = cv2.resize(rgb, (8 * CELLS[0], 8 * CELLS[1]), interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY).astype(np.float32)
    quarters = cv2.resize(grey, (2 * CELLS[0], 2 * CELLS[1]), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(quarters, CELLS, interpolation=cv2.INTER_AREA)
    low, high = np.sort(cells, None)[[cells.size // 4, 3 * cells.size // 4]]
    is_dull = low < DARK or high - low < 2 * min_contrast
    return is_dull and _detail(cells, quarters, least_step) < LEAST_DETAIL


def _detail(cells: np.ndarray, quarters: np.ndarray, least_step: float) -> float:
    """The share of cells that differ from their neighbours, not counting the busiest rows.

    A median filter preserves gradients and straight edges, so a light leak has no detail.
    """
    twist = quarters[::2, ::2] - quarters[1::2, ::2] - quarters[::2, 1::2] + quarters[1::2, 1::2]
    noise = min(float(np.median(abs(twist))), 2.5)  # any more is texture
    slope = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    steps = abs(cells - cv2.medianBlur(cells, 3))
    stands_out = (steps > least_step + noise + 0.1 * slope)[1:-1, 1:-1]
    return np.sort(stands_out.sum(1))[:-OVERLAY_ROWS].sum() / stands_out.size
