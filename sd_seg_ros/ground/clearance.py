"""How far the corridor ahead is free. Every rounding errs on the near side."""

from __future__ import annotations

import numpy as np

from sd_seg_ros.ground.projection import Projection
from sd_seg_ros.ground.sight import Sight
from sd_seg_ros.ground.thing_memory import ARCHED, SLACK, X, in_corridor, rays_explained

FOOT_LINE_RAYS = 6
LEAST_WIDTH = 0.012  # radians, a few pixels: anything within the blind strip looks wider


def clearance_m(fan: Projection, sight: Sight, remembered: np.ndarray) -> float:
    """The strip below the picture counts as free, but for what memory has there."""
    placed = sight.blocked & ~sight.unplaced[:, None] if sight.unplaced.any() else sight.blocked
    blocked = placed.take(fan.corridor)
    seen_m = fan.corridor_m[blocked.argmax()] if blocked.any() else np.inf
    rays = np.flatnonzero((sight.nearest_m < fan.edge_m) & ~sight.unplaced)  # placed by depth
    near = fan.points(rays, sight.nearest_m[rays] - fan.step_m)
    edge = fan.points(np.flatnonzero(sight.unplaced), fan.edge_m[sight.unplaced].clip(max=1e3))
    ends = [
        near[in_corridor(fan, near), X],
        edge[in_corridor(fan, edge), X] - fan.step_m,
        (remembered[:, X] - remembered[:, SLACK])[in_corridor(fan, remembered)],
        [seen_m, fan.reach_m],
    ]
    return max(0.0, float(np.concatenate(ends).min()))


def rays_blocked_anywhere(fan: Projection, sight: Sight, remembered: np.ndarray) -> np.ndarray:
    """Those on which a thing may touch the robot: its foot is neither in view nor remembered."""
    if not sight.unplaced.any():
        return sight.unplaced
    arches = remembered[remembered[:, ARCHED] > 0]  # a bumper juts out before its wheels
    suspect = sight.unplaced & (~rays_explained(fan, remembered) | rays_explained(fan, arches))
    edges = np.flatnonzero(np.diff(sight.unplaced, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        if (stop - start) * fan.turn < LEAST_WIDTH or _runs_alongside(fan, sight, start, stop):
            suspect[start:stop] = False
    return suspect


def _runs_alongside(fan: Projection, sight: Sight, start: int, stop: int) -> bool:
    """As a wall or a parked car does, whose foot comes into the picture beside the corridor."""
    y = fan.points(fan.rays[start:stop], fan.edge_m[start:stop].clip(max=1e3))[:, 1]
    half_m = fan.options.robot_width_m / 2
    if y.min() > half_m:
        inner = slice(max(0, start - FOOT_LINE_RAYS), start)
    elif y.max() < -half_m:
        inner = slice(stop, stop + FOOT_LINE_RAYS)
    else:
        return False
    near_the_edge = sight.nearest_m[inner] < 1.5 * fan.edge_m[inner]
    return bool(near_the_edge.sum() > FOOT_LINE_RAYS / 2)
