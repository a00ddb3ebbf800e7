"""Label Studio's JSON and JSON-MIN. It gives its regions no order, so small ones lie on top."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from sd_seg_ros.media.images import IMAGE_SUFFIXES
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_training.data.formats import drawings
from sd_seg_training.data.formats.drawings import Drawing, Kind, Shape
from sd_seg_training.data.formats.exports.image_index import ImageIndex

BRUSH_FILE = re.compile(r"task-(\d+)-annotation-(\d+)-by-[^-]*-[^-]+-(.+)-\d+\.png")
GEOMETRY = {"points", "rle", "imageDataURL", "x", "vertices"}
Region = dict[str, Any]  # a result's value, with the image's size and the result's id


def read_label_studio(path: Path, tasks: list[Any], images: ImageIndex) -> Iterator[Drawing]:
    brush_files: dict[int, list[tuple[int, str, Path]]] = {}  # by task
    for file in images.paths:
        if match := BRUSH_FILE.fullmatch(file.name):
            brush_files.setdefault(int(match[1]), []).append((int(match[2]), match[3], file))
    for task in tasks:
        if not (isinstance(task, dict) and (written := _image_name(task.get("data", task)))):
            continue
        files = brush_files.get(task.get("id", -1), [])
        annotation, regions = _chosen_annotation(task, max(files)[0] if files else None)
        # With a separate `Labels` tag, a region is listed twice: with its label, and without.
        labelled = {each.get("id") for each in regions if _label(each)} - {None}
        shapes = [
            _shape(each) for each in regions if _label(each) or each.get("id") not in labelled
        ]
        if not any("rle" in each for each in regions):
            shapes += [
                Shape(name, drawings.bitmap(partial(drawings.read_bitmap, file)))
                for number, name, file in files
                if number == annotation
            ]
        if shapes:
            yield Drawing(images.find(written, path), path, None, shapes, small_on_top=True)


def _image_name(data: dict[str, Any]) -> str | None:
    """A project names the image's field itself. Local storage puts the path in a query."""
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str):
            url = urlsplit(value)
            for name in (*parse_qs(url.query).get("d", []), unquote(url.path), value):
                if Path(name).suffix.lower() in IMAGE_SUFFIXES:
                    return name
    return None


def _chosen_annotation(task: Any, newest_file: int | None) -> tuple[int | None, list[Region]]:
    """The id and regions of the ground truth, or else of the newest that was not skipped."""
    annotations = task.get("annotations", task.get("completions"))
    if annotations is None:  # JSON-MIN has a row for each annotation, and a list for each tag
        values = [each for tag in task.values() if isinstance(tag, list) for each in tag]
        regions = [each for each in values if isinstance(each, dict) and GEOMETRY & each.keys()]
        return task.get("annotation_id", newest_file), regions
    done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        return (None if annotations else newest_file), []
    chosen = max(
        reversed(done),
        key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or "", int(a.get("id", 0))),
    )
    results = [each | each.get("value", {}) for each in chosen.get("result", [])]
    return chosen.get("id", newest_file), [each for each in results if GEOMETRY & each.keys()]


def _label(region: Region) -> str | None:
    return next((str(v[0]) for key, v in region.items() if key.endswith("labels") and v), None)


def _shape(region: Region) -> Shape:
    """Positions are percentages of the image's width and height."""
    if (name := _label(region)) is None:
        return Shape("", drawings.nothing, Kind.OTHER)
    if "points" in region:
        return Shape(name, drawings.polygon(np.array(region["points"], float) / 100, relative=True))
    if "rle" in region:
        size = region["original_height"], region["original_width"]
        return Shape(name, drawings.bitmap(partial(_brush, bytes(region["rle"]), size)))
    if "imageDataURL" in region:
        png = base64.b64decode(region["imageDataURL"].partition(",")[2])
        return Shape(name, drawings.bitmap(partial(drawings.read_bitmap, png)))
    if "radiusX" in region:
        scale = np.array([region["original_width"], region["original_height"]]) / 100
        centre = scale * (region["x"], region["y"])
        radii = scale * (region["radiusX"], region["radiusY"])
        degrees = region.get("rotation", 0)
        return Shape(name, drawings.ellipse(centre.tolist(), radii.tolist(), degrees))
    if "x" in region and "height" not in region:
        point = region["x"] / 100, region["y"] / 100
        return Shape(name, drawings.stroke([point], relative=True), Kind.STROKE)
    return Shape(name, drawings.nothing, Kind.BOX if "height" in region else Kind.OTHER)


def _brush(packed: bytes, size: tuple[int, int]) -> np.ndarray:
    """Unpacks a brush's RGBA pixels, whose alpha is the mask.

    The header has the count of values, their width in bits, and four widths for a run's length.
    Each run then says whether it repeats one value, which width its length has, and that length.
    """
    check_frame_size(*size)
    bits, position = f"{int.from_bytes(packed, 'big'):0{8 * len(packed)}b}", 0

    def take(width: int) -> int:
        nonlocal position
        position += width
        return int(bits[position - width : position], 2)

    count, value_bits = take(32), take(5) + 1
    if count != 4 * size[0] * size[1]:
        raise ValueError(f"its brush does not have {size[1]}x{size[0]} pixels")
    length_bits, rgba = [take(4) + 1 for _ in range(4)], bytearray()
    while len(rgba) < count:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        if repeats or position + length * value_bits > len(bits):  # too long to be written out
            rgba += bytes([take(value_bits)]) * length
        else:
            rgba.extend(take(value_bits) for _ in range(length))
    alpha = np.frombuffer(rgba, np.uint8)[3:count:4].reshape(size)
    return alpha > alpha.max() // 2  # a brush has soft edges
