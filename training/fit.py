"""From labelled frames to a weights file that is ready for the node."""

from __future__ import annotations

import logging
import shutil
from pathlib import Path

import torch

from sd_seg_ros.errors import InputError
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, load_model, save_model
from sd_seg_training import loop
from sd_seg_training.data import Split
from sd_seg_training.data.cutouts import Cutouts
from sd_seg_training.finishing import finished
from sd_seg_training.recipe import Recipe
from sd_seg_training.team import joined
from sd_seg_training.trainer import Trainer

log = logging.getLogger(__name__)

WEIGHTS, BANK = "model.safetensors", "cached_crops"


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
) -> Model | None:
    """Trains, or goes on from the folder's checkpoint, and writes the folder's weights file.

    Under `torchrun`, only the first process writes and returns it.
    """
    if (folder / WEIGHTS).exists() and not (folder / loop.CHECKPOINT).exists():
        raise InputError(f"{folder / WEIGHTS} is from an earlier run: choose another folder")
    with joined(device) as (team, device):
        if team.leads:
            _describe(train, val)
            if getattr(architecture, "unknown", False) and cutouts is None:
                log.warning("without --cutouts, `unknown` is taught on drawn shapes alone")
        bank = folder / BANK
        if team.leads and not (folder / loop.CHECKPOINT).exists():
            shutil.rmtree(bank, ignore_errors=True)  # nothing says which run its crops are from
        trainer = Trainer(architecture, train, recipe, seed, device, init, team, cutouts, bank)
        loop.train(trainer, val, folder)
    if not team.leads:
        return None
    shutil.rmtree(bank, ignore_errors=True)

    # Fit what follows to the weights as they are stored, in float16.
    uncalibrated = folder / "uncalibrated.safetensors"
    save_model(trainer.result(), uncalibrated)
    model = load_model(uncalibrated)
    if calibrate:
        model = finished(model, train, val, str(device))
    save_model(model, folder / WEIGHTS)
    uncalibrated.unlink()
    return model


def _describe(train: Split, val: Split) -> None:
    log.info(
        "%d frames to train on and %d in val, at %dx%d. Classes: %s",
        *(len(train), len(val), *train.size[::-1], ", ".join(train.classes)),
    )
    counts = train.pixel_counts().sum(0).tolist()
    if absent := [name for name, count in zip(train.classes, counts, strict=True) if not count]:
        log.warning("no training frame shows these, so they are not learnt: %s", ", ".join(absent))
