"""Samples frames evenly from a site's footage, and scales them to the training size."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.segmentation import resize_frame, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data.dataset import LARGEST_SIZE
from sd_seg_training.data.split import spread

log = logging.getLogger(__name__)


def sample_frames(sources: Sequence[Source], count: int) -> list[Frame]:
    """Returns up to `count` frames in their order, skipping unreadable and blank ones.

    The footage's length may be unknown, so the spacing doubles whenever too many frames are kept.
    """
    if any(source.live for source in sources):
        raise InputError("a live camera cannot be used: record some footage first")
    kept: list[Frame] = []
    spacing, usable, errors = 1, 0, []
    total = sum(source.count or 0 for source in sources) or None
    for frame in track(chain.from_iterable(s.frames() for s in sources), "reading footage", total):
        if isinstance(frame.picture, InputError):
            errors.append(frame.picture)
        elif contrast(frame.picture) >= SafetyOptions().min_contrast:
            if usable % spacing == 0:
                kept.append(at_training_size(frame))
            if len(kept) == 4 * count:
                kept, spacing = kept[::2], 2 * spacing
            usable += 1
    if errors:
        log.warning("left out %d frames that cannot be read. The first: %s", len(errors), errors[0])
    if len(kept) < 2:
        raise InputError(f"the footage has {len(kept)} frames that are not blank; 2 are needed")
    return [kept[index] for index in spread(len(kept), count)]


def at_training_size(frame: Frame) -> Frame:
    size = frame.rgb.shape[:2]
    size = working_size(size, LARGEST_SIZE) if math.prod(size) > math.prod(LARGEST_SIZE) else size
    return replace(frame, picture=resize_frame(frame.rgb, size).copy())
