"""The state behind the labelling page: frames, their marks, and the labels that those predict."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import uuid
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from pydantic import BaseModel, ValidationError

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import printable
from sd_seg_ros.views.rendering import paint
from sd_seg_training.data.classes import VOID_NAMES, distinct_colour
from sd_seg_training.data.formats.drawings import BRUSH
from sd_seg_training.teach.labelling.document import MAX_CLASSES, NAME_PATTERN, NAME_RULE, Edit
from sd_seg_training.teach.labelling.marks import MarkedSet
from sd_seg_training.teach.probe import CrossValidation, FrameFeatures, Probe

DIVERSE_FRAMES = 6  # until this many are marked, frames are chosen for diversity


class Request(BaseModel):
    folder: str | None = None  # the id of the folder that the edits are meant for
    edits: dict[str, Edit] = {}  # in order, each under a key of its own
    frame: str = ""  # to show
    next: bool = False  # show the most useful new frame instead
    shown: str = ""  # the `version` of the page's view, which need not be sent again


class LabellingSession:
    def __init__(
        self, marks: MarkedSet, footage: Sequence[Frame], device: torch.device, command: str
    ) -> None:
        """`command` is what the user should run next."""
        self._marks, self._command = marks, printable(command)
        self._folder_id = hashlib.sha256(os.fsencode(marks.folder.resolve())).hexdigest()[:16]
        self._titles = {name: name.rpartition("-")[0] for name in marks.pictures}
        for frame in footage:
            digest = hashlib.sha256(frame.rgb.tobytes()).hexdigest()[:8]
            name = f"{re.sub(r'[^A-Za-z0-9_]', '_', frame.name)[:40]}-{digest}"
            marks.pictures[name], self._titles[name] = frame.rgb, printable(frame.name)
        self._names = list(marks.pictures)
        self._features = FrameFeatures(list(marks.pictures.values()), device)
        self._offered: list[str] = []
        self._applied: set[str] = set()  # a page sends an edit again until it gets an answer
        self._refit()

    def act(self, values: Any) -> dict[str, Any]:
        """Saves a page's edits, and returns all that it displays unless it has that already."""
        request = Request.model_validate(values)
        if request.folder not in (None, self._folder_id):
            raise InputError(f"the command now writes to another folder, {self._marks.folder}")
        refused = self._apply(request.edits)
        frame = request.frame
        if request.next or frame not in self._names:
            marked = [*self._marks.document.live_marks()]
            frame = marked[-1] if marked and not request.next else self._next()
        is_new = request.shown != (version := f"{self._revision} {frame}")
        view = self._view(frame) | {"version": version} if is_new else None
        return {"refused": refused, "view": view}

    def _apply(self, edits: dict[str, Edit]) -> list[str]:
        """Returns why any of them were refused."""
        document, refused = self._marks.document, []
        for edit in (edit for key, edit in edits.items() if key not in self._applied):
            try:
                frame = edit.id if edit.kind == "frames" else edit.fields.get("frame")
                if frame is not None and frame not in self._names:
                    raise InputError("its frame is not in this footage")
                document = document.edited(edit)
            except ValidationError as error:
                refused.append(error.errors()[0]["msg"].removeprefix("Value error, "))
            except InputError as error:
                refused.append(str(error))
        if document is not self._marks.document:
            self._marks.save(document)
            self._refit()
        self._applied |= edits.keys()
        return refused

    def _refit(self) -> None:
        self._revision, self._probe, self._held_out = uuid.uuid4().hex, None, {}
        masks = {self._names.index(name): mask for name, mask in self._marks.masks.items()}
        if not masks:
            return
        classes = self._marks.document.classes
        features, pixels, frames = self._features.examples(masks, len(classes))
        if pixels.sum(0).count_nonzero() > 1:
            self._probe = Probe.fit(features, pixels)
        if self._probe and len(masks) > 1:
            right = CrossValidation.of(features, pixels, frames).correct_pixels().tolist()
            counts = zip(classes, right, pixels.sum(0).tolist(), strict=True)
            self._held_out = {key: hits / total for key, hits, total in counts if total}

    def _next(self) -> str:
        dropped = {name for name in self._names if self._marks.document.is_dropped(name)}
        if len({*self._marks.masks, *dropped, *self._offered}) == len(self._names):
            self._offered = self._offered[-1:]
        done = sorted(map(self._names.index, {*self._marks.masks, *dropped, *self._offered}))
        if self._probe and len(self._marks.masks) >= DIVERSE_FRAMES:
            frames = self._probe.least_certain(self._features, done)
        else:
            frames = self._features.most_diverse(done, 1)
        if not frames:  # all are marked, so go round them
            start = self._names.index(self._offered[-1]) + 1 if self._offered else 0
            order = [*range(start, len(self._names)), *range(start)]
            frames = [index for index in order if self._names[index] not in dropped] or order
        self._offered.append(self._names[frames[0]])
        return self._offered[-1]

    def _view(self, name: str) -> dict[str, Any]:
        document, frame = self._marks.document, self._names.index(name)
        colours = [each.colour for each in document.classes.values()]
        predicted = self._probe and paint(self._probe.labels(self._features, frame), colours)
        height, width = (picture := self._features.pictures[frame]).shape[:2]
        return {
            "folder": self._folder_id,
            "frame": name,
            "size": (width, height),
            "brush": 2 * max(1, round(BRUSH * max(height, width))),
            "picture": _as_url(picture, "jpeg"),
            "prediction": None if predicted is None else _as_url(predicted, "png"),
            # As lists, since JavaScript reorders an object's keys if they are numbers.
            "document": {
                kind: [*items.items()]
                for kind, items in document.model_dump(exclude={"format_version"}).items()
            },
            "titles": self._titles,
            "heldOut": self._held_out,
            "command": self._command,
            "palette": [distinct_colour(index) for index in range(MAX_CLASSES)],
            "names": {"pattern": NAME_PATTERN, "rule": NAME_RULE, "reserved": VOID_NAMES},
        }


def _as_url(rgb: np.ndarray, kind: str) -> str:
    data = cv2.imencode(f".{kind}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"
