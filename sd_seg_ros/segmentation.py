"""The answer for one frame, and the scaling on the way to it and back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

Size = tuple[int, int]  # height, width

MAPS = ("labels", "confidence", "entropy", "epistemic")  # which every model gives
THING = 0.5  # where `unknown` is higher, there is a thing


@dataclass(frozen=True)
class Segmentation:
    labels: np.ndarray  # uint8 (H, W): indices into the segmenter's classes
    confidence: np.ndarray  # float32 (H, W): the mean probability of that label
    entropy: np.ndarray  # float32 (H, W): predictive entropy / ln(classes), 0 to 1
    epistemic: np.ndarray  # float32 (H, W): mutual information / ln(classes), 0 to 1
    novelty: float  # how unlike the calibration's footage the frame is: about 1 if typical
    features: np.ndarray  # float32 (features,): what novelty is measured on
    probabilities: np.ndarray | None = None  # on request: float32 (classes, H, W), the mean
    # float32 (H, W): the probability of a thing of none of the classes, if the model gives it
    unknown: np.ndarray | None = None
    # float32 (H, W): the probability of ground with no such thing on it, if the model gives it
    free: np.ndarray | None = None

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """`MAPS`, and `unknown` if the model gives it."""
        names = MAPS if self.unknown is None else (*MAPS, "unknown")
        return {name: getattr(self, name) for name in names}

    def resized(self, size: Size) -> Segmentation:
        maps: dict[str, Any] = {name: resize_map(each, size) for name, each in self.maps.items()}
        if self.free is not None:
            maps["free"] = resize_map(self.free, size)
        if self.probabilities is not None and self.probabilities.shape[1:] != size:
            maps["probabilities"] = np.stack([resize_map(p, size) for p in self.probabilities])
        return replace(self, **maps)


def resize_map(values: np.ndarray, size: Size) -> np.ndarray:
    """Labels (uint8) take their nearest neighbour; measures are interpolated."""
    if values.shape == size:
        return values
    method = cv2.INTER_NEAREST_EXACT if values.dtype == np.uint8 else cv2.INTER_LINEAR
    return cv2.resize(values, size[::-1], interpolation=method)


def working_size(frame: Size, training: Size) -> Size:
    """The frame's shape at the training area, so that things look as large as they did then."""
    scale = math.sqrt(math.prod(training) / math.prod(frame))
    height, width = (8 * max(1, round(side * scale / 8)) for side in frame)
    return height, width


def resize_frame(rgb: np.ndarray, size: Size) -> np.ndarray:
    """Halves, then interpolates: nearly as smooth as an area filter, and several times faster."""
    if rgb.shape == (1, 1, 3):  # which OpenCV 4.5 refuses
        return np.tile(rgb, (*size, 1))
    rgb = np.ascontiguousarray(rgb)
    while rgb.shape[0] >= 2 * size[0] and rgb.shape[1] >= 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return rgb if rgb.shape[:2] == size else cv2.resize(rgb, size[::-1])
