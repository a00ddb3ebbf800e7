"""Made-up frames on which an engine in 16 bits is held against float32."""

from __future__ import annotations

import cv2
import numpy as np

from sd_seg_ros.segmentation import Size

EXPOSURES = (1.0, 0.35, 1.5)  # day, dusk and glare
SIDE = 240


def probe_frames(size: Size) -> list[np.ndarray]:
    """Rough streets, since a network that recognises nothing is unsure everywhere."""
    random = np.random.default_rng(0)
    frames = []
    for exposure in EXPOSURES:
        frame = cv2.resize(_street(random), size[::-1], interpolation=cv2.INTER_AREA) * exposure
        frames.append((frame + random.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames


def _street(random: np.random.Generator) -> np.ndarray:
    scene, horizon = np.full((SIDE, SIDE, 3), (225, 235, 248), np.float32), SIDE // 2
    scene[horizon:] = (88, 88, 94)
    for offset in np.geomspace(6, SIDE / 2, 12):  # houses with windows, from far to near
        for side in (-1, 1):
            x, wall = SIDE // 2 + side * round(offset), random.uniform(90, 170) * np.r_[1, 0.9, 0.8]
            top, foot = (
                horizon - round(offset * random.uniform(0.7, 1.3)),
                horizon + int(offset / 4),
            )
            cv2.rectangle(scene, (x, top), (x + side * SIDE, foot), wall.tolist(), -1)
            for y in range(top + 2, horizon, 2 + int(offset / 4)):
                corner = x + side * int(offset / 6), y + int(offset / 8)
                cv2.rectangle(scene, (x + side * int(offset / 16), y), corner, (40, 45, 55), -1)
    return scene
