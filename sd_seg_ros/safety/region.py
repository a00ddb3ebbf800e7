"""The part of the picture that the robot is about to drive into."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, setting


@dataclass(frozen=True)
class Region(Settings):
    left: float = setting(0.2, "Left edge of the region ahead, as a share of the width.", 0, 1)
    top: float = setting(0.5, "Top edge of the region ahead, as a share of the height.", 0, 1)
    right: float = setting(0.8, "Right edge of the region ahead, as a share of the width.", 0, 1)
    bottom: float = setting(1.0, "Bottom edge of the region ahead, as a share of the height.", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.left >= self.right or self.top >= self.bottom:
            raise InputError(f"a region needs left < right and top < bottom, got {self}")

    def of(self, values: np.ndarray) -> np.ndarray:
        """Its part of a map: at least one pixel."""
        height, width = values.shape
        rows = slice(int(self.top * height), math.ceil(self.bottom * height))
        return values[rows, int(self.left * width) : math.ceil(self.right * width)]
