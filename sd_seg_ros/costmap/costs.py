"""What it costs to drive on each class, on an OccupancyGrid's scale."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from sd_seg_ros.segmentation import THING, Segmentation
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import unknown_name

UNKNOWN, OBSTACLE = -1, 100

# Whatever is named neither here nor by the user is an obstacle.
USUAL = {
    **dict.fromkeys(["road", "asphalt", "concrete", "floor", "path", "ground"], 0),
    **dict.fromkeys(["dirt", "gravel", "mulch"], 20),
    **dict.fromkeys(["sidewalk", "grass", "sand"], 40),
    "sky": UNKNOWN,
}
PRESETS: dict[str, dict[str, int]] = {
    "road": {},
    "pavement": {
        **dict.fromkeys(["sidewalk", "pavement", "footpath"], 0),
        **dict.fromkeys(["road", "asphalt"], 70),  # high, but a crossing stays possible
    },
    "off_road": {
        **dict.fromkeys(["dirt", "gravel", "trail", "smooth trail"], 0),
        **dict.fromkeys(["grass", "traversable grass", "mulch", "sand", "rough trail"], 20),
        "terrain": 20,
        **dict.fromkeys(["mud", "low vegetation"], 60),
    },
}


def ground_classes(classes: Sequence[str], presets: Iterable[str] = PRESETS) -> list[int]:
    """The ids of those that can be driven on, under one of these presets."""
    tables = np.array([cost_table(classes, preset) for preset in presets])
    return np.flatnonzero(((tables != UNKNOWN) & (tables != OBSTACLE)).any(0)).tolist()


def free_classes(classes: Sequence[str]) -> list[int]:
    """The ground, but for what only `off_road` allows, unless there is no other."""
    return ground_classes(classes, ("road", "pavement")) or ground_classes(classes)


def free_ground(result: Segmentation, classes: Sequence[str]) -> np.ndarray:
    """The pixels that a costmap with a fitting preset would let the robot drive on."""
    free = np.isin(result.labels, free_classes(classes))
    return free if result.unknown is None else free & (result.unknown <= THING)


def parse_costs(text: str) -> tuple[dict[str, int], dict[str, int]]:
    """The preset's costs and the user's own, from `pavement, tall grass=60`."""
    preset, costs = USUAL, {}
    for item in filter(str.strip, text.split(",")):
        if item.strip().lower() in PRESETS:
            preset = USUAL | PRESETS[item.strip().lower()]
            continue
        match = re.fullmatch(r"\s*(\S.*?)\s*=\s*(-1|\d{1,2}|100)\s*", item)
        if not match:
            raise InputError(
                f"costs must be like `road=0, grass=40`, -1 to 100, or one of "
                f"{', '.join(PRESETS)}, got {item!r}"
            )
        costs[match[1].lower()] = int(match[2])
    return preset, costs


def plain_name(name: str) -> str:
    return re.sub("[_-]", " ", name.lower())


def in_doubt(costs: np.ndarray, doubt_cost: int) -> np.ndarray:
    """The costs of ground, moved to between `doubt_cost` and 99. They keep their order."""
    return doubt_cost + costs * np.float32(1 - doubt_cost / (OBSTACLE - 1))


def cost_table(classes: Sequence[str], text: str) -> np.ndarray:
    """int8, for each of the 256 values of a label."""
    names, (preset, given) = [name.lower() for name in classes], parse_costs(text)
    for name in given.keys() - set(names):
        hint = unknown_name(name, names).partition(";")[2]
        raise InputError(f"costs names {name!r}, but the classes are {', '.join(classes)}.{hint}")
    table = np.full(256, UNKNOWN, np.int8)
    usual = (preset.get(plain_name(name), OBSTACLE) for name in names)
    table[: len(names)] = [given.get(name, cost) for name, cost in zip(names, usual, strict=True)]
    return table
