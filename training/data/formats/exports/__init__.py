"""Reads the annotations that COCO, LabelMe, CVAT, Label Studio and YOLO tools export."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from sd_seg_ros.support.errors import InputError
from sd_seg_training.data.formats import folders
from sd_seg_training.data.formats.drawings import Drawing, Kind
from sd_seg_training.data.formats.exports.coco import read_coco
from sd_seg_training.data.formats.exports.cvat import read_cvat
from sd_seg_training.data.formats.exports.image_index import ImageIndex
from sd_seg_training.data.formats.exports.label_studio import read_label_studio
from sd_seg_training.data.formats.exports.labelme import read_labelme
from sd_seg_training.data.formats.exports.yolo import YoloReader

log = logging.getLogger(__name__)

MALFORMED = (
    TypeError,
    ValueError,
    OverflowError,
    LookupError,
    AttributeError,
    ElementTree.ParseError,
)


def read_export(root: Path) -> list[Drawing]:
    """Returns one drawing for each annotated image, or none if the folder holds no export."""
    files = sorted(folders.walk(root, {".json", ".xml", ".txt"}))
    if not files:
        return []
    images = ImageIndex(root)
    yolo = YoloReader(root, images)
    found: dict[Path, Drawing] = {}
    for path in files:
        try:
            drawings = list(_read(path, images, yolo))
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(f"cannot read {path}: {type(error).__name__}: {error}") from error
        for drawing in drawings:
            if (other := found.get(drawing.image, drawing).source) != drawing.source:
                raise InputError(f"{other} and {path} both mark {drawing.image}: keep one")
            found[drawing.image] = drawing
    return _with_usable_shapes(list(found.values()), root)


def _read(path: Path, images: ImageIndex, yolo: YoloReader) -> Iterator[Drawing]:
    if (suffix := path.suffix.lower()) == ".xml":
        yield from read_cvat(path, ElementTree.parse(path).getroot(), images)
    elif suffix == ".txt":
        yield from yolo.read(path)
    elif isinstance(values := json.loads(path.read_bytes()), list):
        yield from read_label_studio(path, values, images)
    elif "shapes" in values:
        yield read_labelme(path, values, images)
    elif {"annotations", "images", "categories"} <= values.keys():
        yield from read_coco(path, values, images)
    elif {"annotations", "data"} <= values.keys():
        yield from read_label_studio(path, [values], images)


def _with_usable_shapes(drawings: list[Drawing], root: Path) -> list[Drawing]:
    """Keeps the areas. Dots and lines count only in an export that has nothing else."""
    counts = Counter(shape.kind for drawing in drawings for shape in drawing.shapes)
    used = Kind.AREA if counts[Kind.AREA] else Kind.STROKE
    left_out = ", ".join(f"{count} {kind.value}" for kind, count in counts.items() if kind != used)
    if left_out and not counts[used]:
        raise InputError(
            f"{root} has only {left_out}, which do not say which pixels belong to a class. "
            "Export polygons or masks"
        )
    if left_out:
        log.warning("left out of %s, since they outline no class: %s", root, left_out)
    return [replace(each, shapes=[s for s in each.shapes if s.kind == used]) for each in drawings]
