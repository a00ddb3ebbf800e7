"""Colours that say what a class means to a robot, also to the colour-blind.

Ground is blue, and obstacles are orange, yellow or brown. No common kind of colour blindness
confuses the two.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle

from sd_seg_ros.costmap.costs import ground_classes

GROUND = ((30, 90, 220), (120, 205, 255), (20, 40, 130), (0, 160, 200), (150, 150, 255))
OBSTACLES = (
    *((150, 95, 45), (255, 240, 150), (115, 115, 20), (250, 220, 0)),
    *((200, 165, 110), (255, 140, 0), (110, 45, 10), (190, 170, 30)),
)
BY_NAME = {"sky": (225, 225, 225), "pedestrian": (255, 175, 150), "person": (255, 175, 150)}


@lru_cache(8)
def meaningful_colours(classes: tuple[str, ...]) -> Sequence[tuple[int, int, int]]:
    ground, cool, warm = ground_classes(classes), cycle(GROUND), cycle(OBSTACLES)
    return [
        BY_NAME.get(name.lower()) or next(cool if index in ground else warm)
        for index, name in enumerate(classes)
    ]
