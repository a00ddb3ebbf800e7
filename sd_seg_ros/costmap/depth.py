"""What one frame shows along a projection's rays, with each pixel placed by its depth.

Each ray becomes a column of sight lines, from the picture's lower edge upwards. Going up a column,
a point is ground if the robot could climb to it from all the points before.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.costmap.ray_scan import Maps, RayScan, block_spots

SIGHT_LINES = 240  # at most, in a column
NOISE = 0.008  # of height, for each metre of range
LONGEST_HOLE_M = 1.5
EDGE_LINES = 24  # within which a thing on the picture's lower edge must be measured
THICKNESS_M = 0.3  # of what counts as one thing along a ray


class DepthProjection:
    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self._slope = math.tan(math.radians(projection.options.max_slope_deg))
        x, y = projection.directions.T[..., None]
        coarse = np.radians(np.arange(-89, 60))
        seen = coarse[(projection.pixels_of(x, y, np.tan(coarse))[..., 0] >= 0).any(0)]
        lines = min(SIGHT_LINES, projection.intrinsics.size[0])
        self._rise = np.tan(np.linspace(seen[0] - 0.015, seen[-1] + 0.015, lines), dtype=np.float32)
        self._flat_m = projection.height_m / np.maximum(
            -self._rise, 0.01
        )  # where each meets flat ground
        self._pixels = projection.pixels_of(x, y, self._rise)
        self._pixels[:, self._flat_m < projection.options.min_range_m] = -1
        self._seen = self._pixels[..., 0] >= 0
        axis = projection.camera.rotation[:, 2]
        along_axis = axis[0] * x + axis[1] * y + axis[2] * self._rise
        self._range_per_depth = (1 / along_axis.clip(1e-3)).astype(np.float32)

    def scan(self, maps: Maps, table: np.ndarray) -> RayScan:
        assert maps.depth is not None
        projection, rays = self.projection, self.projection.rays
        costs, uncertainty = maps.at(self._pixels, table)
        range_m, height_m, measured = self._points(maps.depth)
        steep = self._steep(range_m, height_m, measured)
        level = measured & ~steep
        range_m, height_m, placed = self._with_holes_on_the_ground(
            range_m, height_m, measured, level
        )
        ground = placed & ~steep & (costs != OBSTACLE) & (costs != UNKNOWN)

        # Each sample along a ray takes the first sight line whose ground lies at or beyond it.
        line = _first_reaching(np.where(ground, range_m, 0), projection.ranges)
        drops, drop_m = self._drops(range_m, height_m, level)
        unbroken = ground & ~drops & np.roll(ground | ~self._seen, 1, axis=1)
        free = _take(unbroken, line) & (_take(range_m, line) >= projection.ranges)
        start_m = np.where(placed.any(1), range_m[rays, placed.argmax(1)], np.inf)
        free &= projection.ranges >= start_m[:, None]

        floor_m = np.where(free, _take(height_m, line), 0)
        floor_m = _take(floor_m, _latest(free))
        lift_m = height_m - _take(floor_m, self._samples(range_m))
        things = (
            placed & (steep | (costs == OBSTACLE)) & (lift_m <= projection.options.robot_height_m)
        )
        contacts = self._scattered(things, range_m) | self._scattered(drops, drop_m)
        free &= ~contacts
        blocked = contacts | (~free & projection.seen & (projection.ranges >= start_m[:, None]))
        if uncertainty is not None:
            uncertainty = _take(uncertainty, line)
        block_spots(blocked, uncertainty, projection)

        first, lowest = blocked.argmax(1), self._seen.argmax(1)
        nearest_m = np.where(blocked[rays, first], projection.ranges[first], np.inf)
        nearest = things & (abs(range_m - nearest_m[:, None]) < THICKNESS_M)
        at_edge, known = self._seen.any(1) & ~ground[rays, lowest], measured.argmax(1)
        is_measured = (measured & ~ground)[rays, known] & (known - lowest <= EDGE_LINES)
        return RayScan(
            np.where(free, _take(costs, line), np.int8(UNKNOWN)),
            uncertainty,
            contacts,
            blocked,
            nearest_m,
            solid=contacts[rays, first]
            | contacts[rays, (first + 1).clip(max=len(projection.ranges) - 1)],
            shadow_m=np.maximum(
                np.where(nearest, self._flat_m, 0).max(1), projection.ranges[first]
            ),
            lift_m=np.where(nearest.any(1), lift_m[rays, nearest.argmax(1)], 0),
            arched=np.zeros_like(at_edge),
            at_edge=at_edge,
            unplaced=at_edge & ~is_measured,  # it may be too near for the sensor
        )

    def _points(self, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Range, height and whether they were measured. A median takes out noise and specks."""
        range_m = sample(depth, self._pixels, 0) * self._range_per_depth
        valid = np.isfinite(range_m) & (range_m > 0)
        range_m[~valid] = np.inf
        # Holes take their nearest neighbour's range, so that they cannot pull the median away.
        filled = np.where(valid, range_m, cv2.erode(range_m, np.ones((5, 1), np.uint8)))
        filled = np.where(self._seen, filled, cv2.erode(filled, np.ones((5, 5), np.uint8)))
        range_m = cv2.medianBlur(np.minimum(filled, np.float32(1e6)), 5)
        measured = self._seen & (range_m < 1e3) & (filled < 1e3)
        return range_m, np.float32(self.projection.height_m) + range_m * self._rise, measured

    def _steep(self, range_m: np.ndarray, height_m: np.ndarray, measured: np.ndarray) -> np.ndarray:
        options, slope = self.projection.options, self._slope
        excess = np.where(measured, height_m - slope * range_m, np.inf)
        # The climb begins under the robot, and may take half of the way that is not seen.
        begin = -slope * range_m[self.projection.rays, measured.argmax(1), None] / 2
        lowest = np.minimum(np.minimum.accumulate(excess, 1), begin)
        return measured & (excess > lowest + options.max_step_m + NOISE * range_m)

    def _with_holes_on_the_ground(
        self, range_m: np.ndarray, height_m: np.ndarray, measured: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Through a hole the ground goes on flat, as it would without depth."""
        before = _latest(measured)
        floor_m = np.where(_take(measured, before), _take(height_m, before), 0)
        on_ground = _take(level | ~measured, before) & (self._rise < -0.01)
        flat_m = self._flat_m * (1 - floor_m / self.projection.height_m)
        placed = measured | (self._seen & on_ground & (flat_m > 0))
        return np.where(measured, range_m, flat_m), np.where(measured, height_m, floor_m), placed

    def _drops(
        self, range_m: np.ndarray, height_m: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sight lines that land beyond an edge, and the range of the last ground before it."""
        options = self.projection.options
        before = np.roll(_latest(level), 1, axis=1)
        before[:, 0] = 0
        has_before = _take(level, before) & (before < np.arange(level.shape[1]))
        edge_m = np.where(has_before, _take(range_m, before), self._flat_m)
        fall_m = np.where(has_before, _take(height_m, before), 0) - height_m
        # The ground may have sloped down where it was not measured, as in a hole or out of view.
        hole_m = (np.roll(range_m, 1, axis=1) - edge_m).clip(0, LONGEST_HOLE_M)
        spacing_m = edge_m**2 * np.gradient(self._rise) / self.projection.height_m
        unseen_m = np.where(has_before, hole_m + spacing_m, edge_m)
        allowed_m = options.max_step_m + NOISE * range_m + self._slope * unseen_m
        return level & (fall_m > allowed_m), edge_m

    def _samples(self, range_m: np.ndarray) -> np.ndarray:
        projection = self.projection
        return (range_m / projection.step_m).clip(0, len(projection.ranges) - 1).astype(int)

    def _scattered(self, chosen: np.ndarray, range_m: np.ndarray) -> np.ndarray:
        projection = self.projection
        chosen = chosen & (range_m < projection.options.range_m)
        hit = np.zeros_like(projection.seen)
        hit[np.nonzero(chosen)[0], self._samples(range_m[chosen])] = True
        return hit


def _take(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, places, 1)


def _latest(chosen: np.ndarray) -> np.ndarray:
    """In each row, the last chosen place so far; 0 until there is one."""
    return np.maximum.accumulate(chosen * np.arange(chosen.shape[1]), 1)


def _first_reaching(values: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """In each row and for each goal, the first place with at least that value, or else the last."""
    rows = np.maximum.accumulate(values, 1)
    return np.array([row.searchsorted(goals) for row in rows]).clip(max=values.shape[1] - 1)
