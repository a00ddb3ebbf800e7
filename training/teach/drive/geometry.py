"""Labels a frame's pixels as ground or obstacle, from range measurements and the robot's path."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.replay.drive.ground_plane import NEAR_HEIGHT_M, NEAR_TILT_DEG, Plane, ground_near
from sd_seg_ros.replay.drive.measurements import Measurement
from sd_seg_ros.replay.drive.transforms import moved
from sd_seg_ros.replay.mount.from_points import ground_in
from sd_seg_ros.replay.scoring.truth import RISE_PER_M, STANDING_M, STANDING_S
from sd_seg_ros.segmentation import Size
from sd_seg_training.data import VOID

CLASSES = ("ground", "obstacle")
GROUND, OBSTACLE = range(2)

FLAT_M, FLAT_PER_M = 0.015, 0.006  # a point that is this near the plane lies in it
OVER_HORIZON_DEG = 4.0  # which leaves room for a wrong pitch, and for a gentle hill
MOST_UNDER = 0.05  # of the points. If more lie under the pose's ground, that pose is wrong
LEAST_HEIGHT_SHARE = 0.75  # of the camera's height. A plane that is nearer may be a table
FOOT_M = 0.1  # a low point this near to a standing one, seen from above, is its foot
SCAN_STEP_M = 0.01
PATH_SHARE = 0.7  # of robot_width_m, which includes a margin
PATH_HEIGHTS = 10  # the path is used for so many camera heights. Beyond, pitch errors dominate
PATH_CELL_M = 0.02

_rays = lru_cache(4)(Intrinsics.rays)


def geometric_labels(
    lens: Intrinsics,
    mount: Pose,
    measurement: Measurement | None,
    path: np.ndarray,
    options: CostmapOptions,
) -> np.ndarray:
    """uint8, of the lens's size: GROUND, OBSTACLE, or VOID where the recording does not tell."""
    labels = np.full(lens.size, VOID, np.uint8)
    labels[elevation_deg(lens, mount) > OVER_HORIZON_DEG] = OBSTACLE
    if measurement is not None:
        ground, obstacles = _measured(measurement, mount, options)
        for points, label in (ground, GROUND), (obstacles, OBSTACLE):
            columns, rows = lens.project(points.T)
            seen = np.isfinite(columns)
            labels[rows[seen].round().astype(int), columns[seen].round().astype(int)] = label
    # What stands on the path may be tall grass, or a person who then stepped aside.
    driven = _driven_over(lens, mount, path, options)
    labels[driven] = np.where(labels[driven] == OBSTACLE, VOID, GROUND)
    return labels


def elevation_deg(lens: Intrinsics, mount: Pose) -> np.ndarray:
    """Of each pixel's ray, over the horizon."""
    rays = _rays(lens)
    return np.degrees(
        np.arcsin(np.tensordot(mount.rotation[2], rays, 1) / np.linalg.norm(rays, axis=0))
    )


def scaled(lens: Intrinsics, size: Size) -> Intrinsics:
    down, across = np.divide(size, lens.size).tolist()
    resizing = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    matrix = resizing @ np.reshape(lens.matrix, (3, 3))
    return replace(lens, size=size, matrix=tuple(matrix.ravel().tolist()))


def _measured(
    measurement: Measurement, mount: Pose, options: CostmapOptions
) -> tuple[np.ndarray, np.ndarray]:
    """The points (N, 3) that lie in the ground's plane, and those of what stands on it."""
    points, given = measurement.points, Plane.below(mount)
    if measurement.is_scan:
        return points[:0], _down_to_the_ground(points, given, options)
    points = points[points[:, 2] > 0]
    plane, distances = _ground_of(points, mount, options), np.linalg.norm(points, axis=1)
    slope = math.tan(math.radians(NEAR_TILT_DEG))
    if plane is None:  # as in front of a wall, where only the pose tells how high things are
        heights, slack = given.heights(points), NEAR_HEIGHT_M + slope * distances
        is_plausible = np.count_nonzero(heights < -slack) <= MOST_UNDER * len(points)
        return points[:0], points[(heights > slack) & is_plausible]
    heights, beyond = plane.heights(points), (distances - options.range_m).clip(0)
    is_flat = (abs(heights) < FLAT_M + FLAT_PER_M * distances) & (beyond == 0)
    stands = heights > options.max_step_m + RISE_PER_M * distances + slope * beyond
    # Left without a label, shoes, castors and skirting boards would be learnt as ground.
    is_low = (heights > 0) & ~is_flat & (beyond == 0)
    places = moved(mount, points)[:, :2]
    stands[is_low] |= _near_any(places[is_low], places[stands & (beyond == 0)])
    return points[is_flat & ~stands], points[stands]


def _near_any(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of the places (N, 2) share a cell with one of the others, or lie in the next."""
    cells, taken = (np.floor(each / FOOT_M) @ (1, 1j) for each in (places, others))
    around = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel()
    return np.isin(cells, np.add.outer(np.unique(taken), around))


def _ground_of(points: np.ndarray, mount: Pose, options: CostmapOptions) -> Plane | None:
    """Near the pose's own ground if there is one, and else any that is about as low."""
    given, near = Plane.below(mount), ground_near(points, mount, options.range_m)
    if near.height_m != given.height_m:
        return near
    found = ground_in(points)
    return found if found and found.height_m > LEAST_HEIGHT_SHARE * given.height_m else None


def _down_to_the_ground(points: np.ndarray, ground: Plane, options: CostmapOptions) -> np.ndarray:
    """What a scan meets is taken to stand on the ground."""
    heights = ground.heights(points)
    drops = np.arange(0, heights.max(initial=0), SCAN_STEP_M)[:, None]
    least = options.max_step_m + RISE_PER_M * np.linalg.norm(points, axis=1)
    return (points - drops[..., None] * ground.up)[heights - drops > least]


def _driven_over(
    lens: Intrinsics, mount: Pose, path: np.ndarray, options: CostmapOptions
) -> np.ndarray:
    """The pixels whose ground the robot then drove over."""
    reach_m, eye = min(options.range_m, PATH_HEIGHTS * mount.position[2]), mount.position[:2]
    route, driven = _in_sight(path, options), np.zeros(lens.size, bool)
    if len(route) < 2:
        return driven
    side = math.ceil(2 * reach_m / PATH_CELL_M) + 1
    from_above = np.zeros((side, side), np.uint8)
    corners = ((route - eye + reach_m) / PATH_CELL_M).round().astype(np.int32)
    width = max(1, round(PATH_SHARE * options.robot_width_m / PATH_CELL_M))
    cv2.polylines(from_above, [corners], False, (1,), width)
    rays = moved(replace(mount, position=np.zeros(3)), _rays(lens).reshape(3, -1).T)
    feet = rays[:, :2] * (mount.position[2] / (-rays[:, 2:]).clip(1e-9))
    distances = np.hypot(*feet.T)
    near = (distances < reach_m) & (distances >= options.min_range_m)
    columns, rows = ((feet[near] + reach_m) / PATH_CELL_M).round().astype(int).T
    driven.flat[np.flatnonzero(near)] = from_above[rows, columns] > 0
    return driven


def _in_sight(path: np.ndarray, options: CostmapOptions) -> np.ndarray:
    """The path's (x, y), for as long as the camera must have seen ground there.

    It ends where the robot stopped, as for a door or a person; where it left the level; and where
    it bent so far that a corner may hide it.
    """
    x, y, z, times_s = np.vstack([np.zeros(4), path]).T
    points, distances = np.column_stack([x, y]), np.hypot(x, y)
    earlier = np.column_stack([np.interp(times_s - STANDING_S, times_s, each) for each in (x, y)])
    stands = (times_s >= STANDING_S) & (np.hypot(*(points - earlier).T) < STANDING_M)
    climbs = abs(z) > options.max_step_m + RISE_PER_M * distances
    # Row k has how far each earlier point lies beside the straight line to point k.
    beside = np.tril(abs(np.outer(x, y) - np.outer(y, x))) / distances.clip(1e-9)[:, None]
    ends = stands | climbs | (beside.max(1) > options.robot_width_m / 2)
    return points[: ends.argmax() if ends.any() else None]
