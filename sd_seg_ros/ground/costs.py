"""What it costs to drive on each class, on an OccupancyGrid's scale."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from sd_seg_ros.errors import InputError
from sd_seg_ros.segmentation import THING, Segmentation
from sd_seg_ros.settings import unknown_name

UNKNOWN, OBSTACLE = -1, 100

# Whatever is named neither here nor by the user is an obstacle.
USUAL = {
    **dict.fromkeys(["road", "asphalt", "concrete", "floor", "path"], 0),
    **dict.fromkeys(["dirt", "gravel", "mulch"], 20),
    **dict.fromkeys(["sidewalk", "grass", "sand"], 40),
    "sky": UNKNOWN,
}


def ground_classes(classes: Sequence[str]) -> list[int]:
    """The ids of those that can be driven on, by their usual costs."""
    return [index for index, name in enumerate(classes) if USUAL.get(name.lower(), UNKNOWN) >= 0]


def free_ground(result: Segmentation, classes: Sequence[str]) -> np.ndarray:
    """The pixels that a costmap with the usual costs would let the robot drive on."""
    free = np.isin(result.labels, ground_classes(classes))
    return free if result.unknown is None else free & (result.unknown <= THING)


def parse_costs(text: str) -> dict[str, int]:
    """From `road=0, tall grass=60`."""
    costs = {}
    for item in filter(str.strip, text.split(",")):
        match = re.fullmatch(r"\s*(\S.*?)\s*=\s*(-1|\d{1,2}|100)\s*", item)
        if not match:
            raise InputError(f"costs must be like `road=0, grass=40`, -1 to 100, got {item!r}")
        costs[match[1].lower()] = int(match[2])
    return costs


def cost_table(classes: Sequence[str], text: str) -> np.ndarray:
    """int8, for each of the 256 values of a label."""
    names, given = [name.lower() for name in classes], parse_costs(text)
    for name in given.keys() - set(names):
        hint = unknown_name(name, names).partition(";")[2]
        raise InputError(f"costs names {name!r}, but the classes are {', '.join(classes)}.{hint}")
    table = np.full(256, UNKNOWN, np.int8)
    table[: len(names)] = [(USUAL | given).get(name, OBSTACLE) for name in names]
    return table
