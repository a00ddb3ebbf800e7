"""Annotations as shapes (polygons, strokes, boxes, bitmaps), and how they are rasterised."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sd_seg_ros.support.errors import InputError
from sd_seg_training.data.split import VOID

Paint = Callable[[np.ndarray], Any]  # sets a shape's pixels to 1 in a uint8 (H, W)
BRUSH = 1 / 160  # a dot's radius and half of a line's width, as a fraction of the longer side


@dataclass(frozen=True)
class Drawing:
    image: Path
    source: Path  # the file that it was read from
    size: tuple[int, int] | None  # height and width, if the tool recorded them
    shapes: Sequence[tuple[str, Paint]]  # each with its class's name; later ones lie on top

    def labels(self, size: tuple[int, ...], classes: dict[str, int]) -> np.ndarray:
        if self.size and self.size != size:
            raise InputError(
                f"{self.image} is {size[1]}x{size[0]}, but it was {self.size[1]}x{self.size[0]} "
                f"when {self.source} was drawn"
            )
        labels = np.full(size, VOID, np.uint8)
        for name, paint in self.shapes:
            try:
                paint(covered := np.zeros(size, np.uint8))
            except (ValueError, TypeError, KeyError, OSError, cv2.error) as error:
                where = f"{self.source}: a shape of {name} on {self.image.name}"
                raise InputError(f"{where} cannot be read ({error})") from error
            labels[covered > 0] = classes.get(name, VOID)
        return labels


def _pixels(points: Any, canvas: np.ndarray, relative: bool) -> np.ndarray:
    """Converts from the tools' origin, a pixel's corner, to OpenCV's, in units of 1/16 pixel."""
    scaled = np.reshape(np.array(points, float), (-1, 2)) * (canvas.shape[::-1] if relative else 1)
    return (16 * (scaled - 0.5)).round().clip(-(2**24), 2**24).astype(np.int32)


def polygon(points: Any, relative: bool = False) -> Paint:
    return lambda canvas: cv2.fillPoly(canvas, [_pixels(points, canvas, relative)], (1,), shift=4)


def stroke(points: Any, relative: bool = False) -> Paint:
    """A line through the points, or a dot if there is only one."""

    def paint(canvas: np.ndarray) -> None:
        line, width = (
            _pixels(points, canvas, relative),
            2 * max(1, round(BRUSH * max(canvas.shape))),
        )
        cv2.polylines(canvas, [np.vstack([line[:1], line])], False, (1,), width, shift=4)

    return paint


def ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float = 0.0) -> Paint:
    (x, y), (across, down) = centre, radii
    return lambda canvas: cv2.ellipse(
        canvas, ((x - 0.5, y - 0.5), (2 * across, 2 * down), degrees), (1,), -1
    )


def box(left: float, top: float, right: float, bottom: float, degrees: float = 0.0) -> Paint:
    centre, sides = ((left + right) / 2, (top + bottom) / 2), (abs(right - left), abs(bottom - top))
    return polygon(cv2.boxPoints((centre, sides, degrees)))


def bitmap(read: Callable[[], np.ndarray], corner: tuple[int, int] | None = None) -> Paint:
    """`corner` is the (x, y) of its top left. Without that, it must have the image's size."""

    def paint(canvas: np.ndarray) -> None:
        covered, (left, top) = read(), corner or (0, 0)
        if corner is None and covered.shape != canvas.shape:
            raise ValueError(f"it is {covered.shape[1]}x{covered.shape[0]}, unlike the image")
        part = canvas[top : top + len(covered), left : left + covered.shape[1]]
        part[:] = covered[: len(part), : part.shape[1]] > 0

    return paint
