"""The cost of free ground, averaged over the frames that saw it."""

from __future__ import annotations

import math

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.costs import UNKNOWN, in_doubt
from sd_seg_ros.costmap.grid import Grid, Window, overlap, unknown_grid
from sd_seg_ros.costmap.obstacle_memory import DOUBT_WEIGHT
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.costmap.ray_scan import RayScan

FADE_S = 1.0  # after which a frame counts for 1/e of its weight
HALF_WEIGHT_M = 4.0  # ground this far away counts half


class GroundLayer:
    """For one camera. It has a grid's cells, and moves with the robot."""

    def __init__(self) -> None:
        self._origin = 0.0, 0.0
        self._layers = np.zeros((3, 0, 0), np.float32)  # mean cost, weight, seconds left

    def step(
        self,
        projection: Projection,
        scan: RayScan,
        frame_in_doubt: bool,
        robot: Pose | None,
        elapsed_s: float | None,
    ) -> Grid:
        """A grid without obstacles. Without `elapsed_s`, the frame is drawn but not remembered."""
        options, pose = projection.options, robot or IDENTITY
        grid = unknown_grid(options, pose.outward(projection.foot))
        least_cost = options.doubt_cost if frame_in_doubt or scan.uncertainty is None else 0
        window, where = projection.cells(grid, pose)
        classes = sample(scan.costs.view(np.uint8), where, UNKNOWN % 256).view(np.int8)
        free, costs, doubt = classes != UNKNOWN, classes.astype(np.float32), np.float32(0)
        if scan.uncertainty is not None:
            scaled = sample(scan.uncertainty, where, 0) / np.float32(options.full_uncertainty)
            doubt = np.minimum(scaled, 1)
            costs += doubt * (in_doubt(costs, options.doubt_cost) - costs)

        if elapsed_s is None:
            np.copyto(grid.costs[window], _rounded(costs, least_cost), where=free)
        else:
            ranges = cv2.extractChannel(where, 0) * np.float32(projection.step_m / HALF_WEIGHT_M)
            trust = DOUBT_WEIGHT if frame_in_doubt else 1 - np.float32(1 - DOUBT_WEIGHT) * doubt
            weights = trust / (1 + ranges**2) * free
            weights -= sample((scan.blocked & (scan.costs == UNKNOWN)).view(np.uint8), where, 0)
            under = grid.disc(pose.position[:2], options.robot_width_m / 2 + options.resolution_m)
            self._advance(grid, elapsed_s)
            self._add(window, costs, weights, options.memory_s)
            self._stand_on(*under, options.memory_s)
            np.copyto(grid.costs, _rounded(self._layers[0], least_cost), where=self._layers[2] > 0)

        if options.blind_cost != UNKNOWN:
            radius_m = max(projection.blind_m, options.robot_width_m) + 2 * options.resolution_m
            window, near = grid.disc(pose.position[:2], radius_m)
            unseen = near & (grid.costs[window] == UNKNOWN)
            grid.costs[window][unseen] = max(options.blind_cost, least_cost)
        return grid

    def _advance(self, grid: Grid, elapsed_s: float) -> None:
        if self._layers.shape[1:] != grid.costs.shape:
            self._layers = np.zeros((3, *grid.costs.shape), np.float32)
        elif grid.origin != self._origin:
            old, self._layers = self._layers, np.zeros_like(self._layers)
            here, there = overlap(grid, self._origin)
            self._layers[:, here[0], here[1]] = old[:, there[0], there[1]]
        self._origin = grid.origin
        self._layers[1] *= np.float32(math.exp(-elapsed_s / FADE_S))
        self._layers[2] -= np.float32(elapsed_s)

    def _add(self, window: Window, costs: np.ndarray, weights: np.ndarray, keep_s: float) -> None:
        """A weight of 0 leaves a cell alone. A negative one erases it: it is no longer free."""
        mean, weight, left_s = (layer[window] for layer in self._layers)
        weight *= (left_s > 0) & (weights >= 0)
        added = np.maximum(weights, 0)
        weight += added
        mean += (costs - mean) * added / np.maximum(weight, np.float32(1e-9))
        np.putmask(left_s, weights != 0, np.sign(weights) * np.float32(keep_s))

    def _stand_on(self, window: Window, cells: np.ndarray, keep_s: float) -> None:
        """What bears the robot is ground, seen or not."""
        mean, _, left_s = (layer[window] for layer in self._layers)
        mean[cells & (left_s <= 0)] = 0
        left_s[cells] = keep_s


def _rounded(costs: np.ndarray, least_cost: int) -> np.ndarray:
    return (in_doubt(costs, least_cost) + np.float32(0.5)).astype(np.int8)
