"""The costmap's clearance on real frames: empty roads, and the same with a hazard pasted on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.costmap import Costmap, Frame
from sd_seg_ros.costmap.costs import cost_table, ground_classes
from sd_seg_ros.costmap.evidence import Maps
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.data.split import spread
from sd_seg_training.evaluation.hazards import CAMERA_HEIGHT_M, FOV_DEG, hazards, with_hazard
from sd_seg_training.evaluation.metrics import share

DISTANCES_M = (3, 5)
OFF_CENTRE_M = 0.2
NEAR_THE_TRUTH = 0.7, 1.15
EMPTY_M = 7.0


def clearances(
    segmenter: Segmenter, split: Split, cutouts: Cutouts, trials: int
) -> dict[str, dict[str, float]]:
    """On frames whose true labels leave the whole corridor free, and in percent."""
    classes = tuple(segmenter.classes)
    empty = list(_empty_roads(split))
    empty = [empty[place] for place in spread(len(empty), trials)]

    def row(name: str, frames: Iterator[np.ndarray], low: float, high: float) -> dict[str, float]:
        results = map(segmenter, track(frames, name, len(empty)))
        found = np.array(
            [_clearance(Maps(r.labels, None, r.unknown, free=r.free), classes) for r in results]
        )
        return {
            "trials": len(found),
            "right": share((low <= found) & (found <= high)),
            "too_near": share(found < low),
            "too_far": share(found > high),
        }

    def pasted(distance_m: float) -> Iterator[np.ndarray]:
        random = np.random.default_rng(round(distance_m))
        for index, hazard in zip(empty, itertools.cycle(hazards(cutouts).values())):
            if scene := with_hazard(split, index, hazard, distance_m, random, OFF_CENTRE_M):
                yield scene[0]

    rows = {"empty": row("empty", (split.images[i].numpy() for i in empty), EMPTY_M, np.inf)}
    for distance_m in DISTANCES_M:
        name = f"hazard, {distance_m} m"
        rows[name] = row(name, pasted(distance_m), *np.multiply(NEAR_THE_TRUTH, distance_m))
    return rows


def _empty_roads(split: Split) -> Iterator[int]:
    classes, ground = tuple(split.classes), ground_classes(split.classes)
    for index in range(len(split) * bool(ground)):
        truth = split.labels[index].numpy().copy()
        below_horizon = truth[len(truth) // 2 :]
        below_horizon[below_horizon == VOID] = ground[0]  # as along a picture's edge
        if _clearance(Maps(truth), classes) == CostmapOptions().range_m:
            yield index


def _clearance(maps: Maps, classes: tuple[str, ...]) -> float:
    intrinsics, costmap = Intrinsics.ideal(maps.labels.shape, FOV_DEG), _costmap()
    mount = Pose.of_camera(CAMERA_HEIGHT_M, 0)
    try:
        costmap.step(Frame(maps, cost_table(classes, ""), intrinsics, mount, classes=classes))
    except InputError:  # as the node does
        return 0.0
    clearance = costmap.surroundings().clearance
    return clearance.metres if clearance else 0.0


@lru_cache(1)
def _costmap() -> Costmap:
    """Without odometry it remembers nothing, but it keeps its projection."""
    return Costmap(CostmapOptions())
