"""Reads and writes serialised messages directly, which saves copying large images."""

from __future__ import annotations

import array
import struct

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from sd_seg_ros.ros.messages import image_message, image_pixels

STAMP = slice(4, 12)  # of a message that starts with a Header
MARKER = b"the pixels' place"


def stamp_of(data: bytes) -> float:
    seconds, nanoseconds = struct.unpack("><"[data[1] & 1] + "iI", data[STAMP])
    return seconds + 1e-9 * nanoseconds


def map_of(data: bytes) -> np.ndarray:
    return image_pixels(deserialize_message(data, Image))


def serialised_image(pixels: np.ndarray, header: Header) -> bytes:
    """The serialised form of `image_message`, made with one copy of the pixels instead of three."""
    message = image_message(pixels[:1], header)
    message.height, message.data = len(pixels), array.array("B", MARKER)
    head = serialize_message(message).rpartition(MARKER)[0][:-4]  # up to the length of `data`
    length = struct.pack("><"[head[1] & 1] + "I", pixels.nbytes)
    return b"".join([head, length, np.ascontiguousarray(pixels).data.cast("B")])
