"""What the simulated robot's camera sees: the drawn street."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from sd_seg_ros.support import street
from sd_seg_ros.tools.simulation.courses import DRAWN_SIZE, Course, Obstacle

NEAR_M = 0.02  # along the optical axis
SKIN, TROUSERS, ORANGE = (205, 160, 135), (38, 44, 66), (235, 90, 25)


class _CameraCanvas(street.Canvas):
    def __init__(self, course: Course) -> None:
        super().__init__(*DRAWN_SIZE)
        self.left_m = 0.0  # moves what is drawn
        from_street = np.array([[0, -1, 0], [0, 0, 1], [1, 0, 0]])
        matrix = np.reshape(course.intrinsics.matrix, (3, 3))
        self._to_picture = from_street @ course.camera.rotation @ matrix.T
        self._height_m, self._focal = course.camera_height_m, matrix[0, 0]

    def face(self, colour: Iterable[float], *box: float | tuple[float, float]) -> None:
        corners = self._seen(list(product(*(e if isinstance(e, tuple) else (e,) for e in box))))
        ahead = corners[:, 2] > NEAR_M
        if not ahead.any():
            return
        if not ahead.all():  # cut it where it passes the camera
            front, back = corners[ahead][:, None], corners[~ahead]
            cuts = front + (back - front) * (front[..., 2:] - NEAR_M) / (front - back)[..., 2:]
            corners = np.vstack([corners[ahead], cuts.reshape(-1, 3)])
        outline = cv2.convexHull((corners[:, :2] / corners[:, 2:]).astype(np.float32))
        if abs(outline).max() > 4 * DRAWN_SIZE[1]:
            frame = np.array(
                [
                    [-9, -9],
                    [DRAWN_SIZE[1] + 9, -9],
                    np.add(DRAWN_SIZE[::-1], 9),
                    [-9, DRAWN_SIZE[0] + 9],
                ]
            )
            area, outline = cv2.intersectConvexConvex(outline, frame.astype(np.float32))
            if not area > 0:
                return
        ink = [int(c) for c in colour]
        cv2.fillConvexPoly(self.pixels, (16 * outline).round().astype(np.int32), ink, cv2.LINE_8, 4)

    def disc(self, colour: list[float], x: float, y: float, z: float, radius: float) -> None:
        u, v, depth = self._seen([(x, y, z)])[0].tolist()
        if depth > 10 * NEAR_M:
            centre, size = (round(u / depth), round(v / depth)), round(radius * self._focal / depth)
            cv2.circle(self.pixels, centre, size, colour, -1)

    def _seen(self, points: Sequence[tuple[float, ...]]) -> np.ndarray:
        return np.subtract(points, (self.left_m, self._height_m, 0)) @ self._to_picture


def picture(
    course: Course, obstacles: Sequence[Obstacle], robot_m: float, time_s: float
) -> np.ndarray:
    """From `robot_m` straight down the street."""
    canvas, camera_m = _CameraCanvas(course), robot_m + course.camera_forward_m
    canvas.face((132, 128, 126), (-60, 60), 0, (-1, 2))
    canvas.face((84, 86, 94), street.KERBS, 0, (-1, 2))
    street.draw_scenery(canvas, course.street_m + camera_m)
    for obstacle in sorted(obstacles, key=lambda obstacle: -obstacle.x):
        canvas.left_m = obstacle.y + street.PARKED * (obstacle.shape == "car")
        _draw(canvas, obstacle, obstacle.x - camera_m)
    return street.with_grain(cv2.GaussianBlur(canvas.pixels, (3, 3), 0.6), time_s)


def usual_views(course: Course, count: int) -> Iterator[np.ndarray]:
    """To calibrate on: other parts of the street, every second one with a car standing ahead."""
    random = np.random.default_rng(course.seed)
    for index in range(count):
        x, y = random.uniform((1.2, -1.5), (9, 1.5))
        car = Obstacle("car", x, y, (4.0, 1.7, 1.45), street.PAINTS[index % len(street.PAINTS)])
        yield picture(replace(course, seed=course.seed + 1 + index), [car] * (index % 2), 0, index)


def _draw(canvas: street.Canvas, obstacle: Obstacle, z: float) -> None:
    (depth, width, height), colour = obstacle.size, np.array(obstacle.colour)
    half, far = width / 2, z + depth

    def block(paint: Iterable[float], x: tuple[float, float], y: tuple[float, float]) -> None:
        lit = np.array(paint)
        canvas.face(lit * 0.7, x, y, (z, far))
        canvas.face(np.minimum(lit * 1.15, 255), x, y[1], (z, far))
        canvas.face(lit, x, y, z)

    if obstacle.shape == "car":
        street.draw_car(canvas, colour, z)
    elif obstacle.shape == "cone":
        block(ORANGE, (-half, half), (0, 0.03))
        for low in np.arange(0.03, height, 0.03):
            radius, band = 0.75 * half * (1.1 - low / height), 0.4 < low / height < 0.62
            paint = (230, 230, 230) if band else ORANGE
            canvas.face(paint, (-radius, radius), (low, low + 0.03), z + half - radius)
    elif obstacle.shape == "person":
        for leg in (-0.7 * half, 0.1 * half):
            block(TROUSERS, (leg, leg + 0.6 * half), (0, 0.5 * height))
        for arm in (-half, 0.78 * half):
            block(colour * 0.85, (arm, arm + 0.22 * half), (0.45 * height, 0.82 * height))
        block(colour, (-0.72 * half, 0.72 * half), (0.5 * height, 0.85 * height))
        canvas.disc(list(SKIN), 0, 0.93 * height, z, 0.07 * height)
    elif obstacle.shape == "lying":
        block(TROUSERS, (-half, 0), (0, 0.65 * height))
        block(colour, (0, 0.72 * half), (0, height))
        canvas.disc(list(SKIN), 0.86 * half, 0.12, z + 0.1, 0.12)
    else:
        block(colour, (-half, half), (0, height))
        if obstacle.shape == "wall":
            for joint in np.arange(0.2, height, 0.2):
                canvas.face(colour * 0.7, (-half, half), (joint, joint + 0.015), z)
        else:
            canvas.face(colour * 0.6, (-0.1 * half, 0.1 * half), (0.5 * height, height), z)
