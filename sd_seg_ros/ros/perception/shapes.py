"""Chooses the engine for a frame whose size differs from the camera's usual one."""

from __future__ import annotations

import logging

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)

LASTING_FRAMES = 5  # in a row, before a new shape is worth compiling for


class Shapes:
    """Compiling takes seconds, so a new size runs uncompiled until it has lasted a few frames."""

    def __init__(self) -> None:
        self.usual: Size | None = None
        self._odd: Size | None = None
        self._odd_frames = 0
        self._uncompiled: tuple[Segmenter, Segmenter] | None = (
            None  # the compiled one, and its twin
        )

    def ready(self, segmenter: Segmenter, size: Size) -> Segmenter:
        if self.usual not in (None, size) and not segmenter.is_prepared(size):
            self._odd_frames = self._odd_frames + 1 if size == self._odd else 1
            if size != self._odd:
                log.warning("a frame of another shape has come: %dx%d", *size[::-1])
            self._odd = size
            if self._odd_frames < LASTING_FRAMES and segmenter.backend == "openvino":
                if self._uncompiled is None or self._uncompiled[0] is not segmenter:
                    self._uncompiled = segmenter, segmenter.with_passes(segmenter.passes, "torch")
                self._uncompiled[1].prepare(size)
                return self._uncompiled[1]
            log.info("building the engine for frames of %dx%d", *size[::-1])
        segmenter.prepare(size)
        self.usual, self._odd_frames = size, 0
        return segmenter
