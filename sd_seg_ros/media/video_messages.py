"""Decodes a camera topic whose messages are packets of H.264, H.265 or another video codec."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any

from sd_seg_ros.media.bag_files import VIDEO_DEFINITIONS, Message
from sd_seg_ros.media.encodings import DecodedImage, video_codec
from sd_seg_ros.media.video import decode_packet
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import needed_for

log = logging.getLogger(__name__)

VIDEO_TYPES = tuple(VIDEO_DEFINITIONS)
MAX_REORDER = 16  # frames that a decoder may hold back
UNIT_HEADER = re.compile(rb"\0\0\x01(.)", re.S)  # of each unit in H.264 and H.265


def decoded(messages: Iterator[Message]) -> Iterator[Message]:
    """Replaces video packets by their pictures. The messages of any other topic pass unchanged."""
    if (first := next(messages, None)) is None:
        return
    name = video_codec(first.fields)
    if not name and (hasattr(first.fields, "pts") or not hasattr(first.fields, "header")):
        form = getattr(first.fields, "encoding", None) or first.fields.format
        raise InputError(f"{first.topic} is {form!r} video, which is not H.264, H.265, AV1 or VP9")
    yield from _decoded(name, chain([first], messages)) if name else chain([first], messages)


def _decoded(name: str, messages: Iterator[Message]) -> Iterator[Message]:
    waiting: dict[int, Any] = {}  # by packet number, the headers of those that gave no picture yet
    arrivals: deque[Message] = deque()  # pictures take these times in order, even if reordered
    has_begun, lost = False, InputError(f"its {name} packet is damaged")

    def finished(number: int, picture: Any) -> Message:
        return arrivals.popleft()._replace(fields=DecodedImage(waiting.pop(number), picture))

    with needed_for(f"{name} in a bag"):
        import av
    codec: Any = av.CodecContext.create("libdav1d" if name == "av1" else name, "r")
    for number, item in enumerate(chain(_picture_packets(name, messages), [None])):
        packet = None  # which flushes the decoder
        if item:
            message, packet = item[0], av.Packet(item[1])
            packet.pts, waiting[number] = number, _header(message.fields)
            arrivals.append(message)
        for frame in decode_packet(codec, packet) or ():
            overdue = frame.pts - (MAX_REORDER if has_begun and codec.has_b_frames else 0)
            skipped = [finished(each, lost) for each in list(waiting) if each < overdue]
            if has_begun:
                yield from skipped
            elif skipped:
                log.info("left out %d packets before the first key frame", len(skipped))
            has_begun = True
            if frame.pts in waiting:
                picture = lost if frame.is_corrupt else frame.to_ndarray(format="rgb24")
                yield finished(frame.pts, picture)
    if not has_begun:
        raise InputError(
            f"none of the {name} packets can be decoded. The recording must hold a key frame with "
            "the stream's parameters: have the encoder repeat them, or start the recorder first"
        )
    yield from [finished(each, lost) for each in list(waiting)]


def _picture_packets(name: str, messages: Iterator[Message]) -> Iterator[tuple[Message, bytes]]:
    """A message that has only the stream's parameters is joined to the next one."""
    held = b""
    for message in messages:
        data = bytes(message.fields.data)
        units = [each[0] for each in UNIT_HEADER.findall(data)] if name in ("h264", "hevc") else []
        if units and all(each & 31 > 5 if name == "h264" else each >> 1 > 31 for each in units):
            held += data
        else:
            yield message, held + data or b"\0"  # an empty packet would end the stream
            held = b""


def _header(fields: Any) -> Any:
    """Foxglove's message has the stamp and the frame's id as fields of its own."""
    if hasattr(fields, "header"):
        return fields.header
    return SimpleNamespace(stamp=fields.timestamp, frame_id=fields.frame_id)
