"""Where obstacles stand, kept for when they leave the picture.

A point gains evidence while it is seen, and loses it while its ground is seen to be free. So an
obstacle that a few frames miss is still there, and a person who has walked off is soon gone. Time
alone erases nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import UNKNOWN
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.projection import ARCH_STRETCH, Projection
from sd_seg_ros.costmap.ray_scan import ARCH_WIDTH_M, RayScan

MOST_EVIDENCE_S = 0.5
SURE_S = 0.25  # a point with less evidence may be a fleck, and fades even out of view
LONGEST_FRAME_S = 0.25  # that one frame may count for
DOUBT_WEIGHT = 0.1  # of a frame that is in doubt
SAME_OBSTACLE_M = 0.25
OVERHANG_M = 0.2
BACKDROP_M = 0.6  # what stands this near behind a low obstacle may have made it look tall
SPACING_M = 0.04  # between the points that are kept
GRAZING_RAYS = 8
MOST_POINTS = 10_000

# A point's columns. X and Y are where it is seen, and FRONT is how far it may reach out from there.
# STRETCH is the range of its shadow's end over its own: the taller, the larger.
# ARCHED is how far a point of an arch is from a leg at most, and 0 for any other.
X, Y, FRONT_X, FRONT_Y, SOLID, SLACK, LIFT, STRETCH, ARCHED, EVIDENCE, CAMERA = COLUMNS = range(11)
FRONT = np.s_[:, FRONT_X : FRONT_Y + 1]


class Jump(NamedTuple):
    """Odometry has changed more than the robot is likely to have moved."""

    candidates: Sequence[Pose]  # where the robot may really be, in the frame before the jump
    reported: Pose


class ObstacleMemory:
    def __init__(self) -> None:
        self.points = np.zeros((0, len(COLUMNS)))  # in the odometry frame

    def around(self, robot: Pose) -> np.ndarray:
        """The points in the robot's frame."""
        points = self.points.copy()
        points[:, :2], points[FRONT] = robot.inward(points[:, :2]), robot.inward(points[FRONT])
        return points

    def follow_jump(self, jump: Jump, options: CostmapOptions) -> None:
        """Either the robot has moved or the frame has, so points are kept in both places."""
        copies = np.vstack([self.around(robot) for robot in jump.candidates])
        self._store(np.vstack([self.around(jump.reported), copies]), jump.reported, options)

    def update(
        self,
        projection: Projection,
        camera: int,
        scan: RayScan,
        robot: Pose,
        elapsed_s: float,
        in_doubt: bool,
    ) -> np.ndarray:
        """Returns the points that this frame does not show, in the robot's frame."""
        old, frame_s = self.around(robot), min(elapsed_s, LONGEST_FRAME_S)
        bearing, range_m = projection.polar(old[:, :2])
        ray = bearing.clip(0, len(projection.rays) - 1)
        in_fan, below_picture = ray == bearing, range_m < projection.edge_m[ray]
        placed_m = np.where(scan.unplaced, np.inf, scan.nearest_m)

        # What lies below the picture, or is surer than this frame, is not moved away by it.
        surer = in_doubt & (old[:, EVIDENCE] >= SURE_S)
        farther_m, near_m = placed_m[ray] - range_m, SAME_OBSTACLE_M + old[:, SLACK]
        seen_again = in_fan & (abs(farther_m) < near_m) & (scan.arched[ray] | (old[:, ARCHED] == 0))
        seen_again &= ~(below_picture | surer) | (farther_m < projection.step_m)
        evidence_s = np.zeros(len(projection.rays))
        np.maximum.at(evidence_s, ray[seen_again], old[seen_again, EVIDENCE])

        # A point seen from afar may be much nearer, but not on ground that is now seen to be free.
        free_m = np.minimum(scan.nearest_m[ray], range_m)
        slack_m = range_m - free_m + np.interp(free_m, projection.ranges, scan.slack_m)
        in_view = in_fan & ~below_picture & ~surer
        old[in_view, SLACK] = np.minimum(old[:, SLACK], slack_m)[in_view]

        gone = in_fan & _seen_to_be_gone(projection, scan, old, ray, range_m)
        confirmed = in_fan & below_picture & scan.at_edge[ray] & ~gone
        fleck = (old[:, EVIDENCE] < SURE_S) & (old[:, CAMERA] == camera) & ~confirmed
        old[:, EVIDENCE] -= frame_s * (gone | fleck) * np.where(surer, DOUBT_WEIGHT, 1)
        old[:, EVIDENCE] += frame_s * (confirmed & (old[:, EVIDENCE] < MOST_EVIDENCE_S))
        old = old[~seen_again & (old[:, EVIDENCE] > 1e-6)]

        rays = np.flatnonzero(placed_m < np.inf)
        new = np.zeros((len(rays), len(COLUMNS)))
        new[:, :2] = projection.points(rays, placed_m[rays])
        new[FRONT], new[:, SOLID] = scan.fronts(projection, rays), scan.solid[rays]
        new[:, SLACK] = np.interp(placed_m[rays], projection.ranges, scan.slack_m)
        new[:, STRETCH] = _stretch(scan)[rays]
        new[:, LIFT], new[:, CAMERA], arched = scan.lift_m[rays], camera, scan.arched[rays]
        new[arched, ARCHED] = _to_nearest_m(new[arched], new[~arched]) + SAME_OBSTACLE_M
        inherited_s = _greatest_of_each_obstacle(scan, evidence_s)[rays]
        new[:, EVIDENCE] = np.minimum(inherited_s + frame_s, MOST_EVIDENCE_S)
        old = old[_is_upheld(old, np.vstack([old, new]))]
        self._store(np.vstack([old, new]), robot, projection.options)
        return old

    def _store(self, points: np.ndarray, robot: Pose, options: CostmapOptions) -> None:
        """From the robot's frame. What lies far beyond the grid is seen again on the way to it."""
        points = points[np.hypot(points[:, X], points[:, Y]) < 2 * options.range_m]
        points[:, :2], points[FRONT] = robot.outward(points[:, :2]), robot.outward(points[FRONT])
        points = points[np.argsort(-points[:, EVIDENCE], kind="stable")]
        column, row = np.floor(points[:, :2] / SPACING_M).astype(np.int64).T
        points = points[np.unique((column << 32) + row, return_index=True)[1]]  # one to a square
        if len(points) > MOST_POINTS:
            distances = np.linalg.norm(robot.inward(points[:, :2]), axis=1)
            points = points[distances.argpartition(MOST_POINTS)[:MOST_POINTS]]
        self.points = points


def outline_of(points: np.ndarray) -> np.ndarray:
    """Where remembered points are (N, 2), and where those that overhang may reach."""
    overhanging = (points[:, :2] != points[FRONT]).any(1)
    return np.vstack([points[:, :2], points[FRONT][overhanging]])


def _is_upheld(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An arch goes with its legs. Before a wall, its own ground cannot show that it has gone."""
    upheld = points[:, ARCHED] == 0
    arches, legs = points[~upheld], known[known[:, ARCHED] == 0]
    upheld[~upheld] = _to_nearest_m(arches, legs) <= arches[:, ARCHED]
    return upheld


def _to_nearest_m(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    here, there = (each[:, X] + 1j * each[:, Y] for each in (points, others))
    return abs(here[:, None] - there).min(1, initial=2 * ARCH_WIDTH_M)


def _stretch(scan: RayScan) -> np.ndarray:
    """For each ray. One that only grazes an obstacle takes its neighbours' value."""
    near_m = scan.nearest_m.clip(max=1e6)
    ranges, stretches = (
        sliding_window_view(np.pad(values, GRAZING_RAYS, "edge"), 2 * GRAZING_RAYS + 1)
        for values in (near_m, scan.shadow_m / near_m)
    )
    greatest = np.where(abs(ranges - near_m[:, None]) < SAME_OBSTACLE_M, stretches, 0).max(1)
    return np.where(scan.drop, 1, greatest)


def _greatest_of_each_obstacle(scan: RayScan, values: np.ndarray) -> np.ndarray:
    """For each ray. Neighbouring rays that end at about the same range meet the same obstacle."""
    begins = abs(np.diff(scan.nearest_m.clip(max=1e6), prepend=-1e6)) > SAME_OBSTACLE_M
    return np.maximum.reduceat(values, np.flatnonzero(begins))[begins.cumsum() - 1]


def _seen_to_be_gone(
    projection: Projection, scan: RayScan, points: np.ndarray, ray: np.ndarray, range_m: np.ndarray
) -> np.ndarray:
    """A point's ground is free, or it is so tall that it would reach up into the picture."""
    sample = (range_m / projection.step_m).astype(int).clip(max=len(projection.ranges) - 1)
    free = (scan.costs[ray, sample] != UNKNOWN) & ~scan.blocked[ray, sample]
    free &= range_m < projection.options.range_m
    edge_m = projection.edge_m[ray]
    tall = (range_m < edge_m) & (range_m * points[:, STRETCH] > 1.3 * edge_m)
    tall &= scan.nearest_m[ray] > edge_m + BACKDROP_M
    at_edge_before = np.append(0, scan.at_edge.cumsum())
    start, stop = _rays_near(projection, ray, range_m)
    gone = free | (tall & (at_edge_before[start] == at_edge_before[stop]))
    if (lifted := points[:, LIFT] > OVERHANG_M).any():  # it can leave by the picture's top
        x, y = (points[lifted, :2] - projection.foot).T
        top_m = points[lifted, LIFT] + OVERHANG_M / 2 - projection.height_m
        gone[lifted] &= projection.pixels_of(x, y, top_m)[:, 0] >= 0
    # An arch's legs leave the picture first, and its middle then looks farther than it is.
    past_the_arch = scan.nearest_m[ray] > ARCH_STRETCH * range_m + BACKDROP_M
    return gone & ((points[:, ARCHED] == 0) | past_the_arch)


def _rays_near(projection: Projection, ray: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """The start and stop of the rays that pass near each point."""
    spread = (np.arctan2(SAME_OBSTACLE_M, range_m) / projection.turn).astype(int)
    return np.clip([ray - spread, ray + spread + 1], 0, len(projection.rays))


def rays_explained(projection: Projection, points: np.ndarray) -> np.ndarray:
    """The rays that pass a point before they reach the picture's lower edge."""
    ray, range_m = projection.polar(points[:, :2])
    near = range_m <= projection.edge_m.take(ray, mode="clip") + SAME_OBSTACLE_M
    start, stop = _rays_near(projection, ray[near], range_m[near])
    size = len(projection.rays) + 1
    passing = np.bincount(start, minlength=size) - np.bincount(stop, minlength=size)
    return passing.cumsum()[:-1] > 0
