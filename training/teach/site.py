"""Trains a model on a site's labelled footage, and distils it into a faster one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.network.presets import Architecture, preset, with_unknown
from sd_seg_ros.network.weights import Colour, Model
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.recipe import Recipe
from sd_seg_training.train.finishing import Calibrating, as_stored, finish
from sd_seg_training.train.fit import WEIGHTS, Job, fit
from sd_seg_training.train.teacher import Teacher

VAL_PERIOD = 10  # every Nth frame of the footage is held out, to fit the temperature


def val_frames(count: int) -> range:
    """Of so many frames of footage."""
    return range(min(VAL_PERIOD, count) // 2, count, VAL_PERIOD)


@dataclass(frozen=True)
class Lesson:
    """The footage's pictures and then any marked ones, with their labels."""

    pictures: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]

    def split(self, frames: Iterable[int]) -> Split:
        pairs = [(self.pictures[n], self.labels[n]) for n in frames]
        images, labels = ([*map(torch.from_numpy, each)] for each in zip(*pairs, strict=True))
        return Split(images, labels, self.classes, self.colours)


@dataclass(frozen=True)
class SiteTrainer:
    footage: Sequence[Frame]
    folder: Path
    seed: int
    device: torch.device
    cutouts: Cutouts | None

    def train_head(
        self,
        lesson: Lesson,
        architecture: Architecture,
        start: Model | None,
        recipe: Recipe,
        lineage: Lineage,
        merge: Callable[[Model, Split], Model] | None = None,
    ) -> Model:
        """`merge` joins the new head to another, given the frames that it was trained on."""
        train, val = self._splits(lesson)
        model = self._fit("head", architecture, start, recipe, train, val, lineage)
        if merge:
            model = merge(model, train)
            train, val = (_renumbered(each, model) for each in (train, val))
        return self._finished(model, train, val, "model")

    def distil(
        self, teacher: Model, start: Model | None, recipe: Recipe, lineage: Lineage, name: str
    ) -> Model:
        """Trains a `sprint` on the teacher's labels of the footage."""
        # Labels sampled at a high temperature are too noisy for a few hundred steps. So the
        # teacher's own temperature is used only for the validation frames.
        sharp = replace(teacher, temperature=min(1.0, teacher.temperature))
        for_train, for_val = (
            Teacher(each, teacher.classes, self.device) for each in (sharp, teacher)
        )
        pictures, held_out = [frame.rgb for frame in self.footage], val_frames(len(self.footage))
        labels = [
            (for_val if index in held_out else for_train).labels(rgb)
            for index, rgb in enumerate(track(pictures, "labelling", len(pictures)))
        ]
        train, val = self._splits(Lesson(pictures, labels, teacher.classes, teacher.colours))
        architecture = start.architecture if start else preset("sprint")
        architecture = with_unknown(architecture, True) if self.cutouts else architecture
        model = self._fit("student", architecture, start, recipe, train, val, lineage)
        return self._finished(model, train, val, name)

    def _splits(self, lesson: Lesson) -> tuple[Split, Split]:
        held_out = val_frames(len(self.footage))
        train = (index for index in range(len(lesson.pictures)) if index not in held_out)
        return lesson.split(train), lesson.split(held_out)

    def _fit(
        self,
        stage: str,
        architecture: Architecture,
        start: Model | None,
        recipe: Recipe,
        train: Split,
        val: Split,
        lineage: Lineage,
    ) -> Model:
        # A site's head need not retain classes: the first head does, if they are to be kept.
        retains = stage != "head"
        job = Job(architecture, train, val, self.seed, self.device, self.cutouts, retains=retains)
        model = replace(fit(job, recipe, self.folder / stage, start), lineage=lineage)
        if start and start.classes == model.classes:
            model = replace(model, ground=start.ground)
        return as_stored(model, self.folder / stage / WEIGHTS)

    def _finished(self, model: Model, train: Split, val: Split, name: str) -> Model:
        path = self.folder / f"{name}.safetensors"
        return finish(model, train, val, path, Calibrating(str(self.device)))


def _renumbered(split: Split, model: Model) -> Split:
    names, table = [name.lower() for name in model.classes], torch.full((256,), VOID).byte()
    table[: len(split.classes)] = torch.tensor([names.index(n.lower()) for n in split.classes])
    labels = [table[each.long()] for each in split.labels]
    return replace(split, labels=labels, classes=model.classes, colours=model.colours)
