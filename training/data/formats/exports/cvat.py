"""CVAT's XML for images. Shapes lie in the order of their layers."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from sd_seg_ros.support.errors import InputError
from sd_seg_training.data.formats import drawings
from sd_seg_training.data.formats.drawings import Drawing, Kind, Shape
from sd_seg_training.data.formats.exports.image_index import ImageIndex


def read_cvat(path: Path, tree: Element, images: ImageIndex) -> Iterator[Drawing]:
    if tree.find("track") is not None:
        raise InputError(f"{path} has tracks: export it again as `CVAT for images`")
    for image in tree.iterfind("image"):
        layers = sorted(image, key=lambda shape: int(shape.get("z_order", 0)))
        shapes = [_shape(each.tag, each.attrib) for each in layers if each.tag != "tag"]
        size, name = (int(image.attrib["height"]), int(image.attrib["width"])), image.attrib["name"]
        if shapes or images.matches(name, path):
            yield Drawing(images.find(name, path), path, size, shapes)


def _shape(tag: str, values: dict[str, str]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(values[name]) for name in names]

    name, degrees = values["label"], float(values.get("rotation", 0))
    points = [pair.split(",") for pair in values.get("points", "").split(";")]
    if tag == "polygon":
        return Shape(name, drawings.polygon(points))
    if tag in ("polyline", "points"):
        draw = drawings.stroke if tag == "polyline" else drawings.dots
        return Shape(name, draw(points), Kind.STROKE)
    if tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return Shape(name, drawings.box(left, top, right, bottom, degrees))
    if tag == "ellipse":
        return Shape(name, drawings.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees))
    if tag != "mask":
        return Shape(name, drawings.nothing, Kind.OTHER)
    left, top, width, height = map(int, numbers("left", "top", "width", "height"))
    runs = np.array(values["rle"].split(","), int)  # row by row, starting with background
    if runs.sum() != width * height:
        raise ValueError(f"a mask of {name} does not fill its box")
    covered = np.arange(len(runs), dtype=np.uint8) % 2
    return Shape(
        name, drawings.bitmap(lambda: covered.repeat(runs).reshape(height, width), (left, top))
    )
