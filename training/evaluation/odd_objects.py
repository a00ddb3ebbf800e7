"""How well a model finds real things of none of its classes. Results are in percent."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import free_ground
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.segmentation import THING
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Dataset
from sd_seg_training.data.classes import Classes, Entry
from sd_seg_training.data.dataset import LARGEST_SIZE
from sd_seg_training.evaluation.metrics import ErrorDetection, share

MASK_VALUES = Classes.of(
    [Entry(0, "usual", None), Entry(1, "odd", None)], "0 (usual), 1 (an odd object) or 255"
)
# In pixels, at the area of 480x360
SIZES = {"under_100": (0, 100), "100_to_400": (100, 400), "over_400": (400, math.inf)}
LEAST_FALSE_PIXELS, OUTLINE = 50, 5
SEEN = 0.25  # of an object's pixels, that must not be free ground
NEAR_HALF = 0.1


def open_odd_objects(folder: Path) -> Dataset:
    return Dataset(folder, like=MASK_VALUES)


def odd_objects(segmenter: Segmenter, dataset: Dataset) -> dict[str, dict[str, float]]:
    """A row for each group of frames, which is a name without the number at its end.

    A model without `unknown` is scored by its entropy. An object is a connected part of a mask,
    and counts when more than half of its pixels do.
    """
    frames, groups = dataset.stream("all"), defaultdict(list)
    for index, pair in enumerate(dataset.pairs_of("all")):
        groups[re.sub(r"[\W_\d]+$", "", pair.name) or "all"].append(index)

    def row(name: str, indices: list[int]) -> dict[str, float]:
        detection, found, blocked = ErrorDetection(), [], []
        objects: list[tuple[float, bool]] = []  # each one's size, and whether it is seen
        false_ones, at_half = [], []
        for index in track(indices, name, len(indices)):
            result, truth = segmenter(frames.images[index].numpy()), frames.labels[index].numpy()
            score = result.entropy if result.unknown is None else result.unknown
            detection.add(score[truth != VOID], truth[truth != VOID] == 1)
            free = free_ground(result, segmenter.classes)
            count, parts = cv2.connectedComponents((truth == 1).astype(np.uint8))
            scale = math.prod(LARGEST_SIZE) / truth.size
            false_ones.append(scale * _largest_false_obstacle(free, truth) >= LEAST_FALSE_PIXELS)
            if result.unknown is not None:
                at_half += truth[(abs(score - THING) < NEAR_HALF) & (truth != VOID)].tolist()
            for part in range(1, count):
                objects.append(
                    (scale * (parts == part).sum(), free[parts == part].mean() <= 1 - SEEN)
                )
                blocked.append(free[parts == part].mean() < 0.5)
                if result.unknown is not None:
                    found.append((score[parts == part] > THING).mean() > 0.5)
        by_size = {
            name: [seen for size, seen in objects if low <= size < high]
            for name, (low, high) in SIZES.items()
        }
        return {
            "frames": len(indices),
            "objects": len(blocked),
            "ap": detection.average_precision(),
            "fpr95": detection.false_positives_at(0.95),
            "found": share(found),
            "not_free": share(blocked),
            **{f"objects_{name}": len(each) for name, each in by_size.items()},
            **{f"seen_{name}": share(each) for name, each in by_size.items()},
            "false_frames": share(false_ones),
            "odd_at_half": share(at_half),
        }

    return {name: row(name, indices) for name, indices in groups.items()}


def _largest_false_obstacle(free: np.ndarray, truth: np.ndarray) -> int:
    """Pixels of the largest patch that is not free, away from the objects and the ignored parts."""
    usual = cv2.erode((truth == 0).view(np.uint8), np.ones((2 * OUTLINE + 1,) * 2, np.uint8))
    boxes = cv2.connectedComponentsWithStats(usual * ~free)[2]
    return int(boxes[1:, cv2.CC_STAT_AREA].max(initial=0))
