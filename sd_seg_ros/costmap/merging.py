"""What several cameras have seen, as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sd_seg_ros.costmap.grid import overlap
from sd_seg_ros.costmap.mapper import Surroundings


def merged(newest: Surroundings, others: Sequence[Surroundings]) -> Surroundings:
    """Around the newest. A cell gets its highest cost, so it is unknown only if it is to all."""
    if not others:
        return newest
    grid = replace(newest.grid, costs=newest.grid.costs.copy())
    obstacles, clearances = [newest.obstacles], [newest.clearance_m]
    for other in others:
        points = np.vstack([other.obstacles, [other.clearance_m or 0, 0]])
        if newest.robot and other.robot:
            points = newest.robot.inward(other.robot.outward(points))
        obstacles.append(points[:-1])
        if other.clearance_m is not None:
            clearances.append(float(np.clip(points[-1, 0], 0, other.clearance_m)))
        same_frame = bool(newest.robot) == bool(other.robot)
        if same_frame and (other.grid.costs.shape, other.grid.resolution_m) == (
            grid.costs.shape,
            grid.resolution_m,
        ):
            here, there = overlap(grid, other.grid.origin)
            np.maximum(grid.costs[here], other.grid.costs[there], out=grid.costs[here])
    clearance_m = min((each for each in clearances if each is not None), default=None)
    return Surroundings(grid, np.vstack(obstacles), clearance_m, newest.robot)
