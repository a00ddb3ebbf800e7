"""Publishes recorded footage as a camera would."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from sd_seg_ros.costmap.camera import Intrinsics
from sd_seg_ros.media.bags import BagSource, info_topic
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.ros.bag_topics import BagTopics
from sd_seg_ros.ros.messages import image_message, jpeg_message
from sd_seg_ros.ros.process import RosLog, Stop, leave, ros_context
from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)

STILLS_RATE_HZ = 10.0
CATCH_UP_S = 0.1  # after a longer stall, it goes on from there and sends no burst


class Camera(Node):
    """Publishes /camera/image_raw, or JPEG on /camera/image_raw/compressed.

    Given a field of view, it also publishes the `camera_info` of an ideal lens.
    """

    def __init__(
        self, compressed: bool = False, best_effort: bool = False, fov_deg: float | None = None
    ) -> None:
        super().__init__("player", namespace="camera")
        self._compressed, self._fov_deg = compressed, fov_deg
        policy = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        topic = self.resolve_topic_name("image_raw")
        if compressed:
            topic = topic.removesuffix("/compressed") + "/compressed"
        self.publisher = self.create_publisher(
            CompressedImage if compressed else Image, topic, QoSProfile(depth=1, reliability=policy)
        )
        if fov_deg:
            self._info = self.create_publisher(CameraInfo, info_topic(topic), 1)

    def describe(self, header: Header, size: tuple[int, int]) -> None:
        if self._fov_deg:
            matrix = np.reshape(Intrinsics.ideal(size, self._fov_deg).matrix, (3, 3))
            info = CameraInfo(header=header, height=size[0], width=size[1], d=[0.0] * 5)
            info.distortion_model, info.r = "plumb_bob", np.eye(3).flatten()
            info.k, info.p = matrix.flatten(), np.pad(matrix, ((0, 0), (0, 1))).flatten()
            self._info.publish(info)

    def send(self, rgb: np.ndarray, stamp: Any = None, frame_id: str = "") -> None:
        stamp = stamp or self.get_clock().now().to_msg()
        header = Header(stamp=stamp, frame_id=frame_id or "camera")
        self.describe(header, rgb.shape[:2])
        self.publisher.publish((jpeg_message if self._compressed else image_message)(rgb, header))


def _play_once(
    source: Source,
    camera: Camera,
    others: BagTopics | None,
    rate_hz: float | None,
    slower: float,
    stop: Stop,
) -> None:
    frames, sent = source.frames(), 0
    items = others.among(frames) if others else ((each.time_s, each) for each in frames)
    for time_s, item in (
        items if source.live and not rate_hz else _paced(items, rate_hz, slower, stop)
    ):
        if stop.requested:
            return
        if not isinstance(item, Frame):
            assert others
            others.publish(item, time_s or 0.0)
        elif isinstance(item.picture, InputError):
            log.warning("%s", item.picture)
        else:
            stamp = others and others.stamp(item.stamp_ns or 0, time_s or 0.0)
            camera.send(item.picture, stamp, item.frame_id)
            sent += 1
    if not sent:
        raise InputError("the source has no frame that can be read")


def _paced(
    items: Iterable[tuple[float | None, Any]], rate_hz: float | None, slower: float, stop: Stop
) -> Iterator[tuple[float | None, Any]]:
    """Yields each when it is due: frames at `rate_hz`, or else all at their own times."""
    due, previous_s = time.monotonic(), None
    for time_s, item in items:
        if rate_hz or time_s is None:
            due += isinstance(item, Frame) * slower / (rate_hz or STILLS_RATE_HZ)
        else:  # the first waits a period too, or a loop would join its ends
            due += slower * (1 / STILLS_RATE_HZ if previous_s is None else time_s - previous_s)
            previous_s = time_s
        due = max(due, time.monotonic() - CATCH_UP_S)
        while (wait_s := due - time.monotonic()) > 0 and not stop.requested:
            time.sleep(min(wait_s, 0.1))
        yield time_s, item


def run(
    source: Source,
    args: Sequence[str],
    rate_hz: float | None,
    loop: bool,
    wait: bool,
    compressed: bool,
    best_effort: bool,
    fov_deg: float | None = None,
    slower: float = 1.0,
) -> None:
    cv2.setNumThreads(1)  # leave the cores to the node
    with ros_context(args) as stop:
        camera = Camera(compressed, best_effort, fov_deg)
        RosLog.install(camera)
        log.info("publishing on %s", camera.publisher.topic_name)
        others = None
        if isinstance(source, BagSource):
            info = info_topic(camera.publisher.topic_name)
            others = BagTopics(camera, source, info, bool(fov_deg), not rate_hz, slower)
        while wait and not stop.requested and not camera.publisher.get_subscription_count():
            time.sleep(0.05)
        if wait:
            time.sleep(0.5)  # a subscriber may renew its subscription to match our reliability
        while not stop.requested:
            _play_once(source, camera, others, rate_hz, slower, stop)
            if not loop:
                break
        leave(camera)
