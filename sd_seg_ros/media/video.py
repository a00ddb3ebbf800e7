"""Videos and cameras, through OpenCV."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2

from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import plain_name
from sd_seg_ros.support.limits import check_frame_size

CODECS = {".mp4": "mp4v", ".webm": "VP80"}  # browsers play only the second
MOST_FAILED_READS = 2000  # in a row: OpenCV answers damage as it does the end


def open_video(path: Path) -> Source:
    with _capture(path) as capture:
        rate_hz, total = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        if not capture.isOpened() or rate_hz <= 0:
            raise InputError(f"{path} is no image or video that OpenCV can read")
        sides = cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH
        check_frame_size(*(int(capture.get(side)) for side in sides))

    def lost(index: int, what: str) -> Frame:
        return Frame(f"{index:06d}", index / rate_hz, InputError(f"{path} {what}"))

    def frames() -> Iterator[Frame]:
        index = failed = 0
        with _capture(path) as capture:
            while failed < MOST_FAILED_READS:
                if (bgr := capture.read()[1]) is None:
                    failed += 1
                    continue
                if failed:
                    resumed = round(capture.get(cv2.CAP_PROP_POS_MSEC) * rate_hz / 1000)
                    gap = range(index, min(max(resumed, index + 1), index + MOST_FAILED_READS))
                    yield from (lost(each, f"is damaged at frame {each}") for each in gap)
                    index, failed = gap.stop, 0
                yield Frame(f"{index:06d}", index / rate_hz, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
                index += 1
        if not index:
            raise InputError(f"{path} has no frame that OpenCV can decode")
        if index < 0.9 * total:  # some containers only estimate their count
            yield lost(index, f"ends after {index} of its {total} frames: it may be damaged")

    return Source(frames, total if total > 0 else None)


def open_camera(index: int) -> Source:
    def frames() -> Iterator[Frame]:
        capture, start = cv2.VideoCapture(index), time.monotonic()
        try:
            if not capture.isOpened():
                raise InputError(f"cannot open camera {index}")
            for number in count():
                if (bgr := capture.read()[1]) is None:
                    raise InputError(f"camera {index} stopped delivering frames")
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
                yield Frame(f"{number:06d}", time.monotonic() - start, rgb)
        finally:
            capture.release()

    return Source(frames, live=True)


def video_writer(path: Path, rate_hz: float, size: tuple[int, ...]) -> cv2.VideoWriter:
    """`size` is the height and the width."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with plain_name(path) as link, _muted():
        writer = cv2.VideoWriter(
            link, cv2.VideoWriter.fourcc(*CODECS[path.suffix]), rate_hz, size[1::-1]
        )
    if not writer.isOpened():
        raise InputError(f"OpenCV cannot write {path}")
    return writer


@contextmanager
def _muted() -> Iterator[None]:
    """OpenCV prints that WebM does not support its codec, and then writes it well."""
    with open(os.devnull, "wb") as nowhere:
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    with plain_name(path) as link:
        capture = cv2.VideoCapture(link, cv2.CAP_FFMPEG)
    try:
        yield capture
    finally:
        capture.release()
