"""From a picture's labels to a grid on the ground.

The ground is sampled along rays that fan out from the camera's foot. An upright thing hides just
the ground behind it on the same ray, where its pixels would smear to the horizon. So it is an
obstacle only where a ray first meets it, and beyond that the ground is unknown.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sd_seg_ros.errors import InputError
from sd_seg_ros.ground.camera import IDENTITY, Lens, Pose
from sd_seg_ros.ground.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.segmentation import THING

SAMPLES_A_CELL = 2  # along a ray, and across the rays at their far end
OUTSIDE = 255  # the label of a sample that the camera does not see


@dataclass(frozen=True)
class Grid:
    """Its axes are those of the frame that it is in, since Nav2 ignores a grid's rotation."""

    costs: np.ndarray  # int8 (rows along y, columns along x)
    origin: tuple[float, float]  # x and y of the first cell's corner
    resolution_m: float
    contacts: np.ndarray  # float32 (N, 2): where obstacles meet the ground, in the robot's frame


class Projection:
    """For one camera in one pose on the robot. Making it is the slow part."""

    def __init__(self, lens: Lens, camera: Pose, options: CostmapOptions) -> None:
        """`camera` is the optical frame in the robot's, whose ground is at -base_height_m."""
        self.lens, self.camera, self.options = lens, camera, options
        self._height = camera.position[2] + options.base_height_m
        if not self._height > 0.01:
            raise InputError(f"the camera is at {self._height:.2f} m, which is not over the ground")
        self._step = options.resolution_m / SAMPLES_A_CELL
        self._turn = self._step / options.range_m
        self._ranges = np.arange(self._step / 2, options.range_m, self._step, dtype=np.float32)

        # A coarse look all round finds the bearings that are worth sampling.
        right = camera.rotation[:, 0]
        heading, coarse = math.atan2(right[0], -right[1]), math.radians(2)
        around = heading + np.arange(-math.pi, math.pi + coarse, coarse)
        seen = around[np.isfinite(self._pixels(around)[0]).any(1)]
        if not len(seen):
            raise InputError(f"the camera sees no ground within range_m ({options.range_m:g} m)")
        self._bearings = np.arange(seen[0] - coarse, seen[-1] + coarse, self._turn)
        pixels = np.stack(self._pixels(self._bearings), -1)
        self._map = np.nan_to_num(pixels, nan=-1).round().astype(np.int16)

    def grid(
        self,
        labels: np.ndarray,
        uncertainty: np.ndarray | None,
        table: np.ndarray,
        robot: Pose = IDENTITY,
        unknown: np.ndarray | None = None,
    ) -> Grid:
        """The maps have the lens's size. Without `uncertainty`, all free ground is in doubt.

        `table` gives each label's cost, and `robot` is the robot's pose in the grid's frame.
        A thing in `unknown` is an obstacle, whatever its label.
        """
        options = self.options
        costs = cv2.LUT(_sample(labels, self._map, OUTSIDE), table)
        upright = costs == OBSTACLE
        if unknown is not None:
            upright |= ~(_sample(unknown, self._map, 0) <= THING)  # a NaN is a thing
        contact = upright.copy()
        contact[:, 1:] &= ~upright[:, :-1]
        flat = (costs != UNKNOWN) & ~upright
        raised = np.float32(options.doubt_cost)
        if uncertainty is not None:
            doubt = _sample(uncertainty, self._map, 0) * np.float32(1 / options.full_uncertainty)
            raised = costs + np.fmin(doubt, 1) * (raised - costs) + 0.5  # a NaN is full doubt
        costs = np.where(flat, np.maximum(costs, raised).astype(np.int8), np.int8(UNKNOWN))

        rays, samples = np.divmod(np.flatnonzero(contact), contact.shape[1])
        bearings, ranges = self._bearings[rays], self._ranges[samples]
        foot = self.camera.position[:2]
        contacts = foot + np.stack([ranges * np.cos(bearings), ranges * np.sin(bearings)], 1)
        return self._on_cells(costs, contacts, robot)

    def _on_cells(self, costs: np.ndarray, contacts: np.ndarray, robot: Pose) -> Grid:
        cosine, sine = math.cos(robot.yaw), math.sin(robot.yaw)
        to_grid = np.array([[cosine, sine], [-sine, cosine]])
        foot = self.camera.position[:2] @ to_grid + robot.position[:2]
        blank = unknown_grid(self.options, foot)
        resolution, side = blank.resolution_m, len(blank.costs)
        x, y = (
            ((np.arange(side) + 0.5) * resolution + corner - centre).astype(np.float32)
            for corner, centre in zip(blank.origin, foot, strict=True)
        )
        ranges, bearings = cv2.cartToPolar(*np.meshgrid(x, y))
        bearings += np.float32(-(robot.yaw + self._bearings[0]) % math.tau)
        bearings[bearings >= math.tau] -= math.tau
        where = cv2.merge([ranges / self._step - 0.5, bearings / self._turn])
        cells = _sample(costs.view(np.uint8), where, UNKNOWN % 256).view(np.int8)

        # Each contact is set by itself, since a thin one could fall between cells' centres.
        spots = contacts @ to_grid + robot.position[:2] - blank.origin
        columns, rows = (spots / resolution).astype(int).clip(0, side - 1).T
        cells[rows, columns] = OBSTACLE
        return Grid(cells, blank.origin, resolution, contacts.astype(np.float32))

    def _pixels(self, bearings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each bearing's samples lie in the picture."""
        ranges = np.where(self._ranges >= self.options.min_range_m, self._ranges, np.nan)
        x, y = np.outer(np.cos(bearings), ranges), np.outer(np.sin(bearings), ranges)
        rays = [row[0] * x + row[1] * y - row[2] * self._height for row in self.camera.rotation.T]
        return self.lens.project(np.array(rays, np.float32))


def unknown_grid(options: CostmapOptions, centre: np.ndarray) -> Grid:
    """Its corner snaps to whole cells, so a still obstacle keeps its cell as the robot moves."""
    resolution = options.resolution_m
    half = math.ceil(options.range_m / resolution) + 1
    x, y = ((np.round(centre / resolution) - half) * resolution).tolist()
    costs = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    return Grid(costs, (x, y), resolution, np.zeros((0, 2), np.float32))


def _sample(values: np.ndarray, where: np.ndarray, outside: int) -> np.ndarray:
    return cv2.remap(values, where, None, cv2.INTER_NEAREST, borderValue=outside)
