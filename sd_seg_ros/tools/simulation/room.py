"""A room for Nav2 to cross. Its map and its scanner show the walls, and nothing else."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.tools.simulation.courses import Course, Obstacle

HALF_SIZE_M = np.array([3.5, 2.2])  # the room's middle is the map's origin
BEFORE_WALL_M, STEPS_IN_AT_M, MAP_CELL_M = 0.4, 0.6, 0.05
_LENGTH_M, _WIDTH_M = 2 * HALF_SIZE_M
WALLS = tuple(
    Obstacle("wall", x, y, (depth, width, 2.0))
    for x, y, depth, width in (
        (_LENGTH_M / 2, 0, 0.2, _WIDTH_M),
        (-_LENGTH_M / 2 - 0.2, 0, 0.2, _WIDTH_M),
        (-_LENGTH_M / 2, _WIDTH_M / 2 + 0.1, _LENGTH_M, 0.2),
        (-_LENGTH_M / 2, -_WIDTH_M / 2 - 0.1, _LENGTH_M, 0.2),
    )
)
START = Pose.on_ground(-HALF_SIZE_M[0] + BEFORE_WALL_M, 0, 0)
CAMERA = Course(0, "room", (), (), 0.4, 15, 85, drawn=False, camera_forward_m=0.1)


@dataclass
class Crossing:
    """Past a box, round a person who steps in close and stays, to a goal just before the wall."""

    seed: int
    goal: Pose
    box: Obstacle
    person: Obstacle | None = None

    @classmethod
    def of(cls, seed: int, robot: Pose) -> Crossing:
        """To the end of the room that is further from the robot."""
        uniform = np.random.default_rng([seed, 3]).uniform
        room = Pose.on_ground(0, 0, math.pi * (robot.position[0] > 0))
        goal = room.then(Pose.on_ground(HALF_SIZE_M[0] - BEFORE_WALL_M, uniform(-0.4, 0.4), 0))
        x, y = room.outward(np.array([uniform(-1.6, -1.3), uniform(-0.2, 0.2)]))
        size = uniform(0.2, 0.4), uniform(0.2, 0.5), uniform(0.1, 0.35)
        return cls(seed, goal, Obstacle("box", x, y, size, yaw=room.yaw))

    def obstacles(self, robot: Pose, nose_m: float) -> list[Obstacle]:
        if self.person is None and self.goal.inward(robot.position[:2])[0] > -2.9:
            x, y = robot.outward(np.array([nose_m + STEPS_IN_AT_M, 0]))
            self.person = Obstacle("person", x, y, (0.3, 0.5, 1.7), yaw=robot.yaw)
        return [*WALLS, self.box, *filter(None, [self.person])]


def room_map() -> Grid:
    columns, rows = (2 * HALF_SIZE_M / MAP_CELL_M).round().astype(int)
    costs = np.pad(np.zeros((rows, columns), np.int8), 4, constant_values=100)
    x, y = (-HALF_SIZE_M - 4 * MAP_CELL_M).tolist()
    return Grid(costs, (x, y), MAP_CELL_M)


def scan(robot: Pose, bearings: np.ndarray) -> np.ndarray:
    """The range to the walls."""
    directions = np.column_stack([np.cos(bearings + robot.yaw), np.sin(bearings + robot.yaw)])
    room_m = HALF_SIZE_M - np.sign(directions) * robot.position[:2]
    return (room_m / abs(directions).clip(1e-9)).min(1)
