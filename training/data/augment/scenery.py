"""What a robot meets and the sets seldom show: shiny and patterned floors, gates and railings."""

from __future__ import annotations

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import free_classes
from sd_seg_training.data import Split
from sd_seg_training.data.augment.compositing import Random, solid

LEAST_GROUND = 0.05  # of a crop


class Scenery:
    def __init__(self, split: Split) -> None:
        main, names = split.labels_table.main, [name.lower() for name in split.classes]
        self._is_ground = np.isin(main, free_classes(names))
        self._is_paved = self._is_ground & ~np.isin(main, np.flatnonzero(np.isin(names, "road")))
        self._fence = names.index("fence") if "fence" in names else None

    def change(self, rgb: np.ndarray, labels: np.ndarray, random: Random) -> None:
        """Changes a uint8 crop and its labels in place."""
        ground = self._is_ground[labels]
        if ground.mean() < LEAST_GROUND:
            return
        if random.random() < 0.3 and (paved := self._is_paved[labels]).mean() > LEAST_GROUND:
            _lay_tiles(rgb, solid(paved), random)
        if random.random() < 0.45:
            _polish(rgb, solid(ground), random)
        if self._fence is not None and random.random() < 0.2:
            labels[_put_up_railing(rgb, ground, random)] = self._fence


def _mix(rgb: np.ndarray, other: np.ndarray, alpha: np.ndarray) -> None:
    alpha = alpha.astype(np.float32)
    rgb[:] = cv2.blendLinear(other, rgb, alpha, 1 - alpha)


def _lay_tiles(rgb: np.ndarray, ground: np.ndarray, random: Random) -> None:
    """Chequers, stripes or tiles of mixed colours in perspective, under the floor's own light."""
    side, top = len(rgb), int((ground.max(1) > 0.5).argmax())
    y, x = np.mgrid[:side, :side].astype(np.float32)
    depth = np.float32(side) / np.maximum(y - top + side * random.uniform(0.08, 0.5), 1)
    across = (x - side / 2) / side * depth
    turn, count = random.uniform(0, np.pi), random.uniform(1, 6)
    u, v = (count * (np.cos(a) * across + np.sin(a) * depth) for a in (turn, turn + np.pi / 2))
    cells = np.indices((8, 8))
    pattern = (cells.sum(0) % 2, cells[0] % 2, random.integers(0, 3, (8, 8)) % 2)[
        random.integers(3)
    ]
    colours = random.uniform(0.3, 1.5, (2, 1)) * random.uniform(0.8, 1.2, (2, 3))
    tiles = np.kron(colours[pattern], np.ones((16, 16, 1))).astype(np.float32)
    tiles[::16] = tiles[:, ::16] = random.uniform(0.3, 1.3)  # the joints
    places = ((16 * each % 128).astype(np.float32) for each in (u, v))
    gain = cv2.remap(tiles, next(places), next(places), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    _mix(rgb, cv2.multiply(rgb, cv2.blur(gain, (2, 2)), dtype=cv2.CV_8U), ground)


def _polish(rgb: np.ndarray, ground: np.ndarray, random: Random) -> None:
    """Mirrors what stands on the ground, about its foot, and adds the glare of lamps."""
    side = len(rgb)
    y, x = np.mgrid[:side, :side].astype(np.float32)
    foot = np.maximum.accumulate(np.where(ground < 0.5, y, 0))
    mirrored = cv2.remap(rgb, x, 2 * foot - y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    for _ in range(random.integers(4)):
        centre, axes = random.integers(0, side, 2), random.integers(3, side // 10 + 4, 2) * (1, 2)
        cv2.ellipse(mirrored, centre.tolist(), axes.tolist(), 0, 0, 360, (255, 255, 250), -1)
    blur = int(random.integers(2, 12))
    fading = np.exp((foot - y) / (side * random.uniform(0.15, 1)))
    _mix(rgb, cv2.blur(mirrored, (blur, 2 * blur)), ground * fading * random.uniform(0.15, 0.55))


def _put_up_railing(rgb: np.ndarray, ground: np.ndarray, random: Random) -> np.ndarray:
    """Returns all that it closes off, since the ground between its bars is no way."""
    side, spots = len(rgb), np.argwhere(ground[::4, ::4]) * 4
    foot = spots[random.integers(len(spots))][::-1] if len(spots) else np.full(2, side / 2)
    half = np.array([1, random.uniform(-0.2, 0.2)]) * side * random.uniform(0.15, 0.7)
    up = np.array([random.uniform(-0.05, 0.05), -1]) * max(30, foot[1] * random.uniform(0.3, 0.9))
    left, right = foot - half, foot + half
    bars, thickness = (
        np.zeros((side, side), np.uint8),
        max(1, round(-up[1] / random.uniform(25, 90))),
    )

    def bar(start: np.ndarray, end: np.ndarray, width: int) -> None:
        ends = (point.round().astype(int).tolist() for point in (start, end))
        cv2.line(bars, next(ends), next(ends), (255,), width, cv2.LINE_AA)

    count = max(3, round(2 * half[0] / (thickness * random.uniform(3, 9) + 3)))
    for point in np.linspace(left, right, count):
        bar(point + 0.06 * up, point + up, thickness)
    for point in (left, right):
        bar(point, point + up, 2 * thickness)
    for level in (0.06, 1, *random.uniform(0.3, 0.9, random.integers(3))):
        bar(left + level * up, right + level * up, thickness + 1)
    colour = random.uniform(10, 220) * random.uniform(0.7, 1.15, 3)
    _mix(rgb, np.full_like(rgb, colour.astype(np.uint8)), cv2.blur(bars, (2, 2)) / 255)
    corners = np.array([left, right, right + up, left + up]).round().astype(np.int32)
    return cv2.fillPoly(bars, [corners], (255,)) > 127
