"""Where flat ground lies in the picture.

The ground is sampled along rays that fan out from the camera's foot. An upright obstacle hides
just the ground behind it on the same ray, where its pixels would smear to the horizon. So it is an
obstacle only where a ray first meets it, and beyond that the ground is unknown.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose, check_upright
from sd_seg_ros.costmap.grid import Grid, Window
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.support.errors import InputError

SAMPLES_A_CELL = 2  # along a ray, and across the rays at their far end
ARCH_STRETCH = 1.5  # how much too far the middle of an arch may look, so also past the range
LABEL_ERROR = 0.005  # of the root of a picture's area: two pixels of the 480x360 that models see
HORIZON_DEG = np.arange(-15, 45)  # the elevations at which the horizon is looked for


class Projection:
    """For one camera in one pose on the robot. Making it is the slow part.

    Its arrays are (rays, samples along a ray), and its points are in the robot's frame.
    """

    def __init__(self, intrinsics: Intrinsics, camera: Pose, options: CostmapOptions) -> None:
        """`camera` is the optical frame in the robot's, whose ground is at -base_height_m."""
        self.intrinsics, self.camera, self.options = intrinsics, camera, options
        self.foot, self.height_m = camera.position[:2], camera.position[2] + options.base_height_m
        check_upright(camera)
        if not self.height_m > 0.01:
            raise InputError(
                f"the camera is at {self.height_m:.2f} m, which is not over the ground"
            )
        self.step_m = options.resolution_m / SAMPLES_A_CELL
        self.turn = self.step_m / options.range_m
        further_pixels = max(0.0, LABEL_ERROR * math.sqrt(math.prod(intrinsics.size)) - 1)
        self.label_error_deg = math.degrees(further_pixels / intrinsics.matrix[4])  # past a pixel
        self.ranges = np.arange(self.step_m / 2, options.range_m, self.step_m, dtype=np.float32)

        right = camera.rotation[:, 0]
        self.heading = heading = math.atan2(right[0], -right[1])
        self.bearings = self._bearings_in_view(heading)
        self.directions = np.column_stack([np.cos(self.bearings), np.sin(self.bearings)])
        self.pixels = self._ground_pixels(self.bearings, self.ranges)
        self.beyond_m = options.range_m * np.linspace(1, ARCH_STRETCH, 26)
        self.beyond = self._ground_pixels(self.bearings, self.beyond_m)
        self.seen = self.pixels[..., 0] >= 0
        self.rays, self.first = np.arange(len(self.bearings)), self.seen.argmax(1)
        self.edge_m = np.where(self.seen.any(1), self.ranges[self.first], np.inf)  # the nearest
        last = self.seen.shape[1] - 1 - self.seen[:, ::-1].argmax(1)
        self.far_m = np.where(self.seen.any(1), self.ranges[last], 0)  # the farthest
        across = heading + np.radians(np.arange(-10, 11, 4))[:, None]
        rises = np.tan(np.radians(HORIZON_DEG))
        self.around_horizon = self.pixels_of(np.cos(across), np.sin(across), rises)
        self.solid_angles = self.turn * self.step_m * self.height_m / self.ranges**2

        x, y = (
            self.foot[axis] + np.outer(self.directions[:, axis], self.ranges) for axis in (0, 1)
        )
        in_corridor = self.seen & (x > 0) & (abs(y) <= options.robot_width_m / 2)
        self.corridor, self.corridor_m = np.flatnonzero(in_corridor), x[in_corridor]
        self.blind_m, self.reach_m = self._corridor_in_view()

        rim = self.foot + options.range_m * self.directions[:: max(1, len(self.rays) // 40)]
        self._outline = np.vstack([self.foot, rim, self.points(self.rays[-1:], options.range_m)])

    def fits(self, intrinsics: Intrinsics, camera: Pose, options: CostmapOptions) -> bool:
        return (self.intrinsics, self.options) == (intrinsics, options) and self.camera.near(camera)

    def slack_m(self, range_m: np.ndarray, pitch_deg: float = 0.0) -> np.ndarray:
        """How much nearer than its sample an obstacle may be: by a step, a pixel and the pitch."""
        pixel_deg = math.degrees(1 / self.intrinsics.matrix[4])
        return self.step_m + range_m - self.tilted_m(range_m, pixel_deg + pitch_deg)

    def tilted_m(self, range_m: np.ndarray | float, pitch_deg: np.ndarray | float) -> np.ndarray:
        """The true range of a point of the ground, if the camera looks that much further down."""
        below = np.arctan2(self.height_m, range_m) + np.radians(pitch_deg)
        return self.height_m / np.tan(np.maximum(below, 1e-3))

    def points(self, rays: np.ndarray, range_m: np.ndarray | float) -> np.ndarray:
        return self.foot + self.directions[rays] * np.reshape(range_m, (-1, 1))

    def polar(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's ray and range. Beside the view, the ray is past the first or the last."""
        x, y = (points - self.foot).T
        middle = len(self.rays) // 2
        turned = (np.arctan2(y, x) - self.bearings[middle] + math.pi) % math.tau - math.pi
        return np.rint(turned / self.turn).astype(int) + middle, np.hypot(x, y)

    def cells(self, grid: Grid, robot: Pose) -> tuple[Window, np.ndarray]:
        """The part of a grid that may be in view, and for each cell there its sample and ray."""
        window = grid.window(robot.outward(self._outline))
        x, y = grid.offsets(window, robot.outward(self.foot))
        ranges, bearings = cv2.cartToPolar(
            cv2.repeat(x[None], len(y), 1), cv2.repeat(y[:, None], 1, len(x))
        )
        bearings += np.float32(-(robot.yaw + self.bearings[0]) % math.tau)
        np.subtract(bearings, np.float32(math.tau), out=bearings, where=bearings >= math.tau)
        return window, cv2.merge([ranges / self.step_m - 0.5, bearings / self.turn])

    def pixels_of(self, x: np.ndarray, y: np.ndarray, z: np.ndarray | float) -> np.ndarray:
        """int16 (..., 2) for directions from the camera, along the robot's axes. -1 if unseen."""
        rays = [row[0] * x + row[1] * y + row[2] * z for row in self.camera.rotation.T]
        pixels = np.stack(self.intrinsics.project(np.array(rays, np.float32)), -1)
        return np.nan_to_num(pixels, nan=-1).round().astype(np.int16)

    def _bearings_in_view(self, heading: float) -> np.ndarray:
        coarse = math.radians(2)
        around = heading + np.arange(-math.pi, math.pi + coarse, coarse)
        seen = around[(self._ground_pixels(around, self.ranges)[..., 0] >= 0).any(1)]
        if not len(seen):
            range_m = self.options.range_m
            raise InputError(f"the camera sees no ground within range_m ({range_m:g} m)")
        return np.arange(seen[0] - coarse, seen[-1] + coarse, self.turn)

    def _ground_pixels(self, bearings: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        ranges = np.where(ranges >= self.options.min_range_m, ranges, np.nan)
        x, y = np.outer(np.cos(bearings), ranges), np.outer(np.sin(bearings), ranges)
        return self.pixels_of(x, y, -self.height_m)

    def _corridor_in_view(self) -> tuple[float, float]:
        """From where to where its whole width is seen. Both are 0 if it never is."""
        options = self.options
        end_m = options.range_m + min(0.0, float(self.foot[0]))
        ahead = np.linspace(0, max(0.0, end_m), len(self.ranges) + 1)
        x = ahead - self.foot[0]
        y = np.array([[-0.5], [0], [0.5]]) * options.robot_width_m - self.foot[1]
        seen = self.pixels_of(x, y, -self.height_m)[..., 0] >= 0
        whole = (seen & (np.hypot(x, y) >= options.min_range_m)).all(0)
        if not whole.any():
            return 0.0, 0.0
        start = whole.argmax()
        return float(ahead[start]), float(ahead[start + np.append(whole[start:], 0).argmin() - 1])


def sample(values: np.ndarray, where: np.ndarray, outside: float) -> np.ndarray:
    return cv2.remap(values, where, None, cv2.INTER_NEAREST, borderValue=outside)
