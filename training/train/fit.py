"""From labelled frames to a weights file that is ready for the node."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from sd_seg_ros.network.lineage import Lineage
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, load_model, read_tensors, save_model
from sd_seg_ros.support.errors import InputError
from sd_seg_training.data import Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.distributed import process_group
from sd_seg_training.recipe import Recipe
from sd_seg_training.train import loop
from sd_seg_training.train.finishing import finished
from sd_seg_training.train.overview import describe
from sd_seg_training.train.trainer import CHECKPOINT_KEY, CHECKPOINT_VERSION, Trainer
from sd_seg_training.train.transfer import forgotten

log = logging.getLogger(__name__)

WEIGHTS, SHEET, CROP_CACHE = "model.safetensors", "classes.jpg", "cached_crops"


def start_of(folder: Path) -> str | None:
    """The fingerprint of the model that the run in this folder started from."""
    path = folder / loop.CHECKPOINT
    if not path.exists():
        return None
    return read_tensors(path, CHECKPOINT_KEY, CHECKPOINT_VERSION, "checkpoint")[1]["run"].get(
        "init"
    )


def fit(
    architecture: Architecture,
    train: Split,
    val: Split,
    recipe: Recipe,
    folder: Path,
    seed: int,
    device: torch.device,
    init: Model | None = None,
    cutouts: Cutouts | None = None,
    calibrate: bool = True,
    by_id: Mapping[int, int] | None = None,
    lineage: Lineage | None = None,
) -> Model | None:
    """Trains, or goes on from the folder's checkpoint, and writes the folder's weights file.

    Under `torchrun`, only the first process writes and returns it.
    """
    if (folder / WEIGHTS).exists() and not (folder / loop.CHECKPOINT).exists():
        raise InputError(f"{folder / WEIGHTS} is from an earlier run: choose another folder")
    with process_group(device) as (processes, device):
        if processes.is_main:
            describe(train, val, by_id or {}, folder / SHEET)
            if init and (lost := forgotten(init, train)):
                log.warning(
                    "this model will NO LONGER SEE %s, which %s knows and no training frame shows. "
                    "To keep them, add a set that shows them, or use `teach --keep-classes`",
                    *(", ".join(lost), init.name),
                )
            if getattr(architecture, "unknown", False) and cutouts is None:
                log.warning("without --cutouts, `unknown` is taught on drawn shapes alone")
        crop_cache = folder / CROP_CACHE
        if processes.is_main and not (folder / loop.CHECKPOINT).exists():
            shutil.rmtree(crop_cache, ignore_errors=True)  # its crops may be another run's
        trainer = Trainer(
            architecture, train, recipe, seed, device, init, processes, cutouts, crop_cache
        )
        loop.train(trainer, val, folder)
    if not processes.is_main:
        return None
    shutil.rmtree(crop_cache, ignore_errors=True)

    # Fit what follows to the weights as they are stored, in float16.
    uncalibrated = folder / "uncalibrated.safetensors"
    save_model(replace(trainer.result(), lineage=lineage or {}), uncalibrated)
    model = load_model(uncalibrated)
    if calibrate:
        model = finished(model, train, val, str(device))
    save_model(model, folder / WEIGHTS)
    uncalibrated.unlink()
    return model
