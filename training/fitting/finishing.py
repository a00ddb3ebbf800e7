"""What trained weights still need: a temperature, ranges for int8, and their own calibration."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from sd_seg_ros.inference.segmenter import KEPT_ENGINES, Segmenter
from sd_seg_ros.network.weights import Model
from sd_seg_ros.progress import track
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.calibration import Calibration
from sd_seg_ros.safety.fitting import SEEN_FRAMES_MARGIN, fit_calibration, fit_for_other_places
from sd_seg_ros.safety.options import MIN_FRAMES, SafetyOptions
from sd_seg_ros.segmentation import resize_frame
from sd_seg_training.data import Split
from sd_seg_training.data.artefacts import add_noise
from sd_seg_training.data.split import spread
from sd_seg_training.fitting.quantising import CHECKED_FRAMES, FITTED_FRAMES, quantised
from sd_seg_training.fitting.temperature import fit_temperature

log = logging.getLogger(__name__)

DEFAULT_FALSE_ALARM_RATE = 0.05
FAMILIAR_FRAMES, HELD_OUT_FRAMES = 300, 200  # at most, of a mixture
MOST_PICTURES = 1000  # of a split, in memory at once
GRAINY_EVERY, GRAIN = 8, (4, 18)  # frames, and standard deviations in grey levels


def finished(model: Model, train: Split, val: Split, device: str) -> Model:
    # A further set's masks may be partial or coarse, which would pass for overconfidence.
    whole = np.flatnonzero(val.in_first_set).tolist()
    exact = val.only([whole[place] for place in spread(len(whole), MOST_PICTURES)])
    temperature = fit_temperature(Segmenter(model, device="cpu", backend="torch"), exact)
    model = replace(model, temperature=temperature, name="this model")
    log.info("the temperature is %g", temperature)
    seen, held_out = _some(train, FITTED_FRAMES), _some(val, CHECKED_FRAMES)
    model = quantised(model, seen, held_out)
    shapes = {image.shape for image in (*train.images, *val.images)}
    backend = "torch" if len(shapes) > KEPT_ENGINES else "auto"  # each would be compiled anew
    segmenter = Segmenter(model, device=device, backend=backend)
    abroad = _pictures(val, ~val.in_first_set)
    if len(abroad) >= MIN_FRAMES:
        calibration = calibrated_for_other_places(segmenter, _pictures(train), abroad)
    elif pictures := [*_pictures(train), *_pictures(val)]:
        calibration = _for_these_frames(segmenter, pictures)
    else:
        log.warning("the frames have next to nothing in them, so the model has no calibration")
        return model
    return replace(model, calibration=calibration.as_dict())


def _some(split: Split, most: int) -> list[np.ndarray]:
    return [split.images[index].numpy() for index in spread(len(split), most)]


def _pictures(split: Split, wanted: np.ndarray | None = None) -> list[np.ndarray]:
    places = np.arange(len(split)) if wanted is None else np.flatnonzero(wanted)
    pictures = (split.images[places[n]].numpy() for n in spread(len(places), MOST_PICTURES))
    return [rgb for rgb in pictures if contrast(rgb) >= 2 * SafetyOptions().min_contrast]


def calibrated_for_other_places(
    segmenter: Segmenter, trained_on: list[np.ndarray], held_out: list[np.ndarray]
) -> Calibration:
    def some(pictures: list[np.ndarray], most: int, job: str) -> Iterator[np.ndarray]:
        chosen = [pictures[index] for index in spread(len(pictures), most)]
        yield from track(chosen, job, len(chosen))

    familiar = some(trained_on, FAMILIAR_FRAMES, "learning what is familiar")
    calibration = fit_for_other_places(
        segmenter,
        familiar if segmenter.model.network.backbone is not None else _with_some_grain(familiar),
        some(held_out, HELD_OUT_FRAMES, "calibrating on held-out places"),
    )
    log.info("%s", calibration.thresholds)
    return calibration


def _with_some_grain(pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Stored pictures have little noise. A small network's first layers would then find a noisy
    camera unfamiliar, long before its labels suffer."""
    random = np.random.default_rng(0)
    for index, rgb in enumerate(pictures):
        if index % GRAINY_EVERY:
            yield rgb
        else:
            yield add_noise(torch.from_numpy(rgb), random.uniform(*GRAIN), random).numpy()


def _for_these_frames(segmenter: Segmenter, pictures: list[np.ndarray]) -> Calibration:
    views = math.ceil(MIN_FRAMES / len(pictures))
    if views > 1:
        log.warning(
            "%d frames give only a rough calibration: run `sd-seg calibrate` on more footage",
            len(pictures),
        )
    frames = (view for rgb in pictures for view in _views(rgb, views))
    result = fit_calibration(
        segmenter,
        track(frames, "calibrating", views * len(pictures)),
        DEFAULT_FALSE_ALARM_RATE,
        guard_frames=views - 1,  # labelled frames are picked far apart; a frame's views are not
        uncertainty_margin=SEEN_FRAMES_MARGIN,
    )
    calibration = replace(result.calibration, frames=len(pictures))
    log.info("%s", replace(result, calibration=calibration))
    return calibration


def _views(rgb: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The frame, and then as a camera that has moved on a little would see it."""
    yield rgb
    size, random = np.array(rgb.shape[:2]), np.random.default_rng(0)
    for _ in range(count - 1):
        height, width = kept = (size * random.uniform(0.85, 1)).round().astype(int)
        top, left = random.integers(size - kept + 1)
        yield resize_frame(rgb[top : top + height, left : left + width], rgb.shape[:2])
