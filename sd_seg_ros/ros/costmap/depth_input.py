"""The subscription to a depth camera, and the depth that goes with a frame."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image

from sd_seg_ros.media.encodings import to_depth
from sd_seg_ros.ros.camera_input import reliability_for
from sd_seg_ros.ros.serialised import stamp_of
from sd_seg_ros.support.errors import InputError

KEPT_IMAGES = 30  # they wait for the network
MOST_APART_S = 0.05
LEAST_MEASURED = 0.01  # share of the pixels


class DepthInput:
    def __init__(self, node: Node, topic: str) -> None:
        self._node, self.topic = node, node.resolve_topic_name(topic)
        self._images: deque[bytes] = deque(maxlen=KEPT_IMAGES)
        self._subscribe(ReliabilityPolicy.BEST_EFFORT)

    def check(self) -> None:
        """Call this a few times a second."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if publishers and (wanted := reliability_for(publishers)) != self._reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)

    def at(self, stamp_s: float, size: tuple[int, int]) -> np.ndarray:
        """In metres, at this (height, width)."""
        data = min(self._images, key=lambda each: abs(stamp_of(each) - stamp_s), default=b"")
        if not data or abs(stamp_of(data) - stamp_s) > MOST_APART_S:
            raise InputError(f"no image on {self.topic} is within {MOST_APART_S} s of the frame")
        if not stamp_s:  # all stamps are alike, so none may be used again
            data = self._images[-1]
            self._images.clear()
        depth = to_depth(deserialize_message(data, Image))
        if abs(depth.shape[1] * size[0] / (depth.shape[0] * size[1]) - 1) > 0.05:
            raise InputError(f"{self.topic} has another shape than the camera: register it first")
        depth = cv2.resize(depth, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        if np.mean((depth[::4, ::4] > 0) & np.isfinite(depth[::4, ::4])) < LEAST_MEASURED:
            raise InputError(f"{self.topic} has nothing but holes")
        return depth

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._reliability, qos = reliability, QoSProfile(depth=5, reliability=reliability)
        self._subscription = self._node.create_subscription(
            Image, self.topic, self._keep, qos, raw=True
        )

    def _keep(self, data: bytes) -> None:
        self._images.append(data)
