"""The cost of free ground, averaged over the frames that saw it."""

from __future__ import annotations

import math

import numpy as np

from sd_seg_ros.costmap.costs import UNKNOWN
from sd_seg_ros.costmap.grid import Grid, overlap

FADE_S = 1.0  # after which a frame counts for 1/e of its weight


class GroundMemory:
    """It has a grid's cells, and moves with it."""

    def __init__(self, grid: Grid) -> None:
        self._origin = grid.origin
        self._layers = np.zeros((3, *grid.costs.shape), np.float32)  # cost, weight, seconds left

    def advance(self, grid: Grid, elapsed_s: float) -> None:
        if grid.origin != self._origin:
            old, self._layers = self._layers, np.zeros_like(self._layers)
            here, there = overlap(grid, self._origin)
            self._layers[:, here[0], here[1]] = old[:, there[0], there[1]]
        self._origin = grid.origin
        self._layers[1] *= np.float32(math.exp(-elapsed_s / FADE_S))
        self._layers[2] -= np.float32(elapsed_s)

    def add(
        self, window: tuple[slice, slice], costs: np.ndarray, weights: np.ndarray, keep_s: float
    ) -> None:
        """A weight of 0 leaves a cell alone. A negative one erases it: it is no longer free."""
        mean, weight, left_s = (layer[window] for layer in self._layers)
        weight *= (left_s > 0) & (weights >= 0)
        added = np.maximum(weights, 0)
        weight += added
        mean += (costs - mean) * added / np.maximum(weight, np.float32(1e-9))
        np.putmask(left_s, weights != 0, np.sign(weights) * np.float32(keep_s))

    def stand_on(self, window: tuple[slice, slice], cells: np.ndarray, keep_s: float) -> None:
        """What bears the robot is ground, seen or not."""
        mean, _, left_s = (layer[window] for layer in self._layers)
        mean[cells & (left_s <= 0)] = 0
        left_s[cells] = keep_s

    def draw(self, grid: Grid, least_cost: int) -> None:
        costs = (self._layers[0] + np.float32(0.5)).astype(np.int8)
        np.maximum(costs, least_cost, out=grid.costs)
        np.putmask(grid.costs, self._layers[2] <= 0, UNKNOWN)
