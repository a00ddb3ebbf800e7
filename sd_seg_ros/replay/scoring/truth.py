"""How far a corridor was really free, by a range sensor or by where the robot then drove."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.replay.drive.ground_plane import Plane, ground_near
from sd_seg_ros.replay.drive.measurements import Measurement
from sd_seg_ros.replay.drive.transforms import moved

NTH = 5  # nearest point, so that a few stray ones are no obstacle
NARROW_M, WIDE_M = 0.5, 1.0
RISE_PER_M = 0.01  # the ground is known less well further away
OBSTACLE_WITHIN, OPEN_FOR = 0.8, 0.5  # shares of the range
STANDING_M, STANDING_S = 0.05, 1.0  # less progress in that time is a stop


class Scene(NamedTuple):
    """Measured points (N, 2), in the robot's frame."""

    obstacles: np.ndarray
    reached: np.ndarray  # wherever a beam has got to

    def seen_from(self, robot: Pose) -> Scene:
        return Scene(*map(robot.inward, self))


class Truth(NamedTuple):
    """Both distances are the range at most."""

    measured_m: float  # to an obstacle in the narrow corridor
    open_m: float  # for which the wide corridor was measured, and held no obstacle
    range_m: float

    @property
    def has_obstacle(self) -> bool:
        return self.measured_m <= OBSTACLE_WITHIN * self.range_m

    @property
    def is_open(self) -> bool:
        return self.open_m >= OPEN_FOR * self.range_m

    def too_long(self, clearance_m: float) -> bool:
        return self.has_obstacle and clearance_m > 1.1 * self.measured_m + 0.1

    def needlessly_short(self, clearance_m: float) -> bool:
        return self.is_open and clearance_m < 0.6 * self.open_m


def scene_of(
    measurement: Measurement, mount: Pose, options: CostmapOptions, robot_length_m: float
) -> Scene:
    """An obstacle stands well over the ground, and is lower than the robot."""
    points, is_scan = measurement.points, measurement.is_scan
    ground = Plane.below(mount) if is_scan else ground_near(points, mount, options.range_m)
    flat, heights = moved(mount, points)[:, :2], ground.heights(points)
    least_m = options.max_step_m + (0 if is_scan else RISE_PER_M * np.hypot(*flat.T))
    on_robot = (abs(flat) < (robot_length_m / 2, options.robot_width_m / 2)).all(1)
    on_robot |= np.hypot(*(flat - mount.position[:2]).T) < options.min_range_m
    stands = (heights > least_m) & (heights < options.robot_height_m) & ~on_robot
    ends = moved(mount, measurement.open_ends)[:, :2]
    return Scene(flat[stands], np.vstack([flat, ends]))


def truth_of(scene: Scene, options: CostmapOptions) -> Truth | None:
    """Straight ahead. None if the sensor did not look that way."""
    width_m, range_m = options.robot_width_m, options.range_m
    # They are 0.5 and 1 m wide for the default robot, and stay either side of any other's width.
    narrow_m, wide_m = min(width_m, max(NARROW_M, width_m - 0.1)), max(WIDE_M, width_m + 0.4)
    x, y = scene.reached.T
    # A beam that went further than the range counts where it crossed that distance.
    reached = np.sort(x[(x > 0) & (abs(y) <= wide_m / 2 * np.maximum(x / range_m, 1))])
    if len(reached) < NTH:
        return None
    narrow, wide = (_nth_nearest(scene.obstacles, each, range_m) for each in (narrow_m, wide_m))
    return Truth(narrow, min(wide, float(reached[-NTH])), range_m)


def _nth_nearest(points: np.ndarray, width_m: float, most_m: float) -> float:
    x, y = points.T
    inside = np.sort(x[(x > 0) & (abs(y) <= width_m / 2)])
    return min(float(inside[NTH - 1]), most_m) if len(inside) >= NTH else most_m


def driven_straight_m(path: np.ndarray, options: CostmapOptions) -> float:
    """How far the robot's centre then stayed in the corridor, without stopping or reversing."""
    x, y, _, times_s = np.vstack([np.zeros(4), path]).T
    stands = (times_s >= STANDING_S) & (
        x - np.interp(times_s - STANDING_S, times_s, x) < STANDING_M
    )
    ends = (
        (abs(y) > options.robot_width_m / 2) | (x < np.maximum.accumulate(x) - STANDING_M) | stands
    )
    return min(float(x[: ends.argmax() if ends.any() else None].max()), options.range_m)
