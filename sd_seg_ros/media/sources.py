"""Files and cameras as frames. Frames stream, so no source has to fit in memory."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.errors import InputError
from sd_seg_ros.limits import check_frame_size
from sd_seg_ros.media.bags import is_bag, open_bag
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.media.images import IMAGE_SUFFIXES, list_images, read_image

log = logging.getLogger(__name__)

STREET = "street"
SOURCE_HELP = (
    f"An image, a folder of images, a video, a bag, a camera index, or `{STREET}` (drawn)."
)


def open_source(source: str, topic: str | None = None) -> Source:
    path = Path(source).expanduser()
    if is_bag(path):
        return open_bag(path, topic)
    if topic is not None:
        raise InputError(f"--topic chooses among a bag's topics, and {source} is no bag")
    if path.is_dir():
        return _stills(list_images(path))
    if path.is_file():
        return _stills([path]) if path.suffix.lower() in IMAGE_SUFFIXES else _video(path)
    if source.isdecimal():
        return _camera(int(source))
    raise InputError(f"{source} does not exist. SOURCE is: {SOURCE_HELP}")


def _stills(paths: list[Path]) -> Source:
    stems_differ = len({path.stem for path in paths}) == len(paths)

    def frames() -> Iterator[Frame]:
        for path in paths:
            name = path.stem if stems_differ else path.name
            try:
                yield Frame(name, None, read_image(path))
            except InputError as error:
                yield Frame(name, None, error)

    return Source(frames, len(paths))


def _video(path: Path) -> Source:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    rate_hz, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    if not capture.isOpened() or rate_hz <= 0:
        raise InputError(f"{path} is no image or video that OpenCV can read")
    height, width = capture.get(cv2.CAP_PROP_FRAME_HEIGHT), capture.get(cv2.CAP_PROP_FRAME_WIDTH)
    check_frame_size(int(height), int(width))
    capture.release()

    def frames() -> Iterator[Frame]:
        read = 0
        for read, rgb in enumerate(_read(cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)), 1):
            yield Frame(f"{read - 1:06d}", (read - 1) / rate_hz, rgb)
        if not read:
            raise InputError(f"{path} has no frame that OpenCV can decode")
        if read < 0.9 * count:  # some containers only estimate their count
            log.warning("%s ended after %d of its %d frames: it may be damaged", path, read, count)

    return Source(frames, count if count > 0 else None)


def _camera(index: int) -> Source:
    def frames() -> Iterator[Frame]:
        capture, start = cv2.VideoCapture(index), time.monotonic()
        if not capture.isOpened():
            raise InputError(f"cannot open camera {index}")
        for number, rgb in enumerate(_read(capture)):
            yield Frame(f"{number:06d}", time.monotonic() - start, rgb)
        raise InputError(f"camera {index} stopped delivering frames")

    return Source(frames, live=True)


def _read(capture: cv2.VideoCapture) -> Iterator[np.ndarray]:
    try:
        while (bgr := capture.read()[1]) is not None:
            yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    finally:
        capture.release()


def part(source: Source, frames: str, every: int = 1) -> Source:
    """The frames `START:STOP` of a source, counted from 0. Either end may be left out."""
    match = re.fullmatch(r"(\d*):(\d*)", frames)
    if not match:
        raise InputError(f"--frames must be START:STOP, such as 0:300 or 300:, got {frames!r}")
    start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
    count = len(range(source.count)[start:stop:every]) if source.count else None
    if count == 0 or (stop is not None and stop <= start):
        raise InputError(f"--frames {frames} selects none of the source's frames")
    return replace(source, frames=lambda: islice(source.frames(), start, stop, every), count=count)
