"""Drawn marks that lie flat on the ground, and so are no obstacles."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from sd_seg_training.data.augment.compositing import Random, blend, clouds

SIDE = 96  # of a painted figure, before it is laid on the ground


def shadow(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """Dappled, as under a tree, with a hard outline, or in streaks, as of branches and posts."""
    reach = random.uniform(20, 200)
    if (kind := random.integers(4)) < 2:
        cells = random.integers(4, 20)
        leaves = sum(clouds(ground.shape, n * cells, random, flat=3) / n for n in (1, 2))
        shape = (leaves > random.uniform(-0.8, 0.5)) * _ellipse(ground.shape, spot, reach, random)
    elif kind == 2:
        shape = _polygon(ground.shape, spot, reach, random.integers(3, 12), random)
    else:
        ends = spot[::-1] + reach * random.uniform(-1, 1, (random.integers(2, 8), 2)) * (1, 0.3)
        shape = np.zeros(ground.shape, np.float32)
        cv2.polylines(shape, [ends.astype(np.int32)], False, (1,), int(random.integers(2, 9)))
    shape = cv2.GaussianBlur(shape, (0, 0), random.uniform(0.5, 2.5))
    blend(rgb, np.array([0, 2, 10]), shape * ground * random.uniform(0.3, 0.85))


def paint(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """Lines, letters, a figure or stripes, foreshortened and worn."""
    flat = np.zeros((SIDE, 2 * SIDE), np.uint8)
    if (kind := random.choice((0, 0, 1, 2, 3))) == 0:
        word = "".join(map(chr, random.integers(48, 91, random.integers(1, 5))))
        stroke = int(random.integers(5, 15))
        cv2.putText(flat, word, (4, 80), cv2.FONT_HERSHEY_SIMPLEX, 2.6, (255,), stroke)
    elif kind == 1:
        points = random.uniform(0, 1, (random.integers(2, 7), 2)) * flat.shape[::-1]
        cv2.polylines(flat, [points.astype(np.int32)], False, (255,), int(random.integers(3, 16)))
    elif kind == 2:  # rings and solid parts, as of a bicycle, a walker or an arrow
        for centre in random.uniform(0.2, 0.8, (random.integers(1, 6), 2)) * flat.shape[::-1]:
            if random.random() < 0.5:
                radius, width = int(random.integers(6, 20)), int(random.choice((-1, 4, 7)))
                cv2.circle(flat, centre.astype(int).tolist(), radius, (255,), width)
            else:
                cv2.fillPoly(flat, [random.normal(centre, 22, (4, 2)).astype(np.int32)], (255,))
    else:
        flat[:, np.arange(2 * SIDE) % random.integers(30, 200) < random.integers(12, 60)] = 255
    scale = random.uniform(0.2, 1.8)
    linear = scale * np.array([[1, random.uniform(-1, 1)], [0, random.uniform(0.25, 0.8)]])
    shift = np.array(spot[::-1]) - linear @ (SIDE, SIDE / 2)
    shape = cv2.warpAffine(flat, np.column_stack([linear, shift]), ground.shape[::-1]) / 255
    wear = (0.85 + 0.25 * clouds(ground.shape, 60, random)).clip(0, 1)
    colours = [(235, 235, 230)] * 3 + [(230, 195, 60)] * 2 + [(170, 70, 60), (70, 120, 180)]
    light = (cv2.blur(rgb, (15, 15)) / random.uniform(70, 150)).clip(0.15, 1)  # dim in the shade
    colour = light * np.array(colours[random.integers(len(colours))], np.float32)
    blend(rgb, colour, shape * wear * ground * random.uniform(0.5, 1))


def cover(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """A manhole cover or a drain: flat, ribbed, and with a darker rim."""
    reach = random.uniform(8, 60)
    if random.random() < 0.65:
        shape = _ellipse(ground.shape, spot, reach, random)
    else:
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ [
            [1, 0],
            [random.uniform(-0.4, 0.4), random.uniform(0.15, 0.4)],
        ]
        points = (spot[::-1] + reach * corners).astype(np.int32)
        shape = cv2.fillPoly(np.zeros(ground.shape, np.float32), [points], (1,))
    y, x = (np.arange(side, dtype=np.float32) for side in ground.shape)
    pitch = max(2.5, reach / random.uniform(3, 9)) / (2 * np.pi)
    ribs = 1 + random.uniform(0.05, 0.35) * np.sin(x / pitch) * np.cos(2 * y[:, None] / pitch)
    rim = 1 - random.uniform(0.1, 0.5) * (shape - cv2.erode(shape, np.ones((3, 3))))
    metal = random.uniform(0.45, 1.15) * np.array([random.uniform(1, 1.15), 1, 0.97])
    iron = rgb * (ribs * rim)[:, :, None] * metal.astype(np.float32)
    blend(rgb, iron, cv2.GaussianBlur(shape, (0, 0), 0.6) * ground)


def crack(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """A few wandering lines: open, or sealed with tar."""
    shape, sealed = np.zeros(ground.shape, np.float32), random.random() < 0.6
    for _ in range(random.integers(1, 5)):
        steps = random.normal(random.uniform(-6, 6, 2), random.uniform(1, 4), (24, 2)) * (1, 0.5)
        widths = np.full(len(steps), random.uniform(1, 6 if sealed else 2.5))
        _trace(shape, spot[::-1] + steps.cumsum(0), widths, random)
    _fill(rgb, shape, ground, spot, random)


def seam(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """A joint that runs away from the camera. In a picture it is as upright as a pole."""
    shape, top = np.zeros(ground.shape, np.float32), ground.any(1).argmax()
    rows = np.arange(top, len(ground) + 6, 6)
    wander = random.normal(0, random.uniform(0.2, 1.5), len(rows)).cumsum()
    columns = spot[1] + random.laplace(0, 0.25) * (rows - spot[0]) + wander
    widths = np.linspace(1, random.uniform(3, 12), len(rows))
    _trace(shape, np.column_stack([columns, rows]), widths, random)
    _fill(rgb, shape, ground, spot, random)


def leaves(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """Or gum and scraps: many, small and flat."""
    shape, reach = np.zeros(ground.shape, np.float32), random.uniform(20, 120)
    for centre in random.normal(spot[::-1], (reach, reach / 3), (random.integers(3, 50), 2)):
        axes = int(random.integers(1, 5)), int(random.integers(0, 2))
        cv2.ellipse(
            shape, centre.astype(int).tolist(), axes, random.normal(0, 15), 0, 360, (1,), -1
        )
    colour = random.uniform(40, 200) * np.array([1, random.uniform(0.6, 1), random.uniform(0.2, 1)])
    blend(rgb, colour, cv2.GaussianBlur(shape, (0, 0), 0.6) * ground * random.uniform(0.5, 0.9))


Mark = Callable[[np.ndarray, np.ndarray, tuple[int, int], Random], None]
"""Draws on a float32 frame, near a (row, column), as far as `ground` (0 to 1) allows."""
MARKS: tuple[Mark, ...] = (shadow, shadow, paint, paint, paint, cover, crack, seam, seam, leaves)
INDOOR_MARKS: tuple[Mark, ...] = (shadow, paint)  # a dark line on a floor is a cable or a leg


def _trace(shape: np.ndarray, points: np.ndarray, widths: np.ndarray, random: Random) -> None:
    """A line through the points (N, 2), whose widths vary about these."""
    ends, widths = points.astype(int).tolist(), widths * random.lognormal(0, 0.3, len(widths))
    for start, end, width in zip(ends, ends[1:], widths, strict=False):
        cv2.line(shape, start, end, (1,), max(1, round(width)))


def _fill(
    rgb: np.ndarray, shape: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random
) -> None:
    """Dark, or as tar that shines."""
    shade = min(255, 1.6 * rgb[spot].mean()) if random.random() < 0.2 else 15.0
    shape = cv2.GaussianBlur(shape, (0, 0), random.uniform(0.5, 1.3))
    blend(rgb, shade, shape * ground * random.uniform(0.45, 1))


def _ellipse(
    size: tuple[int, ...], spot: tuple[int, int], reach: float, random: Random
) -> np.ndarray:
    axes = round(reach), max(2, round(reach * random.uniform(0.15, 0.45)))
    return cv2.ellipse(np.zeros(size, np.float32), spot[::-1], axes, 0, 0, 360, (1,), -1)


def _polygon(
    size: tuple[int, ...], spot: tuple[int, int], reach: float, corners: int, random: Random
) -> np.ndarray:
    points = spot[::-1] + reach * random.uniform(-1, 1, (corners, 2)) * (1, 0.35)
    return cv2.fillPoly(np.zeros(size, np.float32), [points.astype(np.int32)], (1,))
