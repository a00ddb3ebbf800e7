"""Where things stand, kept for when they slip out of the picture.

A point gains evidence while it is seen, and loses it while it should be seen and is not. So a thing
that a few frames miss is still there, and one that has walked off is soon gone.
"""

from __future__ import annotations

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.projection import Projection
from sd_seg_ros.costmap.ray_scan import ARCH_STRETCH, RayScan

MOST_EVIDENCE_S = 0.5
SURE_S = 0.25  # with less evidence, a point fades even out of view
LONGEST_FRAME_S = 0.25  # that one frame may count for
SAME_THING_M = 0.25
OVERHANG_M = 0.2
BACKDROP_M = 0.6  # what stands so near behind a low thing may have made it look tall
SPACING_M = 0.04  # between the points that are kept

# A point's columns. STRETCH is the range of its shadow's end over its own: the taller, the larger.
X, Y, SOLID, SLACK, LIFT, STRETCH, ARCHED, EVIDENCE, AGE = COLUMNS = range(9)


class ObstacleMemory:
    def __init__(self) -> None:
        self._points = np.zeros((0, len(COLUMNS)))  # in the odometry frame

    def update(
        self, projection: Projection, scan: RayScan, robot: Pose, elapsed_s: float
    ) -> np.ndarray:
        """The points that this frame does not show, in the robot's frame."""
        old, frame_s = self._points.copy(), min(elapsed_s, LONGEST_FRAME_S)
        old[:, :2] = robot.inward(old[:, :2])
        ray, range_m = projection.polar(old[:, :2])
        own = ray.clip(0, len(projection.rays) - 1)
        placed_m = np.where(scan.unplaced, np.inf, scan.nearest_m)
        things = _Things(scan)

        seen_again = abs(placed_m[own] - range_m) < SAME_THING_M + old[:, SLACK]
        seen_again &= (ray == own) & (scan.arched[own] >= old[:, ARCHED])
        evidence_s = np.zeros(len(projection.rays))
        np.maximum.at(evidence_s, own[seen_again], old[seen_again, EVIDENCE])
        shadow_m = things.greatest(scan.shadow_m)
        below = (ray == own) & (range_m < projection.edge_m[own]) & scan.at_edge[own]
        old[below, STRETCH] = shadow_m[own[below]] / range_m[below].clip(0.01)

        missed = (ray == own) & _should_be_seen(projection, scan, old, own, range_m)
        # An arch's legs leave the picture first, and its middle then looks farther than it is.
        missed &= (old[:, ARCHED] == 0) | (
            scan.nearest_m[own] > ARCH_STRETCH * range_m + BACKDROP_M
        )
        borne_out = below & ~missed
        old[:, EVIDENCE] -= frame_s * (missed | ((old[:, EVIDENCE] < SURE_S) & ~borne_out))
        old[:, EVIDENCE] += frame_s * (borne_out & (old[:, EVIDENCE] < MOST_EVIDENCE_S))
        old[:, AGE] = np.where(borne_out, 0, old[:, AGE] + elapsed_s)
        # Time alone does not clear the robot's way: it could wait that long before a low thing.
        remembered = (old[:, AGE] < projection.options.memory_s) | in_blind_strip(projection, old)
        old = old[remembered & ~seen_again & (old[:, EVIDENCE] > 1e-6)]

        rays = np.flatnonzero(placed_m < np.inf)
        new = np.zeros((len(rays), len(COLUMNS)))
        new[:, :2] = projection.points(rays, placed_m[rays])
        new[:, SOLID], new[:, SLACK] = scan.solid[rays], projection.slack_m(placed_m[rays])
        new[:, LIFT], new[:, STRETCH] = scan.lift_m[rays], shadow_m[rays] / placed_m[rays]
        new[:, ARCHED] = scan.arched[rays]
        new[:, EVIDENCE] = np.minimum(things.greatest(evidence_s)[rays] + frame_s, MOST_EVIDENCE_S)
        points = np.vstack([old, new])
        points[:, :2] = robot.outward(points[:, :2])
        self._points = _thinned(points)
        return old


class _Things:
    """Neighbouring rays that end at about the same range meet the same thing."""

    def __init__(self, scan: RayScan) -> None:
        begins = abs(np.diff(scan.nearest_m.clip(max=1e6), prepend=-1e6)) > SAME_THING_M
        self._starts, self._thing = np.flatnonzero(begins), begins.cumsum() - 1

    def greatest(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self._starts)[self._thing]


def _should_be_seen(
    projection: Projection, scan: RayScan, points: np.ndarray, ray: np.ndarray, range_m: np.ndarray
) -> np.ndarray:
    sample = (range_m / projection.step_m).astype(int).clip(max=len(projection.ranges) - 1)
    in_view = projection.seen[ray, sample] & ~scan.unplaced[ray]
    edge_m = projection.edge_m[ray]
    tall = (range_m < edge_m) & (range_m * points[:, STRETCH] > 1.3 * edge_m)
    tall &= scan.nearest_m[ray] > edge_m + BACKDROP_M
    blocked_before = np.append(0, scan.at_edge.cumsum())
    start, stop = _rays_near(projection, ray, range_m)
    expected = in_view | (tall & (blocked_before[start] == blocked_before[stop]))
    if (lifted := points[:, LIFT] > OVERHANG_M).any():  # it can leave by the picture's top
        x, y = (points[lifted, :2] - projection.foot).T
        top_m = points[lifted, LIFT] + OVERHANG_M / 2 - projection.height_m
        expected[lifted] &= projection.pixels_of(x, y, top_m)[:, 0] >= 0
    return expected


def _rays_near(projection: Projection, ray: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """The start and stop of the rays that pass near each point."""
    spread = (np.arctan2(SAME_THING_M, range_m) / projection.turn).astype(int)
    return np.clip([ray - spread, ray + spread + 1], 0, len(projection.rays))


def _thinned(points: np.ndarray) -> np.ndarray:
    """In each small square, the point with most evidence."""
    points = points[np.argsort(-points[:, EVIDENCE], kind="stable")]
    column, row = np.floor(points[:, :2] / SPACING_M).astype(np.int64).T
    return points[np.unique((column << 32) + row, return_index=True)[1]]


def in_corridor(projection: Projection, points: np.ndarray) -> np.ndarray:
    return (points[:, X] > 0) & (abs(points[:, Y]) <= projection.options.robot_width_m / 2)


def in_blind_strip(projection: Projection, points: np.ndarray) -> np.ndarray:
    return in_corridor(projection, points) & (points[:, X] <= projection.blind_m)


def rays_explained(projection: Projection, points: np.ndarray) -> np.ndarray:
    """The rays that pass a point before they reach the picture's lower edge."""
    ray, range_m = projection.polar(points[:, :2])
    near = range_m <= projection.edge_m.take(ray, mode="clip") + SAME_THING_M
    start, stop = _rays_near(projection, ray[near], range_m[near])
    size = len(projection.rays) + 1
    return (np.bincount(start, minlength=size) - np.bincount(stop, minlength=size)).cumsum()[
        :-1
    ] > 0
