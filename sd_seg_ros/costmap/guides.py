"""Where the corridor, its distance marks and the horizon lie in a camera's picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import Output

MARKS_M = 1, 2, 3, 5, 10, 20, 30, 50, 100
POINTS = 24  # of a line, which a lens may bend

Line = Sequence[Sequence[float]]  # each point's x and y, as shares of the picture's size


class Guides(NamedTuple):
    """Only lists and text, so that it can travel as JSON."""

    caption: str
    horizon: Line = ()
    free: Line = ()  # the outline of the corridor, as far as it is free
    marks: Sequence[tuple[str, Line]] = ()  # across the corridor


def guides_of(output: Output, options: CostmapOptions) -> Guides:
    """For the first camera."""
    (clearance_m, ended_by), frame = output.clearance, output.frame
    caption = f"clearance {clearance_m:.1f} m, {ended_by}"
    if frame is None:
        return Guides(caption)

    def line(x: np.ndarray | float, y: np.ndarray | float, z: float) -> Line:
        """Of the points in the robot's frame that are in view."""
        rays = (np.column_stack(np.broadcast_arrays(x, y, z)) - frame.mount.position).T
        pixels = np.column_stack(frame.intrinsics.project(frame.mount.rotation.T @ rays))
        shares = (pixels + 0.5) / frame.intrinsics.size[::-1]
        return shares[np.isfinite(shares[:, 0])].round(4).tolist()

    ground, half_m = -options.base_height_m, options.robot_width_m / 2
    along = clearance_m * np.geomspace(0.01, 1, 4 * POINTS)
    across = np.linspace(half_m, -half_m, POINTS // 4)
    right = frame.mount.rotation[:, 0]
    around = math.atan2(right[0], -right[1]) + np.linspace(-1.5, 1.5, 4 * POINTS)
    marks = [(f"{x} m", line(x, across, ground)) for x in MARKS_M if x <= options.range_m]
    return Guides(
        caption,
        horizon=line(1e5 * np.cos(around), 1e5 * np.sin(around), 0),
        free=[*line(along, half_m, ground), *line(along[::-1], -half_m, ground)],
        marks=[mark for mark in marks if mark[1]],
    )
