"""Drawn obstacles, to paste."""

from __future__ import annotations

import cv2
import numpy as np

from sd_seg_training.data.augment.compositing import Random, clouds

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
    rgba[:, :, :3] += random.uniform(0, 14) * clouds((SIDE, SIDE), 24, random)[:, :, None]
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
    rgb += random.uniform(0, 20) * clouds((SIDE, SIDE), random.integers(3, 40), random)[:, :, None]
    rgba = np.dstack([rgb.clip(0, 255).astype(np.uint8), alpha])
    return rgba[top : top + height, left : left + width]
