"""YOLO's polygons, a text file for each image. Small shapes lie on top, as in YOLO's trainer."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines, read_yaml
from sd_seg_training.data.formats import drawings
from sd_seg_training.data.formats.drawings import Drawing, Kind, Shape
from sd_seg_training.data.formats.exports.image_index import ImageIndex

log = logging.getLogger(__name__)


class YoloReader:
    def __init__(self, root: Path, images: ImageIndex) -> None:
        self._root, self._images = root, images

    def read(self, path: Path) -> Iterator[Drawing]:
        """Yields nothing for a text file that holds no labels."""
        relative = path.relative_to(self._root)
        if "labels" not in relative.parts[:-1] or path.stem == "classes":
            return
        shapes = [self._shape(line, f"{path}, line {number}") for number, line in read_lines(path)]
        # The image has the same path under `images`. A namesake in another split is not it.
        place = set(relative.parts[:-1]) - {"labels"}
        if any(place <= set(each.parts) for each in self._images.matches(str(relative), path)):
            image = self._images.find(str(relative), path)
            yield Drawing(image, path, None, shapes, small_on_top=True)
        else:
            log.warning("left out %s, which has no image", path)

    def _shape(self, line: str, where: str) -> Shape:
        names = self._names
        try:
            label, *points = map(float, line.split())
        except ValueError as error:
            raise InputError(f"{where}: it must hold numbers, with spaces between them") from error
        if label not in names:
            raise InputError(f"{where}: no class has the number {label:g}")
        if len(points) in (4, 5):  # a prediction ends with its confidence
            return Shape(names[int(label)], drawings.nothing, Kind.BOX)
        if len(points) < 6 or len(points) % 2 or not (np.abs(np.array(points) - 0.5) < 1).all():
            raise InputError(
                f"{where}: after the class must come x and y of three or more points, from 0 to 1"
            )
        return Shape(names[int(label)], drawings.polygon(points, relative=True))

    @cached_property
    def _names(self) -> dict[int, str]:
        files = sorted([*self._root.glob("*.yaml"), *self._root.glob("*.yml")])
        for path in sorted(files, key=lambda path: path.stem != "data"):
            if "kpt_shape" in (values := read_yaml(path)):
                raise InputError(f"{path} describes keypoints: export the set for segmentation")
            if names := values.get("names"):
                items = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in items}
        for path in self._root.glob("**/classes.txt"):
            return dict(enumerate(line for _, line in read_lines(path, comments=True)))
        raise InputError(
            f"{self._root} has YOLO's labels, but no data.yaml or classes.txt to name them"
        )
