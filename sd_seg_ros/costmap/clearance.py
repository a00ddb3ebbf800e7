"""How far the corridor ahead is free, and what ends it. Every rounding errs on the near side."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.obstacle_memory import ARCHED, rays_explained
from sd_seg_ros.costmap.projection import Projection
from sd_seg_ros.costmap.ray_scan import RayScan

FOOT_LINE_RAYS = 6
LEAST_WIDTH = 0.012  # radians, a few pixels: anything within the blind strip looks wider


class Clearance(NamedTuple):
    metres: float
    ended_by: str  # docs/planners.md lists the names


def clearance_before(
    points: np.ndarray, slack_m: np.ndarray | float, width_m: float, ended_by: str
) -> Clearance:
    """Up to the first of the points (N, 2) in the corridor, which may be a little nearer."""
    x, y = points.T
    nearest_m = (x - slack_m)[(x > 0) & (abs(y) <= width_m / 2)].min(initial=math.inf)
    return Clearance(max(0.0, float(nearest_m)), ended_by)


def seen_clearance(projection: Projection, scan: RayScan, classes: Sequence[str] = ()) -> Clearance:
    """By one frame alone, which takes the strip below its picture for free."""
    met = np.flatnonzero((scan.nearest_m < np.inf) & ~scan.unplaced)
    unplaced = np.flatnonzero(scan.unplaced)
    edge = projection.points(unplaced, projection.edge_m[unplaced].clip(max=1e3))
    width_m = projection.options.robot_width_m
    ends = [
        Clearance(projection.reach_m, "end_of_view"),
        clearance_before(*scan.beyond, width_m, "obstacle"),
        clearance_before(edge, projection.step_m, width_m, "below_view"),
    ]
    # Each ray's first obstacle, and the ground that is hidden or in doubt.
    x, y = scan.fronts(projection, met).T
    ahead = (x > 0) & (abs(y) <= width_m / 2)
    blocked = (scan.blocked & ~scan.unplaced[:, None]).take(projection.corridor)
    rays, samples = np.divmod(projection.corridor[blocked], len(projection.ranges))
    near_m = np.append(
        x[ahead] - np.interp(scan.nearest_m[met[ahead]], projection.ranges, scan.slack_m),
        projection.corridor_m[blocked] - scan.slack_m[samples],
    )
    if len(near_m):
        ray = np.append(met[ahead], rays)[near_m.argmin()]
        ends.append(Clearance(max(0.0, float(near_m.min())), _name(scan, ray, classes)))
    return min(ends)


def _name(scan: RayScan, ray: int, classes: Sequence[str]) -> str:
    if scan.drop[ray] or not scan.solid[ray]:
        return "drop" if scan.drop[ray] else "unknown_ground"
    label = scan.labels[ray]
    return f"obstacle: {classes[label]}" if label < len(classes) else "obstacle"


def rays_blocked_anywhere(
    projection: Projection, scan: RayScan, remembered: np.ndarray
) -> np.ndarray:
    """Those on which an obstacle may touch the robot: its foot is neither seen nor remembered."""
    if not scan.unplaced.any():
        return scan.unplaced
    arches = remembered[remembered[:, ARCHED] > 0]  # a bumper juts out before its wheels
    explained = rays_explained(projection, remembered) & ~rays_explained(projection, arches)
    suspect = scan.unplaced & ~explained & ~scan.beside
    edges = np.flatnonzero(np.diff(scan.unplaced, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        is_speck = (stop - start) * projection.turn < LEAST_WIDTH
        if is_speck or _runs_alongside(projection, scan, start, stop):
            suspect[start:stop] = False
    return suspect | scan.too_near


def _runs_alongside(projection: Projection, scan: RayScan, start: int, stop: int) -> bool:
    """As a wall or a parked car does, whose foot comes into the picture beside the corridor."""
    rays = projection.rays[start:stop]
    y = projection.points(rays, projection.edge_m[rays].clip(max=1e3))[:, 1]
    half_m = projection.options.robot_width_m / 2
    if y.min() > half_m:
        inner = slice(max(0, start - FOOT_LINE_RAYS), start)
    elif y.max() < -half_m:
        inner = slice(stop, stop + FOOT_LINE_RAYS)
    else:
        return False
    near_the_edge = scan.nearest_m[inner] < 1.5 * projection.edge_m[inner]
    return bool(near_the_edge.sum() > FOOT_LINE_RAYS / 2)
