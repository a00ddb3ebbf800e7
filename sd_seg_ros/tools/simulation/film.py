"""The demo's video, and its picture of one moment in each state of the flag."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.media.images import write_image
from sd_seg_ros.media.video import video_writer
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.views import rendering

RATE_HZ = 10
SETTLE_S = 1.0  # how far into a state's longest spell its moment is taken

State = tuple[bool, bool]  # fault, unsafe


class Film:
    def __init__(self, folder: Path, first: np.ndarray) -> None:
        """`first` is a `views.strip`. It sets the video's size."""
        self._folder, self._size = folder, first.shape[1::-1]
        size = self._as_video(first, Verdict(frozenset(), False), "").shape
        self._video = video_writer(folder / "demo.mp4", RATE_HZ, size)
        self._frames = 0
        self._state: State | None = None
        self._since_s, self._moment = 0.0, first
        self._longest: dict[State, tuple[float, np.ndarray]] = {}

    def add(self, time_s: float, strip: np.ndarray, verdict: Verdict, remark: str) -> None:
        strip = cv2.resize(strip, self._size)
        frame = self._as_video(strip, verdict, remark)
        while self._frames <= time_s * RATE_HZ:  # so that it plays in real time
            self._video.write(frame)
            self._frames += 1

        if (state := (verdict.fault, verdict.unsafe)) != self._state:
            self._state, self._since_s = state, time_s
        if (lasted_s := time_s - self._since_s) <= SETTLE_S:
            self._moment = rendering.flagged(strip, verdict, remark)
        if state not in self._longest or lasted_s > self._longest[state][0]:
            self._longest[state] = lasted_s, self._moment

    def close(self) -> None:
        self._video.release()
        moments = [self._longest[state][1] for state in sorted(self._longest)]
        write_image(self._folder / "demo.png", np.vstack(moments))

    @staticmethod
    def _as_video(strip: np.ndarray, verdict: Verdict, remark: str) -> np.ndarray:
        square = np.vstack(np.hsplit(strip, 2))
        return cv2.cvtColor(rendering.flagged(square, verdict, remark), cv2.COLOR_RGB2BGR)
