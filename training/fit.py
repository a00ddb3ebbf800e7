"""From labelled frames to a weights file that is ready for the node."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.segmentation import resize_frame
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model, load_model, save_model
from sd_seg_ros.progress import track
from sd_seg_ros.safety.fitting import SEEN_FRAMES_MARGIN, fit_calibration
from sd_seg_ros.safety.options import MIN_FRAMES, SafetyOptions
from sd_seg_ros.safety.scores import contrast
from sd_seg_training import loop
from sd_seg_training.data import Split
from sd_seg_training.recipe import Recipe
from sd_seg_training.team import joined
from sd_seg_training.temperature import fit_temperature
from sd_seg_training.trainer import Trainer

log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
DEFAULT_FALSE_ALARM_RATE = 0.05


def fit(
    architecture: Architecture,
    train: Split,
    val: Split,
    recipe: Recipe,
    folder: Path,
    seed: int,
    device: torch.device,
    init: Model | None = None,
) -> Model | None:
    """Trains, or goes on from the folder's checkpoint, and writes the folder's weights file.

    Under `torchrun`, only the first process writes and returns it.
    """
    if (folder / WEIGHTS).exists() and not (folder / loop.CHECKPOINT).exists():
        raise InputError(f"{folder / WEIGHTS} is from an earlier run: choose another folder")
    with joined(device) as (team, device):
        if team.leads:
            _describe(train, val)
        trainer = Trainer(architecture, train, recipe, seed, device, init, team)
        loop.train(trainer, val, folder)
    if not team.leads:
        return None

    # Fit what follows to the weights as they are stored, in float16.
    uncalibrated = folder / "uncalibrated.safetensors"
    save_model(trainer.result(), uncalibrated)
    model = _calibrated(load_model(uncalibrated), train, val, str(device))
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


def _calibrated(model: Model, train: Split, val: Split, device: str) -> Model:
    temperature = fit_temperature(Segmenter(model, device="cpu", backend="torch"), val)
    model = replace(model, temperature=temperature, name="this model")
    log.info("the temperature is %g", temperature)
    pictures = [image.numpy() for image in (*train.images, *val.images)]
    pictures = [rgb for rgb in pictures if contrast(rgb) >= 2 * SafetyOptions().min_contrast]
    if not pictures:
        log.warning("the frames have next to nothing in them, so the model has no calibration")
        return model
    views = math.ceil(MIN_FRAMES / len(pictures))
    if views > 1:
        log.warning(
            "%d frames give only a rough calibration: run `sd-seg calibrate` on more footage",
            len(pictures),
        )
    frames = (view for rgb in pictures for view in _views(rgb, views))
    result = fit_calibration(
        Segmenter(model, device=device),
        track(frames, "calibrating", views * len(pictures)),
        DEFAULT_FALSE_ALARM_RATE,
        guard_frames=views - 1,  # labelled frames are picked far apart; a frame's views are not
        uncertainty_margin=SEEN_FRAMES_MARGIN,
    )
    calibration = replace(result.calibration, frames=len(pictures))
    log.info("%s", replace(result, calibration=calibration))
    return replace(model, calibration=calibration.as_dict())


def _views(rgb: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The frame, and then as a camera that has moved on a little would see it."""
    yield rgb
    size, random = np.array(rgb.shape[:2]), np.random.default_rng(0)
    for _ in range(count - 1):
        height, width = kept = (size * random.uniform(0.85, 1)).round().astype(int)
        top, left = random.integers(size - kept + 1)
        yield resize_frame(rgb[top : top + height, left : left + width], rgb.shape[:2])
