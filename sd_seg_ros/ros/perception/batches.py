"""Runs the frames that several cameras have waiting as one batch. No frame waits for another."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.ros.perception.watchdog import BUILD_TIMEOUT_S, Watchdog
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.inference.uncertainty import Statistics

log = logging.getLogger(__name__)


class Batches:
    def __init__(self, cameras: int, watchdog: Watchdog) -> None:
        self._cameras, self._watchdog = cameras, watchdog
        self._built: tuple[Segmenter, Size] | None = None
        self._failed = False

    def answers(
        self, segmenter: Segmenter, waiting: Sequence[Callable[[], Frame]], timeout_s: float
    ) -> dict[int, Statistics]:
        """By their places, for those with the first good one's shape. The others take turns."""
        if len(waiting) < 2 or self._failed:
            return {}
        try:
            return self._answers(segmenter, [decoded() for decoded in waiting], timeout_s)
        except Exception as error:  # such as too little memory; one by one they may be fine
            log.warning("the cameras will take turns, since a batch failed: %s", error)
            self._failed = True
            return {}

    def _answers(
        self, segmenter: Segmenter, frames: list[Frame], timeout_s: float
    ) -> dict[int, Statistics]:
        good = {n: f.rgb for n, f in enumerate(frames) if not isinstance(f.picture, InputError)}
        sizes = {n: segmenter.working_size(rgb.shape[:2]) for n, rgb in good.items()}
        size = next(iter(sizes.values()), (0, 0))
        alike = {n: rgb for n, rgb in good.items() if sizes[n] == size}
        if len(alike) < 2:
            return {}
        if self._built != (segmenter, size):
            log.info("building the engine for batches of %d frames", self._cameras)
            self._built, timeout_s = (segmenter, size), BUILD_TIMEOUT_S
        self._watchdog.deadline = time.monotonic() + timeout_s
        return dict(zip(alike, segmenter.together([*alike.values()], self._cameras), strict=True))
