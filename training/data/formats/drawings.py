"""Annotations as shapes (polygons, strokes, boxes, bitmaps), and how they are rasterised."""

from __future__ import annotations

import io
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from sd_seg_ros.media.images import ORIENTATION
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_training.data.split import VOID

log = logging.getLogger(__name__)

Paint = Callable[[np.ndarray], Any]  # sets a shape's pixels to 1 in a uint8 (H, W)
BRUSH = 1 / 160  # a dot's radius and half of a line's width, as a fraction of the longer side
UNMARKED = ""  # the name of a shape that erases those below it


class Kind(Enum):
    AREA = "areas"
    STROKE = "points and lines"
    BOX = "boxes"
    OTHER = "shapes without a label or an outline"


class Shape(NamedTuple):
    name: str  # of its class
    paint: Paint
    kind: Kind = Kind.AREA


@dataclass(frozen=True)
class Drawing:
    image: Path
    source: Path  # the file that it was read from
    size: tuple[int, int] | None  # height and width, if the tool recorded them
    shapes: Sequence[Shape]
    small_on_top: bool = False  # otherwise later shapes lie on top
    upright: bool = False  # drawn on the upright photo, even if `size` is that of the stored one

    def labels(self, size: tuple[int, ...], classes: Mapping[str, int]) -> np.ndarray:
        """`size` is that of the upright image. `classes` may give a label to `UNMARKED`."""
        if self.size in (None, size):
            return self._rasterised(size, classes)
        assert self.size
        with Image.open(self.image) as photo:
            stored, orientation = photo.size[::-1], photo.getexif().get(ORIENTATION, 1)
        if self.size != stored:
            raise InputError(
                f"{self.image} is {size[1]}x{size[0]}, but it was {self.size[1]}x{self.size[0]} "
                f"when {self.source} was drawn"
            )
        if self.upright:
            return self._rasterised(size, classes)
        labels = Image.fromarray(self._rasterised(stored, classes))  # the tool ignored the tag
        labels.getexif()[ORIENTATION] = orientation
        return np.array(ImageOps.exif_transpose(labels))

    def _rasterised(self, size: tuple[int, ...], classes: Mapping[str, int]) -> np.ndarray:
        labels = np.full(size, classes.get(UNMARKED, VOID), np.uint8)
        area_on_top = np.full(size, labels.size, np.int32)
        for name, paint, _ in self.shapes:
            try:
                paint(canvas := np.zeros(size, np.uint8))
            except (ValueError, TypeError, KeyError, OSError, cv2.error) as error:
                where = f"{self.source}: a shape of {name} on {self.image.name}"
                raise InputError(f"{where} cannot be read ({error})") from error
            covered = canvas > 0
            if self.small_on_top:
                covered &= area_on_top >= (area := np.count_nonzero(covered))
                area_on_top[covered] = area
            labels[covered] = classes.get(name, VOID)
        drawn = {name for name, _, _ in self.shapes if name != UNMARKED and name in classes}
        if hidden := sorted(name for name in drawn if not (labels == classes[name]).any()):
            log.warning(
                "%s: no pixel of %s is left on %s. Other shapes cover it, or it is off the image",
                *(self.source, ", ".join(hidden), self.image.name),
            )
        return labels


def _pixels(points: Any, canvas: np.ndarray, relative: bool) -> np.ndarray:
    """Converts from the tools' origin, a pixel's corner, to OpenCV's, in units of 1/16 pixel."""
    scaled = np.reshape(np.array(points, float), (-1, 2)) * (canvas.shape[::-1] if relative else 1)
    if not np.isfinite(scaled).all():
        raise ValueError("a point is not a number")
    return (16 * (scaled - 0.5)).round().clip(-(2**24), 2**24).astype(np.int32)


def polygon(points: Any, relative: bool = False) -> Paint:
    return lambda canvas: cv2.fillPoly(canvas, [_pixels(points, canvas, relative)], (1,), shift=4)


def stroke(points: Any, relative: bool = False, width: int | None = None) -> Paint:
    """A line through the points, or a dot if there is only one. `width` is in pixels."""

    def paint(canvas: np.ndarray) -> None:
        line, pen = _pixels(points, canvas, relative), 2 * max(1, round(BRUSH * max(canvas.shape)))
        cv2.polylines(canvas, [np.vstack([line[:1], line])], False, (1,), width or pen, shift=4)

    return paint


def dots(points: Any, width: int | None = None) -> Paint:
    return lambda canvas: [stroke([point], width=width)(canvas) for point in points]


def nothing(canvas: np.ndarray) -> None:
    """The paint of a shape that does not say which pixels it means."""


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


def read_bitmap(png: Path | bytes) -> np.ndarray:
    """The pixels that are set: the opaque ones if some are transparent, and else the bright."""
    with Image.open(png if isinstance(png, Path) else io.BytesIO(png)) as image:
        check_frame_size(image.height, image.width)
        grey, alpha = np.asarray(image.convert("LA")).transpose(2, 0, 1)
    values = grey if alpha.all() else alpha
    return values > values.max() // 2  # a brush has soft edges
