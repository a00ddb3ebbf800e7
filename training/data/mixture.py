"""Several sets as one. The first gives the classes; the others may be partly labelled, or not."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from sd_seg_ros.media.images import read_image
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.segmentation import Size, resize_frame, resize_map, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data.classes import Classes
from sd_seg_training.data.dataset import Dataset
from sd_seg_training.data.formats import folders
from sd_seg_training.data.formats.exports import read_export
from sd_seg_training.data.formats.folders import Pair
from sd_seg_training.data.frame_cache import FrameCache, Load, Loaded
from sd_seg_training.data.split import VOID, Split, rare_classes, spread

log = logging.getLogger(__name__)

Complete = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a frame, its mask, the classes that its set uses and the rare ones, to a fuller mask."""


@dataclass(frozen=True)
class _Frame:
    path: Path
    image: Load
    labels: Load
    origin: int  # which set
    held_out: bool


def load_mixture(
    first: Dataset,
    others: Sequence[Path] = (),
    hold_out: Sequence[str] = (),
    complete: Complete | None = None,
) -> tuple[Split, Split]:
    """The frames to train on, and those held out: each `val`, and paths that match a pattern.

    No test split is read. A held-out frame keeps just the labels that it came with.
    """
    places = [place for root in others for place in folders.find_places(root)]
    frames, frame_cache = [], FrameCache()
    for name in ("train", "val"):
        for pair, (image, labels) in zip(
            first.pairs[name], first.shelved(name, frame_cache), strict=True
        ):
            frames.append(_Frame(pair.image, image, labels, 0, name == "val"))
    size = _split([frame for frame in frames if not frame.held_out], first.classes).size
    for origin, place in enumerate(places, 1):
        frames += _read_place(place, origin, first.classes, size, frame_cache)

    for pattern in hold_out:
        if not any(_matches(frame.path, pattern) for frame in frames):
            raise InputError(f"--hold-out {pattern} matches no frame, such as {frames[-1].path}")
        frames = [replace(f, held_out=True) if _matches(f.path, pattern) else f for f in frames]
    train = [frame for frame in frames if not frame.held_out]
    if not any(frame.origin == 0 for frame in train):
        raise InputError(f"--hold-out leaves no frame of {first.root} to train on")
    if complete is None:
        if bare := next((f for f in train if f.origin and (f.labels() == VOID).all()), None):
            raise InputError(f"{bare.path} has no labels: name a model to label it, with --teacher")
    elif places:
        train = list(_completed(train, complete, frame_cache))
    val = [frame for frame in frames if frame.held_out]
    return _split(train, first.classes), _split(val, first.classes)


def read_footage(place: Path, size: Size, most: int) -> list[np.ndarray]:
    """So many of a folder's frames at most, evenly spaced, at the area of `size`."""
    paths = folders.unlabelled_images(place)
    frames = (read_image(paths[index]) for index in spread(len(paths), most))
    return [resize_frame(rgb, working_size(rgb.shape[:2], size)) for rgb in frames]


def _matches(path: Path, pattern: str) -> bool:
    """From the start of any folder's name, to the end of a folder's or of the file's."""
    return any(
        fnmatchcase(f"/{path.as_posix()}/", f"*/{pattern.strip('/')}{end}/*")
        for end in ("", path.suffix)
    )


def _read_place(
    place: Path, origin: int, classes: Classes, size: Size, frame_cache: FrameCache
) -> list[_Frame]:
    listed: list[tuple[Path, Pair | None, bool]]
    if folders.has_masks(place) or read_export(place):
        dataset = Dataset(place, like=classes)
        listed = [
            (pair.image, pair, name == "val")
            for name in ("train", "val")
            for pair in dataset.pairs.get(name, [])
        ]
    else:
        listed = [(path, None, False) for path in folders.unlabelled_images(place)]
    frames, blank_below = [], SafetyOptions().min_contrast
    for path, pair, held_out in track(listed, f"reading {place.name}", len(listed)):
        rgb = read_image(path)
        labels = np.full(rgb.shape[:2], VOID, np.uint8)
        if pair is not None:
            labels = dataset.labels_of(pair, rgb)
        if contrast(rgb) >= blank_below:
            scaled = working_size(rgb.shape[:2], size)
            arrays = resize_frame(rgb, scaled), resize_map(labels, scaled)
            image, truth = map(frame_cache.put, arrays)
            frames.append(_Frame(path, image, truth, origin, held_out))
    if blank := len(listed) - len(frames):
        log.warning("left out %d frames of %s with nothing in them", blank, place)
    return frames


def _completed(
    frames: list[_Frame], complete: Complete, frame_cache: FrameCache
) -> Iterator[_Frame]:
    counts = np.zeros((1 + max(frame.origin for frame in frames), VOID + 1), int)
    for frame in frames:
        counts[frame.origin] += frame.labels().flatten().bincount(minlength=VOID + 1).numpy()
    rare = rare_classes(counts[0, :VOID])
    for frame in track(frames, "labelling", len(frames)):
        if frame.origin:
            known = np.flatnonzero(counts[frame.origin])
            labels = complete(frame.image().numpy(), frame.labels().numpy(), known, rare)
            frame = replace(frame, labels=frame_cache.put(labels))
        yield frame


def _split(frames: list[_Frame], classes: Classes) -> Split:
    images, labels = Loaded([f.image for f in frames]), Loaded([f.labels for f in frames])
    origins = tuple(frame.origin for frame in frames)
    return Split(images, labels, classes.names, classes.colours, origins if any(origins) else ())
