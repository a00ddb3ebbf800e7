"""Holds a class file against the masks, before anything is learnt from either."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data.classes import Classes
from sd_seg_training.data.formats.masks import Mask
from sd_seg_training.data.split import VOID


def settled(classes: Classes, masks: Sequence[Path], title_in_doubt: bool) -> Classes:
    """It reads masks only until it has seen every class."""
    absent, white, values = set(range(len(classes.names))), None, set()
    for path in track(masks, "looking for each class", len(masks)):
        mask = Mask.read(path)
        meaning = mask.meaning(classes)
        absent -= {meaning[x] for x in mask.colours if x in meaning}
        values |= set((mask.ids() or {0: -1}).values())
        white = white or (path if mask.unlisted_void(classes) else None)
        if not absent:
            return classes
    names = ", ".join(classes.names[index] for index in sorted(absent))
    if white and classes.by_id == {0: 0, 1: 1} and values == {0, VOID}:  # black and white
        return replace(classes, by_id={0: 0, VOID: 1})
    if white:
        raise InputError(
            f"no mask shows {names}, which {classes.source} lists, and the value {VOID} in {white} "
            f"would be void. List it with its id: as a class, or as `{VOID} void`"
        )
    if title_in_doubt and len(classes.names) - 1 in absent:
        raise InputError(
            f"{classes.source}: is {classes.names[0]!r} a title or a class? No mask shows the last "
            f"class, {classes.names[-1]}. Remove the title, or put each class's id before its name"
        )
    return classes
