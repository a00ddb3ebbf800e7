"""Stores the user's marks in `marks.json`, and as a data set of images and masks."""

from __future__ import annotations

import csv
import fcntl
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable, holds_something, write_atomically
from sd_seg_training.data import VOID
from sd_seg_training.data.formats import drawings
from sd_seg_training.teach.labelling.document import Document

DOCUMENT = "marks.json"
SET_ASIDE = ".removed"  # the pictures whose marks are all removed, hidden from the data set


class MarkedSet:
    """The folder that `label` writes, locked while it is open."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / DOCUMENT
        if holds_something(folder) and not path.exists():
            raise InputError(f"{folder} holds files that `label` did not make: choose another")
        check_writable(folder)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another `label` is already writing {folder}") from error
        self.document = Document()
        self.pictures: dict[str, np.ndarray] = {}  # by file name, without the suffix
        self.masks: dict[str, np.ndarray] = {}  # of the frames that have marks
        if path.exists():
            self._resume(path)

    def close(self) -> None:
        os.close(self._lock)

    def save(self, document: Document) -> None:
        """If this fails or is killed, the last saved document stays whole and usable."""
        if not (path := self.folder / DOCUMENT).exists():  # which makes the folder ours
            write_atomically(path, self.document.model_dump_json().encode())
        for frame in _frames_of(document):  # before the marks that refer to them
            if not any(each.exists() for each in self._places_of(frame)):
                write_image(self._places_of(frame)[1], self.pictures[frame])
        write_atomically(path, document.model_dump_json().encode())
        old, new = self.document.live_marks(), document.live_marks()
        self._export(document, (name for name in old | new if old.get(name) != new.get(name)))
        self.document = document

    def _places_of(self, frame: str) -> tuple[Path, Path]:
        return self.folder / "images" / f"{frame}.png", self.folder / SET_ASIDE / f"{frame}.png"

    def _export(self, document: Document, frames: Iterable[str]) -> None:
        """Brings the class file, and these frames' files, into line with the document."""
        values = {key: position for position, key in enumerate(document.classes)}
        rows = [(values[key], c.name, *c.colour) for key, c in document.live_classes.items()]
        csv.writer(table := io.StringIO()).writerows(
            [("id", "name", *"rgb"), *rows, (VOID, "void", 0, 0, 0)]
        )
        write_atomically(self.folder / "classes.csv", table.getvalue().encode())
        live = document.live_marks()
        for frame in frames:
            (image, aside), mask = self._places_of(frame), self.folder / "masks" / f"{frame}.png"
            if frame not in live:
                _move(image, aside)
                mask.unlink(missing_ok=True)
                self.masks.pop(frame, None)
                continue
            labels = np.full(self.pictures[frame].shape[:2], VOID, np.uint8)
            for mark in live[frame]:
                drawings.stroke(mark.points, relative=True)(covered := np.zeros_like(labels))
                labels[covered > 0] = values[mark.label]
            write_image(mask, labels)
            _move(aside, image)
            self.masks[frame] = labels

    def _resume(self, path: Path) -> None:
        try:
            self.document = Document.from_json(json.loads(path.read_bytes()))
            self.document.live_marks()
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {path}: {error}") from error
        for frame in _frames_of(self.document):
            image, aside = self._places_of(frame)
            self.pictures[frame] = read_image(aside if aside.exists() else image)
        self._export(self.document, self.pictures)  # the last run may have been killed half way


def _frames_of(document: Document) -> list[str]:
    return [*dict.fromkeys(mark.frame for mark in document.marks.values())]


def _move(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(exist_ok=True)
        source.replace(target)
