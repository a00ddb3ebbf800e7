"""Publishes recorded footage as a camera would."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from sd_seg_ros.costmap.camera import Intrinsics
from sd_seg_ros.media.bags import info_topic
from sd_seg_ros.media.frames import Source
from sd_seg_ros.ros.messages import byte_array, image_message
from sd_seg_ros.ros.process import RosLog, Stop, leave, ros_context
from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)

STILLS_RATE_HZ = 10.0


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

    def send(self, rgb: np.ndarray) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="camera")
        self.describe(header, rgb.shape[:2])
        if not self._compressed:
            return self.publisher.publish(image_message(rgb, header))
        jpeg = byte_array(cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1])
        form = "rgb8; jpeg compressed bgr8"
        self.publisher.publish(CompressedImage(header=header, format=form, data=jpeg))


def paced(
    source: Source, rate_hz: float | None, stop: Stop, slower: float = 1.0
) -> Iterator[np.ndarray]:
    """Yields each frame when it is due: at `rate_hz`, or else at the footage's own times."""
    due, previous_s, sent = time.monotonic(), 0.0, 0
    for frame in source.frames():
        if isinstance(frame.picture, InputError):
            log.warning("%s", frame.picture)
            continue
        if rate_hz or frame.time_s is None:
            due += slower / (rate_hz or STILLS_RATE_HZ)
        elif not source.live:
            due, previous_s = due + slower * (frame.time_s - previous_s), frame.time_s
        due = max(due, time.monotonic())  # after a stall, go on rather than catch up in a burst
        while (wait_s := due - time.monotonic()) > 0 and not stop.requested:
            time.sleep(min(wait_s, 0.1))
        if stop.requested:
            return
        sent += 1
        yield frame.picture
    if not sent:
        raise InputError("the source has no frame that can be read")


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
        while wait and not stop.requested and not camera.publisher.get_subscription_count():
            time.sleep(0.05)
        if wait:
            time.sleep(0.5)  # a subscriber may renew its subscription to match our reliability
        while not stop.requested:
            for rgb in paced(source, rate_hz, stop, slower):
                camera.send(rgb)
            if not loop:
                break
        leave(camera)
