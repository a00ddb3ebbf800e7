"""Frames with their predicted masks, in a layout that `sd-seg-train fit` reads."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.media.images import write_image
from sd_seg_ros.segmentation import resize_map
from sd_seg_ros.support.files import write_atomically
from sd_seg_ros.views.rendering import Colours, paint

BLACK = (0, 0, 0)


class StarterSet:
    """Masks are in colour, so that any paint program can correct them. The class file is CVAT's."""

    def __init__(self, folder: Path, classes: Sequence[str], colours: Colours) -> None:
        self._folder, self._colours = folder, colours
        rows = [*zip(classes, colours, strict=True), *[("void", BLACK)] * (BLACK not in colours)]
        lines = ["# label:color_rgb:parts:actions"]
        lines += [f"{name}:{red},{green},{blue}::" for name, (red, green, blue) in rows]
        write_atomically(folder / "labelmap.txt", "\n".join([*lines, ""]).encode())

    def add(self, frame: Frame, labels: np.ndarray) -> None:
        """Writes the mask first, since an image without a mask would stop `fit`."""
        mask = paint(resize_map(labels, frame.rgb.shape[:2]), self._colours)
        write_image(self._folder / "masks" / f"{frame.name}.png", mask)
        write_image(self._folder / "images" / f"{frame.name}.png", frame.rgb)
