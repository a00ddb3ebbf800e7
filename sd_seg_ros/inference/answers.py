"""The checks on what goes into an engine and what comes out. They need no torch."""

from __future__ import annotations

import math

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support.errors import EngineError, InputError
from sd_seg_ros.support.limits import check_frame_size


def check_frame(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, got {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"a frame must be uint8 RGB (H, W, 3), got {rgb.dtype} {rgb.shape}")
    check_frame_size(*rgb.shape[:2])


def to_segmentation(
    outputs: dict[str, np.ndarray], calibration: Calibration | None, backend: str
) -> Segmentation:
    measures = outputs.keys() - {"labels", "features", "probabilities"}
    if not all(np.isfinite(outputs[name]).all() for name in (*measures, "features")):
        raise EngineError(f"the {backend} engine returned NaN or infinity")
    outputs |= {name: outputs[name].clip(0, 1) for name in measures}
    novelty = calibration.familiarity.distance(outputs["features"]) if calibration else math.nan
    return Segmentation(**outputs, novelty=float(novelty))
