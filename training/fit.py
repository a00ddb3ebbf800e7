"""From labelled frames to a weights file that is ready for the node."""

from __future__ import annotations

import logging
import time
from collections import deque
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean

import torch

from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, load_model, save_model
from sd_seg_ros.progress import track
from sd_seg_ros.safety.fitting import fit_calibration
from sd_seg_ros.safety.options import MIN_FRAMES
from sd_seg_training.data import Split
from sd_seg_training.recipe import Recipe
from sd_seg_training.temperature import fit_temperature
from sd_seg_training.trainer import Trainer

log = logging.getLogger(__name__)

CHECKPOINT, WEIGHTS = "checkpoint.safetensors", "model.safetensors"
CHECKPOINT_PERIOD_S = 30.0
DEFAULT_FALSE_ALARM_RATE = 0.05
# A model is far surer of the frames that it was trained on, and of a `val` that is cut from the
# same drives, than of a new street.
SEEN_FRAMES_MARGIN = 1.5


def fit(
    architecture: Architecture,
    train: Split,
    val: Split,
    recipe: Recipe,
    folder: Path,
    seed: int,
    device: torch.device,
) -> Model:
    """Trains, or goes on from the folder's checkpoint, and writes the folder's weights file."""
    trainer = Trainer(architecture, train, recipe, seed, device)
    checkpoint = folder / CHECKPOINT
    if checkpoint.exists():
        trainer.resume(checkpoint)
        log.info("going on from step %d of %d", trainer.steps_done, recipe.steps)
    elif (folder / WEIGHTS).exists():
        raise InputError(f"{folder / WEIGHTS} is from an earlier run: choose another folder")
    else:
        trainer.save(checkpoint)  # a folder that cannot be written should fail now
    _train(trainer, recipe.steps, checkpoint)

    # Fit what follows to the weights as they are stored, in float16.
    uncalibrated = folder / "uncalibrated.safetensors"
    save_model(trainer.model, uncalibrated)
    model = _calibrated(load_model(uncalibrated), train, val)
    save_model(model, folder / WEIGHTS)
    uncalibrated.unlink()
    return model


def _train(trainer: Trainer, steps: int, checkpoint: Path) -> None:
    losses: deque[float] = deque(maxlen=50)
    saved_at, done = time.monotonic(), trainer.steps_done
    for _ in track(
        range(done, steps), "training", steps, done, lambda: f"loss {fmean(losses):.3f}"
    ):
        losses.append(trainer.step())
        if time.monotonic() - saved_at > CHECKPOINT_PERIOD_S or trainer.steps_done == steps:
            trainer.save(checkpoint)
            saved_at = time.monotonic()


def _calibrated(model: Model, train: Split, val: Split) -> Model:
    temperature = fit_temperature(Segmenter(model, device="cpu", backend="torch"), val)
    model = replace(model, temperature=temperature, name="this model")
    log.info("the temperature is %g", temperature)
    count = len(train) + len(val)
    if count < MIN_FRAMES:
        log.warning(
            "%d frames are too few for a default calibration: run `sd-seg calibrate`", count
        )
        return model
    frames = track(chain(train.images.numpy(), val.images.numpy()), "calibrating", count)
    result = fit_calibration(
        Segmenter(model),
        frames,
        DEFAULT_FALSE_ALARM_RATE,
        guard_frames=0,  # labelled frames are picked far apart
        uncertainty_margin=SEEN_FRAMES_MARGIN,
    )
    log.info("%s", result)
    return replace(model, calibration=result.calibration.as_dict())
