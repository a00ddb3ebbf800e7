"""What trained weights still need: a temperature, ranges for int8, and their own calibration."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.fitting import SEEN_FRAMES_MARGIN, fit_calibration
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.inference.weights_runner import KEPT_ENGINES
from sd_seg_ros.network.weights import Model
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import MIN_FRAMES, SafetyOptions
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.support.progress import track
from sd_seg_training.data import Split
from sd_seg_training.data.split import spread
from sd_seg_training.train.other_places import Picture, fit_for_other_places
from sd_seg_training.train.quantising import CHECKED_FRAMES, FITTED_FRAMES, quantised
from sd_seg_training.train.temperature import fit_temperature

log = logging.getLogger(__name__)

DEFAULT_FALSE_ALARM_RATE = 0.05
MOST_PICTURES = 1000  # of a split, in memory at once


def finished(model: Model, train: Split, val: Split, device: str) -> Model:
    # A further set's masks may be partial or coarse, which would pass for overconfidence.
    whole = np.flatnonzero(val.in_first_set).tolist()
    exact = val.only([whole[place] for place in spread(len(whole), MOST_PICTURES)])
    temperature = fit_temperature(Segmenter(model, device="cpu", backend="torch"), exact)
    model = replace(model, temperature=temperature, name="this model")
    log.info("the temperature is %g", temperature)
    seen, held_out = _some(train, FITTED_FRAMES), _some(val, CHECKED_FRAMES)
    model = quantised(model, seen, held_out)
    segmenter = segmenter_for(model, device, train, val)
    if len(out_of_domain := pictures_of(val, ~val.in_first_set)) >= MIN_FRAMES:
        calibration = fit_for_other_places(segmenter, pictures_of(train), out_of_domain)
    elif pictures := [rgb for split in (train, val) for _, rgb in pictures_of(split)]:
        calibration = _for_these_frames(segmenter, pictures)
    else:
        log.warning("the frames have next to nothing in them, so the model has no calibration")
        return model
    return replace(model, calibration=calibration.as_dict())


def segmenter_for(model: Model, device: str, *splits: Split) -> Segmenter:
    shapes = {image.shape for split in splits for image in split.images}
    backend = "torch" if len(shapes) > KEPT_ENGINES else "auto"  # each would be compiled anew
    return Segmenter(model, device=device, backend=backend)


def pictures_of(split: Split, wanted: np.ndarray | None = None) -> list[Picture]:
    """Those that have something in them."""
    places = np.arange(len(split)) if wanted is None else np.flatnonzero(wanted)
    origins, least = split.origins or [0] * len(split), 2 * SafetyOptions().min_contrast
    chosen = places[spread(len(places), MOST_PICTURES)]
    pictures = (Picture(origins[index], split.images[index].numpy()) for index in chosen)
    return [picture for picture in pictures if contrast(picture.rgb) >= least]


def _some(split: Split, most: int) -> list[np.ndarray]:
    return [split.images[index].numpy() for index in spread(len(split), most)]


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
