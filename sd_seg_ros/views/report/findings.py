"""A sentence of a verdict, and how grave it is."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    NOTE = 0
    GOOD = 1
    DOUBTFUL = 2  # it costs speed
    BAD = 3  # it risks a collision, or stops the robot


class Finding(NamedTuple):
    level: Level
    text: str
