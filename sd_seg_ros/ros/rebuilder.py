"""Builds engines for new passes and new shapes of frame, without stalling the old ones."""

from __future__ import annotations

import logging

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.lineage import describe
from sd_seg_ros.ros.worker import Worker
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)

LASTING_FRAMES = 5  # in a row, before a new shape is worth compiling for


class Rebuilder:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        self.frame_size: Size | None = None  # to build for
        self.refused: int | None = None  # the passes last asked for, if they could not be built
        self._odd_size: Size | None = None
        self._odd_frames = 0
        self._uncompiled: tuple[Segmenter, Segmenter] | None = None  # for which, and itself
        self._worker: Worker[int] = Worker("rebuilds", self._rebuild)
        log.info("its weights descend from: %s", describe(segmenter.model.lineage))
        _warn_of_gaps(segmenter)

    def ready_for(self, size: Size) -> Segmenter:
        """A stray frame of another shape is run uncompiled, since compiling takes seconds."""
        segmenter = self.segmenter
        if self.frame_size is not None and not segmenter.is_prepared(size):
            self._odd_frames = self._odd_frames + 1 if size == self._odd_size else 1
            if size != self._odd_size:
                log.warning(
                    "a frame of %dx%d follows those of %dx%d", *size[::-1], *self.frame_size[::-1]
                )
            self._odd_size = size
            if self._odd_frames < LASTING_FRAMES and segmenter.backend == "openvino":
                if self._uncompiled is None or self._uncompiled[0] is not segmenter:
                    self._uncompiled = segmenter, segmenter.with_passes(segmenter.passes, "torch")
                self._uncompiled[1].prepare(size)
                return self._uncompiled[1]
            log.info("building the engine for frames of %dx%d", *size[::-1])
        self.frame_size, self._odd_frames = size, 0
        segmenter.prepare(size)
        return segmenter

    def change_passes(self, passes: int) -> None:
        self.refused = None
        self._worker.submit(passes)

    def _rebuild(self, passes: int) -> None:
        if passes == self.segmenter.passes:
            return
        try:
            segmenter = self.segmenter.with_passes(passes)
            if self.frame_size is not None:
                segmenter.prepare(self.frame_size)
        except Exception as error:  # the engine that works stays in place
            log.error("cannot change to %d passes, so still %s: %s", passes, self.segmenter, error)
            self.refused = passes
            return
        self.segmenter = segmenter
        log.info("%s", segmenter)
        _warn_of_gaps(segmenter)


def _warn_of_gaps(segmenter: Segmenter) -> None:
    if not segmenter.has_epistemic:
        log.warning(
            "with passes:=%d this model's passes cannot differ, so `uncertainty` is not published",
            segmenter.passes,
        )
    if segmenter.calibration is None:
        log.warning("this model has no calibration, so no scene will be called unfamiliar")
