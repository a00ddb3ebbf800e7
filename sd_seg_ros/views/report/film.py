"""The report's video. It skips frames only where nothing changes, and shortens long gaps."""

from __future__ import annotations

import logging
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.media.video import video_writer
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.views import rendering

log = logging.getLogger(__name__)

RATE_HZ, LONGEST_S = 5, 2.0
USUAL_SIZE = 360, 480


class Film:
    """A shot is a picture, or the text of a fault that has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: cv2.VideoWriter | None = None
        self._size: Size | None = None
        self._unsized: list[tuple[str, int]] = []  # from before the first picture
        self._last: np.ndarray | str = ""
        self._length, self._owed = 0, 1.0

    @property
    def is_due(self) -> bool:
        return self._owed > 1 - 1e-3

    @property
    def newest_s(self) -> float:
        """The middle of the newest frame, since its start may be rounded into the one before."""
        return max(self._length - 0.5, 0) / RATE_HZ

    def wait(self, seconds: float) -> None:
        """Keeps showing the last shot."""
        self._owed += min(max(seconds, 0), LONGEST_S) * RATE_HZ
        if self._length and (repeats := int(self._owed + 1e-3) - 1) > 0:
            self._write(self._last, repeats)

    def add(self, shot: np.ndarray | str) -> None:
        self._write(shot, 1)
        self._last, self._owed = shot, max(self._owed, 0)

    def close(self) -> bool:
        """Whether there is a video."""
        if self._unsized:
            self._open(USUAL_SIZE)
        if self._writer:
            self._writer.release()
        return bool(self._writer)

    def _write(self, shot: np.ndarray | str, count: int) -> None:
        self._length, self._owed = self._length + count, self._owed - count
        if self._size is None and isinstance(shot, str):
            self._unsized.append((shot, count))
            return
        if self._size is None and not isinstance(shot, str):
            self._open((shot.shape[0] // 2 * 2, shot.shape[1] // 2 * 2))
        self._encode(shot, count)

    def _open(self, size: Size) -> None:
        self._size = size
        try:
            self._writer = video_writer(self._path, RATE_HZ, size)
        except InputError as error:
            log.warning("the report has no video: %s", error)
        for each in self._unsized:
            self._encode(*each)
        self._unsized.clear()

    def _encode(self, shot: np.ndarray | str, count: int) -> None:
        if not (self._writer and self._size):
            return
        picture = np.zeros((*self._size, 3), np.uint8)
        if isinstance(shot, str):
            rendering.draw_banner(picture, shot, rendering.RED)
        else:  # a still of another shape keeps its own
            scale = min(np.divide(self._size, shot.shape[:2]))
            height, width = (max(1, round(scale * side)) for side in shot.shape[:2])
            picture[:height, :width] = cv2.resize(shot, (width, height))
        for _ in range(count):
            self._writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
