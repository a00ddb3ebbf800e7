"""LabelMe's JSON, one file for each image. Later shapes lie on top."""

from __future__ import annotations

import base64
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.media.images import decode_image, read_image
from sd_seg_ros.segmentation import resize_frame
from sd_seg_training.data.formats import drawings
from sd_seg_training.data.formats.drawings import UNMARKED, Drawing, Kind, Paint, Shape
from sd_seg_training.data.formats.exports.image_index import ImageIndex

LINE_WIDTH = 10  # pixels, of lines and dots in LabelMe's own masks
BACKGROUND = "_background_"  # cuts a hole in the shapes below it
THUMBNAIL = 48, 64


def read_labelme(path: Path, values: Any, images: ImageIndex) -> Drawing:
    height, width = values.get("imageHeight"), values.get("imageWidth")
    size = (int(height), int(width)) if height else None
    return Drawing(_image_of(path, values, images), path, size, [*map(_shape, values["shapes"])])


def _image_of(path: Path, values: Any, images: ImageIndex) -> Path:
    """LabelMe pairs files by name, so `imagePath` goes stale when both are renamed.

    If the two names lead to different images, the copy of the picture in the file decides.
    """
    namesakes = images.matches(path.name, path)
    if len(namesakes) != 1:
        return images.find(values["imagePath"], path)
    candidates = [*dict.fromkeys(namesakes + images.matches(values.get("imagePath") or "", path))]
    if len(candidates) == 1 or not values.get("imageData"):
        return namesakes[0]
    shown = resize_frame(decode_image(base64.b64decode(values["imageData"])), THUMBNAIL).astype(int)
    return min(
        candidates, key=lambda each: np.abs(resize_frame(read_image(each), THUMBNAIL) - shown).sum()
    )


def _shape(values: Any) -> Shape:
    if not (label := values["label"]):
        return Shape("", drawings.nothing, Kind.OTHER)
    return Shape(UNMARKED if label == BACKGROUND else str(label), _paint(values))


def _paint(shape: Any) -> Paint:
    kind, points = shape.get("shape_type") or "polygon", shape["points"]
    if kind == "rectangle":
        return drawings.box(*np.min(points, 0).tolist(), *np.max(points, 0).tolist())
    if kind == "circle":
        return drawings.ellipse(points[0], [math.dist(*points)] * 2)
    if kind == "mask":
        read = partial(drawings.read_bitmap, base64.b64decode(shape["mask"]))
        return drawings.bitmap(read, (int(points[0][0]), int(points[0][1])))
    if kind in ("line", "linestrip"):
        return drawings.stroke(points, width=LINE_WIDTH)
    if kind in ("point", "points"):
        return drawings.dots(points, width=LINE_WIDTH)
    return drawings.polygon(points)
