"""Notices a sensor that keeps showing the same thing while odometry says that the robot moves."""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.clearance import seen_clearance
from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.obstacle_memory import SAME_OBSTACLE_M
from sd_seg_ros.costmap.projection import Projection
from sd_seg_ros.costmap.ray_scan import RayScan

SAME_LABELS, SAME_RAYS = 0.99, 0.95  # shares that a lossy encoder leaves as they were
LEAST_MISSING = 5  # rays whose obstacle is not where the robot's motion puts it
FAULT_AFTER_S = 1.0  # sooner, the robot may just be following something
LONGEST_COMPARISON_S = 4.0  # or a parked robot's drifting odometry would count as motion
DEPTH_FROZEN_AFTER_M = 0.15
DEPTH_NOISE = 5e-4  # of the depth, from pixel to pixel


class _Reference(NamedTuple):
    projection: Projection
    labels: np.ndarray
    nearest_m: np.ndarray
    points: np.ndarray  # its obstacles (N, 2), in the odometry frame
    time_s: float


class PictureWatch:
    """The perception node misses a frozen camera if an encoder adds new noise to each frame."""

    def __init__(self) -> None:
        self._reference: _Reference | None = None
        self._contradicted = False  # until the picture changes

    def is_live(
        self, projection: Projection, labels: np.ndarray, scan: RayScan, robot: Pose, time_s: float
    ) -> bool:
        """False if the obstacles should have moved and have not. If that lasts, it is a fault."""
        labels, old = labels[::4, ::4], self._reference
        if old and old.projection is projection and _is_the_same(old, labels, scan):
            missing = _missing(projection, scan, robot.inward(old.points))
            self._contradicted |= missing >= LEAST_MISSING
            if self._contradicted:
                if abs(time_s - old.time_s) < FAULT_AFTER_S:
                    return False
                raise Fault(
                    Cause.FROZEN_PICTURE,
                    "odometry moves and the picture does not. Check the camera, or if the wheels "
                    "have slipped, call the service clear_memory",
                )
            if abs(time_s - old.time_s) < LONGEST_COMPARISON_S:
                return True
        points, self._contradicted = robot.outward(_obstacles(projection, scan)), False
        self._reference = _Reference(projection, labels.copy(), scan.nearest_m, points, time_s)
        return True


def _obstacles(projection: Projection, scan: RayScan) -> np.ndarray:
    rays = np.flatnonzero((scan.nearest_m < np.inf) & scan.solid & ~scan.unplaced)
    return projection.points(rays, scan.nearest_m[rays])


def _is_the_same(old: _Reference, labels: np.ndarray, scan: RayScan) -> bool:
    if np.mean(labels == old.labels) < SAME_LABELS:
        return False
    either = np.minimum(old.nearest_m, scan.nearest_m) < np.inf
    before_m, now_m = (each[either].clip(max=1e3) for each in (old.nearest_m, scan.nearest_m))
    unmoved = abs(now_m - before_m) <= old.projection.slack_m(np.minimum(before_m, now_m))
    return bool(unmoved.sum() >= SAME_RAYS * len(unmoved))


def _missing(projection: Projection, scan: RayScan, expected: np.ndarray) -> int:
    """How many of these points lie on free ground, far from any obstacle of the scan."""
    ray, range_m = projection.polar(expected)
    in_fan = (ray >= 0) & (ray < len(projection.rays))
    expected, ray, range_m = expected[in_fan], ray[in_fan], range_m[in_fan]
    exposed = (range_m > projection.edge_m[ray]) & (range_m < scan.nearest_m[ray])
    exposed &= range_m < projection.far_m[ray]
    gaps_m = np.linalg.norm(expected[exposed, None] - _obstacles(projection, scan), axis=2)
    allowed_m = SAME_OBSTACLE_M + projection.slack_m(range_m[exposed])
    return int(np.count_nonzero(gaps_m.min(1, initial=np.inf) > allowed_m))


class DepthWatch:
    """Notices a depth image that stays the same, bit for bit."""

    def __init__(self) -> None:
        self._checksum, self._first_seen_at = 0, np.zeros(2)

    def check(self, projection: Projection, depth: np.ndarray, scan: RayScan, robot: Pose) -> None:
        rows = np.ascontiguousarray(depth[::8])
        if (checksum := zlib.crc32(rows.data)) != self._checksum:
            self._checksum, self._first_seen_at = checksum, robot.position[:2]
        elif math.dist(robot.position[:2], self._first_seen_at) > DEPTH_FROZEN_AFTER_M:
            # A simulator's open ground has no noise, and looks the same from everywhere.
            ends = seen_clearance(projection, scan).ended_by in ("obstacle", "drop")
            if ends or _is_noisy(rows):
                raise Fault(Cause.BAD_DEPTH, "the image stays the same while the robot drives")


def _is_noisy(rows: np.ndarray) -> bool:
    depth = np.where(np.isfinite(rows) & (rows > 0), rows, np.nan)
    roughness = abs(np.diff(depth, 2)) / depth[:, 1:-1]
    return bool(np.count_nonzero(roughness > DEPTH_NOISE) > 0.1 * np.isfinite(roughness).sum())
