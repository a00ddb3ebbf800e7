"""A corridor from above: the costmap, the clearance, and what was measured."""

from __future__ import annotations

import math

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.views.report.entry import Corridor

SIDE, BEHIND = 360, 0.08  # pixels, and the share of them that lies behind the robot
LEAST_AHEAD_M = 3.0
UNSEEN, FREE, COSTLY, BLOCKED = (45, 45, 45), (30, 90, 220), (25, 50, 115), (255, 140, 0)
MEASURED, CLEAR, DRIVEN, RULE = (255, 255, 255), (80, 255, 120), (255, 240, 100), (150, 150, 150)


def from_above(corridor: Corridor) -> np.ndarray:
    """Ahead is up. It shows as much of the range as it needs to."""
    output, options = corridor.output, corridor.options
    clearance_m, half_m = output.clearance.metres, options.robot_width_m / 2
    wanted_m = max(clearance_m, corridor.measured_m or options.range_m, LEAST_AHEAD_M)
    ahead_m = 1.1 * min(1.2 * wanted_m, options.range_m)
    origin = np.array([SIDE / 2, SIDE * (1 - BEHIND)])
    per_m = origin[1] / ahead_m

    def pixels(points: np.ndarray | list[tuple[float, float]]) -> np.ndarray:
        return (origin - np.reshape(points, (-1, 2))[:, ::-1] * per_m).round().astype(np.int32)

    picture = np.full((SIDE, SIDE, 3), UNSEEN, np.uint8)
    if found := output.surroundings:
        ground = (origin[::-1] - np.indices((SIDE, SIDE)).reshape(2, -1).T) / per_m
        costs = found.grid.at((found.robot or IDENTITY).outward(ground)).reshape(SIDE, SIDE)
        shades = np.linspace(FREE, COSTLY, OBSTACLE + 1).astype(np.uint8)
        shades[OBSTACLE] = BLOCKED
        picture[costs != UNKNOWN] = shades[costs[costs != UNKNOWN]]
    step_m = math.ceil(ahead_m / 6)
    for metres in range(step_m, math.ceil(ahead_m), step_m):
        row = int(pixels([(metres, 0)])[0, 1])
        picture[row, ::3] = RULE
        cv2.putText(picture, f"{metres} m", (4, row + 16), 0, 0.5, MEASURED, 1, cv2.LINE_AA)
    if corridor.measured_points is not None:
        dots, spots = np.zeros((SIDE, SIDE), np.uint8), pixels(corridor.measured_points)
        columns, rows = spots[((spots >= 0) & (spots < SIDE)).all(1)].T
        dots[rows, columns] = 1
        picture[cv2.dilate(dots, np.ones((2, 2), np.uint8)) > 0] = MEASURED
    if corridor.path is not None and len(corridor.path):
        path = pixels(np.vstack([np.zeros(2), corridor.path]))
        cv2.polylines(picture, [path], False, DRIVEN, 1, cv2.LINE_AA)
    free = pixels([(0, half_m), (clearance_m, half_m), (clearance_m, -half_m), (0, -half_m)])
    return cv2.polylines(picture, [free], True, CLEAR, 2, cv2.LINE_AA)
