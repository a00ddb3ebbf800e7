"""Chooses the engine for a frame whose size differs from the camera's usual one."""

from __future__ import annotations

import logging

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)

LASTING_FRAMES = 5  # in a row, before a new shape is worth compiling for


class Shapes:
    """Compiling takes seconds, so a new shape is stretched until it has lasted a few frames."""

    def __init__(self) -> None:
        self.usual: Size | None = None
        self._odd: Size | None = None
        self._odd_frames = 0

    def ready(self, segmenter: Segmenter, size: Size) -> Segmenter:
        if self.usual not in (None, size) and not segmenter.is_prepared(size):
            self._odd_frames = self._odd_frames + 1 if size == self._odd else 1
            if size != self._odd:
                log.warning("a frame of another shape has come: %dx%d", *size[::-1])
            self._odd = size
            if self.usual and self._odd_frames < LASTING_FRAMES:
                segmenter.prepare(self.usual)
                return segmenter.stretching_to(self.usual)
        segmenter.prepare(size)
        self.usual, self._odd_frames = size, 0
        return segmenter
