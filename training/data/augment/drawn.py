"""Drawn things, and drawn marks that lie flat on the ground and are no things."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from sd_seg_training.data.augment.compositing import Random, blend

SIDE = 96


def drawn_thing(random: Random) -> np.ndarray:
    """As uint8 RGBA. Photos of things seldom show anything so plain."""
    return (_banded_post, _lump, _block)[random.choice(3, p=(0.2, 0.35, 0.45))](random)


def _block(random: Random) -> np.ndarray:
    """A brick, a plank, a crate or a carton: a front, a top and a side, each in its own light."""
    width, height = SIDE * random.uniform(0.5, 0.75), SIDE * random.uniform(0.12, 0.75)
    back = np.array([random.uniform(0.02, 0.24), -random.uniform(0.03, 0.24)]) * SIDE
    a, b, c, d = np.array([[0, 0], [width, 0], [width, -height], [0, -height]]) + np.r_[0, SIDE - 1]
    tints = [(1, 1, 1), (1, 0.8, 0.55), (1, 0.55, 0.4), random.uniform(0.2, 1, 3)]
    base = random.uniform(25, 215) * np.array(tints[random.integers(len(tints))])
    rgba = np.zeros((SIDE, SIDE, 4), np.float32)
    for face in ((a, b, c, d), (d, c, c + back, d + back), (b, b + back, c + back, c)):
        cv2.fillPoly(rgba, [np.array(face, np.int32)], [*base * random.uniform(0.55, 1.25), 255])
    slats = np.sin(np.arange(SIDE) * random.uniform(0.2, 0.8)) > random.uniform(0.4, 2)
    rgba[:, :, :3] *= (
        1 - random.uniform(0.2, 0.7) * np.expand_dims(slats, random.integers(2))[..., None]
    )
    rgba[:, :, :3] += random.uniform(0, 14) * _clouds((SIDE, SIDE), 24, random)[:, :, None]
    left, top, columns, rows = cv2.boundingRect(rgba[:, :, 3].astype(np.uint8))
    return rgba[top : top + rows, left : left + columns].clip(0, 255).astype(np.uint8)


def _banded_post(random: Random) -> np.ndarray:
    """From a cone to a drum. Its bands must not pass for paint on the road."""
    width = round(SIDE * random.uniform(0.25, 0.8))
    y, x = np.linspace(0, 1, SIDE)[:, None], np.linspace(-1, 1, width)
    radius = np.interp(y, (0, 1), (random.choice((0.12, 0.12, 0.5, 0.9)), random.uniform(0.7, 1)))
    inside = (abs(x) <= radius) | (y > random.uniform(0.88, 1.05))
    vivid = np.array([random.uniform(200, 255), random.uniform(30, 200), random.uniform(10, 60)])
    base = vivid if random.random() < 0.7 else random.uniform(20, 240, 3)
    bands = np.sin(y * random.uniform(4, 20) + random.uniform(0, 6)) > random.uniform(0, 1.1)
    light = 1 - random.uniform(0, 0.4) * abs(x / radius - random.uniform(-0.6, 0.6)).clip(0, 1.5)
    rgb = np.where(bands[:, :, None], random.choice((235, 235, 30)), base) * light[:, :, None]
    return np.dstack([rgb, 255 * inside]).astype(np.uint8)


def _lump(random: Random) -> np.ndarray:
    """With a few lit facets."""
    corners = random.uniform(0, 1, (random.integers(5, 14), 2)) * random.uniform(0.4, 1, 2)
    outline = cv2.convexHull((SIDE * corners).astype(np.int32))
    left, top, width, height = cv2.boundingRect(outline)
    alpha = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [outline], (255,))
    base = random.uniform(20, 240, 3)
    base += (base.mean() - base) * random.uniform(0, 0.9)
    rgb = np.full((SIDE, SIDE, 3), base, np.float32)
    hub = outline.mean((0, 1)) + random.uniform(-8, 8, 2)
    for a, b in zip(outline[:, 0], np.roll(outline[:, 0], 1, 0), strict=True):
        lit = base * random.uniform(0.5, 1.15) if random.random() < 0.85 else random.random(3) * 255
        cv2.fillPoly(rgb, [np.array([a, b, hub], np.int32)], lit.tolist())
    rgb += random.uniform(0, 20) * _clouds((SIDE, SIDE), random.integers(3, 40), random)[:, :, None]
    rgba = np.dstack([rgb.clip(0, 255).astype(np.uint8), alpha])
    return rgba[top : top + height, left : left + width]


def shadow(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """Dappled, as under a tree, or with a hard outline."""
    reach = random.uniform(20, 160)
    if random.random() < 0.5:
        leaves = _clouds(ground.shape, random.integers(6, 30), random, flat=3) > 0
        shape = leaves * _ellipse(ground.shape, spot, reach, random)
    else:
        shape = _polygon(ground.shape, spot, reach, random.integers(3, 12), random)
    shape = cv2.GaussianBlur(shape, (0, 0), random.uniform(0.5, 3))
    blend(rgb, np.array([0, 2, 10]), shape * ground * random.uniform(0.3, 0.8))


def paint(rgb: np.ndarray, ground: np.ndarray, spot: tuple[int, int], random: Random) -> None:
    """Lines, letters or a patch, foreshortened and worn."""
    flat = np.zeros((SIDE, 2 * SIDE), np.uint8)
    if (kind := random.integers(3)) == 0:
        word = "".join(map(chr, random.integers(48, 91, random.integers(1, 5))))
        cv2.putText(flat, word, (4, 80), cv2.FONT_HERSHEY_SIMPLEX, 2.4, (255,), 7)
    elif kind == 1:
        points = random.uniform(0, 1, (random.integers(2, 7), 2)) * flat.shape[::-1]
        cv2.polylines(flat, [points.astype(np.int32)], False, (255,), int(random.integers(3, 16)))
    else:
        flat[:, np.arange(2 * SIDE) % random.integers(30, 200) < random.integers(12, 60)] = 255
    scale = random.uniform(0.2, 1.3)
    linear = scale * np.array([[1, random.uniform(-1, 1)], [0, random.uniform(0.25, 0.6)]])
    shift = np.array(spot[::-1]) - linear @ (SIDE, SIDE / 2)
    shape = cv2.warpAffine(flat, np.column_stack([linear, shift]), ground.shape[::-1]) / 255
    wear = (0.85 + 0.25 * _clouds(ground.shape, 60, random)).clip(0, 1)
    colours = [(235, 235, 230)] * 3 + [(230, 195, 60)] * 2 + [(170, 70, 60), (70, 120, 180)]
    colour = np.array(colours[random.integers(len(colours))]) * min(1, 0.3 + rgb.mean() / 150)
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
    """A few wandering lines, open or filled with tar."""
    shape = np.zeros(ground.shape, np.float32)
    for _ in range(random.integers(1, 4)):
        steps = random.normal(random.uniform(-5, 5, 2), 4, (20, 2)) * (1, 0.5)
        points = (spot[::-1] + steps.cumsum(0)).astype(np.int32)
        cv2.polylines(shape, [points], False, (1,), int(random.integers(1, 4)))
    blend(rgb, 15.0, cv2.GaussianBlur(shape, (0, 0), 0.6) * ground * random.uniform(0.4, 0.9))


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
MARKS: tuple[Mark, ...] = (shadow, paint, cover, crack, leaves)


def _clouds(size: tuple[int, ...], cells: int, random: Random, flat: int = 1) -> np.ndarray:
    coarse = random.standard_normal((flat * cells, cells), np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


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
