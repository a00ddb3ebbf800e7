"""What a class's name says about its shape, which one picture cannot show."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.costs import free_classes, ground_classes, plain_name

WALLS = "building", "wall"
VEHICLES = "car", "van", "truck", "bus", "trailer", "vehicle"
FURNITURE = "furniture", "table", "desk", "chair", "bench", "bed"
FENCES = "fence", "gate", "barrier", "guard rail"
PEOPLE = "pedestrian", "person", "bicyclist", "rider"
# In metres: how high over the ground the lowest visible edge may be, and how far that edge may
# reach out beyond the wheels, legs or feet.
OVERHANGS = {
    **dict.fromkeys(VEHICLES, (0.35, 1.2)),
    **dict.fromkeys(FURNITURE, (0.75, 0.25)),
    **dict.fromkeys(FENCES, (0.2, 1.0)),
    **dict.fromkeys(PEOPLE, (0.1, 0.15)),
}
LOW = ("kerb", "curb", "water", "puddle")  # beside every class that some preset drives on
FIXED = (*WALLS, "pole", "sign", "tree", "stairs", *VEHICLES, *FURNITURE, *FENCES)
UPRIGHT = (*WALLS, "pole", "sign", "stairs", "obstacle", "sky", *OVERHANGS)


class Shapes(NamedTuple):
    """For each of the 256 values of a label."""

    gap_m: np.ndarray
    overhang_m: np.ndarray
    low: np.ndarray  # it lies where it is seen
    may_arch: np.ndarray  # it may stand on legs or wheels, with ground in view between them
    fixed: np.ndarray  # it does not step into the way from close by
    upright: np.ndarray  # it cannot be where depth finds level ground
    in_free: np.ndarray  # the map `free` counts it as ground


@lru_cache(4)
def shapes_of(classes: tuple[str, ...]) -> Shapes:
    names = [*map(plain_name, classes), *[""] * (256 - len(classes))]
    gap_m, overhang_m = np.transpose([OVERHANGS.get(name, (0, 0)) for name in names])
    labels = np.arange(256)
    low = np.isin(names, LOW) | np.isin(labels, ground_classes(classes))
    return Shapes(
        gap_m,
        overhang_m,
        low,
        may_arch=~low & ~np.isin(names, WALLS),
        fixed=np.isin(names, FIXED),
        upright=np.isin(names, UPRIGHT),
        in_free=np.isin(labels, free_classes(classes)),
    )
