"""What trained weights still need: a temperature, ranges for int8, and their own calibration."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sd_seg_ros.calibration.file import Calibration
from sd_seg_ros.calibration.fitting import SEEN_FRAMES_MARGIN, fit_calibration
from sd_seg_ros.inference.runner import KEPT_ENGINES
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.network.weights import Model, load_model, save_model
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import FLAGGED_SHARE, MIN_FRAMES, SafetyOptions
from sd_seg_ros.segmentation import Size, resize_frame
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data import Split
from sd_seg_training.data.split import spread
from sd_seg_training.train.other_places import Picture, fit_for_other_places
from sd_seg_training.train.quantising import CHECKED_FRAMES, FITTED_FRAMES, quantised
from sd_seg_training.train.temperature import with_honest_probabilities

log = logging.getLogger(__name__)

DEFAULT_FALSE_ALARM_RATE = 0.05
MOST_PICTURES = 1000  # of a split, in memory at once


@dataclass(frozen=True)
class Calibrating:
    device: str
    foreign: Sequence[Sequence[np.ndarray]] = ()  # footage of each kind that is to be unfamiliar
    flagged_share: float = FLAGGED_SHARE


def finish(model: Model, train: Split, val: Split, path: Path, how: Calibrating | None) -> Model:
    """Writes the weights file. Without `how`, the model is left as it was trained."""
    model = as_stored(model, stored := path.with_name("uncalibrated.safetensors"))
    if how is not None:
        model = with_honest_probabilities(model, _finely_labelled(val), how.device)
        usual = val.only(np.flatnonzero(_ordinary(val)).tolist()) or val
        model = quantised(model, _some(train, FITTED_FRAMES), _some(usual, CHECKED_FRAMES))
        model = with_own_calibration(model, train, val, how)
    save_model(model, path)
    stored.unlink()
    return model


def as_stored(model: Model, path: Path) -> Model:
    """Rounded to float16 and ready to run, so that what is fitted to it holds for its file."""
    save_model(model, path)
    return load_model(path)


def with_own_calibration(
    model: Model, train: Split, val: Split, how: Calibrating, needs_other_places: bool = False
) -> Model:
    segmenter = Segmenter(replace(model, name="this model"), device=how.device)
    shapes = {image.shape for split in (train, val) for image in split.images}
    shapes |= {rgb.shape for frames in how.foreign for rgb in frames}
    # Each further shape would be compiled or captured anew.
    size = model.training_size if len(shapes) > KEPT_ENGINES else None
    if len(elsewhere := _pictures_of(val, size, ~val.in_first_set)) >= MIN_FRAMES:
        foreign = [[_cropped(rgb, size) for rgb in frames] for frames in how.foreign]
        fitted = fit_for_other_places(
            segmenter, _pictures_of(train, size), elsewhere, foreign, how.flagged_share
        )
    elif needs_other_places or how.foreign:
        raise InputError(
            f"{len(elsewhere)} frames of further sets are held out, but it takes {MIN_FRAMES}: "
            "name more with --data and --hold-out"
        )
    elif pictures := [rgb for split in (train, val) for _, rgb in _pictures_of(split, size)]:
        fitted = _for_these_frames(segmenter, pictures)
    else:
        log.warning("the frames have next to nothing in them, so the model has no calibration")
        return model
    return replace(model, calibration=fitted.as_dict())


def _finely_labelled(val: Split) -> Split:
    if val.labels_table.is_exact:
        # A further set's masks may be coarse, which would pass for overconfidence.
        whole = np.flatnonzero(val.in_first_set).tolist()
        val = val.only([whole[place] for place in spread(len(whole), MOST_PICTURES)])
    return val


def _ordinary(split: Split) -> np.ndarray:
    """For each frame, whether it is of a place that a robot may meet."""
    origins = split.origins or [0] * len(split)
    return np.array([not split.sets or split.sets[origin].ordinary for origin in origins], bool)


def _pictures_of(
    split: Split, size: Size | None, wanted: np.ndarray | bool = True
) -> list[Picture]:
    """Those of the ordinary sets that have something in them."""
    origins, least = split.origins or [0] * len(split), 2 * SafetyOptions().min_contrast
    places = np.flatnonzero(_ordinary(split) & wanted)
    chosen = places[spread(len(places), MOST_PICTURES)]
    pictures = (Picture(origins[n], _cropped(split.images[n].numpy(), size)) for n in chosen)
    return [picture for picture in pictures if contrast(picture.rgb) >= least]


def _cropped(rgb: np.ndarray, size: Size | None) -> np.ndarray:
    """The middle of the picture, at this size."""
    if size is None:
        return rgb
    return np.array(ImageOps.fit(Image.fromarray(rgb), size[::-1], Image.Resampling.BILINEAR))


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
