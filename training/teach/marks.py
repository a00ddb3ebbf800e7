"""Stores the user's marks as a list of events, and as a data set of images and masks."""

from __future__ import annotations

import csv
import fcntl
import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import (
    check_format_version,
    check_writable,
    holds_something,
    write_atomically,
)
from sd_seg_training.data import VOID
from sd_seg_training.data.classes import VOID_NAMES, distinct_colour
from sd_seg_training.data.formats import drawings

FORMAT_VERSION = 1
HISTORY = "marks.json"
MAX_CLASSES, MAX_NAME_LENGTH, MAX_POINTS = 64, 60, 5000


class MarkedSet:
    """The folder that `label` writes, locked while it is open.

    An event adds either a class, `{"name"}`, or a mark, `{"frame", "label", "points"}`.
    Points are (x, y), as fractions of the frame's width and height.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, history = folder, folder / HISTORY
        if holds_something(folder) and not history.exists():
            raise InputError(f"{folder} holds files that `label` did not make: choose another")
        check_writable(folder)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another `label` is already writing {folder}") from error
        self.events: list[dict[str, Any]] = []
        self.pictures: dict[str, np.ndarray] = {}  # by file name, without the suffix
        if history.exists():
            self._resume(history)

    def close(self) -> None:
        os.close(self._lock)

    @property
    def classes(self) -> list[str]:
        return [event["name"] for event in self.events if "name" in event]

    @property
    def marked(self) -> list[str]:
        return list(dict.fromkeys(event["frame"] for event in self.events if "frame" in event))

    def marks_on(self, frame: str | None) -> list[dict[str, Any]]:
        return [event for event in self.events if event.get("frame", "") == frame]

    def mask(self, frame: str) -> np.ndarray:
        marks = self.marks_on(frame)
        shapes = [
            drawings.Shape(str(each["label"]), drawings.stroke(each["points"], True))
            for each in marks
        ]
        drawing = drawings.Drawing(Path(frame), self._folder / HISTORY, None, shapes)
        return drawing.labels(
            self.pictures[frame].shape[:2], {name: int(name) for name, _, _ in shapes}
        )

    def add_class(self, name: str) -> None:
        name = " ".join(name.split())
        if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or name[0] in "=+-@":
            raise InputError(
                f"a name has 1 to {MAX_NAME_LENGTH} characters, and does not start with "
                "= + - or @, as a spreadsheet's formula does"
            )
        if name.lower() in (*VOID_NAMES, *map(str.lower, self.classes)):
            raise InputError(f"the name {name} is taken")
        if len(self.classes) == MAX_CLASSES:
            raise InputError(f"there can be {MAX_CLASSES} classes at most")
        self._save([*self.events, {"name": name}], None)

    def add_mark(self, frame: str, label: int, points: list[list[float]]) -> None:
        xy = np.array(points, float)
        fits = xy.ndim == 2 and xy.shape[1] == 2 and 0 < len(xy) <= MAX_POINTS
        if not (fits and np.isfinite(xy).all() and label in range(len(self.classes))):
            raise InputError(f"a mark needs a class, and 1 to {MAX_POINTS} points")
        if not (image := self._folder / "images" / f"{frame}.png").exists():
            write_image(image, self.pictures[frame])  # before the event that refers to it
        event = {"frame": frame, "label": int(label), "points": xy.clip(0, 1).round(4).tolist()}
        self._save([*self.events, event], frame)

    def undo(self) -> str | None:
        """Removes the last event. Returns the frame that it marked, or None for a class."""
        frame = self.events[-1].get("frame") if self.events else None
        self._save(self.events[:-1], frame)
        return frame

    def _save(self, events: list[dict[str, Any]], frame: str | None) -> None:
        history = {"format_version": FORMAT_VERSION, "events": events, "last_frame": frame}
        write_atomically(self._folder / HISTORY, json.dumps(history).encode())
        self.events = events
        self._export(frame)

    def _export(self, frame: str | None) -> None:
        rows = [(n, name, *distinct_colour(n)) for n, name in enumerate(self.classes)]
        csv.writer(table := io.StringIO()).writerows(
            [("id", "name", *"rgb"), *rows, (VOID, "void", 0, 0, 0)]
        )
        write_atomically(self._folder / "classes.csv", table.getvalue().encode())
        if frame and self.marks_on(frame):
            write_image(self._folder / "masks" / f"{frame}.png", self.mask(frame))
        elif frame:
            for kind in ("images", "masks"):
                (self._folder / kind / f"{frame}.png").unlink(missing_ok=True)

    def _resume(self, path: Path) -> None:
        try:
            history = json.loads(path.read_bytes())
            check_format_version(history, FORMAT_VERSION)
            self.events, last = history["events"], history["last_frame"]
            names = [Path(name).name for name in self.marked]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {path}: {error}") from error
        self.pictures = {
            name: read_image(self._folder / "images" / f"{name}.png") for name in names
        }
        mask = self._folder / "masks" / f"{last}.png"
        if not mask.exists() or mask.stat().st_mtime <= path.stat().st_mtime:
            # The command was killed before it wrote this mask.
            self._export(last and Path(last).name)
