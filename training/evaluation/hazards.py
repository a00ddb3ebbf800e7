"""Whether a thing in the robot's path stops it: hazards that were never trained on, pasted into
real frames at their true size. Results are in percent."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics
from sd_seg_ros.costmap.costs import free_ground, ground_classes
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.perception import Perception
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data import Split
from sd_seg_training.data.augment.compositing import Random, blend, fitted, placed, turned
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.evaluation.metrics import share

DISTANCES_M = (3, 6)
CAMERA_HEIGHT_M, FOV_DEG = 1.0, 60  # of a level camera
OFF_CENTRE_M = 0.4

Hazard = tuple[Callable[[Random], np.ndarray], float]  # its picture, and its longest side in metres
Scene = tuple[np.ndarray, np.ndarray]  # a frame, and the pixels that the hazard covers


def hazards_ahead(
    segmenter: Segmenter, split: Split, cutouts: Cutouts, trials: int
) -> dict[str, dict[str, float]]:
    """A row for each hazard and distance. It is `not_free` if under half of it is free ground."""
    perception = Perception(segmenter)

    def row(name: str, hazard: Hazard, distance_m: float) -> dict[str, float]:
        blocked, flagged = [], []
        scenes = itertools.islice(_scenes(split, hazard, distance_m), trials)
        for rgb, covered in track(scenes, name, trials):
            result = (report := perception.step(rgb)).checked()
            flagged.append(report.verdict.unsafe)
            free = free_ground(result.resized(covered.shape), segmenter.classes)
            blocked.append(free[covered].mean() < 0.5)
        if not blocked:
            raise InputError(f"no frame has ground {distance_m} m ahead to put a hazard on")
        return {"trials": len(blocked), "not_free": share(blocked), "flagged": share(flagged)}

    return {
        (name := f"{kind}, {distance_m} m"): row(name, hazard, distance_m)
        for kind, hazard in hazards(cutouts).items()
        for distance_m in DISTANCES_M
    }


def hazards(cutouts: Cutouts) -> dict[str, Hazard]:
    def one_of(pictures: list[np.ndarray]) -> Callable[[Random], np.ndarray]:
        return lambda random: pictures[random.integers(len(pictures))]

    kinds: dict[str, Hazard] = {"box": (_box, 0.5), "cone": (_cone, 0.5)}
    if things := cutouts.pictures.get("things"):
        kinds["thing"] = one_of(things), 0.5
    if standing := [p for p in cutouts.pictures.get("people", []) if len(p) > 2 * p.shape[1]]:
        kinds["child"] = one_of(standing), 1.1
        kinds["lying person"] = one_of([turned(picture, 90) for picture in standing]), 1.7
    return kinds


def _scenes(split: Split, hazard: Hazard, distance_m: float) -> Iterator[Scene]:
    random = np.random.default_rng(round(distance_m))
    for index in random.permutation(len(split)):
        if scene := with_hazard(split, index, hazard, distance_m, random, OFF_CENTRE_M):
            yield scene


def with_hazard(
    split: Split, index: int, hazard: Hazard, distance_m: float, random: Random, aside_m: float
) -> Scene | None:
    """If there is ground. The paste is plainer than training's, so that its look is no clue."""
    (picture, size_m), truth = hazard, split.labels[index].numpy()
    intrinsics = Intrinsics.ideal((truth.shape[0], truth.shape[1]), FOV_DEG)
    ray = [[random.uniform(-aside_m, aside_m)], [CAMERA_HEIGHT_M], [distance_m]]
    (column,), (row,) = intrinsics.project(np.array(ray))
    if np.isnan(row) or truth[foot := (round(row), round(column))] not in ground_classes(
        split.classes
    ):
        return None
    rgb = split.images[index].numpy().astype(np.float32)
    layer = placed(
        fitted(picture(random), intrinsics.matrix[0] * size_m / distance_m), foot, rgb.shape
    )
    alpha = layer[:, :, 3] / 255
    blend(rgb, layer[:, :, :3] * min(1, float(rgb.mean()) / 110), alpha)  # darker at dusk
    return (rgb.round().astype(np.uint8), alpha > 0.5) if (alpha > 0.5).any() else None


def _box(random: Random) -> np.ndarray:
    """Of cardboard, with its lid and one side showing."""
    rgba, colour = (
        np.zeros((100, 128, 4), np.uint8),
        random.uniform(0.85, 1.15) * np.r_[170, 130, 85],
    )
    for corners, light in (
        ([(0, 18), (100, 18), (100, 99), (0, 99)], 1.0),
        ([(0, 18), (27, 0), (127, 0), (100, 18)], 1.2),
        ([(100, 18), (127, 0), (127, 78), (100, 99)], 0.7),
        ([(44, 18), (56, 18), (56, 45), (44, 45)], 1.25),
    ):
        cv2.fillPoly(rgba, [np.array(corners)], [*light * colour, 255])
    return rgba


def _cone(random: Random) -> np.ndarray:
    rgba, orange = np.zeros((128, 80, 4), np.uint8), (235, random.uniform(60, 110), 25, 255)
    cv2.fillPoly(rgba, [np.array([(36, 0), (44, 0), (68, 118), (12, 118)])], orange)
    cv2.rectangle(rgba, (0, 116), (79, 127), orange, -1)
    rgba[42:72, :, :3] = 230
    return rgba
