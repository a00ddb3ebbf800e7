"""A whole `teach` run: reads its inputs, trains the models that it asks for, and reports."""

from __future__ import annotations

from pathlib import Path

from sd_seg_ros.inference.devices import choose_device
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.network.catalogue import find_model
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
from sd_seg_training.teach.footage import sample_frames
from sd_seg_training.teach.options import TeachOptions
from sd_seg_training.teach.site import SiteTrainer
from sd_seg_training.train.lineage import lineage_of

FOOTAGE_FRAMES, MAX_MARKED_FRAMES = 120, 200


def teach(options: TeachOptions) -> None:
    """Writes `model.safetensors` and `report.md`, and on request `student.safetensors`."""
    _check_output(options)
    sources = [open_source(each, options.topic, options.bit_depth) for each in options.footage]
    start = None if options.from_backbone else load_model(find_model(options.model_name))
    architecture = start.architecture if start else preset(options.model_name)
    inputs = [options.data, *map(Path, options.footage), options.cutouts]
    lineage = lineage_of(architecture, [start], inputs, options.terms)
    marked = _read_marks(options.data, options, architecture) if options.data else None
    footage = sample_frames(sources, FOOTAGE_FRAMES)
    cutouts = Cutouts.read(options.cutouts) if options.cutouts else None
    device = choose_device(options.device)
    trainer = SiteTrainer(footage, options.output, options.seed, device, cutouts)

    if marked is None:
        assert start is not None  # --from-backbone needs marks
        model = _distil(trainer, start, options, lineage, "teach_unmarked", "model")
        site_report.write(options.output, model, footage)
        return
    recipe = load_recipe("teach").lasting(options.steps)
    model = trainer.from_marks(marked, architecture, start, options.keep_classes, recipe, lineage)
    if options.student:
        _distil(trainer, model, options, lineage, "teach_student", "student")


def _check_output(options: TeachOptions) -> None:
    first_stage = options.output / ("head" if options.data else "student")
    if (options.output / "model.safetensors").exists() and not first_stage.exists():
        raise InputError(f"{options.output} holds another run's model: choose another folder")
    check_writable(options.output)


def _read_marks(folder: Path, options: TeachOptions, architecture: Architecture) -> Split:
    if not isinstance(architecture, Vista) or architecture.site_head:
        raise InputError(
            f"marks teach a vista or a vista_fast with one head, and {options.model_name} is not"
        )
    dataset = Dataset(folder, classes=options.classes, unmarked=options.unmarked, set_aside=False)
    marked = dataset.load("train")
    return marked.only(marked.labelled(MAX_MARKED_FRAMES))


def _distil(
    trainer: SiteTrainer,
    teacher: Model,
    options: TeachOptions,
    lineage: Lineage,
    recipe_name: str,
    file_stem: str,
) -> Model:
    """The student starts from the shipped `sprint`, unless shipped weights are ruled out."""
    start = None if options.from_backbone else load_model(find_model("sprint"))
    lineage = {**lineage, **(start.lineage if start else {})}
    recipe = load_recipe(recipe_name).lasting(options.steps)
    return trainer.distil(teacher, start, recipe, lineage, file_stem)
