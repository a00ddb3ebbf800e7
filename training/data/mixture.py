"""Several sets as one. The first gives the classes; the others may be partly labelled, or not."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import cv2
import numpy as np
import torch

from sd_seg_ros.costmap.costs import ground_classes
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
from sd_seg_training.data.labels import (
    HIDDEN,
    MOST_NAMED,
    OUTLINE,
    VOID,
    LabelTable,
    columns_of,
    with_outline,
)
from sd_seg_training.data.split import Split, rare_classes, spread, value_counts
from sd_seg_training.set_config import SetConfig

log = logging.getLogger(__name__)

Complete = Callable[[Split, np.ndarray], Iterable[np.ndarray]]
"""From frames and the likelihood of their labels, to each frame's full mask."""


@dataclass(frozen=True)
class _Frame:
    path: Path
    image: Load
    labels: Load
    origin: int  # which set
    held_out: bool


@dataclass(frozen=True)
class _Set:
    config: SetConfig
    names: tuple[str, ...]  # of the ids in its masks
    frames: list[_Frame]


def load_mixture(
    first: Dataset,
    sets: Sequence[SetConfig] = (),
    classes: Classes | None = None,
    complete: Complete | None = None,
    needs_labels: bool = True,
) -> tuple[Split, Split]:
    """The frames to train on, and those held out: each `val`, and paths that match a pattern.

    `sets` starts with the settings of `first`, and `classes` may add to that set's. No test split
    is read. A held-out frame keeps just the labels that it came with.
    """
    classes, cache = classes or first.classes, FrameCache()
    read = _read_sets(first, sets or [SetConfig(path=first.root)], cache)
    read = [_with_outlines(each, cache) for each in read]
    table, frames = LabelTable(len(classes.names)), list[_Frame]()
    first_counts = _counts(read[0].frames)
    for each in read:
        likelihood, main = _meanings(each, classes.names)
        values = np.array(list(map(table.add, likelihood, main)), np.uint8)
        train, val = ([f for f in each.frames if f.held_out == held] for held in (False, True))
        frames += _relabelled(val, values, cache)
        is_taught = each.config.taught and (each is not read[0] or each.config.labels)
        if complete and train and is_taught:
            if each.config.hides is None:
                likelihood = _hiding_unused(likelihood, _counts(train), first_counts, classes.names)
            masks = map(cache.put, complete(_split(train, classes), likelihood))
            frames += [replace(f, labels=mask) for f, mask in zip(train, masks, strict=True)]
            continue
        bare = next((f for f in train if f.origin and (f.labels() == VOID).all()), None)
        if bare and needs_labels and not each.config.labels:
            raise InputError(f"{bare.path} has no labels: name a model to label it, with --teacher")
        frames += _relabelled(train, values, cache)
    configs = tuple(each.config for each in read)
    training, held_out = (
        replace(
            _split([f for f in frames if f.held_out == held], classes), table=table, sets=configs
        )
        for held in (False, True)
    )
    return training, held_out


def read_footage(place: Path, size: Size, most: int) -> list[np.ndarray]:
    """So many of a folder's frames at most, evenly spaced, at the area of `size`."""
    paths = folders.unlabelled_images(place)
    frames = (read_image(paths[index]) for index in spread(len(paths), most))
    return [resize_frame(rgb, working_size(rgb.shape[:2], size)) for rgb in frames]


def _read_sets(first: Dataset, configs: Sequence[SetConfig], cache: FrameCache) -> list[_Set]:
    frames = [
        _Frame(pair.image, image, labels, 0, name == "val")
        for name in ("train", "val")
        for pair, (image, labels) in zip(first.pairs[name], first.shelved(name, cache), strict=True)
    ]
    size = _split([frame for frame in frames if not frame.held_out], first.classes).size
    sets = [_Set(configs[0], first.classes.names, frames)]
    for config in configs[1:]:
        for place in folders.find_places(config.path):
            sets.append(_read_place(place, config, len(sets), first.classes, size, cache))
    for pattern in dict.fromkeys(pattern for config in configs for pattern in config.hold_out):
        lists = [each.frames for each in sets if pattern in each.config.hold_out]
        if not any(_matches(frame.path, pattern) for each in lists for frame in each):
            raise InputError(f"--hold-out {pattern} matches no frame, such as {lists[-1][-1].path}")
        for each in lists:
            each[:] = [replace(f, held_out=True) if _matches(f.path, pattern) else f for f in each]
    if all(frame.held_out for frame in frames):
        raise InputError(f"--hold-out leaves no frame of {first.root} to train on")
    return sets


def _matches(path: Path, pattern: str) -> bool:
    """From the start of any folder's name, to the end of a folder's or of the file's."""
    return any(
        fnmatchcase(f"/{path.as_posix()}/", f"*/{pattern.strip('/')}{end}/*")
        for end in ("", path.suffix)
    )


def _read_place(
    place: Path, config: SetConfig, origin: int, classes: Classes, size: Size, cache: FrameCache
) -> _Set:
    listed: list[tuple[Path, Pair | None, bool]]
    if folders.has_masks(place) or read_export(place):
        dataset = Dataset(place, like=classes, may_differ=True)
        classes = dataset.classes
        listed = [
            (pair.image, pair, name == "val")
            for name in ("train", "val")
            for pair in dataset.pairs.get(name, [])
        ]
    else:
        listed = [(path, None, False) for path in folders.unlabelled_images(place)]

    def read(entry: tuple[Path, Pair | None, bool]) -> tuple[np.ndarray, ...]:
        """Nothing for a blank frame."""
        rgb, pair = read_image(entry[0]), entry[1]
        labels = dataset.labels_of(pair, rgb) if pair else np.full(rgb.shape[:2], VOID, np.uint8)
        scaled = working_size(rgb.shape[:2], size)
        blank = contrast(rgb) < SafetyOptions().min_contrast
        return () if blank else (resize_frame(rgb, scaled), resize_map(labels, scaled))

    frames = []
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        results = track(pool.map(read, listed), f"reading {place.name}", len(listed))
        for (path, _, held_out), arrays in zip(listed, results, strict=True):
            if arrays:
                image, labels = map(cache.put, arrays)
                frames.append(_Frame(path, image, labels, origin, held_out))
    if blank := len(listed) - len(frames):
        log.warning("left out %d frames of %s with nothing in them", blank, place)
    return _Set(config, classes.names, frames)


def _with_outlines(data: _Set, cache: FrameCache) -> _Set:
    """Gives a label's outline an id of its own, if the config says what that may be."""
    names, frames = [name.lower() for name in data.names], data.frames
    for key in map(str.lower, data.config.labels):
        if key.startswith(OUTLINE) and (name := key.removeprefix(OUTLINE)) in names:
            marked = (
                with_outline(f.labels().numpy(), names.index(name), len(names)) for f in frames
            )
            frames = [replace(f, labels=cache.put(m)) for f, m in zip(frames, marked, strict=True)]
            names.append(key)
    return _Set(data.config, (*data.names, *names[len(data.names) :]), frames)


def _meanings(data: _Set, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each of the 256 values in the set's masks, its likelihood and its main class."""
    config, names = data.config, {n: name.lower() for n, name in enumerate(data.names)}
    given = {name.lower(): meaning for name, meaning in config.labels.items()}
    likelihood = np.zeros((VOID + 1, len(classes) + 1), np.float32)
    main = np.full(VOID + 1, VOID, np.uint8)
    if absent := given.keys() - {*names.values(), "void"}:
        raise InputError(f"{config.path} has no label {min(absent)!r}: {', '.join(data.names)}")
    try:
        likelihood[list(names), :] = HIDDEN * np.isin(
            range(len(classes) + 1), columns_of(config.hides or (), classes)
        )
        likelihood[VOID] = "void" not in given
        for value, name in (names | ({VOID: "void"} if "void" in given else {})).items():
            columns = columns_of(given.get(name, [name]), classes)
            likelihood[value, columns or slice(None)] = 1
            main[value] = columns[0] if 0 < len(columns) <= MOST_NAMED else VOID
    except InputError as error:
        raise InputError(f"{config.path}: {error}. Give it one of those names, or void") from error
    return likelihood, main


def _hiding_unused(
    likelihood: np.ndarray, counts: np.ndarray, first_counts: np.ndarray, classes: Sequence[str]
) -> np.ndarray:
    """For a set that does not say what its labels hide: classes that it never uses.

    A set that knows only roads has drawn over the cars, and one that knows no poles has drawn them
    as the wall behind. But a marked guard rail that a teacher takes for a pavement is the teacher's
    mistake, so only rare classes and `unknown` may hide under what is not ground.
    """
    named, columns = likelihood[:VOID] == 1, range(len(classes) + 1)
    unused = ~named[counts[:VOID] > 0].any(0)
    is_rare = np.isin(columns, [*rare_classes(first_counts[:VOID]), len(classes)])
    on_ground = named[:, ground_classes(classes)].any(1, keepdims=True)
    hidden = HIDDEN * (unused & (on_ground | is_rare))
    return np.vstack([np.maximum(likelihood[:VOID], hidden), likelihood[VOID:]]).astype(np.float32)


def _counts(frames: list[_Frame]) -> np.ndarray:
    return np.sum([value_counts(f.labels()) for f in frames], 0)


def _relabelled(frames: list[_Frame], values: np.ndarray, cache: FrameCache) -> list[_Frame]:
    if not frames or (values == np.arange(VOID + 1))[_counts(frames) > 0].all():
        return frames
    return [replace(f, labels=cache.put(cv2.LUT(f.labels().numpy(), values))) for f in frames]


def _split(frames: list[_Frame], classes: Classes) -> Split:
    images, labels = Loaded([f.image for f in frames]), Loaded([f.labels for f in frames])
    origins = tuple(frame.origin for frame in frames)
    return Split(images, labels, classes.names, classes.colours, origins if any(origins) else ())
