"""Draws results as pictures. Colour scales are fixed, so frames can be compared by eye."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import THING, Segmentation, resize_frame, resize_map

Colours = Sequence[tuple[int, int, int]]

VIEWS = ("overlay", "labels", "entropy", "uncertainty")
ENTROPY_FULL_SCALE = 0.8
EPISTEMIC_FULL_SCALE = 0.05
STRIP_VIEWS = VIEWS[1:]
UNKNOWN_VIEW, UNKNOWN_TITLE = "unknown", "unknown thing, 0 to 1"  # for a model that gives it
STRIP_TITLES = (
    "input",
    "labels",
    f"entropy, 0 to {ENTROPY_FULL_SCALE}",
    f"epistemic uncertainty, 0 to {EPISTEMIC_FULL_SCALE}",
)
GREEN, AMBER, RED = (30, 130, 60), (200, 120, 0), (190, 30, 30)
THING_COLOUR = (255, 40, 0)

_LEVELS = np.arange(256, dtype=np.uint8)[:, None]
_HEAT = cv2.applyColorMap(_LEVELS, cv2.COLORMAP_INFERNO)[:, :, ::-1].copy()


def draw_view(
    view: str, result: Segmentation, colours: Colours, size: tuple[int, int]
) -> np.ndarray:
    """One of `STRIP_VIEWS`, or `UNKNOWN_VIEW`, as uint8 RGB of (height, width)."""
    if view == "entropy":
        return heat(resize_map(result.entropy, size), ENTROPY_FULL_SCALE)
    if view == "uncertainty":
        return heat(resize_map(result.epistemic, size), EPISTEMIC_FULL_SCALE)
    painted = paint(resize_map(result.labels, size), colours)
    if result.unknown is not None:
        unknown = resize_map(result.unknown, size)
        if view == UNKNOWN_VIEW:
            return heat(unknown, 1.0)
        painted[unknown > THING] = THING_COLOUR
    return painted


def paint(labels: np.ndarray, colours: Colours) -> np.ndarray:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[: len(colours), 0] = colours
    return cv2.applyColorMap(labels, palette)


def heat(values: np.ndarray, full_scale: float) -> np.ndarray:
    return cv2.applyColorMap(cv2.convertScaleAbs(values, alpha=255 / full_scale), _HEAT)


def draw_flag(picture: np.ndarray, verdict: Verdict) -> np.ndarray:
    """Writes the flag and its reasons across the top, since RViz cannot show a Bool."""
    return draw_banner(picture, *describe(verdict))


def describe(verdict: Verdict) -> tuple[str, tuple[int, int, int]]:
    return str(verdict), RED if verdict.fault else AMBER if verdict.unsafe else GREEN


def banner_height(picture: np.ndarray) -> int:
    return max(14, len(picture) // 14)


def draw_banner(
    picture: np.ndarray, text: str, colour: tuple[int, int, int], height: int | None = None
) -> np.ndarray:
    """Fills the top of `picture`, in place, with a line of text that is shrunk to fit."""
    font, height = cv2.FONT_HERSHEY_SIMPLEX, height or banner_height(picture)
    room = (picture.shape[1] - height // 2) / cv2.getTextSize(text, font, 1, 1)[0][0]
    scale = max(0.1, min(height / 44, room))
    cv2.rectangle(picture, (0, 0), (picture.shape[1], height - 1), colour, -1)
    origin, weight = (height // 4, round(0.72 * height)), max(1, round(1.5 * scale))
    return cv2.putText(picture, text, origin, font, scale, (255, 255, 255), weight, cv2.LINE_AA)


def strip(rgb: np.ndarray, views: Sequence[np.ndarray], width: int = 400) -> np.ndarray:
    """The input, its `STRIP_VIEWS` and perhaps `UNKNOWN_VIEW`, side by side under their titles."""
    size = (2 * round(width * rgb.shape[0] / rgb.shape[1] / 2), width)  # video wants even sides
    tiles = [
        np.vstack([_bar(title, (40, 40, 40), width, 22), resize_frame(picture, size)])
        for title, picture in zip((*STRIP_TITLES, UNKNOWN_TITLE), [rgb, *views], strict=False)
    ]
    return np.hstack(tiles)


def flagged(picture: np.ndarray, verdict: Verdict, remark: str = "") -> np.ndarray:
    """The picture under a bar with the flag."""
    text, colour = describe(verdict)
    return np.vstack([_bar(f"{text}    {remark}", colour, picture.shape[1], 32), picture])


def _bar(text: str, colour: tuple[int, int, int], width: int, height: int) -> np.ndarray:
    return draw_banner(np.zeros((height, width, 3), np.uint8), text, colour, height)
