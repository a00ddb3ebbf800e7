"""The folder that `sd-seg run` writes."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import cv2

from sd_seg_ros.media.images import write_image
from sd_seg_ros.perception import Report
from sd_seg_ros.replay.steps import Step
from sd_seg_ros.segmentation import Segmentation, resize_map
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable, write_atomically
from sd_seg_ros.views import rendering
from sd_seg_ros.views.overlay import explained_view
from sd_seg_ros.views.run_page import PAGE, VIDEO, RunPage

log = logging.getLogger(__name__)

SUMMARY = "summary.json"
PICTURES = {"labels": "png", "unknown": "png", "views": "jpg"}


def check_apart(source: Path, folder: Path) -> None:
    inside = {source.resolve(), source.resolve().parent}
    if source.exists() and inside & {(folder / kind).resolve() for kind in PICTURES}:
        raise InputError(f"{source} would be overwritten by its own results: choose another -o")


class ResultFolder:
    """Writes each frame's pictures and then its row, so an interrupted run leaves whole rows.

    Earlier results stay until the first new frame has succeeded.
    """

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        check_writable(folder)
        self._folder, self._rows, self._classes = folder, folder / "frames.jsonl", classes
        self._page = RunPage(folder, classes)
        self._in_progress = folder / ".writing"  # names the frame that has pictures and no row yet
        self._holds_earlier = self._rows.exists() or self._in_progress.exists()
        self._waiting: list[str] = []

    def add(self, step: Step) -> None:
        report = step.report
        self._waiting.append(row := json.dumps(step.row()) + "\n")
        if report.segmentation is not None:
            if self._holds_earlier:
                self._remove_earlier()
            self._in_progress.write_text(row)
            self._write_pictures(report, report.segmentation)
        self._page.add(report)
        if not self._holds_earlier:
            with self._rows.open("a") as rows:
                rows.writelines(self._waiting)
            self._waiting.clear()

    def close(self, source: str, model: str, summary: dict[str, object]) -> bool:
        """Whether the folder now holds this run's results."""
        if not self._holds_earlier:
            self._in_progress.unlink(missing_ok=True)
            self._page.close(source, model)
            write_atomically(self._folder / SUMMARY, json.dumps(summary, indent=2).encode())
        return not self._holds_earlier

    def _write_pictures(self, report: Report, result: Segmentation) -> None:
        frame, verdict = report.frame, report.verdict
        shown = [*rendering.STRIP_VIEWS, *[rendering.UNKNOWN_VIEW] * (result.unknown is not None)]
        drawn = [explained_view(view, result, self._classes, result.labels.shape) for view in shown]
        labels, unknown, picture = (
            self._folder / kind / f"{frame.name}.{suffix}" for kind, suffix in PICTURES.items()
        )
        write_image(labels, resize_map(result.labels, frame.rgb.shape[:2]))
        if result.unknown is not None:
            values = resize_map(result.unknown, frame.rgb.shape[:2])
            write_image(unknown, cv2.convertScaleAbs(values, alpha=255))
        strip = rendering.strip(frame.rgb, drawn)
        write_image(picture, rendering.flagged(strip, verdict, f"risk {report.risk:.2f}"))

    def _remove_earlier(self) -> None:
        """Deletes the pictures that an earlier run lists as its own, and no other files."""
        rows = b"\n".join(
            each.read_bytes() for each in (self._rows, self._in_progress) if each.exists()
        )
        listed = set(re.findall(rb'^{"name": (".*?"), "time_s"', rows, re.M))
        for kind, suffix in PICTURES.items():
            for path in (self._folder / kind).glob("*"):
                ours = path.suffix == f".{suffix}" and json.dumps(path.stem).encode() in listed
                if ours or path.suffix == ".partial":
                    path.unlink()
            if left := sorted((self._folder / kind).glob("*")):
                log.warning("left %d files that no run lists, such as %s", len(left), left[0])
        for name in (PAGE, VIDEO, SUMMARY):
            (self._folder / name).unlink(missing_ok=True)
        self._rows.write_bytes(b"")
        self._holds_earlier = False
