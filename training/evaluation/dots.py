"""A test of `teach`, from a labelled set: `python -m sd_seg_training.evaluation.dots SET DIR`.

DIR gets `dots` (a few marks), `scored` (whole masks) and `footage` (every frame but the scored).
"""

from __future__ import annotations

import sys
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.media.images import write_image
from sd_seg_ros.support.errors import errors_as_one_line
from sd_seg_ros.support.files import refuse_to_overwrite, write_atomically
from sd_seg_training.data import VOID, Dataset

PERIOD, MARKED, SCORED = 11, (0,), (5, 8)  # of the frames' numbers
DOTS_A_CLASS, DOT_RADIUS = 3, 3
LEAST_SHARE = 0.005  # of a frame, for a class to be marked there


def dotted(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """At random, but clear of the class's edges, as a person clicks."""
    marks = np.full_like(labels, VOID)
    for label in np.unique(labels[labels != VOID]).tolist():
        inside = cv2.erode((labels == label).view(np.uint8), np.ones((9, 9), np.uint8))
        if inside.mean() >= LEAST_SHARE:
            for row, column in random.choice(np.argwhere(inside), DOTS_A_CLASS).tolist():
                cv2.circle(marks, (column, row), DOT_RADIUS, (label,), -1)
    return marks


def prepare(root: Path, folder: Path) -> None:
    refuse_to_overwrite(folder)
    split, random = Dataset(root).stream("all"), np.random.default_rng(0)
    for index in range(len(split)):
        name, rgb, labels = (
            f"{index:05d}.png",
            split.images[index].numpy(),
            split.labels[index].numpy(),
        )
        if index % PERIOD not in SCORED:
            write_image(folder / "footage" / name, rgb)
        if index % PERIOD in MARKED + SCORED:
            kind = "scored" if index % PERIOD in SCORED else "dots"
            write_image(folder / kind / "images" / name, rgb)
            write_image(
                folder / kind / "masks" / name,
                labels if kind == "scored" else dotted(labels, random),
            )
    lines = [f"{index} {name}\n" for index, name in (*enumerate(split.classes), (VOID, "void"))]
    for kind in ("dots", "scored"):
        write_atomically(folder / kind / "classes.txt", "".join(lines).encode())


if __name__ == "__main__":
    with errors_as_one_line():
        prepare(*map(Path, sys.argv[1:3]))
