"""Reads video files through PyAV. Reads cameras and writes videos through OpenCV."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import plain_name
from sd_seg_ros.support.limits import check_frame_size
from sd_seg_ros.support.optional import needed_for

CODECS = {".mp4": "mp4v", ".webm": "VP80"}  # browsers play only the second
BY_INDEX = {"fflags": "+sortdts"}  # or an AVI's frames after a damaged part get early times
LENGTH_TOLERANCE_S = 0.5  # by which a whole file may fall short of the length that it states


def open_video(path: Path) -> Source:
    """Frames are timed by the file's own timestamps, from the first frame that it shows."""
    with _opened(path) as (_, stream):
        if stream.width:
            check_frame_size(stream.height, stream.width)
        total, period_s = stream.frames, 1 / float(stream.guessed_rate or 25)

    def frames() -> Iterator[Frame]:
        offset_s, time_s, has_pictures = None, -period_s, False
        for index, (stamp_s, picture) in enumerate(_pictures(path)):
            # A raw stream has no timestamps, and those of joined files start again.
            if stamp_s is not None and (offset_s is None or stamp_s + offset_s < time_s):
                offset_s = time_s + period_s - stamp_s
            time_s = time_s + period_s if stamp_s is None else stamp_s + (offset_s or 0)
            if isinstance(picture, str):
                error = InputError(f"{path} {picture} at frame {index}, after {time_s:.1f} s")
                yield Frame(f"{index:06d}", time_s, error)
            else:
                has_pictures = True
                yield Frame(f"{index:06d}", time_s, picture)
        if not has_pictures:
            raise InputError(f"{path} has no frame that can be decoded")

    return Source(frames, total or None)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its main video stream."""
    with needed_for("a video"):
        import av
    try:
        with (
            plain_name(path) as link,
            av.open(link, container_options=BY_INDEX, metadata_errors="replace") as container,
        ):
            stream: Any = container.streams.best("video")
            if stream is None or stream.codec_context is None or container.format.name == "tty":
                raise InputError(f"{path} is no image or video that can be decoded")
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is no image or video that can be read ({error.strerror}). An MP4 or MOV "
            "whose recording was interrupted has no index, and must be repaired first"
        ) from error


def _pictures(path: Path) -> Iterator[tuple[float | None, np.ndarray | str]]:
    """Each frame's timestamp, with its upright RGB or with what is wrong, in display order.

    A packet that gives no frame is lost only after the decoder has reported an error. Sound files
    have such packets too: those that an edit hides, second fields, and hidden reference frames.
    """
    with _opened(path) as (container, stream):
        waiting: list[int] = []  # the timestamps of packets that have given no frame yet
        failed: set[int] = set()  # and of those that the decoder refused
        has_begun, turn, end_s = False, None, 0.0
        by_dts = container.format.name == "avi"  # which stores no display times

        def seconds(stamp: int | None) -> float | None:
            return None if stamp is None else float(stamp * stream.time_base)

        for packet in _packets(container, stream):
            stamp = packet.dts if by_dts else packet.pts
            if stamp is not None:  # of any stream, since the sound may outlast the picture
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            has_begun |= packet.is_keyframe  # a stream that was joined late starts without one
            if has_begun and stamp is not None and not packet.is_discard:
                waiting.append(stamp)
            if (decoded := decode_packet(stream.codec_context, packet)) is None:
                failed |= {stamp} if has_begun else set()
                if has_begun and stamp is None:
                    yield None, "is damaged"
            for frame in decoded or ():
                shown = min(set(waiting) - failed, default=None) if by_dts else frame.pts
                if shown is not None:
                    lost = sorted(each for each in waiting if each < shown)
                    yield from ((seconds(each), "is damaged") for each in lost if failed)
                    waiting = [each for each in waiting if each > shown]
                turn = _display_matrix(frame) if turn is None else turn
                picture = _upright(frame, turn, stream.sample_aspect_ratio or 1)
                yield seconds(shown), "is damaged" if frame.is_corrupt else picture
        yield from ((seconds(each), "is damaged") for each in sorted(waiting) if failed)
        if end_s and end_s + LENGTH_TOLERANCE_S < 0.98e-6 * (container.duration or 0):
            yield None, f"should last {1e-6 * container.duration:.1f} s, but is cut short"


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    """The packets of all streams. Damage that cannot be read past ends them, as a cut does."""
    import av

    try:
        yield from container.demux()
    except av.FFmpegError:
        flush = av.Packet()
        flush.stream = stream
        yield flush


def decode_packet(codec: Any, packet: Any) -> list[Any] | None:
    """The frames that PyAV's decoder gives for a packet, or None if the packet is damaged."""
    import av

    try:
        frames = codec.decode(packet)
    except av.FFmpegError:
        return None
    for frame in frames:
        check_frame_size(frame.height, frame.width)
    return frames


def _display_matrix(frame: Any) -> np.ndarray:
    """(2, 2): a stored pixel's (x, y) times this is where it is shown."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if matrix is None else np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]


def _upright(frame: Any, matrix: np.ndarray, pixel_aspect: float) -> np.ndarray:
    rgb = frame.to_ndarray(format="rgb24", width=round(frame.width * pixel_aspect))
    (across, into_down), (into_across, down) = matrix.tolist()
    if abs(into_down) > abs(across):
        rgb, across, down = rgb.swapaxes(0, 1), into_across, into_down
    return np.ascontiguousarray(rgb[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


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
