"""Writes a copy of a set with fuller masks. docs/training.md describes the folders."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sd_seg_ros.media.images import list_images, read_image, write_image
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines, refuse_to_overwrite, write_atomically
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Dataset
from sd_seg_training.data.refine.models import Detector, Outliner, corners_of

NOT_GROUND = "not ground"  # the class that depth and the detector add
RAISED = 0.15  # of the camera's height: more than a depth camera's noise across a room
LEAST_GROUND = 0.02  # of the picture, to fit a plane to
SWALLOWED = 0.5  # of an object's box, under a ground label
MOST_SWALLOWED = 0.08  # of the ground. A larger "object" is a rug or the floor, taken for a table


def refine_set(source: Path, output: Path, ground: Sequence[str], detect: bool) -> None:
    """`ground` names the set's classes that depth and the detector take for the ground."""
    refuse_to_overwrite(output)
    outliner, detector = cache(Outliner), cache(Detector)
    if (source / "boxes").is_dir():
        names = [line for _, line in read_lines(source / "classes.txt")]
        for path in track(images := list_images(source / "images"), "outlining", len(images)):
            ids, boxes = read_boxes(source / "boxes" / f"{path.stem}.txt", len(names))
            labels = np.zeros((rgb := read_image(path)).shape[:2], np.uint8)
            for id_, outline in zip(ids, outliner()(rgb, boxes) if len(ids) else (), strict=True):
                labels[outline] = id_
            _write(output, path, labels)
    else:
        dataset = Dataset(source, set_aside=False)
        names, pairs = [*dataset.classes.names, NOT_GROUND], dataset.pairs_of("all")
        if not ground or set(ground) - set(names):
            raise InputError(f"--ground must name classes of {source}: {', '.join(names[:-1])}")
        for pair in track(pairs, "refining", len(pairs)):
            labels = dataset.labels_of(pair, rgb := read_image(pair.image))
            on_ground = np.isin(labels, [names.index(name) for name in ground])
            if (source / "depth").is_dir():
                depth = _read_depth(source / "depth" / f"{pair.image.stem}.png", labels.shape)
                labels[(labels == VOID) & raised(depth, on_ground)] = len(names) - 1
            if detect and len(boxes := swallowed(detector()(rgb), on_ground)):
                for outline in outliner()(rgb, boxes) & on_ground:
                    if outline.sum() < MOST_SWALLOWED * on_ground.sum():
                        labels[outline] = len(names) - 1
            _write(output, pair.image, labels)
    write_atomically(output / "classes.txt", "".join(f"{name}\n" for name in names).encode())


def read_boxes(path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The class ids and the corners of a YOLO file's boxes. Class 0 is the background."""
    try:
        rows = np.array([line.split() for _, line in read_lines(path)], float).reshape(-1, 5)
    except ValueError as error:
        raise InputError(f"{path} must have lines of `class x y width height`") from error
    if not np.isin(rows[:, 0], range(1, classes)).all() or not (abs(rows[:, 1:] - 0.5) < 1).all():
        raise InputError(
            f"{path} must have classes from 1 to {classes - 1}, and sizes as shares of the picture"
        )
    return rows[:, 0].astype(int), corners_of(rows[:, 1:])


def raised(depth: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """The pixels that stand well above the ground's plane.

    A plane's inverse depth is linear in the pixel coordinates, so this needs neither the camera's
    intrinsics nor the depth's unit.
    """
    known = ground & (depth > 0)
    if known.mean() < LEAST_GROUND:
        return np.zeros_like(ground)
    pixels = np.dstack([*np.indices(depth.shape), np.ones(depth.shape)])
    plane = np.linalg.lstsq(pixels[known] * depth[known, None], np.ones(known.sum()), None)[0]
    height = 1 - depth * (pixels @ plane)  # as a share of the camera's
    inside = cv2.erode(((height > RAISED) & (depth > 0)).astype(np.uint8), np.ones((5, 5)))
    return inside > 0  # depth and colour disagree by a few pixels along outlines


def swallowed(boxes: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """The boxes that lie mostly under a ground label."""
    pixels = (boxes * np.tile(ground.shape[::-1], 2)).astype(int)
    shares = [
        ground[top : bottom + 1, left : right + 1].mean() for left, top, right, bottom in pixels
    ]
    return boxes[np.array(shares) > SWALLOWED]


def _read_depth(path: Path, size: tuple[int, ...]) -> np.ndarray:
    try:
        depth = np.array(Image.open(path), float)
    except OSError as error:
        raise InputError(f"cannot read the depth image {path}: {error}") from error
    if depth.shape != size:
        raise InputError(f"{path} must have one channel and its picture's size")
    return depth


def _write(output: Path, image: Path, labels: np.ndarray) -> None:
    write_atomically(output / "images" / image.name, image.read_bytes())
    write_image(output / "masks" / f"{image.stem}.png", labels)
