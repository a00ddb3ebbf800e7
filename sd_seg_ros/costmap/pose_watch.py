"""Notices a camera pose that disagrees with what the camera sees."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from statistics import median
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.projection import HORIZON_DEG, Projection
from sd_seg_ros.costmap.ray_scan import RayScan
from sd_seg_ros.support.errors import InputError

MOST_DEG, MOST_HEIGHT = 2.0, 0.1  # by which a pose may be off without a warning; a share
KEPT, LEAST = 25, 8  # estimates, whose median counts
NEVER_GROUND_DEG = 15  # over the horizon
LEAST_SAMPLES, MOSTLY = 18, 0.8
BASELINE_M = 0.4  # between the two frames that are compared
LEAST_RAYS, MISMATCH_DEG = 20, 1.0  # a larger error means another obstacle, or one that moves
PIXEL_NOISE_DEG = 0.05
PITCHES_DEG = np.arange(-8, 8.1, 0.5)


class PoseError(NamedTuple):
    """The true pose minus the given one."""

    pitch_deg: float = 0.0  # positive downwards, so that obstacles are nearer than they look
    roll_deg: float = 0.0  # positive if the right side is lower
    height_m: float = 0.0


class PoseWatch:
    """For one projection. A slope that lasts looks like a wrong pitch, and has the same effect."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._errors: dict[str, deque[PoseError]] = defaultdict(lambda: deque(maxlen=KEPT))
        self._earlier: tuple[np.ndarray, Pose] | None = None  # a frame's ranges, and its pose

    def add_plane(self, plane: np.ndarray) -> None:
        """The ground that depth measures: its slopes along x and y, and its height."""
        heading = self._projection.heading
        slope = complex(*plane[:2]) * complex(math.cos(heading), -math.sin(heading))
        ahead, left = np.degrees(np.arctan([slope.real, slope.imag]))
        self._errors["depth"].append(PoseError(ahead, -left, -plane[2]))

    def add_labels(self, labels: np.ndarray, table: np.ndarray) -> None:
        """Raises if there is ground so far over the horizon that no distance can be believed."""
        pixels = self._projection.around_horizon
        seen, costs = pixels[..., 0] >= 0, table[labels[pixels[..., 1], pixels[..., 0]]]
        ground, sky = seen & (costs != UNKNOWN) & (costs != OBSTACLE), seen & (costs == UNKNOWN)
        high = HORIZON_DEG >= NEVER_GROUND_DEG
        if ground[:, high].sum() >= max(MOSTLY * seen[:, high].sum(), LEAST_SAMPLES):
            raise InputError(
                "the picture shows ground far above the horizon of the camera's pose: check the "
                "camera's pitch, and that the picture is upright"
            )
        over = HORIZON_DEG[ground.mean(0) >= 0.5].max(initial=0)
        under = HORIZON_DEG[sky.mean(0) >= 0.5].min(initial=0)
        self._errors["the horizon"].append(PoseError(float(over or under)))

    def add_motion(self, scan: RayScan, robot: Pose) -> None:
        """With the true pitch, what stands still comes nearer by as much as the robot drives."""
        usable = scan.solid & ~scan.at_edge & ~scan.arched & (scan.overhang_m == 0)
        ranges, earlier = np.where(usable, scan.nearest_m, np.nan), self._earlier
        if earlier and math.dist(earlier[1].position, robot.position) < BASELINE_M:
            return
        self._earlier = ranges, robot
        if earlier and min(np.isfinite(each).sum() for each in (earlier[0], ranges)) >= LEAST_RAYS:
            errors = np.array([self._mismatch_deg(*earlier, ranges, robot, p) for p in PITCHES_DEG])
            if errors.min() < MISMATCH_DEG / 2:
                best = PITCHES_DEG[errors <= errors.min() + PIXEL_NOISE_DEG]
                self._errors["odometry"].append(PoseError(float(min(best, key=abs))))

    def finding(self) -> tuple[str, PoseError] | None:
        """What shows the pose to be wrong, and by how much."""
        for source in ("depth", "odometry", "the horizon"):
            if len(self._errors[source]) >= LEAST:
                error = PoseError(*map(median, zip(*self._errors[source], strict=True)))
                turned = max(abs(error.pitch_deg), abs(error.roll_deg)) >= MOST_DEG
                if turned or abs(error.height_m) > MOST_HEIGHT * self._projection.height_m:
                    return source, error
        return None

    def allowance_deg(self) -> float:
        """How much further down than its pose says the camera may be looking."""
        found_deg = finding[1].pitch_deg if (finding := self.finding()) else 0
        return self._projection.options.pitch_uncertainty_deg + max(found_deg, 0)

    def warning(self) -> str:
        if not (finding := self.finding()):
            return ""
        source, (pitch_deg, roll_deg, height_m) = finding
        text = f"by {source}, the camera looks {abs(pitch_deg):.1f} degrees "
        text += f"further {'down' if pitch_deg > 0 else 'up'} than its pose says"
        if source == "depth":
            text += (
                f", its roll is off by {roll_deg:.1f} degrees and its height by {height_m:.2f} m"
            )
        return f"{text}. Unless the ground slopes, measure the pose with `sd-seg mount`"

    def _mismatch_deg(
        self, before_m: np.ndarray, then: Pose, after_m: np.ndarray, now: Pose, pitch_deg: float
    ) -> float:
        """How far from where this pitch would put them the obstacles are seen, on average."""
        projection, rays = self._projection, np.flatnonzero(np.isfinite(before_m))
        tilt_deg = pitch_deg * np.cos(projection.bearings - projection.heading)
        true_m = projection.tilted_m(before_m[rays], tilt_deg[rays])
        ray, range_m = projection.polar(now.inward(then.outward(projection.points(rays, true_m))))
        in_fan = (ray >= 0) & (ray < len(after_m))
        ray, range_m = ray[in_fan], range_m[in_fan]
        expected, seen = (np.arctan2(projection.height_m, each) for each in (range_m, after_m[ray]))
        errors_deg = abs(np.degrees(expected - seen) - tilt_deg[ray])
        errors_deg = errors_deg[np.isfinite(errors_deg)].clip(max=MISMATCH_DEG)
        return float(errors_deg.mean()) if len(errors_deg) >= LEAST_RAYS else MISMATCH_DEG
