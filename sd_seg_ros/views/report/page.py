"""Collects a run's frames in bounded memory, and writes its page and video."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import jinja2
import numpy as np

from sd_seg_ros.safety.reasons import names
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.support.files import printable, write_atomically
from sd_seg_ros.views.report.entry import Cause, Entry
from sd_seg_ros.views.report.events import Event, Events
from sd_seg_ros.views.report.film import LONGEST_S, Film
from sd_seg_ros.views.report.findings import Finding, Level
from sd_seg_ros.views.report.from_above import from_above
from sd_seg_ros.views.report.series import Point, Series
from sd_seg_ros.views.report.wording import KINDS, kind_of

PAGE, VIDEO = "report.html", "overlay.webm"
STILL_S = 0.4  # in the video
WORST_MOMENTS, PICTURE_WIDTH, WIDE = 6, 640, 2.2
ERRORS = {"too_long": "too_long", "needlessly_short": "short", "driven_over": "short"}


class RunPage:
    def __init__(self, folder: Path) -> None:
        self._folder, self._film = folder, Film(folder / VIDEO)
        self._events, self._series = Events(), Series()
        self._frames, self._is_timed = 0, True
        self._last: Entry | None = None
        self._point: Point | None = None  # the newest, which lasts until the next

    def add(self, entry: Entry) -> None:
        time_s, last, before = entry.report.frame.time_s, self._last, self._point
        self._is_timed = time_s is not None
        place = self._frames if time_s is None else time_s
        if before:
            self._film.wait(place - before.start if self._is_timed else STILL_S)
            before.end = place
        follows = before and self._is_timed and before.state != "outage"
        worst_yet = []
        for cause in entry.causes:
            event = self._events.at(
                cause.code, entry.when, place, before.start if before and follows else None
            )
            event.frames += 1
            if cause.size > event.size:
                worst_yet.append((event, cause))
        changed = last is None or _signature(last) != _signature(entry)
        if self._film.is_due or changed or worst_yet:
            overlay = entry.overlay()
            self._film.add(f"{entry.report.verdict}  {entry.when}" if overlay is None else overlay)
        for event, cause in worst_yet:
            self._picture(event, entry, cause)
        self._add_point(_point(entry, place, self._film.newest_s))
        self._last, self._frames = entry, self._frames + 1

    def add_outage(self, start_s: float, end_s: float, recovered: bool) -> None:
        length_s, last = end_s - start_s, self._last
        detail = f"That lasted {length_s:.1f} s" + (
            "." if recovered else ", until the recording's end."
        )
        if self._point:
            self._film.wait(start_s - self._point.start)
            self._point.end = start_s
        self._film.add(f"FAULT: stale, for {length_s:.1f} s")
        event = self._events.at(
            "stale", f"after {last.when}" if last else "at the start", start_s, None
        )
        event.end, event.size, event.detail = end_s, length_s, detail
        event.video_s = self._film.newest_s
        if last and last.report.segmentation:
            event.pictures = {"The last picture before it": _encoded(last.report.frame.rgb)}
        self._add_point(Point(start_s, end_s, "outage", event.video_s, [event.kind.title, detail]))
        if not recovered:
            self._film.wait(LONGEST_S)

    def close(
        self, source: str, model: str, findings: Sequence[Finding], caveats: Sequence[str]
    ) -> None:
        has_video, events = self._film.close(), self._events.by_gravity()
        folder = jinja2.FileSystemLoader(Path(__file__).parent)
        template = jinja2.Environment(loader=folder, autoescape=True).get_template("page.html")
        page = template.render(
            source=printable(source),
            model=printable(model),
            frames=self._frames,
            timed=self._is_timed,
            findings=[each._replace(text=printable(each.text)) for each in findings],
            level=max((each.level for each in findings), default=Level.NOTE).name,
            caveats=list(map(printable, caveats)),
            worst=[each for each in events if each.pictures or each.detail][:WORST_MOMENTS],
            events=sorted(events, key=lambda each: each.start),
            event_count=self._events.counts.total(),
            points=[asdict(each) for each in self._series.points],
            end=self._point.end if self._point else 0,
            video=has_video and VIDEO,
        )
        write_atomically(self._folder / PAGE, page.encode())

    def _add_point(self, point: Point) -> None:
        self._series.add(point)
        self._point = point

    def _picture(self, event: Event, entry: Entry, cause: Cause) -> None:
        event.size, event.detail = cause.size, printable(cause.detail)
        event.shown, event.video_s = entry.when, self._film.newest_s
        corridor = cause.corridor or entry.ahead
        pictures = {}
        if (overlay := entry.overlay(corridor)) is not None:
            pictures = {"Camera": entry.report.frame.rgb, "Overlay": overlay}
            event.is_wide = overlay.shape[1] > WIDE * len(overlay)
        if corridor and corridor.output.surroundings:
            pictures["From above"] = from_above(corridor)
        event.pictures = {caption: _encoded(rgb) for caption, rgb in pictures.items()}


def _signature(entry: Entry) -> tuple[object, ...]:
    return entry.report.verdict, [cause.code for cause in entry.causes]


def _point(entry: Entry, place: float, video_s: float) -> Point:
    report, ahead = entry.report, entry.ahead
    kinds = [kind_of(cause.code) for cause in entry.causes]
    stops = report.verdict.fault or (ahead and ahead.output.fault)
    state = (
        "fault"
        if stops
        else "doubt"
        if report.reasons
        else "held"
        if report.verdict.unsafe
        else "ok"
    )
    text = [entry.when, *(KINDS[kind].title for kind in kinds)]
    if held := names(report.verdict.reasons - report.reasons):
        text.append(f"The flag is still up after: {', '.join(held)}")
    point = Point(place, place + (report.frame.time_s is None), state, video_s, text)
    point.error = next((ERRORS[kind] for kind in ERRORS if kind in kinds), "")
    if report.segmentation and math.isfinite(report.risk):
        point.risk = round(report.risk, 3)
        text.append(f"Risk {report.risk:.2f}")
    if ahead:
        point.clearance_m, ended_by = ahead.output.clearance
        text.append(f"Clearance {point.clearance_m:.2f} m ({printable(ended_by)})")
    if ahead and ahead.measured_m is not None:
        point.measured_m = ahead.measured_m
        text.append(f"Measured {ahead.measured_m:.2f} m")
    return point


def _encoded(rgb: np.ndarray) -> str:
    scale = min(1.0, PICTURE_WIDTH / max(rgb.shape))
    small = resize_frame(
        rgb, (max(1, round(scale * len(rgb))), max(1, round(scale * rgb.shape[1])))
    )
    data = cv2.imencode(".jpg", small[:, :, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return base64.b64encode(data.tobytes()).decode()
