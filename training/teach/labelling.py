"""The state behind the labelling page: frames, their marks, and the labels that those predict."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import printable
from sd_seg_ros.views.rendering import paint
from sd_seg_training.data.classes import distinct_colour
from sd_seg_training.teach.marks import MarkedSet
from sd_seg_training.teach.probe import FrameFeatures, Probe

DIVERSE_FRAMES = 6  # until this many are marked, frames are chosen for diversity


class LabellingSession:
    def __init__(self, marks: MarkedSet, footage: Sequence[Frame], device: torch.device) -> None:
        self._marks, self._titles = marks, {name: name for name in marks.pictures}
        for frame in footage:
            digest = hashlib.sha256(frame.rgb.tobytes()).hexdigest()[:8]
            name = f"{re.sub(r'[^A-Za-z0-9_]', '_', frame.name)[:40]}-{digest}"
            marks.pictures[name], self._titles[name] = frame.rgb, printable(frame.name)
        self._names = list(marks.pictures)
        self._features = FrameFeatures(list(marks.pictures.values()), device)
        self._masks = {self._names.index(name): marks.mask(name) for name in marks.marked}
        self._offered: list[int] = []
        self._refit(None)

    def act(self, request: dict[str, Any]) -> dict[str, Any]:
        """Performs one action from the page, and returns everything that the page displays."""
        marks, name, action = self._marks, request.get("frame", ""), request["action"]
        if name not in self._names:
            if action == "mark":
                raise InputError("that frame is not in this footage: reload the page")
            name = marks.marked[-1] if marks.marked else self._next()
        if action == "class":
            marks.add_class(request["name"])
        elif action == "mark":
            marks.add_mark(name, request["label"], request["points"])
        elif action == "undo":
            name = marks.undo() or name
        elif action == "next":
            name = self._next()
        if action in ("class", "mark", "undo"):
            self._refit(name)
        return self._view(name)

    def _refit(self, name: str | None) -> None:
        if name:
            self._masks.pop(frame := self._names.index(name), None)
            self._masks |= {frame: self._marks.mask(name)} if self._marks.marks_on(name) else {}
        self._probe = None
        if self._masks:
            features, pixels, _ = self._features.examples(self._masks, len(self._marks.classes))
            self._probe = Probe.fit(features, pixels) if pixels.sum(0).count_nonzero() > 1 else None

    def _next(self) -> str:
        if len({*self._masks, *self._offered}) == len(self._names):
            self._offered = self._offered[-1:]
        done = list({*self._masks, *self._offered})
        if self._probe and len(self._masks) >= DIVERSE_FRAMES:
            frames = self._probe.least_certain(self._features, done)
        else:
            frames = self._features.most_diverse(done, 1)
        self._offered.append(frames[0] if frames else done[0])
        return self._names[self._offered[-1]]

    def _view(self, name: str) -> dict[str, Any]:
        marks, frame = self._marks, self._names.index(name)
        colours = [distinct_colour(index) for index in range(len(marks.classes))]
        predicted = self._probe and paint(self._probe.labels(self._features, frame), colours)
        return {
            "frame": name,
            "title": self._titles[name],
            "picture": _as_url(self._features.pictures[frame], "jpeg"),
            "prediction": None if predicted is None else _as_url(predicted, "png"),
            "marks": marks.marks_on(name),
            "classes": [
                {"name": n, "colour": c} for n, c in zip(marks.classes, colours, strict=True)
            ],
            "marked": [{"frame": each, "title": self._titles[each]} for each in marks.marked],
            "total": len(marks.events) - len(marks.classes),
        }


def _as_url(rgb: np.ndarray, kind: str) -> str:
    data = cv2.imencode(f".{kind}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"
