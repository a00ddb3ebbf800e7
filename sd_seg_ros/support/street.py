"""A drawn street, seen from a car that drives down it. It needs no data set and no camera."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from itertools import product

import cv2
import numpy as np

SPEED = 7.0  # m/s
EYE_HEIGHT = 1.4  # m
FOV_DEG, PITCH_DEG = 58.1, -1.4  # of the camera that `Canvas` amounts to, at 4:3
NEAREST = 2.0  # m: what is nearer lies outside the picture
LOT = 9.0  # m of street for each house
KERBS, WALLS = (-2.6, 5.0), (-5.4, 7.8)  # m to the right of the camera
PARKED = 4.0
FACADES = ((150, 118, 98), (182, 170, 148), (128, 96, 84), (196, 192, 182), (140, 132, 124))
PAINTS = ((28, 32, 44), (128, 26, 30), (176, 180, 188), (36, 56, 112), (60, 64, 68))


class Canvas:
    """Draws in metres: x to the right, y up from the road, z ahead."""

    def __init__(self, height: int, width: int) -> None:
        self.pixels = np.empty((height, width, 3), np.uint8)
        cv2.rectangle(self.pixels, (0, 0), (width, height), (226, 236, 248), -1)
        self._focal, self._centre = 0.9 * width, (0.5 * width, 0.53 * height)

    def _project(self, x: float, y: float, z: float) -> tuple[int, int]:
        """In 1/16 pixel."""
        scale, (u, v) = self._focal / max(z, NEAREST), self._centre
        return int(16 * (u + x * scale)), int(16 * (v + (EYE_HEIGHT - y) * scale))

    def face(self, colour: Iterable[float], *box: float | tuple[float, float]) -> None:
        """The outline of a box, of which each extent (x, y, z) is a number or a pair."""
        corners = product(*(each if isinstance(each, tuple) else (each,) for each in box))
        outline = cv2.convexHull(np.array([self._project(*each) for each in corners], np.int32))
        cv2.fillConvexPoly(self.pixels, outline, [int(c) for c in colour], cv2.LINE_8, 4)

    def disc(self, colour: list[float], x: float, y: float, z: float, radius: float) -> None:
        u, v = self._project(x, y, z)
        size = round(radius * self._focal / max(z, NEAREST))
        cv2.circle(self.pixels, (u // 16, v // 16), size, colour, -1)


def draw_street(time_s: float, size: tuple[int, int] = (360, 480)) -> np.ndarray:
    """The view at a moment of the endless drive, as uint8 RGB of (height, width)."""
    canvas = Canvas(*size)
    draw_scenery(canvas, SPEED * time_s)
    return with_grain(cv2.GaussianBlur(canvas.pixels, (3, 3), 0.6), time_s)


def with_grain(rgb: np.ndarray, time_s: float) -> np.ndarray:
    grain = _grain(rgb.shape[:2])[int(time_s * 997) % 64 :][: len(rgb)]
    return cv2.add(rgb, grain, dtype=cv2.CV_8U)


def draw_scenery(canvas: Canvas, travelled: float) -> None:
    canvas.face((132, 128, 126), (-60, 60), 0, (1, 400))
    canvas.face((84, 86, 94), KERBS, 0, (1, 400))
    for kerb in KERBS:
        canvas.face((168, 166, 160), (kerb - 0.08, kerb + 0.08), (0, 0.1), (1, 400))
        canvas.face((52, 52, 56), (kerb * 0.96, kerb * 0.98), 0, (1, 400))
    canvas.face((138, 130, 126), (-16, 16), (0, 13), 95)
    lots = range(int(travelled / LOT) + 10, int(travelled / LOT) - 1, -1)  # far to near
    for draw in (_draw_lot, _draw_things):
        for lot in lots:
            for side in (0, 1):
                draw(canvas, np.random.default_rng([lot, side]), side, lot * LOT - travelled)


def _draw_lot(canvas: Canvas, random: np.random.Generator, side: int, z: float) -> None:
    """A house, with the pavement and the road marking before it."""
    wall, floors = WALLS[side], random.integers(2, 5)
    facade = np.array(FACADES[random.integers(len(FACADES))]) * (0.8, 1.0)[side]
    canvas.face(facade * 0.8, (wall, wall * 3), (0, 3 * floors + 0.6), z)
    canvas.face(facade, wall, (0, 3 * floors + 0.6), (z, z + LOT))
    for y in range(0, 3 * floors, 3):
        canvas.face(facade * 0.7, wall, (y + 3, y + 3.2), (z, z + LOT))
        for near in (z + 0.8, z + 3.6, z + 6.4) if z < 50 else ():
            canvas.face((205, 203, 196), wall, (y + 0.8, y + 2.6), (near, near + 1.6))
            canvas.face((38, 44, 54), wall, (y + 0.9, y + 2.5), (near + 0.15, near + 1.45))
    for joint in z + np.arange(0, LOT, 1.5) if z < 20 else ():
        canvas.face((112, 108, 106), (KERBS[side] * 1.03, wall), 0, (joint, joint + 0.03))
    canvas.face((214, 214, 210), (1.14, 1.26), 0, (z + 4.5 * side, z + 4.5 * side + 2))


def _draw_things(canvas: Canvas, random: np.random.Generator, side: int, z: float) -> None:
    """A tree or a lamp on the pavement, and perhaps a parked car."""
    x, z = KERBS[side] + (-0.7, 0.7)[side], z + 5
    tree, parked = random.random(2) < (0.4, 0.55 * side)
    paint = np.array(PAINTS[random.integers(len(PAINTS))])
    if z < NEAREST:
        return
    canvas.face((46, 42, 40), (x - 0.07, x + 0.07), (0, 4 if tree else 5.5), z)
    if tree:
        leaves = np.column_stack([random.normal(0, 0.75, (500, 2)), random.uniform(0.3, 1.3, 500)])
        radius = 0.11 * max(1, z / 15)  # fewer and larger in the distance
        for dx, dy, light in leaves[: int(6 / radius**2)].tolist():
            canvas.disc([70 * light, 86 * light, 52 * light], x + dx, 4.8 + dy, z, radius)
    if parked:
        draw_car(canvas, paint, z)


def draw_car(canvas: Canvas, paint: np.ndarray, z: float) -> None:
    """From behind, with its middle at `PARKED`."""
    canvas.face((24, 24, 28), (3.1, 4.9), 0, (z - 0.2, z + 4))
    for wheel in (3.2, 4.55):
        canvas.face((12, 12, 14), (wheel, wheel + 0.25), (0, 0.5), (z + 0.2, z + 0.8))
    canvas.face(paint * 0.7, (3.15, 4.85), (0.22, 0.95), (z, z + 4))
    canvas.face(np.minimum(paint * 1.25, 255), (3.15, 4.85), 0.95, (z, z + 4))
    canvas.face(paint * 0.4, 3.15, (0.22, 0.42), (z, z + 4))
    for wheel in (0.35, 2.9):
        canvas.face((12, 12, 14), 3.15, (0, 0.6), (z + wheel, z + wheel + 0.65))
        canvas.face((150, 150, 156), 3.15, (0.17, 0.45), (z + wheel + 0.18, z + wheel + 0.47))
    canvas.face(paint * 1.1, (3.3, 4.7), (0.95, 1.45), (z + 0.4, z + 2.6))
    for window in (0.55, 1.55):
        canvas.face((22, 28, 36), 3.3, (1.0, 1.38), (z + window, z + window + 0.88))
    canvas.face((22, 28, 36), (3.4, 4.6), (1.0, 1.38), z + 0.4)
    canvas.face((96, 110, 126), (3.44, 4.56), (1.27, 1.36), z + 0.4)
    canvas.face(paint, (3.15, 4.85), (0.45, 0.95), z)
    canvas.face(paint * 0.65, (3.15, 4.85), (0.22, 0.45), z)
    canvas.face((206, 190, 70), (3.75, 4.25), (0.5, 0.62), z)
    for lamp in (3.18, 4.56):
        canvas.face((170, 28, 28), (lamp, lamp + 0.26), (0.7, 0.88), z)


@functools.lru_cache(4)
def _grain(size: tuple[int, ...]) -> np.ndarray:
    """Sensor noise, with spare rows so that each frame can take another part."""
    noise = np.random.default_rng(0).normal(0, 2, (size[0] + 64, size[1], 1))
    return noise.round().astype(np.int8).repeat(3, 2)
