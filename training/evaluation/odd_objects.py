"""How well a model finds real things of none of its classes. Results are in percent."""

from __future__ import annotations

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
from sd_seg_training.evaluation.metrics import ErrorDetection, share

MASK_VALUES = Classes.of(
    [Entry(0, "usual", None), Entry(1, "odd", None)], "0 (usual), 1 (an odd object) or 255"
)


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
        for index in track(indices, name, len(indices)):
            result, truth = segmenter(frames.images[index].numpy()), frames.labels[index].numpy()
            score = result.entropy if result.unknown is None else result.unknown
            detection.add(score[truth != VOID], truth[truth != VOID] == 1)
            free = free_ground(result, segmenter.classes)
            count, parts = cv2.connectedComponents((truth == 1).astype(np.uint8))
            for part in range(1, count):
                blocked.append(free[parts == part].mean() < 0.5)
                if result.unknown is not None:
                    found.append((score[parts == part] > THING).mean() > 0.5)
        return {
            "frames": len(indices),
            "objects": len(blocked),
            "ap": detection.average_precision(),
            "fpr95": detection.false_positives_at(0.95),
            "found": share(found),
            "not_free": share(blocked),
        }

    return {name: row(name, indices) for name, indices in groups.items()}
