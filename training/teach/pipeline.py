"""A whole `teach` run: reads its inputs, trains the models that it asks for, and reports."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path

from sd_seg_ros.inference.devices import choose_device
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.network.catalogue import find_model, version_with
from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.network.presets import Architecture, preset
from sd_seg_ros.network.vista import Vista
from sd_seg_ros.network.weights import Model, load_model
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable
from sd_seg_training.data import Dataset, Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.recipe import load_recipe
from sd_seg_training.teach import site_report
from sd_seg_training.teach.drive import completion
from sd_seg_training.teach.drive.recording import Recording, read_recording
from sd_seg_training.teach.drive.verdict import before_and_after
from sd_seg_training.teach.footage import sample_frames
from sd_seg_training.teach.from_marks import lesson_from_marks
from sd_seg_training.teach.keep_classes import merge_heads
from sd_seg_training.teach.options import TeachOptions
from sd_seg_training.teach.site import SiteTrainer
from sd_seg_training.train.fit import start_of
from sd_seg_training.train.lineage import lineage_of

log = logging.getLogger(__name__)

FOOTAGE_FRAMES, MAX_MARKED_FRAMES = 120, 200


def teach(options: TeachOptions) -> None:
    """Writes `model.safetensors` and `report.md`, and on request `student.safetensors`."""
    _check_output(options)
    if not options.has_labels:
        log.warning(
            "without labels, this only makes a sprint imitate %s here. Expect little or no gain, "
            "and a loss in other places. --drive takes labels from a bag with depth, lidar or "
            "odometry, and --data takes marks",
            options.model_name,
        )
    sources = [open_source(each, options.topic, options.bit_depth) for each in options.footage]
    start = None if options.from_backbone else _start(options.model_name, options.output / "head")
    architecture = start.architecture if start else preset(options.model_name)
    if options.has_labels and (not isinstance(architecture, Vista) or architecture.site_head):
        raise InputError(
            f"drives and marks teach a vista or a vista_fast with one head, and "
            f"{options.model_name} is not. For a sprint, add --student"
        )
    inputs = [options.data, *map(Path, [*options.drives, *options.footage]), options.cutouts]
    lineage = lineage_of(architecture, [start], inputs, options.terms)
    marked = _read_marks(options.data, options) if options.data else None
    if start and marked and not options.keep_classes:
        log.warning(
            "this model will see only your classes, and NO LONGER those of %s. To keep them, such "
            "as people and vehicles, add --keep-classes",
            start.name,
        )
    share = max(FOOTAGE_FRAMES // (len(options.drives) + bool(sources)), 2)
    recordings = [
        read_recording(each, options.topic, options.bit_depth, options.driving, share)
        for each in options.drives
    ]
    footage = [example.frame for each in recordings for example in each.learnt]
    footage += sample_frames(sources, share) if sources else []
    cutouts = Cutouts.read(options.cutouts) if options.cutouts else None
    device = choose_device(options.device)
    trainer = SiteTrainer(footage, options.output, options.seed, device, cutouts)

    if recordings:
        model = _from_drives(trainer, recordings, marked, architecture, start, options, lineage)
    elif marked:
        model = _from_marks(trainer, marked, architecture, start, options, lineage)
    else:
        assert start is not None  # --from-backbone needs labels
        model = _distil(trainer, start, options, lineage, "teach_unmarked", "model")
        site_report.write(options.output, model, footage)
    if options.student and options.has_labels:
        _distil(trainer, model, options, lineage, "teach_student", "student")
    if recordings:
        site_report.write(
            options.output, model, footage, ending=_verdicts(recordings, start, options)
        )


def _check_output(options: TeachOptions) -> None:
    first_stage = options.output / ("head" if options.has_labels else "student")
    if (options.output / "model.safetensors").exists() and not first_stage.exists():
        raise InputError(f"{options.output} holds another run's model: choose another folder")
    check_writable(options.output)


def _start(name: str, stage: Path) -> Model:
    """A bare name means the version that the stage began with, if it is resumed."""
    return load_model(find_model(version_with(name, start_of(stage))))


def _read_marks(folder: Path, options: TeachOptions) -> Split:
    dataset = Dataset(folder, classes=options.classes, unmarked=options.unmarked, set_aside=False)
    marked = dataset.load("train")
    return marked.only(marked.labelled(MAX_MARKED_FRAMES))


def _from_marks(
    trainer: SiteTrainer,
    marked: Split,
    architecture: Architecture,
    start: Model | None,
    options: TeachOptions,
    lineage: Lineage,
) -> Model:
    pictures = [frame.rgb for frame in trainer.footage]
    lesson, held_out, uncertain = lesson_from_marks(pictures, marked, options.seed, trainer.device)
    merge = partial(merge_heads, start, marked) if start and options.keep_classes else None
    recipe = load_recipe("teach").lasting(options.steps)
    model = trainer.train_head(lesson, architecture, start, recipe, lineage, merge)
    to_mark = [trainer.footage[index] for index in uncertain]
    site_report.write(options.output, model, trainer.footage, (marked.classes, held_out), to_mark)
    return model


def _from_drives(
    trainer: SiteTrainer,
    recordings: list[Recording],
    marked: Split | None,
    architecture: Architecture,
    start: Model | None,
    options: TeachOptions,
    lineage: Lineage,
) -> Model:
    """Without marks, a model keeps its classes, and a second head corrects them at the site."""
    pictures, costs = [frame.rgb for frame in trainer.footage], options.driving.robot.costmap.costs
    sides = dict(enumerate(example.labels for each in recordings for example in each.learnt))
    lesson = completion.with_marks(pictures, sides, marked, costs, trainer.device)
    merge = None
    if start and not marked:
        lesson = completion.in_classes_of(start, lesson, costs, trainer.device)
        merge = partial(merge_heads, start, None)
    elif start and options.keep_classes:
        merge = partial(merge_heads, start, lesson.split(range(len(lesson.pictures))))
    recipe = load_recipe("teach").lasting(options.steps)
    if not (start or marked):  # ground is the rarer class, and must not be favoured for that
        recipe = recipe.updated({"class_weights_until": 0})
    return trainer.train_head(lesson, architecture, start, recipe, lineage, merge)


def _verdicts(recordings: list[Recording], start: Model | None, options: TeachOptions) -> list[str]:
    """With --from-backbone, a shipped model runs only here, as the one to compare with."""
    before = find_model(version_with(options.model_name, start.fingerprint if start else None))
    models = {f"Before: {before.stem}": before, "After": options.output / "model.safetensors"}
    if options.student:
        models["After: the student"] = options.output / "student.safetensors"
    return [
        part
        for each in recordings
        for part in before_and_after(each, models, options.driving, options.device)
    ]


def _distil(
    trainer: SiteTrainer,
    teacher: Model,
    options: TeachOptions,
    lineage: Lineage,
    recipe_name: str,
    file_stem: str,
) -> Model:
    """The student starts from the shipped `sprint`, unless shipped weights are ruled out."""
    start = None if options.from_backbone else _start("sprint", options.output / "student")
    lineage = {**lineage, **(start.lineage if start else {})}
    recipe = load_recipe(recipe_name).lasting(options.steps)
    return trainer.distil(teacher, start, recipe, lineage, file_stem)
