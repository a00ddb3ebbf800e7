"""Reads messages that are still serialised, for a node that uses few of those it gets."""

from __future__ import annotations

import struct

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image

from sd_seg_ros.ros.messages import image_pixels

STAMP = slice(4, 12)  # of a message that starts with a Header


def stamp_of(data: bytes) -> float:
    seconds, nanoseconds = struct.unpack("><"[data[1] & 1] + "iI", data[STAMP])
    return seconds + 1e-9 * nanoseconds


def map_of(data: bytes) -> np.ndarray:
    return image_pixels(deserialize_message(data, Image))
