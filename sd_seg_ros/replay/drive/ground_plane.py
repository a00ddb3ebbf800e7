"""Finds the ground among measured points."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose

MOST_POINTS, TRIALS, REFITS, LEAST_POINTS = 1500, 300, 3, 40
NOISE_M, NOISE_PER_M = 0.01, 0.003
LEAST_SPREAD = 0.05  # of their distance, in both directions, for points to fix a plane
NEAR_TILT_DEG, NEAR_HEIGHT_M, BESIDE_M = 4.0, 0.1, 2.0


class Plane(NamedTuple):
    up: np.ndarray  # a unit vector
    height_m: float  # of the frame's origin over the plane

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up + self.height_m

    @property
    def angles_deg(self) -> tuple[np.ndarray, np.ndarray]:
        """The pitch and the roll of an optical frame over this ground."""
        right, down, ahead = self.up
        return np.degrees(np.arcsin(-ahead.clip(-1, 1))), np.degrees(np.arctan2(-right, -down))

    @classmethod
    def below(cls, mount: Pose) -> Plane:
        """The ground in the optical frame of a camera with this pose."""
        return cls(mount.rotation[2], float(mount.position[2]))


def fit_plane(
    points: np.ndarray, plausible: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Plane | None:
    """The plane with the most points (N, 3) on it and the fewest under it, by RANSAC.

    `plausible` selects among candidates, given their normals (M, 3) and heights (M).
    """
    if len(points) < LEAST_POINTS:
        return None
    random = np.random.default_rng(0)
    points = points[random.choice(len(points), min(len(points), MOST_POINTS), False)].astype(float)
    a, b, c = points[random.integers(len(points), size=(3, TRIALS * 4))]
    ups = np.cross(b - a, c - a)
    ups /= np.linalg.norm(ups, axis=1, keepdims=True).clip(1e-12)
    heights = -(ups * a).sum(1)
    ups, heights = ups * np.sign(heights)[:, None], abs(heights)
    if not len(chosen := np.flatnonzero(plausible(ups, heights) & (heights > 0))[:TRIALS]):
        return None
    distances = np.linalg.norm(points, axis=1)
    noise = NOISE_M + NOISE_PER_M * distances
    errors = (ups[chosen] @ points.T + heights[chosen, None]) / noise
    best = chosen[((1 - errors**2 / 4).clip(0).sum(1) - (errors < -4).sum(1) / 2).argmax()]
    plane = Plane(ups[best], float(heights[best]))
    for _ in range(REFITS):
        if (on := abs(plane.heights(points)) < 2 * noise).sum() < LEAST_POINTS:
            return None
        centre = points[on].mean(0)
        variances, axes = np.linalg.eigh(np.cov(points[on].T))
        up = axes[:, 0] * np.sign(axes[:, 0] @ plane.up)
        plane = Plane(up, float(-up @ centre))
    is_wide = variances[1] > (LEAST_SPREAD * distances[on].mean()) ** 2
    return plane if is_wide and plausible(plane.up, np.array(plane.height_m)) else None


def ground_near(points: np.ndarray, mount: Pose, range_m: float) -> Plane:
    """The ground ahead, in the optical frame. It follows the points where the robot rocks, or
    its pose is a little wrong, and is the pose's own where they show no ground."""
    given = Plane.below(mount)
    ahead, left = (points @ mount.rotation[:2].T).T
    slack = NEAR_HEIGHT_M + math.tan(math.radians(NEAR_TILT_DEG)) * abs(ahead)
    near = (
        (abs(given.heights(points)) < slack) & (abs(left) < BESIDE_M) & (abs(ahead) < 1.5 * range_m)
    )

    def plausible(ups: np.ndarray, heights: np.ndarray) -> np.ndarray:
        level = ups @ given.up > math.cos(math.radians(NEAR_TILT_DEG))
        return level & (abs(heights - given.height_m) < NEAR_HEIGHT_M)

    return fit_plane(points[near], plausible) or given
