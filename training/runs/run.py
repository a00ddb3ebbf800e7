"""Takes a run to its end: the teacher, each stage, and then the calibration."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import torch

from sd_seg_ros.network.catalogue import find_model, version_with
from sd_seg_ros.network.lineage import CAMVID, Lineage
from sd_seg_ros.network.presets import Architecture, preset, with_unknown
from sd_seg_ros.network.weights import Model, load_model, save_model
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable, refuse_to_overwrite
from sd_seg_training.data import Dataset
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.data.formats.folders import find_places
from sd_seg_training.data.labels import columns_of
from sd_seg_training.data.mixture import load_mixture, read_footage
from sd_seg_training.distributed import process_group
from sd_seg_training.runs.config import RunConfig, load_run
from sd_seg_training.train.finishing import Calibrating, finish, with_own_calibration
from sd_seg_training.train.fit import WEIGHTS, Job, fit, start_of
from sd_seg_training.train.lineage import lineage_of
from sd_seg_training.train.other_places import MOST_FRAMES
from sd_seg_training.train.teacher import Teacher


def run(
    config: RunConfig, root: Path, folder: Path, device: torch.device, first: Dataset | None = None
) -> Model | None:
    """Goes on from whatever `folder` holds, and writes its weights file.

    The config's paths start at `root`. `first` is its first set, if that takes more than a path to
    open. Under `torchrun`, only the first process writes and returns the model.
    """
    config = config.under(root)
    folders = [*(folder / f"stage{n}" for n in range(1, len(config.stages))), folder]
    init = None
    if config.init:
        init = load_model(find_model(version_with(config.init, start_of(folders[0]))))
    architecture = _architecture(config, init)
    cutouts = Cutouts.read(config.cutouts.path) if config.cutouts else None
    first = first or Dataset(config.sets[0].path)
    classes = first.classes
    for name, colour in config.more_classes.items():
        classes = classes.including(name, colour)
    ground = tuple(columns_of(config.ground, classes.names))
    if not ground and init and init.classes == classes.names:
        ground = init.ground
    teacher = _teacher(config, root, folder / "teacher", device)
    lineage = _lineage(config, first, architecture, [init, teacher])
    complete = Teacher(teacher, classes.names, device).completed if teacher else None
    train, val = load_mixture(first, config.sets, classes, complete)
    calibrating = _calibrating(config, train.size, device) if config.calibrate else None
    del teacher, complete

    with process_group(device) as (processes, device):
        job = Job(architecture, train, val, config.seed, device, cutouts, classes.by_id, processes)
        job = replace(job, retains=init is not None)  # an earlier stage saw no other classes
        for recipe, stage in zip(config.stages, folders, strict=True):
            init = model = fit(job, recipe, stage, init)
    if not processes.is_main:
        return None
    model = replace(model, lineage=lineage, ground=ground)
    return finish(model, train, val, folder / WEIGHTS, calibrating)


def recalibrate(
    config: RunConfig, model: Model, output: Path, device: torch.device, first: Dataset
) -> None:
    """Writes the model with a new calibration of its own. The weights stay as they are."""
    refuse_to_overwrite(output)
    check_writable(output.parent)
    lineage = _lineage(config, first, model.architecture, [model])
    calibrating = _calibrating(config, model.training_size, device)
    train, val = load_mixture(first, config.sets, needs_labels=False)
    model = with_own_calibration(model, train, val, calibrating, needs_other_places=True)
    save_model(replace(model, lineage=lineage), output)


def _architecture(config: RunConfig, init: Model | None) -> Architecture:
    architecture = init.architecture if init else preset(config.model or "sprint")
    named = config.model if init and init.name.rpartition("-")[0] != config.model else None
    if named and with_unknown(preset(named), False) != with_unknown(architecture, False):
        raise InputError(f"--init {config.init} brings its own network, which is no {named}")
    if config.cutouts or any(each.samples != "crops" for each in config.stages):
        architecture = with_unknown(architecture, bool(config.cutouts))
    try:
        return replace(architecture, **config.architecture)
    except TypeError as error:
        raise InputError(f"architecture: {error}") from error


def _teacher(config: RunConfig, root: Path, folder: Path, device: torch.device) -> Model | None:
    if config.teacher is None:
        return None
    if len(config.sets) == 1 and not config.sets[0].labels:
        raise InputError("--teacher labels further sets: name them, with another --data")
    name = config.teacher
    if name.endswith(".yaml"):
        if not (folder / WEIGHTS).exists():
            if int(os.environ.get("WORLD_SIZE", 1)) > 1:
                raise InputError(f"run {name} by itself first, and name its model with --teacher")
            if str((own := load_run(name)).teacher).endswith(".yaml"):
                raise InputError(f"{name} makes a teacher, so its own teacher must be a model")
            run(own, root, folder, device)
        name = str(folder / WEIGHTS)
    model = load_model(find_model(name))
    return replace(model, temperature=model.temperature * config.stages[0].teacher_temperature)


def _lineage(
    config: RunConfig, first: Dataset, architecture: Architecture, parents: list[Model | None]
) -> Lineage:
    sources = [*config.sets[first.is_camvid :], *filter(None, [config.cutouts]), *config.foreign]
    terms = [f"{each.path.resolve().name}={each.terms}" for each in sources if each.terms]
    lineage = lineage_of(architecture, parents, [each.path for each in sources], terms)
    return {**(CAMVID if first.is_camvid else {}), **lineage}


def _calibrating(config: RunConfig, size: tuple[int, int], device: torch.device) -> Calibrating:
    places = [place for each in config.foreign for place in find_places(each.path)]
    foreign = [read_footage(place, size, MOST_FRAMES) for place in places]
    return Calibrating(str(device), foreign, config.flagged_share)
