"""Things that go wrong in front of a camera, at a strength from 0 to 1. Frames are uint8 RGB."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

Random = np.random.Generator
Fault = Callable[[np.ndarray, float, Random], np.ndarray]


def dark(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """Down to a sixteenth of the brightness."""
    return _pixels(rgb * 16**-strength)


def glare(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """A low sun, somewhere in the upper half, that burns out what is around it."""
    height, width = rgb.shape[:2]
    y, x = np.ogrid[:height, :width]
    sun_y, sun_x = random.uniform((0.1, 0.2), (0.5, 0.8)) * (height, width)
    halo = np.exp(-((y - sun_y) ** 2 + (x - sun_x) ** 2) / (0.55 * strength * width + 1) ** 2)
    return _pixels(rgb * (1 + strength) + 330 * strength * halo[:, :, None])


def fog(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """Thickest from the horizon up, and thinner on the ground nearby."""
    density = strength * np.interp(np.linspace(0, 1, len(rgb)), (0.55, 1), (0.88, 0.7))
    veil = density[:, None, None].astype(np.float32)
    return _pixels(rgb * (1 - veil) + veil * np.array([200, 203, 208], np.float32))


def blur(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """Out of focus, by up to an eightieth of the width."""
    return cv2.GaussianBlur(rgb, (0, 0), max(0.01, strength * rgb.shape[1] / 80))


def noise(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """A standard deviation of up to 45 grey levels."""
    return _pixels(rgb + 45 * strength * random.standard_normal(rgb.shape, np.float32))


def mud(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """Soft brown blotches that hide up to 60% of the picture."""
    coarse = random.standard_normal((6, 8), np.float32)
    field = cv2.resize(coarse, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    cover = (0.5 + 3 * (field - np.quantile(field, 1 - 0.6 * strength))).clip(0, 1)[:, :, None]
    return _pixels(rgb * (1 - cover) + cover * np.array([70, 52, 34]))


def blocked(rgb: np.ndarray, strength: float, random: Random) -> np.ndarray:
    """Something over the lens, which leaves little but sensor noise."""
    return _pixels(rgb * (1 - strength) + 12 + 2 * random.standard_normal(rgb.shape, np.float32))


def _pixels(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


FAULTS: dict[str, Fault] = {fault.__name__: fault for fault in (dark, glare, fog, blur, noise, mud)}
STRENGTHS = {"weak": 1 / 3, "medium": 2 / 3, "strong": 1.0}
