"""Files and cameras as frames. Frames stream, so no source has to fit in memory."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from sd_seg_ros.media.bags import is_bag, open_bag
from sd_seg_ros.media.bit_depth import check_bit_depth
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.media.images import IMAGE_SUFFIXES, list_images, read_image
from sd_seg_ros.media.video import open_camera, open_video
from sd_seg_ros.support.errors import InputError

AnySource = TypeVar("AnySource", bound=Source)

STREET = "street"
SOURCE_HELP = (
    f"An image, a folder of images, a video, a bag, a camera index, or `{STREET}` (drawn)."
)
LONGEST_NAME = 250  # bytes, which leaves room for a suffix


def is_drawn(source: str) -> bool:
    """Whether SOURCE means the drawn street. A file or folder of that name takes precedence."""
    return source == STREET and not Path(source).exists()


def open_source(source: str, topic: str | None = None, bit_depth: int = 0) -> Source:
    path = Path(source).expanduser()
    check_bit_depth(bit_depth)
    if is_bag(path):
        return open_bag(path, topic, bit_depth)
    if topic is not None:
        raise InputError(f"--topic chooses among a bag's topics, and {source} is no bag")
    if path.is_dir():
        return _stills(list_images(path), bit_depth)
    if path.is_file():
        is_still = path.suffix.lower() in IMAGE_SUFFIXES
        return _stills([path], bit_depth) if is_still else open_video(path)
    if source.isdecimal():
        return open_camera(int(source))
    raise InputError(f"{source} does not exist. SOURCE is: {SOURCE_HELP}")


def _stills(paths: list[Path], bit_depth: int) -> Source:
    stems_differ = len({path.stem for path in paths}) == len(paths)

    def frames() -> Iterator[Frame]:
        for index, path in enumerate(paths):
            name = path.stem if stems_differ else path.name
            if len(os.fsencode(name)) > LONGEST_NAME:
                name = f"{name[:50]}~{index}"
            try:
                yield Frame(name, None, read_image(path, bit_depth))
            except InputError as error:
                yield Frame(name, None, error)

    return Source(frames, len(paths))


def part(source: AnySource, frames: str, every: int = 1) -> AnySource:
    """The frames `START:STOP` of a source, counted from 0. Either end may be left out."""
    match = re.fullmatch(r"(\d*):(\d*)", frames)
    if not match:
        raise InputError(f"--frames must be START:STOP, such as 0:300 or 300:, got {frames!r}")
    start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
    count = len(range(source.count)[start:stop:every]) if source.count else None
    if count == 0 or (stop is not None and stop <= start):
        raise InputError(f"--frames {frames} selects none of the source's frames")
    stops_early = stop is not None and stop < (source.count or math.inf)
    of_all = f" of {source.count}" if source.count else ""
    chosen = f"{start} to {stop - 1 if stop and stops_early else 'the last'}"
    caveats = [f"only the frames {chosen}{of_all} were read"] * bool(start or stops_early)
    caveats += [f"only one frame in {every} was read, so short events are missed"] * (every > 1)
    return replace(
        source,
        frames=lambda: islice(source.frames(), start, stop, every),
        count=count,
        start_s=None if start else source.start_s,
        end_s=None if stops_early else source.end_s,
        every=source.every * every,
        caveats=(*source.caveats, *caveats),
    )
