"""Trains a model on a site's footage, with labels from a few marks or from a larger model."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.network.presets import Architecture, preset, with_unknown
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.recipe import Recipe
from sd_seg_training.teach import site_report
from sd_seg_training.teach.keep_classes import merge_heads
from sd_seg_training.teach.probe import CrossValidation, FrameFeatures, Probe
from sd_seg_training.train.finishing import Calibrating, as_stored, finish
from sd_seg_training.train.fit import WEIGHTS, Job, fit
from sd_seg_training.train.teacher import Teacher

log = logging.getLogger(__name__)

VAL_PERIOD = 10  # every Nth frame of the footage is held out, to fit the temperature


@dataclass(frozen=True)
class SiteTrainer:
    footage: Sequence[Frame]
    folder: Path
    seed: int
    device: torch.device
    cutouts: Cutouts | None

    def from_marks(
        self,
        marked: Split,
        architecture: Architecture,
        start: Model | None,
        keep_classes: bool,
        recipe: Recipe,
        lineage: Lineage,
    ) -> Model:
        """Labels the footage with a linear probe, and trains a head on that and on the marks."""
        if np.count_nonzero(marked.pixel_counts().sum(0)) < 2:
            raise InputError("the marks must show two classes at least")
        pictures = [
            *(frame.rgb for frame in self.footage),
            *(each.numpy() for each in marked.images),
        ]
        marks = {len(self.footage) + n: each.numpy() for n, each in enumerate(marked.labels)}
        extracted = FrameFeatures(pictures, self.device)
        features, pixels, frames = extracted.examples(marks, len(marked.classes))
        probe, held_out = Probe.fit(features, pixels), CrossValidation.of(features, pixels, frames)
        labels = [probe.labels(extracted, frame) for frame in range(len(pictures))]
        for frame, mask in marks.items():
            labels[frame] = np.where(mask == VOID, labels[frame], mask)
        # Validation labels are sampled from the probe's cross-validated probabilities. Fitted to
        # its most likely labels, the temperature would make the model sure of the probe's mistakes.
        generator, logit_scale = torch.Generator().manual_seed(self.seed), held_out.logit_scale()
        for frame in self._val_frames:
            odds = (logit_scale * probe.pixel_scores(extracted, frame)).softmax(0).flatten(1).T
            drawn = odds.multinomial(1, generator=generator)
            labels[frame] = drawn.view(labels[frame].shape).byte().numpy()
        to_mark = [self.footage[n] for n in probe.least_certain(extracted, list(marks))]
        del extracted

        train, val = self._splits(pictures, labels, marked.classes, marked.colours)
        model = self._fit("head", architecture, start, recipe, train, val, lineage)
        if keep_classes and start:
            model = merge_heads(start, model, marked, train)
            train, val = (_renumbered(each, model) for each in (train, val))
        model = self._finished(model, train, val, "model")
        site_report.write(self.folder, model, self.footage, (marked.classes, held_out), to_mark)
        return model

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
        pictures = [frame.rgb for frame in self.footage]
        labels = [
            (for_val if index in self._val_frames else for_train).labels(rgb)
            for index, rgb in enumerate(track(pictures, "labelling", len(pictures)))
        ]
        train, val = self._splits(pictures, labels, teacher.classes, teacher.colours)
        architecture = start.architecture if start else preset("sprint")
        architecture = with_unknown(architecture, True) if self.cutouts else architecture
        model = self._fit("student", architecture, start, recipe, train, val, lineage)
        return self._finished(model, train, val, name)

    @property
    def _val_frames(self) -> range:
        return range(min(VAL_PERIOD, len(self.footage)) // 2, len(self.footage), VAL_PERIOD)

    def _splits(
        self,
        pictures: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        classes: tuple[str, ...],
        colours: tuple[tuple[int, int, int], ...],
    ) -> tuple[Split, Split]:
        def of(frames: Sequence[int]) -> Split:
            images, masks = (
                [torch.from_numpy(each[n]) for n in frames] for each in (pictures, labels)
            )
            return Split(images, masks, classes, colours)

        return of([n for n in range(len(pictures)) if n not in self._val_frames]), of(
            self._val_frames
        )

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
        job = Job(architecture, train, val, self.seed, self.device, self.cutouts)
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
