"""How far the corridor ahead is free. Every rounding errs on the near side."""

from __future__ import annotations

import numpy as np

from sd_seg_ros.costmap.obstacle_memory import ARCHED, SLACK, X, in_corridor, rays_explained
from sd_seg_ros.costmap.projection import Projection
from sd_seg_ros.costmap.ray_scan import RayScan

FOOT_LINE_RAYS = 6
LEAST_WIDTH = 0.012  # radians, a few pixels: anything within the blind strip looks wider


def clearance_m(projection: Projection, scan: RayScan, remembered: np.ndarray) -> float:
    """The strip below the picture counts as free, but for what memory has there."""
    placed = scan.blocked & ~scan.unplaced[:, None] if scan.unplaced.any() else scan.blocked
    blocked = placed.take(projection.corridor)
    seen_m = projection.corridor_m[blocked.argmax()] if blocked.any() else np.inf
    rays = np.flatnonzero((scan.nearest_m < projection.edge_m) & ~scan.unplaced)  # placed by depth
    near = projection.points(rays, scan.nearest_m[rays] - projection.step_m)
    edge = projection.points(
        np.flatnonzero(scan.unplaced), projection.edge_m[scan.unplaced].clip(max=1e3)
    )
    ends = [
        near[in_corridor(projection, near), X],
        edge[in_corridor(projection, edge), X] - projection.step_m,
        (remembered[:, X] - remembered[:, SLACK])[in_corridor(projection, remembered)],
        [seen_m, projection.reach_m],
    ]
    return max(0.0, float(np.concatenate(ends).min()))


def rays_blocked_anywhere(
    projection: Projection, scan: RayScan, remembered: np.ndarray
) -> np.ndarray:
    """Those on which a thing may touch the robot: its foot is neither in view nor remembered."""
    if not scan.unplaced.any():
        return scan.unplaced
    arches = remembered[remembered[:, ARCHED] > 0]  # a bumper juts out before its wheels
    suspect = scan.unplaced & (
        ~rays_explained(projection, remembered) | rays_explained(projection, arches)
    )
    edges = np.flatnonzero(np.diff(scan.unplaced, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        if (stop - start) * projection.turn < LEAST_WIDTH or _runs_alongside(
            projection, scan, start, stop
        ):
            suspect[start:stop] = False
    return suspect


def _runs_alongside(projection: Projection, scan: RayScan, start: int, stop: int) -> bool:
    """As a wall or a parked car does, whose foot comes into the picture beside the corridor."""
    y = projection.points(projection.rays[start:stop], projection.edge_m[start:stop].clip(max=1e3))[
        :, 1
    ]
    half_m = projection.options.robot_width_m / 2
    if y.min() > half_m:
        inner = slice(max(0, start - FOOT_LINE_RAYS), start)
    elif y.max() < -half_m:
        inner = slice(stop, stop + FOOT_LINE_RAYS)
    else:
        return False
    near_the_edge = scan.nearest_m[inner] < 1.5 * projection.edge_m[inner]
    return bool(near_the_edge.sum() > FOOT_LINE_RAYS / 2)
