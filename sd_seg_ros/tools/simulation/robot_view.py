"""What the simulated robot's camera sees: the drawn street, or its true labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

import cv2
import numpy as np

from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support import street
from sd_seg_ros.tools.simulation.courses import SIZE, Course, Thing

NEAR_M = 0.02  # along the optical axis
# A true label is a picture's level of red. The last is an unknown thing that is labelled road.
CLASSES, SHADE = ("sky", "road", "building", "car", "pedestrian"), 40
SKY, ROAD, BUILDING, CAR, PEDESTRIAN, ODD = range(6)
LABELS = {"wall": BUILDING, "car": CAR, "person": PEDESTRIAN, "lying": PEDESTRIAN}
SKIN, TROUSERS, ORANGE = (205, 160, 135), (38, 44, 66), (235, 90, 25)
# In green and blue, since plain labels would pass for a covered lens.
_PATTERN = ((np.indices(SIZE) // 20).sum(0)[..., None] % 2 * (0, 30, 30)).astype(np.uint8)


class _CameraCanvas(street.Canvas):
    def __init__(self, course: Course) -> None:
        super().__init__(*SIZE)
        self.ink: tuple[int, ...] | None = None  # in place of every colour
        self.left_m = 0.0  # moves what is drawn
        from_street = np.array([[0, -1, 0], [0, 0, 1], [1, 0, 0]])
        matrix = np.reshape(course.intrinsics.matrix, (3, 3))
        self._to_picture = from_street @ course.camera.rotation @ matrix.T
        self._height_m, self._focal = course.camera_height_m, matrix[0, 0]

    def face(self, colour: Iterable[float], *box: float | tuple[float, float]) -> None:
        if self.ink and box[1] == 0:
            return  # a thing's shadow is still road
        corners = self._seen(list(product(*(e if isinstance(e, tuple) else (e,) for e in box))))
        ahead = corners[:, 2] > NEAR_M
        if not ahead.any():
            return
        if not ahead.all():  # cut it where it passes the camera
            front, back = corners[ahead][:, None], corners[~ahead]
            cuts = front + (back - front) * (front[..., 2:] - NEAR_M) / (front - back)[..., 2:]
            corners = np.vstack([corners[ahead], cuts.reshape(-1, 3)])
        outline = cv2.convexHull((corners[:, :2] / corners[:, 2:]).astype(np.float32))
        if abs(outline).max() > 4 * SIZE[1]:
            frame = np.array(
                [[-9, -9], [SIZE[1] + 9, -9], np.add(SIZE[::-1], 9), [-9, SIZE[0] + 9]]
            )
            area, outline = cv2.intersectConvexConvex(outline, frame.astype(np.float32))
            if not area > 0:
                return
        ink = self.ink or [int(c) for c in colour]
        cv2.fillConvexPoly(self.pixels, (16 * outline).round().astype(np.int32), ink, cv2.LINE_8, 4)

    def disc(self, colour: list[float], x: float, y: float, z: float, radius: float) -> None:
        u, v, depth = self._seen([(x, y, z)])[0].tolist()
        if depth > 10 * NEAR_M:
            centre, size = (round(u / depth), round(v / depth)), round(radius * self._focal / depth)
            cv2.circle(self.pixels, centre, size, self.ink or colour, -1)

    def _seen(self, points: Sequence[tuple[float, ...]]) -> np.ndarray:
        return np.subtract(points, (self.left_m, self._height_m, 0)) @ self._to_picture


def picture(
    course: Course, things: Sequence[Thing], robot_m: float, time_s: float, true_labels: bool
) -> np.ndarray:
    canvas, camera_m = _CameraCanvas(course), robot_m + course.camera_forward_m
    if true_labels:
        canvas.pixels[:] = _shade(SKY)[0]
        canvas.face(_shade(ROAD), (-60, 60), 0, (-1, 400))
        for wall in street.WALLS:
            canvas.face(_shade(BUILDING), wall, (0, 6), (-1, 400))
    else:
        canvas.face((132, 128, 126), (-60, 60), 0, (-1, 2))
        canvas.face((84, 86, 94), street.KERBS, 0, (-1, 2))
        street.draw_scenery(canvas, course.street_m + camera_m)
    for thing in sorted(things, key=lambda thing: -thing.x):
        canvas.ink = _shade(LABELS.get(thing.shape, ODD)) if true_labels else None
        canvas.left_m = thing.y + street.PARKED * (thing.shape == "car")
        _draw(canvas, thing, thing.x - camera_m)
    if true_labels:
        return street.with_grain(cv2.add(canvas.pixels, _PATTERN), time_s)
    return street.with_grain(cv2.GaussianBlur(canvas.pixels, (3, 3), 0.6), time_s)


def _shade(label: int) -> tuple[int, ...]:
    return (SHADE * label + SHADE // 2,) * 3


def _draw(canvas: street.Canvas, thing: Thing, z: float) -> None:
    (depth, width, height), colour = thing.size, np.array(thing.colour)
    half, far = width / 2, z + depth

    def block(paint: Iterable[float], x: tuple[float, float], y: tuple[float, float]) -> None:
        lit = np.array(paint)
        canvas.face(lit * 0.7, x, y, (z, far))
        canvas.face(np.minimum(lit * 1.15, 255), x, y[1], (z, far))
        canvas.face(lit, x, y, z)

    if thing.shape == "car":
        street.draw_car(canvas, colour, z)
    elif thing.shape == "cone":
        block(ORANGE, (-half, half), (0, 0.03))
        for low in np.arange(0.03, height, 0.03):
            radius, band = 0.75 * half * (1.1 - low / height), 0.4 < low / height < 0.62
            paint = (230, 230, 230) if band else ORANGE
            canvas.face(paint, (-radius, radius), (low, low + 0.03), z + half - radius)
    elif thing.shape == "person":
        for leg in (-0.7 * half, 0.1 * half):
            block(TROUSERS, (leg, leg + 0.6 * half), (0, 0.5 * height))
        for arm in (-half, 0.78 * half):
            block(colour * 0.85, (arm, arm + 0.22 * half), (0.45 * height, 0.82 * height))
        block(colour, (-0.72 * half, 0.72 * half), (0.5 * height, 0.85 * height))
        canvas.disc(list(SKIN), 0, 0.93 * height, z, 0.07 * height)
    elif thing.shape == "lying":
        block(TROUSERS, (-half, 0), (0, 0.65 * height))
        block(colour, (0, 0.72 * half), (0, height))
        canvas.disc(list(SKIN), 0.86 * half, 0.12, z + 0.1, 0.12)
    else:
        block(colour, (-half, half), (0, height))
        if thing.shape == "wall":
            for joint in np.arange(0.2, height, 0.2):
                canvas.face(colour * 0.7, (-half, half), (joint, joint + 0.015), z)
        else:
            canvas.face(colour * 0.6, (-0.1 * half, 0.1 * half), (0.5 * height, height), z)


class TrueLabels:
    """In a `Segmenter`'s place, it reads the labels that `picture` drew."""

    classes, passes, has_unknown, calibration = CLASSES, 10, True, None

    def __init__(self) -> None:
        self._zeros, self._ones = np.zeros(SIZE, np.float32), np.ones(SIZE, np.float32)
        drawn = np.arange(256) // SHADE
        self._labels = np.where(drawn == ODD, ROAD, drawn).astype(np.uint8)
        self._unknown = (drawn == ODD).astype(np.float32)

    def unscaled(self, rgb: np.ndarray) -> Segmentation:
        grey = cv2.extractChannel(rgb, 0)
        return Segmentation(
            labels=cv2.LUT(grey, self._labels),
            confidence=self._ones,
            entropy=self._zeros,
            epistemic=self._zeros,
            novelty=0.0,
            features=np.zeros(0, np.float32),
            unknown=cv2.LUT(grey, self._unknown),
        )
