"""One stage of training: from labelled frames to weights that are not yet calibrated."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch

from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, read_tensors
from sd_seg_ros.support.errors import InputError
from sd_seg_training.data import Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.distributed import ONE_PROCESS, Processes
from sd_seg_training.recipe import Recipe
from sd_seg_training.train import loop
from sd_seg_training.train.overview import describe
from sd_seg_training.train.trainer import CHECKPOINT_KEY, CHECKPOINT_VERSION, Trainer
from sd_seg_training.train.transfer import forgotten

log = logging.getLogger(__name__)

WEIGHTS, SHEET, CROP_CACHE = "model.safetensors", "classes.jpg", "cached_crops"


@dataclass(frozen=True)
class Job:
    """What the stages of a run have in common."""

    architecture: Architecture
    train: Split
    val: Split
    seed: int
    device: torch.device
    cutouts: Cutouts | None = None
    by_id: Mapping[int, int] = field(default_factory=dict)  # from a mask's value to its class
    processes: Processes = ONE_PROCESS
    retains: bool = True  # the listed classes that the first model knows and no frame shows


def start_of(folder: Path) -> str | None:
    """The fingerprint of the model that the stage in this folder started from."""
    path = folder / loop.CHECKPOINT
    if not path.exists():
        return None
    header = read_tensors(path, CHECKPOINT_KEY, CHECKPOINT_VERSION, "checkpoint")[1]
    return header["run"].get("init")


def fit(job: Job, recipe: Recipe, folder: Path, init: Model | None = None) -> Model:
    """Trains, or goes on from the folder's checkpoint."""
    is_new, crop_cache = not (folder / loop.CHECKPOINT).exists(), folder / CROP_CACHE
    if is_new and (folder / WEIGHTS).exists():
        raise InputError(f"{folder / WEIGHTS} is from an earlier run: choose another folder")
    unshown = forgotten(init, job.train) if init and job.retains else []
    listed = [name.lower() for name in job.train.classes]
    unseen = [listed.index(name.lower()) for name in unshown if name.lower() in listed]
    if job.processes.is_main:
        describe(job.train, job.val, job.by_id, folder / SHEET)
        if init and unseen:
            names = ", ".join(job.train.classes[index] for index in unseen)
            log.info(
                "training stays close to %s, so that the model still sees %s", init.name, names
            )
        if init and (lost := [name for name in unshown if name.lower() not in listed]):
            log.warning(
                "this model will NO LONGER SEE %s, which %s knows and the set does not list. "
                "To keep them, add them to its class file",
                *(", ".join(lost), init.name),
            )
        if getattr(job.architecture, "unknown", False) and job.cutouts is None:
            log.warning("without --cutouts, `unknown` is taught on drawn shapes alone")
        if is_new:
            shutil.rmtree(crop_cache, ignore_errors=True)  # its crops may be another run's
    trainer = Trainer(
        *(job.architecture, job.train, recipe, job.seed, job.device),
        *(init, job.processes, job.cutouts, crop_cache, unseen),
    )
    loop.train(trainer, job.val, folder)
    if job.processes.is_main:
        shutil.rmtree(crop_cache, ignore_errors=True)
    return trainer.result()
