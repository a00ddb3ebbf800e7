"""Made-up frames on which an engine that rounds is held against float32."""

from __future__ import annotations

import cv2
import numpy as np

from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.street import draw_street

EXPOSURES = (1.0, 0.35, 1.5)  # day, dusk and glare
PROBE_SHARE = 0.75  # of the allowed error, since other frames can be further off than these


def probe_frames(size: Size) -> list[np.ndarray]:
    """Streets, since a network that recognises nothing is unsure everywhere."""
    return [
        cv2.convertScaleAbs(draw_street(1.0 + 3 * number, size), alpha=exposure)
        for number, exposure in enumerate(EXPOSURES)
    ]
