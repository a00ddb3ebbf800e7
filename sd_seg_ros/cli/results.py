"""The folder that `sd-seg run` writes."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path

import cv2

from sd_seg_ros.media import views
from sd_seg_ros.media.images import write_image
from sd_seg_ros.perception import Report
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.segmentation import resize_map


class ResultFolder:
    """A frame's row is written after its pictures, so whatever stops the run, rows are whole."""

    def __init__(self, folder: Path, colours: views.Colours) -> None:
        self._folder, self._rows, self._colours = folder, folder / "frames.jsonl", colours
        if self._rows.exists():
            self._remove_earlier_pictures()
        folder.mkdir(parents=True, exist_ok=True)
        self._rows.write_bytes(b"")

    def add(self, report: Report) -> None:
        frame, result, verdict = report.frame, report.segmentation, report.verdict
        row = {
            "name": frame.name,
            "time_s": frame.time_s,
            "stamp": None if frame.stamp_ns is None else frame.stamp_ns / 10**9,
            "stamp_ns": frame.stamp_ns,
            "unsafe": verdict.unsafe,
            "fault": verdict.fault,
            "reasons": names(verdict.reasons),
        }
        if result is None:
            row["cause"] = str(report.error)
        else:
            scores = {"risk": report.risk, **report.scores}
            row |= {name: x if math.isfinite(x) else None for name, x in scores.items()}
            shown = [*views.STRIP_VIEWS, *[views.UNKNOWN_VIEW] * (result.unknown is not None)]
            drawn = [
                views.draw_view(
                    view, frame.rgb, result, self._colours, verdict, result.labels.shape
                )
                for view in shown
            ]
            strip = views.strip(frame.rgb, drawn)
            labels, unknown, picture = self._paths(frame.name)
            write_image(labels, resize_map(result.labels, frame.rgb.shape[:2]))
            if result.unknown is not None:
                values = resize_map(result.unknown, frame.rgb.shape[:2])
                write_image(unknown, cv2.convertScaleAbs(values, alpha=255))
            write_image(picture, views.flagged(strip, verdict, f"risk {report.risk:.2f}"))
        with self._rows.open("a") as rows:
            rows.write(json.dumps(row) + "\n")

    def _paths(self, name: str) -> list[Path]:
        kinds = {"labels": "png", "unknown": "png", "views": "jpg"}
        return [self._folder / kind / f"{name}.{suffix}" for kind, suffix in kinds.items()]

    def _remove_earlier_pictures(self) -> None:
        """Those that an earlier run lists as its own, and nothing else that is in the folder."""
        listed = set(re.findall(rb'^{"name": (".*?"), "time_s"', self._rows.read_bytes(), re.M))
        for picture in (self._folder / "views").glob("*.jpg"):
            if json.dumps(picture.stem).encode() in listed:
                for path in self._paths(picture.stem):
                    path.unlink(missing_ok=True)
