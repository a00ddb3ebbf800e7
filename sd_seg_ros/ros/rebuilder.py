"""Changes the number of passes while the node runs. The old engine serves meanwhile."""

from __future__ import annotations

import logging

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.ros.worker import Worker
from sd_seg_ros.segmentation import Size

log = logging.getLogger(__name__)


class Rebuilder:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        self.frame_size: Size | None = None  # to build for
        self.refused: int | None = None  # the passes last asked for, if they could not be built
        self._worker: Worker[int] = Worker("rebuilds", self._rebuild)
        _warn_of_gaps(segmenter)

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
