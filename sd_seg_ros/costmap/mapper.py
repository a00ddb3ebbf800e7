"""One frame's way from labels to a grid, obstacles and a clearance."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Intrinsics, Pose
from sd_seg_ros.costmap.clearance import clearance_m, rays_blocked_anywhere
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.depth import DepthProjection
from sd_seg_ros.costmap.grid import Grid, unknown_grid
from sd_seg_ros.costmap.ground_memory import GroundMemory
from sd_seg_ros.costmap.obstacle_memory import COLUMNS, SOLID, ObstacleMemory, in_blind_strip
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.costmap.ray_scan import Maps, RayScan, check_horizon, flat_scan

HALF_WEIGHT_M = 4.0  # ground this far away counts half
DOUBT_WEIGHT = 0.1
FENCE_M = 2.0  # from the camera, in doubt
TOUCHING_M = 0.05
FIRST_FRAME_S = 0.1
NOTHING = np.zeros((0, len(COLUMNS)))


@dataclass(frozen=True)
class Surroundings:
    grid: Grid
    obstacles: np.ndarray  # (N, 2), in the robot's frame
    clearance_m: float | None  # None if the camera does not look ahead
    robot: Pose | None  # in the grid's frame, unless that is the robot's own


class Mapper:
    """For one camera. What it remembers outlasts faults, and changes of lens and camera pose."""

    _ground: GroundMemory | None
    _time_s: float | None
    _clear_to: np.ndarray | None  # where the last fresh frame's clearance ended

    def __init__(self, intrinsics: Intrinsics, camera: Pose, options: CostmapOptions) -> None:
        self.projection = Projection(intrinsics, camera, options)
        self._with_depth: DepthProjection | None = None
        self._forget()

    def aim(self, intrinsics: Intrinsics, camera: Pose, options: CostmapOptions) -> None:
        old = self.projection
        if (old.intrinsics, old.options) != (intrinsics, options) or not old.camera.near(camera):
            self.projection, self._with_depth = Projection(intrinsics, camera, options), None
        if old.options != options:
            self._ground = None

    def step(
        self,
        maps: Maps,
        table: np.ndarray,
        in_doubt: bool = False,
        robot: Pose | None = None,
        time_s: float = 0.0,
        repeated: bool = False,
    ) -> Surroundings:
        """`table` gives each label's cost. `robot` is the pose at `time_s`, if odometry has it.

        A picture that may be `repeated` is not remembered, and does not move the clearance's end.
        """
        projection = self.projection
        scan = self._scan(maps, table)

        if not projection.options.memory_s or (robot and time_s < (self._time_s or 0)):
            self._forget()
        remembered, elapsed_s = NOTHING, None
        if robot and projection.options.memory_s and not repeated:
            elapsed_s = FIRST_FRAME_S if self._time_s is None else time_s - self._time_s
            remembered, self._time_s = (
                self._things.update(projection, scan, robot, elapsed_s),
                time_s,
            )
            self._thing_below = bool(in_blind_strip(projection, remembered).any())

        anywhere = rays_blocked_anywhere(projection, scan, remembered)
        lost = anywhere.any() or (self._thing_below and not robot)
        solid, soft = self._points(scan, anywhere, remembered)
        grid = self._grid(scan, in_doubt, robot, elapsed_s)
        grid.mark((robot or IDENTITY).outward(solid), OBSTACLE)
        # In doubt, an empty cloud must not say that the way is clear.
        fence = projection.points(
            projection.rays[::5] if in_doubt else projection.rays[:0], FENCE_M
        )
        clearance = 0.0 if lost else clearance_m(projection, scan, remembered)
        if robot and not repeated:
            self._clear_to = robot.outward(np.array([clearance, 0]))
        elif robot and self._clear_to is not None:
            clearance = float(np.clip(robot.inward(self._clear_to)[0], 0, clearance))
        return Surroundings(
            grid, np.vstack([solid, soft, fence]), clearance if projection.reach_m else None, robot
        )

    def _forget(self) -> None:
        self._things, self._thing_below = ObstacleMemory(), False
        self._ground = self._time_s = self._clear_to = None

    def _scan(self, maps: Maps, table: np.ndarray) -> RayScan:
        if maps.depth is None:
            check_horizon(self.projection, maps.labels, table)
            return flat_scan(self.projection, maps, table)
        self._with_depth = self._with_depth or DepthProjection(self.projection)
        return self._with_depth.scan(maps, table)

    def _points(
        self, scan: RayScan, anywhere: np.ndarray, remembered: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Obstacles, and what only ends the clearance."""
        projection = self.projection
        rays, samples = np.divmod(np.flatnonzero(scan.contacts), len(projection.ranges))
        placed = ~(scan.unplaced[rays] & (samples == projection.first[rays]))
        doubts = np.flatnonzero((scan.nearest_m < np.inf) & ~scan.solid & ~scan.unplaced)
        touching = np.flatnonzero(anywhere)
        known = np.vstack([remembered[:, :2], projection.points(touching, TOUCHING_M)])
        is_solid = np.append(remembered[:, SOLID] > 0, scan.solid[touching])
        return (
            np.vstack(
                [
                    projection.points(rays[placed], projection.ranges[samples[placed]]),
                    known[is_solid],
                ]
            ),
            np.vstack([projection.points(doubts, scan.nearest_m[doubts]), known[~is_solid]]),
        )

    def _grid(
        self, scan: RayScan, in_doubt: bool, robot: Pose | None, elapsed_s: float | None
    ) -> Grid:
        """Without `elapsed_s`, it is from this frame alone."""
        projection, pose = self.projection, robot or IDENTITY
        options = projection.options
        grid = unknown_grid(options, pose.outward(projection.foot))
        least_cost = options.doubt_cost if in_doubt or scan.uncertainty is None else 0
        window, where = projection.cells(grid, pose)
        classes = sample(scan.costs.view(np.uint8), where, UNKNOWN % 256).view(np.int8)
        free, costs, doubt = classes != UNKNOWN, classes.astype(np.float32), np.float32(0)
        if scan.uncertainty is not None:
            scaled = sample(scan.uncertainty, where, 0) / np.float32(options.full_uncertainty)
            doubt = np.minimum(scaled, 1)
            costs += doubt * np.maximum(options.doubt_cost - costs, 0)

        if elapsed_s is None:
            costs = np.maximum((costs + 0.5).astype(np.int8), least_cost)
            np.copyto(grid.costs[window], costs, where=free)
        else:
            ranges = cv2.extractChannel(where, 0) * np.float32(projection.step_m / HALF_WEIGHT_M)
            trust = DOUBT_WEIGHT if in_doubt else 1 - np.float32(1 - DOUBT_WEIGHT) * doubt
            weights = trust / (1 + ranges**2) * free
            weights -= sample((scan.blocked & (scan.costs == UNKNOWN)).view(np.uint8), where, 0)
            self._ground = ground = self._ground or GroundMemory(grid)
            ground.advance(grid, elapsed_s)
            ground.add(window, costs, weights, options.memory_s)
            under = grid.disc(pose.position[:2], options.robot_width_m / 2 + options.resolution_m)
            ground.stand_on(*under, options.memory_s)
            ground.draw(grid, least_cost)

        if options.blind_cost != UNKNOWN:
            radius_m = max(projection.blind_m, options.robot_width_m) + 2 * options.resolution_m
            window, near = grid.disc(pose.position[:2], radius_m)
            unseen = near & (grid.costs[window] == UNKNOWN)
            grid.costs[window][unseen] = max(options.blind_cost, least_cost)
        return grid
