"""COCO's JSON. It gives its shapes no order, so small ones lie on top."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.support.limits import check_frame_size
from sd_seg_ros.support.optional import needed_for
from sd_seg_training.data.formats import drawings
from sd_seg_training.data.formats.drawings import Drawing, Kind, Shape
from sd_seg_training.data.formats.exports.image_index import ImageIndex


def read_coco(path: Path, values: Any, images: ImageIndex) -> Iterator[Drawing]:
    names = {str(each["id"]): str(each["name"]) for each in values["categories"]}
    by_image: dict[str, list[tuple[str, Any]]] = {}
    for each in values["annotations"]:
        outline = _outline(each.get("segmentation"))
        by_image.setdefault(str(each["image_id"]), []).append(
            (names[str(each["category_id"])], outline)
        )
    listed = [(image, by_image.get(str(image["id"]), [])) for image in values["images"]]
    # Label Studio draws on the upright photo, but records the size of the stored pixels. Other
    # converters do so too, which shows in polygons that fit only with the sides swapped.
    info = values.get("info")
    upright = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    upright |= any(_fits_only_turned(each, image) for image, found in listed for _, each in found)
    for image, found in listed:
        if found or images.matches(image["file_name"], path):
            size = (int(image["height"]), int(image["width"])) if image.get("height") else None
            yield Drawing(
                images.find(image["file_name"], path),
                path,
                size,
                [
                    Shape(name, partial(_paint, outline), Kind.AREA if outline else Kind.BOX)
                    for name, outline in found
                ],
                small_on_top=True,
                upright=upright,
            )


def _outline(segmentation: Any) -> Any:
    """Run lengths, or a list of polygons, which is empty for a box."""
    if isinstance(segmentation, dict):
        return segmentation
    nested = segmentation and isinstance(segmentation[0], list)
    return [each for each in (segmentation if nested else [segmentation or []]) if len(each) >= 6]


def _fits_only_turned(outline: Any, image: Any) -> bool:
    if not (outline and isinstance(outline, list) and image.get("height")):
        return False
    reach = np.concatenate(outline).reshape(-1, 2).max(0) / 1.02  # tools overshoot a little
    sides = np.array([image["width"], image["height"]], float)
    return bool((reach > sides).any() and (reach <= sides[::-1]).all())


def _paint(outline: Any, canvas: np.ndarray) -> None:
    with needed_for("a COCO export"):
        from pycocotools import mask
    if isinstance(outline, list):
        outline = mask.merge(mask.frPyObjects(outline, *canvas.shape))
    check_frame_size(*outline["size"])
    if isinstance(outline["counts"], list):
        outline = mask.frPyObjects(outline, *outline["size"])
    drawings.bitmap(partial(mask.decode, outline))(canvas)
