"""Draws the overlay: labels, uncertainty, unknown objects, the flag, a legend and the stamp."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import cv2
import numpy as np

from sd_seg_ros.costmap.guides import Guides, Line
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.region import Region
from sd_seg_ros.segmentation import THING, Segmentation, resize_frame, resize_map
from sd_seg_ros.views import rendering
from sd_seg_ros.views.palette import meaningful_colours

WHITE, DARK = (255, 255, 255), (30, 30, 30)
CORRIDOR = (80, 255, 120)
FONT = cv2.FONT_HERSHEY_SIMPLEX
LEAST_SHARE = 0.002  # of the picture, for a class to be in the legend
WALL_CLOCK_FROM_S = 1e9  # an earlier stamp is a simulation's, or counts from the camera's start


def clock_of(stamp_s: float) -> str:
    if not WALL_CLOCK_FROM_S < stamp_s < 10 * WALL_CLOCK_FROM_S:
        return f"{stamp_s:.2f} s"
    return datetime.fromtimestamp(stamp_s).astimezone().isoformat(" ", "milliseconds")


def draw_overlay(
    rgb: np.ndarray,
    result: Segmentation,
    classes: Sequence[str],
    verdict: Verdict,
    region: Region,
    caption: str,
    size: tuple[int, int],
    guides: Guides | None = None,
) -> np.ndarray:
    """High uncertainty is striped. Unknown objects and the judged region are outlined."""
    colours, line = meaningful_colours(tuple(classes)), max(1, size[0] // 360)
    painted = rendering.draw_view("labels", result, colours, size)
    picture = cv2.addWeighted(resize_frame(rgb, size), 0.55, painted, 0.45, 0)
    doubt = resize_map(result.epistemic, size) > rendering.EPISTEMIC_FULL_SCALE
    picture[doubt & _stripes(size)] = WHITE
    entries = [(classes[n], colours[n]) for n in _present(result.labels)]
    if result.unknown is not None:
        things = (resize_map(result.unknown, size) > THING).view(np.uint8)
        outlines = cv2.findContours(things, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, outlines, -1, DARK, 4 * line)
        cv2.drawContours(picture, outlines, -1, rendering.THING_COLOUR, 2 * line)
        entries += [("unknown thing (outlined)", rendering.THING_COLOUR)] * bool(outlines)
    entries += [("doubt (striped)", WHITE)] * bool(doubt.any())
    corners = np.multiply([(region.left, region.top), (region.right, region.bottom)], size[::-1])
    first, last = (corners - [[0], [1]]).astype(int).tolist()
    cv2.rectangle(picture, first, last, WHITE, line)
    if guides:
        draw_guides(picture, guides)
        caption = f"{caption}  {guides.caption}".strip()

    rendering.draw_flag(picture, verdict)
    _draw_legend(picture, entries, rendering.banner_height(picture))
    _write(picture, caption, (0, size[0] - _text_height(picture)))
    return picture


def draw_guides(picture: np.ndarray, guides: Guides) -> None:
    """The horizon, the corridor as far as it is free, and marks of distance across it."""
    weight, height = max(1, len(picture) // 360), _text_height(picture)

    def draw(line: Line, colour: tuple[int, int, int], width: int) -> list[list[int]]:
        pixels = (np.reshape(line, (-1, 2)) * picture.shape[1::-1]).astype(np.int32)
        for ink, extra in (DARK, 2), (colour, 0):
            cv2.polylines(picture, [pixels], False, ink, width + extra, cv2.LINE_AA)
        return pixels.tolist()

    if horizon := draw(guides.horizon, WHITE, weight):
        x, y = min(horizon)
        _write(picture, "horizon", (x, y - height))
    draw(guides.free, CORRIDOR, 2 * weight)
    last_y = len(picture) + height
    for text, line in guides.marks:
        x, y = draw(line, WHITE, weight)[-1]
        if abs(y - last_y) >= height:
            _write(picture, text, (x + height // 2, (last_y := y) - height // 2))


def explained_view(
    view: str, result: Segmentation, classes: Sequence[str], size: tuple[int, int]
) -> np.ndarray:
    """A view in the colours of `palette`. The labels view gets a legend."""
    colours = meaningful_colours(tuple(classes))
    picture = rendering.draw_view(view, result, colours, size)
    shown = _present(result.labels) if view == "labels" else []
    return _draw_legend(picture, [(classes[n], colours[n]) for n in shown])


def _draw_legend(
    picture: np.ndarray, entries: Sequence[tuple[str, tuple[int, int, int]]], top: int = 0
) -> np.ndarray:
    """Draws the legend into the picture, in rows that begin at `top`."""
    height, x, y = _text_height(picture), 0, top
    for name, colour in entries:
        if x and x + height + _text_width(name, height) > picture.shape[1]:
            x, y = 0, y + height
        cv2.rectangle(picture, (x, y), (x + height - 1, y + height - 1), colour, -1)
        x += height + _write(picture, name, (x + height, y))
    return picture


def _present(labels: np.ndarray) -> list[int]:
    counts = np.bincount(labels[::4, ::4].ravel())
    return np.flatnonzero(counts >= LEAST_SHARE * counts.sum()).tolist()


def _text_height(picture: np.ndarray) -> int:
    return max(10, len(picture) // 22)


def _text_width(text: str, height: int) -> int:
    return cv2.getTextSize(text, FONT, height / 40, 1)[0][0] + height // 2


def _write(picture: np.ndarray, text: str, corner: tuple[int, int]) -> int:
    """Writes the text on a dark patch, and returns the patch's width."""
    (x, y), height = corner, _text_height(picture)
    width = _text_width(text, height)
    cv2.rectangle(picture, corner, (x + width - 1, y + height - 1), DARK, -1)
    origin = x + height // 4, y + round(0.75 * height)
    cv2.putText(picture, text, origin, FONT, height / 40, WHITE, 1, cv2.LINE_AA)
    return width


@lru_cache(4)
def _stripes(size: tuple[int, int]) -> np.ndarray:
    return np.indices(size).sum(0) // max(2, size[0] // 180) % 3 == 0
