"""The page that `sd-seg run` writes: risk over time, each stretch with the flag up, and a video."""

from __future__ import annotations

import base64
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import jinja2
import numpy as np

from sd_seg_ros.media.video import video_writer
from sd_seg_ros.perception import Report
from sd_seg_ros.safety.reasons import Reason, names
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import printable, write_atomically
from sd_seg_ros.views import rendering
from sd_seg_ros.views.overlay import clock_of, draw_overlay

log = logging.getLogger(__name__)

PAGE, VIDEO = "report.html", "overlay.webm"
VIDEO_HZ, STILL_S = 5, 0.4
LONGEST_GAP_S = 2.0  # that the video shows
MOST_PICTURED, MOST_POINTS, HIGHEST_RISK = 60, 1500, 3.0


@dataclass
class Stretch:
    begins: str
    start: float  # in seconds, or in frames for stills
    video_s: float
    end: float = 0.0
    frames: int = 0
    fault: bool = False
    reasons: set[Reason] = field(default_factory=set)
    causes: set[str] = field(default_factory=set)
    worst_risk: float = -1.0
    pictures: dict[str, str] = field(default_factory=dict)  # JPEG in base64, by caption


class RunPage:
    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self._folder, self._classes = folder, classes
        self._points: list[tuple[float, float]] = []
        self._stretches: list[Stretch] = []
        self._is_up = self._is_timed = False
        self._video: cv2.VideoWriter | None = None
        self._size: tuple[int, int] | None = None
        self._video_s, self._video_frames = 0.0, 0

    def add(self, report: Report) -> None:
        frame, self._is_timed = report.frame, report.frame.time_s is not None
        place = len(self._points) if frame.time_s is None else frame.time_s
        if self._points:
            gap_s = place - self._points[-1][0] if self._is_timed else STILL_S
            self._video_s += min(max(gap_s, 0), LONGEST_GAP_S)
        self._points.append((place, report.risk if math.isfinite(report.risk) else HIGHEST_RISK))
        when = printable(frame.name) if frame.time_s is None else clock_of(frame.time_s)
        if frame.stamp_ns is not None:
            when = clock_of(1e-9 * frame.stamp_ns + frame.lag_s)  # the recorder's clock
        if report.verdict.unsafe and not self._is_up:
            self._stretches.append(Stretch(when, place, self._video_s))
        self._is_up = report.verdict.unsafe
        if self._is_up:
            self._extend(self._stretches[-1], report, place, when)
        if self._video_frames <= self._video_s * VIDEO_HZ and (self._size or report.segmentation):
            self._film(self._overlay(report, when))

    def close(self, source: str, model: str) -> None:
        if self._video:
            self._video.release()
        if not self._points:
            return
        places, risks = np.transpose(self._points)
        groups = np.array_split(np.arange(len(risks)), min(MOST_POINTS, len(risks)))
        template = (Path(__file__).parent / "run_page.html").read_text()
        page = (
            jinja2.Environment(autoescape=True)
            .from_string(template)
            .render(
                source=printable(source),
                model=printable(model),
                frames=len(risks),
                points=[(places[each[0]], min(risks[each].max(), HIGHEST_RISK)) for each in groups],
                first=places.min(),
                span=max(np.ptp(places), 1e-6),
                highest=HIGHEST_RISK,
                timed=self._is_timed,
                stretches=self._stretches,
                names=names,
                video=self._video and VIDEO,
            )
        )
        write_atomically(self._folder / PAGE, page.encode())

    def _extend(self, stretch: Stretch, report: Report, place: float, when: str) -> None:
        stretch.end, stretch.frames = place, stretch.frames + 1
        stretch.reasons |= report.verdict.reasons
        stretch.fault |= report.verdict.fault
        if report.cause and len(stretch.causes) < 3:
            stretch.causes.add(printable(report.cause))
        if report.segmentation and report.risk > stretch.worst_risk:
            stretch.worst_risk = report.risk
            if len(self._stretches) <= MOST_PICTURED:
                data = cv2.imencode(".jpg", self._overlay(report, when)[:, :, ::-1])[1].tobytes()
                caption = "The highest risk" if stretch.pictures else "The first frame"
                stretch.pictures[caption] = base64.b64encode(data).decode()

    def _overlay(self, report: Report, when: str) -> np.ndarray:
        if (result := report.segmentation) is None:
            return rendering.draw_flag(np.zeros((*(self._size or ()), 3), np.uint8), report.verdict)
        size = self._size or (result.labels.shape[0] // 2 * 2, result.labels.shape[1] // 2 * 2)
        return draw_overlay(
            report.frame.rgb, result, self._classes, report.verdict, report.region, when, size
        )

    def _film(self, overlay: np.ndarray) -> None:
        if self._size is None:
            self._size = overlay.shape[:2]
            try:
                self._video = video_writer(self._folder / VIDEO, VIDEO_HZ, self._size)
            except InputError as error:
                log.warning("the report has no video: %s", error)
        while self._video_frames <= self._video_s * VIDEO_HZ:
            if self._video:
                self._video.write(cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR))
            self._video_frames += 1
