"""The folder that `sd-seg run` writes."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.images import write_image
from sd_seg_ros.perception import Report
from sd_seg_ros.replay.causes import entry_of
from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_ros.replay.scorecard import Scorecard
from sd_seg_ros.replay.steps import Outage, Step
from sd_seg_ros.replay.verdict import findings
from sd_seg_ros.segmentation import Segmentation, resize_map
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable, write_atomically
from sd_seg_ros.views import rendering
from sd_seg_ros.views.overlay import explained_view
from sd_seg_ros.views.report.page import PAGE, VIDEO, RunPage

log = logging.getLogger(__name__)

PICTURES = {"labels": "png", "unknown": "png", "views": "jpg"}
ROWS, SUMMARY, UNFINISHED = "frames.jsonl", "summary.json", "unfinished"
IN_PROGRESS = ".writing"  # names the frame that has pictures and no row yet


def check_apart(source: Path, folder: Path) -> None:
    inside = {source.resolve(), source.resolve().parent}
    ours = {(home / kind).resolve() for home in (folder, folder / UNFINISHED) for kind in PICTURES}
    if source.exists() and inside & ours:
        raise InputError(f"{source} would be overwritten by its own results: choose another -o")


class ResultFolder:
    """Writes each frame's pictures and then its row, so a killed run leaves whole rows.

    Beside earlier results it writes to `unfinished/`, and replaces them only when it is done.
    """

    def __init__(self, folder: Path, segmenter: Segmenter, options: RobotOptions) -> None:
        check_writable(folder)
        self._goal, self._segmenter, self.card = folder, segmenter, Scorecard(options)
        holds_earlier = (folder / ROWS).exists() or (folder / IN_PROGRESS).exists()
        self.folder = folder / UNFINISHED if holds_earlier else folder
        _remove_results(folder / UNFINISHED)
        check_writable(self.folder)
        self._page = RunPage(self.folder)

    def add(self, step: Step | Outage) -> None:
        if isinstance(step, Outage):
            self._page.add_outage(*step)
        else:
            row = json.dumps(step.row()) + "\n"
            if step.report.segmentation is not None:
                (self.folder / IN_PROGRESS).write_text(row)
                self._write_pictures(step.report, step.report.segmentation)
            with (self.folder / ROWS).open("a") as rows:
                rows.write(row)
            self._page.add(entry_of(step, self._segmenter.classes, self.card.options.costmap))
        self.card.add(step)

    def finish(self, source: str, caveats: Sequence[str]) -> None:
        """Raises InputError if no frame could be read."""
        if self.card.frames:
            self._write_report(source, caveats)
        (self.folder / IN_PROGRESS).unlink(missing_ok=True)
        if self.folder == self._goal and self.card.frames:
            return
        if self.card.frames == self.card.unreadable:
            _remove_results(self.folder)
            cause = self.card.first_unreadable or "SOURCE has no frames"
            raise InputError(f"{cause}. No frame could be read, so {self._goal} is as it was")
        _remove_results(self._goal)
        for name in (ROWS, SUMMARY, PAGE, VIDEO, *PICTURES):  # the rows first: they list the rest
            path = self.folder / name
            for file in path.iterdir() if path.is_dir() else [path] * path.exists():
                (target := self._goal / file.relative_to(self.folder)).parent.mkdir(exist_ok=True)
                file.replace(target)
        _remove_results(self.folder)
        self.folder = self._goal

    def abandon(self, source: str, caveats: Sequence[str]) -> None:
        """Writes the report on the frames so far. Earlier results stay as they are."""
        if self.card.frames:
            self._write_report(source, caveats)
            log.warning(
                "the report on the first %d frames is %s", self.card.frames, self.folder / PAGE
            )

    def _write_report(self, source: str, caveats: Sequence[str]) -> None:
        model = str(self._segmenter)
        summary = {"source": source, "model": model, "caveats": caveats, **self.card.summary()}
        write_atomically(self.folder / SUMMARY, json.dumps(summary, indent=2).encode())
        self._page.close(source, model, findings(self.card), caveats)

    def _write_pictures(self, report: Report, result: Segmentation) -> None:
        frame, verdict, classes = report.frame, report.verdict, self._segmenter.classes
        shown = [*rendering.STRIP_VIEWS, *[rendering.UNKNOWN_VIEW] * (result.unknown is not None)]
        drawn = [explained_view(view, result, classes, result.labels.shape) for view in shown]
        labels, unknown, picture = (
            self.folder / kind / f"{frame.name}.{suffix}" for kind, suffix in PICTURES.items()
        )
        write_image(labels, resize_map(result.labels, frame.rgb.shape[:2]))
        if result.unknown is not None:
            values = resize_map(result.unknown, frame.rgb.shape[:2])
            write_image(unknown, cv2.convertScaleAbs(values, alpha=255))
        strip = rendering.strip(frame.rgb, drawn)
        write_image(picture, rendering.flagged(strip, verdict, f"risk {report.risk:.2f}"))


def _remove_results(folder: Path) -> None:
    """Deletes the pictures that a run lists as its own, and its other files. Nothing else."""
    lists = [path for name in (ROWS, IN_PROGRESS) if (path := folder / name).exists()]
    for path in lists:
        with path.open(errors="replace") as rows:
            for name in filter(None, map(_name_in, rows)):
                for kind, suffix in PICTURES.items():
                    (folder / kind / f"{name}.{suffix}").unlink(missing_ok=True)
    for kind in PICTURES:
        for path in (folder / kind).glob(".*.partial"):
            path.unlink()
        if left := sorted((folder / kind).glob("*")):
            log.warning("left %d files that no run lists, such as %s", len(left), left[0])
    for name in (PAGE, VIDEO, SUMMARY, IN_PROGRESS, ROWS) if lists else ():
        (folder / name).unlink(missing_ok=True)
    if folder.name == UNFINISHED:
        for each in (*(folder / kind for kind in PICTURES), folder):
            with suppress(OSError):  # it is absent, or holds a user's file
                each.rmdir()


def _name_in(row: str) -> str:
    """A frame's name, which is never a path."""
    match = re.match(r'{"name": ("[^/]*?"), "time_s"', row)
    return json.loads(match[1]) if match else ""
