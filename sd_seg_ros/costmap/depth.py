"""What one frame shows along a projection's rays, with each pixel placed by its depth.

Each ray becomes a column of sight lines, from the picture's lower edge upwards. Going up a column,
a point is ground if the robot could climb to it from all the points before.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.evidence import OUTSIDE, Maps, Samples, smaller_than
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.costmap.ray_scan import RayScan
from sd_seg_ros.costmap.shapes import Shapes

SIGHT_LINES = 240  # at most, in a column
NOISE = 0.008  # of height, for each metre of range
LONGEST_HOLE_M = 1.5
LARGEST_HOLE = math.radians(6)  # across and up. Ground in a larger hole is not assumed to be there
BORDER = 0.2  # of the view, on each side, where stereo and registration leave holes
LEAST_DEPTH_M = 0.5  # nearer ground may be too near for a sensor
EDGE_LINES = 24  # within which an obstacle on the picture's lower edge must be measured
THICKNESS_M = 0.3  # of what counts as one obstacle along a ray
LEVEL_M = 0.025  # ground this near to the fitted plane is level
FLECK_M = 0.3  # the largest false obstacle that level ground overrules, as an upright square
AFLOAT_M = 0.2  # over the ground, from where a speck may be a stereo camera's false match
REFLECTION_M = 0.25  # the largest, as a square on the ground
PLANE_RANGE, LEAST_PLANE_POINTS = 6, 200  # in camera heights; of every fourth ray and line


class DepthSamples(NamedTuple):
    """For each ray and sight line."""

    maps: Samples
    range_m: np.ndarray  # along the ground, with the depth image's markers
    plane: np.ndarray | None  # of the near ground: its slopes along x and y, and its height


class DepthProjection:
    def __init__(self, flat: Projection) -> None:
        self.flat, self.slope = flat, math.tan(math.radians(flat.options.max_slope_deg))
        x, y = flat.directions.T[..., None]
        coarse = np.radians(np.arange(-89, 60))
        seen = coarse[(flat.pixels_of(x, y, np.tan(coarse))[..., 0] >= 0).any(0)]
        lines = min(SIGHT_LINES, flat.intrinsics.size[0])
        angles, spacing = np.linspace(seen[0] - 0.015, seen[-1] + 0.015, lines, retstep=True)
        self._rise = np.tan(angles, dtype=np.float32)
        self._flat_m = flat.height_m / np.maximum(-self._rise, 0.01)  # where each meets flat ground
        self._pixels = flat.pixels_of(x, y, self._rise)
        self._pixels[:, self._flat_m < flat.options.min_range_m] = -1
        self._seen = self._pixels[..., 0] >= 0
        self._highest = lines - 1 - self._seen[:, ::-1].argmax(1)
        axis = flat.camera.rotation[:, 2]
        along_axis = axis[0] * x + axis[1] * y + axis[2] * self._rise
        self._range_per_depth = (1 / along_axis.clip(1e-3)).astype(np.float32)
        self._expects_depth = self._seen & (self._flat_m > LEAST_DEPTH_M * self._range_per_depth)
        # Where flat ground would be in view, within range, and not too near for a sensor.
        self.can_measure = self._expects_depth & (self._flat_m < flat.options.range_m)
        self._solid_angles = flat.turn * np.gradient(self._rise)
        self._outer_rays = abs(flat.rays / len(flat.rays) - 0.5) > 0.5 - BORDER
        hole = [2 * round(LARGEST_HOLE / step / 2) + 1 for step in (flat.turn, spacing)]
        self._largest_hole = np.ones(hole, np.uint8)

    def samples(self, maps: Maps, table: np.ndarray, classes: tuple[str, ...]) -> DepthSamples:
        assert maps.depth is not None
        range_m = sample(maps.depth, self._pixels, 0) * self._range_per_depth
        sampled = maps.at(self._pixels, table, classes)
        return DepthSamples(sampled, range_m, self._fitted_plane(sampled, range_m))

    def heights_m(self, range_m: np.ndarray) -> np.ndarray:
        return np.float32(self.flat.height_m) + range_m * self._rise

    def scan(self, samples: DepthSamples, shapes: Shapes) -> RayScan:
        flat, rays, uncertainty = self.flat, self.flat.rays, samples.maps.uncertainty
        range_m, height_m, measured = self._points(samples.range_m)
        measured &= ~self._reflections(samples, range_m, measured)
        marked = self._marked(samples, shapes, np.where(measured, range_m, self._flat_m), measured)
        labelled_ground = self._seen & ~marked
        labelled_obstacle = marked & (samples.maps.costs == OBSTACLE)
        steep = self._steep(range_m, height_m, measured)
        level = measured & ~steep
        range_m, height_m, placed = self._with_holes_on_the_ground(
            range_m, height_m, measured, level
        )
        holes = labelled_ground & self._large_holes(measured)
        placed &= ~holes
        at_border = holes & self._outer_rays[:, None]
        ground = placed & ~steep & labelled_ground

        # Each sample along a ray takes the first sight line whose ground lies at or beyond it.
        line = _first_reaching(np.where(ground, range_m, 0), flat.ranges)
        drops, drop_m = self._drops(range_m, height_m, level)
        known = measured.argmax(1)
        drops[rays, known] &= ~self._outer_rays  # whose first values are often outliers
        unbroken = ground & ~drops & np.roll(ground | ~self._seen, 1, axis=1)
        free = _take(unbroken, line) & (_take(range_m, line) >= flat.ranges)
        start_m = np.where(placed.any(1), range_m[rays, placed.argmax(1)], np.inf)
        free &= flat.ranges >= start_m[:, None]

        floor_m = np.where(free, _take(height_m, line), 0)
        floor_m = _take(floor_m, _latest(free))
        lift_m = height_m - _take(floor_m, self._samples(range_m))
        obstacles = placed & (steep | labelled_obstacle) & (lift_m <= flat.options.robot_height_m)
        afloat = obstacles & (lift_m > AFLOAT_M)
        obstacles &= ~smaller_than(flat.options.min_obstacle_m, afloat, range_m, self._solid_angles)
        ledges = self._scattered(drops, drop_m)
        contacts = self._scattered(obstacles, range_m) | ledges
        free &= ~contacts
        # Beside the corridor, ground that runs out of the depth image just ends there.
        end_m = np.where(ground[rays, self._highest], range_m[rays, self._highest], np.inf)
        in_view = (flat.ranges <= end_m[:, None]) & ~at_border.any(1, keepdims=True)
        in_view.put(flat.corridor, True)
        blocked = contacts | (~free & flat.seen & in_view & (flat.ranges >= start_m[:, None]))
        if uncertainty is not None:
            uncertainty = _take(uncertainty, line)

        first, lowest = blocked.argmax(1), self._seen.argmax(1)
        second = (first + 1).clip(max=len(flat.ranges) - 1)
        nearest_m = np.where(blocked[rays, first], flat.ranges[first], np.inf)
        nearest = obstacles & (abs(range_m - nearest_m[:, None]) < THICKNESS_M)
        too_near = self._too_near(samples.range_m)
        ledge_below = drops[rays, known]  # the picture begins beyond it
        at_edge = (self._seen.any(1) & ~(ground | at_border)[rays, lowest]) | ledge_below | too_near
        is_measured = (measured & ~ground)[rays, known] & (known - lowest <= EDGE_LINES)
        costs = samples.maps.costs_of(labelled_ground, flat.options.doubt_cost)
        named = nearest & labelled_obstacle
        return RayScan(
            flat.slack_m(flat.ranges),
            np.where(free, _take(costs, line), np.int8(UNKNOWN)),
            uncertainty,
            contacts,
            blocked,
            nearest_m,
            solid=contacts[rays, first] | contacts[rays, second] | too_near,
            labels=np.where(named.any(1), samples.maps.labels[rays, named.argmax(1)], OUTSIDE),
            overhang_m=np.zeros(len(rays)),
            drop=ledges[rays, first] | ledges[rays, second],
            shadow_m=np.maximum(np.where(nearest, self._flat_m, 0).max(1), flat.ranges[first]),
            lift_m=np.where(nearest.any(1), lift_m[rays, nearest.argmax(1)], 0),
            arched=np.zeros_like(at_edge),
            at_edge=at_edge,
            unplaced=(at_edge & ~is_measured) | ledge_below | too_near,
            beside=np.zeros_like(at_edge),
            too_near=too_near,
        )

    def _fitted_plane(self, maps: Samples, range_m: np.ndarray) -> np.ndarray | None:
        """By least squares, without the points that fit worst."""
        range_m, rise = range_m[::4, ::4], self._rise[::4]
        near = (range_m > 0) & (range_m < PLANE_RANGE * self.flat.height_m)
        rays, lines = np.nonzero(near & maps.labelled_ground[::4, ::4])
        if len(rays) < LEAST_PLANE_POINTS:
            return None
        range_m = range_m[rays, lines]
        terms = np.column_stack([self.flat.directions[4 * rays] * range_m[:, None], 1 + 0 * rays])
        height_m, errors_m = self.flat.height_m + range_m * rise[lines], np.zeros(len(rays))
        for _ in range(3):
            kept = errors_m <= 2 * np.median(errors_m)
            plane = np.linalg.lstsq(terms[kept], height_m[kept], rcond=None)[0]
            errors_m = abs(terms @ plane - height_m)
        return plane if np.median(errors_m) < LEVEL_M else None

    def _over_m(self, plane: np.ndarray, range_m: np.ndarray) -> np.ndarray:
        slopes = (self.flat.directions @ plane[:2]).astype(np.float32)
        return self.heights_m(range_m) - slopes[:, None] * range_m - np.float32(plane[2])

    def _reflections(
        self, samples: DepthSamples, range_m: np.ndarray, measured: np.ndarray
    ) -> np.ndarray:
        """A lamp in a shiny floor is measured far below it, in a small patch that looks free."""
        if samples.plane is None:
            return np.zeros_like(measured)
        options = self.flat.options
        sunk = measured & (self._over_m(samples.plane, range_m) < -2 * LEVEL_M)
        on_the_ground = self._solid_angles * self._flat_m / self.flat.height_m
        small = smaller_than(REFLECTION_M, sunk, self._flat_m, on_the_ground)
        return small & (samples.maps.risk <= 1 - options.min_free)

    def _marked(
        self, samples: DepthSamples, shapes: Shapes, range_m: np.ndarray, measured: np.ndarray
    ) -> np.ndarray:
        """What the network does not take for free, unless depth shows that nothing stands there."""
        maps, options = samples.maps, self.flat.options
        marked = maps.risk > 1 - options.min_free
        if samples.plane is not None:
            level = marked & measured & (abs(self._over_m(samples.plane, range_m)) < LEVEL_M)
            flecks = level & (shapes.upright[maps.labels] | (maps.labels == OUTSIDE))
            marked &= ~smaller_than(FLECK_M, flecks, range_m, self._solid_angles)
            marked &= ~(level & maps.labelled_ground)
        return marked & ~smaller_than(options.min_obstacle_m, marked, range_m, self._solid_angles)

    def _points(self, range_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Range, height and whether they were measured. A median takes out noise and specks."""
        valid = np.isfinite(range_m) & (range_m > 0)
        range_m = np.where(valid, range_m, np.float32(np.inf))
        # Holes take their nearest neighbour's range, so that they cannot pull the median away.
        filled = np.where(valid, range_m, cv2.erode(range_m, np.ones((5, 1), np.uint8)))
        filled = np.where(self._seen, filled, cv2.erode(filled, np.ones((5, 5), np.uint8)))
        range_m = cv2.medianBlur(np.minimum(filled, np.float32(1e6)), 5)
        measured = self._seen & (range_m < 1e3) & (filled < 1e3)
        return range_m, self.heights_m(range_m), measured

    def _too_near(self, range_m: np.ndarray) -> np.ndarray:
        """The rays on which the sensor says -inf (REP 117), in more than a speck."""
        marked = ((range_m == -np.inf) & self._expects_depth).view(np.uint8)
        return cv2.erode(marked, np.ones((5, 5), np.uint8), borderValue=0).max(1) > 0

    def _large_holes(self, measured: np.ndarray) -> np.ndarray:
        """They may be a cliff, water, glass, or simply the end of the sensor's range."""
        holes = (~measured & self._expects_depth).view(np.uint8)
        return cv2.morphologyEx(holes, cv2.MORPH_OPEN, self._largest_hole, borderValue=0).view(bool)

    def _steep(self, range_m: np.ndarray, height_m: np.ndarray, measured: np.ndarray) -> np.ndarray:
        options, slope = self.flat.options, self.slope
        excess = np.where(measured, height_m - slope * range_m, np.inf)
        # The climb begins under the robot, and may take half of the way that is not seen.
        begin = -slope * range_m[self.flat.rays, measured.argmax(1), None] / 2
        lowest = np.minimum(np.minimum.accumulate(excess, 1), begin)
        return measured & (excess > lowest + options.max_step_m + NOISE * range_m)

    def _with_holes_on_the_ground(
        self, range_m: np.ndarray, height_m: np.ndarray, measured: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where depth is missing, the ground is assumed to stay at its last measured height."""
        before = _latest(measured)
        floor_m = np.where(_take(measured, before), _take(height_m, before), 0)
        on_ground = _take(level | ~measured, before) & (self._rise < -0.01)
        flat_m = self._flat_m * (1 - floor_m / self.flat.height_m)
        placed = measured | (self._seen & on_ground & (flat_m > 0))
        return np.where(measured, range_m, flat_m), np.where(measured, height_m, floor_m), placed

    def _drops(
        self, range_m: np.ndarray, height_m: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sight lines that land beyond an edge, and the range of the last ground before it."""
        options = self.flat.options
        before = np.roll(_latest(level), 1, axis=1)
        before[:, 0] = 0
        has_before = _take(level, before) & (before < np.arange(level.shape[1]))
        edge_m = np.where(has_before, _take(range_m, before), self._flat_m)
        fall_m = np.where(has_before, _take(height_m, before), 0) - height_m
        # The ground may have sloped down where it was not measured, as in a hole or out of view.
        hole_m = (np.roll(range_m, 1, axis=1) - edge_m).clip(0, LONGEST_HOLE_M)
        spacing_m = edge_m**2 * np.gradient(self._rise) / self.flat.height_m
        unseen_m = np.where(has_before, hole_m + spacing_m, edge_m)
        allowed_m = options.max_step_m + NOISE * range_m + self.slope * unseen_m
        return level & (fall_m > allowed_m), edge_m

    def _samples(self, range_m: np.ndarray) -> np.ndarray:
        flat = self.flat
        return (range_m / flat.step_m).clip(0, len(flat.ranges) - 1).astype(int)

    def _scattered(self, chosen: np.ndarray, range_m: np.ndarray) -> np.ndarray:
        flat = self.flat
        chosen = chosen & (range_m < flat.options.range_m)
        hit = np.zeros_like(flat.seen)
        hit[np.nonzero(chosen)[0], self._samples(range_m[chosen])] = True
        return hit


def _take(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Along each row. This is twice as fast as `np.take_along_axis`."""
    return values.take(places + np.arange(0, values.size, values.shape[1])[:, None])


def _latest(chosen: np.ndarray) -> np.ndarray:
    """In each row, the last chosen place so far; 0 until there is one."""
    return np.maximum.accumulate(chosen * np.arange(chosen.shape[1], dtype=np.int16), 1)


def _first_reaching(values: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """In each row and for each goal, the first place with at least that value, or else the last."""
    rows = np.maximum.accumulate(values, 1)
    return np.array([row.searchsorted(goals) for row in rows]).clip(max=values.shape[1] - 1)
