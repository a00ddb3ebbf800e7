"""Costs on square cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.options import CostmapOptions

FREE_SPACE_CELL_M, FREE_SPACE_RANGE_M = 0.05, 10.0

Window = tuple[slice, slice]  # rows and columns


@dataclass(frozen=True)
class Grid:
    """Its axes are those of the frame that it is in, since Nav2 ignores a grid's rotation."""

    costs: np.ndarray  # int8 (rows along y, columns along x)
    origin: tuple[float, float]  # x and y of the first cell's corner
    resolution_m: float

    def mark(self, points: np.ndarray, cost: int) -> None:
        cells = np.floor((points - self.origin) / self.resolution_m).astype(int)
        columns, rows = cells[((cells >= 0) & (cells < len(self.costs))).all(1)].T
        self.costs[rows, columns] = cost

    def at(self, points: np.ndarray) -> np.ndarray:
        """The costs under points (N, 2). Those outside the grid get its border's."""
        cells = np.floor((points - self.origin) / self.resolution_m).astype(int)
        columns, rows = cells.clip(0, len(self.costs) - 1).T
        return self.costs[rows, columns]

    def lethal_cells(self) -> np.ndarray:
        """Their centres (N, 2)."""
        rows, columns = np.divmod(np.flatnonzero(self.costs == OBSTACLE), self.costs.shape[1])
        return (np.column_stack([columns, rows]) + 0.5) * self.resolution_m + self.origin

    def window(self, points: np.ndarray) -> Window:
        """The rows and columns of a box that holds these points (N, 2), with a cell to spare."""
        cells = (points - self.origin) / self.resolution_m
        left, top = (max(0, int(each) - 1) for each in cells.min(0))
        right, bottom = (min(len(self.costs), max(0, int(each) + 2)) for each in cells.max(0))
        return slice(top, bottom), slice(left, right)

    def offsets(self, window: Window, point: np.ndarray) -> list[np.ndarray]:
        """From a point to the centres of the window's columns, and to those of its rows."""
        return [
            np.arange(part.start, part.stop, dtype=np.float32) * np.float32(self.resolution_m)
            + np.float32(corner + self.resolution_m / 2 - start)
            for part, corner, start in zip(window[::-1], self.origin, point, strict=True)
        ]

    def disc(self, centre: np.ndarray, radius_m: float) -> tuple[Window, np.ndarray]:
        """A window, and which of its cells lie in the disc."""
        window = self.window(np.array([centre - radius_m, centre + radius_m]))
        x, y = self.offsets(window, centre)
        return window, x**2 + y[:, None] ** 2 <= radius_m**2


def unknown_grid(options: CostmapOptions, centre: np.ndarray) -> Grid:
    """Its corner snaps to whole cells, so a still obstacle keeps its cell as the robot moves."""
    resolution = options.resolution_m
    half = math.ceil(options.range_m / resolution) + 1
    x, y = ((round(each / resolution) - half) * resolution for each in centre.tolist())
    return Grid(np.full((2 * half, 2 * half), UNKNOWN, np.int8), (x, y), resolution)


def free_space_grid(
    outlines: Sequence[np.ndarray], blocking: np.ndarray, options: CostmapOptions
) -> Grid:
    """Around the robot: 0 within the outlines, lethal at the points, and unknown elsewhere."""
    half = math.ceil(min(options.range_m, FREE_SPACE_RANGE_M) / FREE_SPACE_CELL_M)
    corner_m = -half * FREE_SPACE_CELL_M
    grid = Grid(np.full((2 * half, 2 * half), UNKNOWN, np.int8), (corner_m,) * 2, FREE_SPACE_CELL_M)
    for outline in outlines:
        cells = np.floor(outline / FREE_SPACE_CELL_M).astype(np.int32) + half
        cv2.fillPoly(grid.costs.view(np.uint8), [cells], [0])
    grid.mark(blocking, OBSTACLE)
    return grid


def highest_costs(grids: Sequence[Grid]) -> Grid:
    """A new grid in the first one's place. A cell is unknown only if it is so in all of them."""
    grid = replace(grids[0], costs=grids[0].costs.copy())
    for other in grids[1:]:
        if (other.costs.shape, other.resolution_m) == (grid.costs.shape, grid.resolution_m):
            here, there = overlap(grid, other.origin)
            np.maximum(grid.costs[here], other.costs[there], out=grid.costs[here])
    return grid


def overlap(grid: Grid, origin: tuple[float, float]) -> list[Window]:
    """The cells that a grid shares with one like it at another origin: its own, and the other's."""
    side = len(grid.costs)
    columns, rows = (
        round((a - b) / grid.resolution_m) for a, b in zip(origin, grid.origin, strict=True)
    )

    def shifted(shift: int) -> slice:
        return slice(min(side, max(0, shift)), max(0, min(side, side + shift)))

    return [(shifted(sign * rows), shifted(sign * columns)) for sign in (1, -1)]
