"""Reads the annotations that COCO, LabelMe, CVAT, Label Studio and YOLO tools export."""

from __future__ import annotations

import base64
import io
import json
import logging
import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines, read_yaml
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_training.data.formats import drawings, folders
from sd_seg_training.data.formats.drawings import Drawing, Paint

log = logging.getLogger(__name__)

BRUSH_FILE = re.compile(r"task-(\d+)-annotation-(\d+)-by-[^-]+-[^-]+-(.+)-\d+\.png")
MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, ElementTree.ParseError)


def read_export(root: Path) -> list[Drawing]:
    """Returns one drawing for each annotated image, or none if the folder holds no export."""
    files = sorted(folders.walk(root, {".json", ".xml", ".txt", ".yaml", ".yml"}))
    if not files:
        return []
    images = _ImageIndex(root)
    found: list[Drawing] = []
    for path in files:
        try:
            found += _read(path, root, images)
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(f"cannot read {path}: {type(error).__name__}: {error}") from error
    sources: dict[Path, Path] = {}
    for drawing in found:
        if sources.setdefault(drawing.image, drawing.source) != drawing.source:
            raise InputError(
                f"{sources[drawing.image]} and {drawing.source} both mark {drawing.image}: keep one"
            )
    return found


def _read(path: Path, root: Path, images: _ImageIndex) -> Iterator[Drawing]:
    if (suffix := path.suffix.lower()) == ".xml":
        yield from _cvat(path, ElementTree.parse(path).getroot(), images)
    elif suffix == ".txt" and "labels" in path.relative_to(root).parts[:-1]:
        yield from _yolo(path, root, images)
    elif suffix == ".json":
        values = json.loads(path.read_text("utf-8-sig"))
        if isinstance(values, list):
            yield from _label_studio(path, values, images)
        elif "shapes" in values:
            yield _labelme(path, values, images)
        elif "annotations" in values and "images" in values:
            yield from _coco(path, values, images)


class _ImageIndex:
    """Finds an image from the path that it had on another machine."""

    def __init__(self, root: Path) -> None:
        self.paths = sorted(folders.walk(root))
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_stem.setdefault(folders.folded(path.stem), []).append(path)

    def find(self, written: str, source: Path) -> Path:
        wanted = Path(written.replace("\\", "/"))
        # Label Studio puts eight hex digits before the name of an uploaded file.
        stems = wanted.stem, wanted.name, re.sub("^[0-9a-f]{8}-", "", wanted.stem)
        candidates = next(
            (self._by_stem[s] for s in map(folders.folded, stems) if s in self._by_stem), []
        )

        def similarity(path: Path) -> tuple[int, ...]:
            shared = sum(part in path.parts for part in wanted.parts)
            return shared, sum(part in path.parts for part in source.parent.parts)

        best = [path for path in candidates if similarity(path) == max(map(similarity, candidates))]
        if len(best) != 1:
            problem = f"could be {best[0]} or {best[1]}" if best else "is not in the set's folder"
            raise InputError(f"{source} marks the image {written}, which {problem}")
        return best[0]


def _coco(path: Path, values: Any, images: _ImageIndex) -> Iterator[Drawing]:
    names = {each["id"]: each["name"] for each in values["categories"]}
    outlined = [each for each in values["annotations"] if each.get("segmentation")]
    if boxes := len(values["annotations"]) - len(outlined):
        log.warning("left out %d annotations of %s that are only boxes", boxes, path)
    by_image: dict[Any, list[Any]] = {}
    for each in sorted(outlined, key=lambda each: -(each.get("area") or 0)):  # small ones on top
        by_image.setdefault(each["image_id"], []).append(each)
    for image in values["images"]:
        size = image["height"], image["width"]
        shapes = [
            (
                names[each["category_id"]],
                drawings.bitmap(partial(_coco_mask, each["segmentation"], size)),
            )
            for each in by_image.get(image["id"], [])
        ]
        yield Drawing(images.find(image["file_name"], path), path, size, shapes)


def _coco_mask(outline: Any, size: tuple[int, int]) -> np.ndarray:
    try:
        from pycocotools import mask
    except ImportError as error:
        raise InputError("COCO's shapes need: pip install pycocotools") from error
    if isinstance(outline, list):
        outline = [points for points in outline if len(points) >= 6]
        return (
            mask.decode(mask.merge(mask.frPyObjects(outline, *size))) if outline else np.zeros(size)
        )
    check_frame_size(*outline["size"])
    packed = isinstance(outline["counts"], str)
    return mask.decode(outline if packed else mask.frPyObjects(outline, *outline["size"]))


def _labelme(path: Path, values: Any, images: _ImageIndex) -> Drawing:
    def paint(shape: Any) -> Paint:
        kind, points = shape.get("shape_type") or "polygon", shape["points"]
        if kind == "rectangle":
            return drawings.box(*np.min(points, 0).tolist(), *np.max(points, 0).tolist())
        if kind == "circle":
            return drawings.ellipse(points[0], [math.dist(*points)] * 2)
        if kind == "mask":
            read = partial(_read_bitmap, io.BytesIO(base64.b64decode(shape["mask"])))
            return drawings.bitmap(read, (int(points[0][0]), int(points[0][1])))
        return {
            "point": drawings.stroke,
            "line": drawings.stroke,
            "linestrip": drawings.stroke,
        }.get(kind, drawings.polygon)(points)

    size = (values["imageHeight"], values["imageWidth"]) if values.get("imageHeight") else None
    shapes = [(shape["label"], paint(shape)) for shape in values["shapes"]]
    return Drawing(images.find(values["imagePath"], path), path, size, shapes)


def _cvat(path: Path, tree: ElementTree.Element, images: _ImageIndex) -> Iterator[Drawing]:
    if tree.find("track") is not None:
        raise InputError(f"{path} has tracks: export it again as `CVAT for images`")
    for image in tree.iterfind("image"):
        layers = sorted(image, key=lambda shape: int(shape.get("z_order", 0)))
        shapes = [
            (s.attrib["label"], paint) for s in layers for paint in _cvat_shape(s.tag, s.attrib)
        ]
        size = int(image.attrib["height"]), int(image.attrib["width"])
        yield Drawing(images.find(image.attrib["name"], path), path, size, shapes)


def _cvat_shape(kind: str, values: dict[str, str]) -> Iterator[Paint]:
    def numbers(*names: str) -> list[float]:
        return [float(values[name]) for name in names]

    points = [pair.split(",") for pair in values.get("points", "").split(";")]
    degrees = float(values.get("rotation", 0))
    if kind in ("polygon", "polyline"):
        yield (drawings.polygon if kind == "polygon" else drawings.stroke)(points)
    elif kind == "points":
        yield from map(drawings.stroke, points)
    elif kind == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        yield drawings.box(left, top, right, bottom, degrees)
    elif kind == "ellipse":
        yield drawings.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees)
    elif kind == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        runs = np.array(values["rle"].split(","), int)  # row by row, starting with background
        if runs.sum() != width * height:
            raise ValueError(f"a mask of {values['label']} does not fill its box")
        covered = partial(np.repeat, np.arange(len(runs), dtype=np.uint8) % 2, runs)
        yield drawings.bitmap(lambda: covered().reshape(height, width), (left, top))


def _label_studio(path: Path, tasks: list[Any], images: _ImageIndex) -> Iterator[Drawing]:
    """The brush files name only a task. The JSON export gives each task's image."""
    brushes: dict[int, list[tuple[int, str, Path]]] = {}
    for file in images.paths:
        if match := BRUSH_FILE.fullmatch(file.name):
            brushes.setdefault(int(match[1]), []).append((int(match[2]), match[3], file))
    for task in tasks:
        if isinstance(task, dict) and (found := brushes.get(task.get("id", -1))):
            shapes = [
                (name, drawings.bitmap(partial(_read_bitmap, file)))
                for annotation, name, file in found
                if annotation == max(found)[0]
            ]
            written = unquote(task.get("data", task)["image"])
            yield Drawing(images.find(written, path), path, None, shapes)


def _read_bitmap(file: Path | io.BytesIO) -> np.ndarray:
    with Image.open(file) as image:
        check_frame_size(image.height, image.width)
        values = np.asarray(image.convert("L"))
    return values > values.max() // 2  # a brush has soft edges


def _yolo(path: Path, root: Path, images: _ImageIndex) -> Iterator[Drawing]:
    if path.stem == "classes":
        return
    names, shapes = _yolo_names(root), []
    for number, line in read_lines(path):
        label, *points = line.split()
        if len(points) < 6 or len(points) % 2 or int(label) not in names:
            raise InputError(
                f"{path}, line {number}: it must be a listed class's number, and then a polygon. "
                "Boxes do not say which pixels are meant"
            )
        shapes.append((names[int(label)], drawings.polygon(points, relative=True)))
    yield Drawing(images.find(str(path.relative_to(root)), path), path, None, shapes)


def _yolo_names(root: Path) -> dict[int, str]:
    for path in (*root.glob("*.yaml"), *root.glob("*.yml")):
        if names := read_yaml(path).get("names"):
            items = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): str(name) for number, name in items}
    for path in root.glob("**/classes.txt"):
        return {number: line for number, (_, line) in enumerate(read_lines(path, comments=True))}
    raise InputError(f"{root} has YOLO's labels, but no data.yaml or classes.txt to name them")
