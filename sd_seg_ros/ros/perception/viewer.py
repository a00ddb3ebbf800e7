"""The process that draws and publishes one camera's views, once someone subscribes to one.

A viewer on a slow link blocks `publish`, and rclpy holds the GIL meanwhile. Here that delays
nothing else. It also replaces the overlay with a fault when the perception process stops.
"""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cv2
import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String

from sd_seg_ros.costmap.guides import Guides
from sd_seg_ros.ros.companion import as_companion
from sd_seg_ros.ros.messages import jpeg_message, stamp_seconds
from sd_seg_ros.ros.process import leave
from sd_seg_ros.ros.serialised import serialised_image
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.segmentation import Segmentation, Size
from sd_seg_ros.views.overlay import clock_of, draw_overlay, explained_view
from sd_seg_ros.views.rendering import draw_flag

COMPRESSED, OVERLAY = "/compressed", "overlay"
JPEG_WIDTH, JPEG_QUALITY = 640, 75
SILENCE_S, GUIDES_KEPT_S = 0.75, 1.0


class Setup(NamedTuple):
    node_name: str
    namespace: str
    camera: str
    topics: dict[str, str]  # resolved, by names such as `overlay` and `overlay/compressed`
    guides: str


class Shown(NamedTuple):
    rgb: np.ndarray
    result: Segmentation
    classes: Sequence[str]
    region: Region


class Request(NamedTuple):
    """With no names, it only says that the perception process is running."""

    names: Sequence[str]
    header: Header
    size: Size
    verdict: Verdict
    shown: Shown | None = None  # None: the flag on black


class Viewer(Node):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.node_name, namespace=setup.namespace, start_parameter_services=False)
        self._camera, self._guides, self._guides_at = setup.camera, "", -GUIDES_KEPT_S
        self._views: dict[str, Any] = {
            name: self.create_publisher(message_type(name), topic, 1)
            for name, topic in setup.topics.items()
        }
        self.create_subscription(String, setup.guides, self._on_guides, 1)

    def serve(self, connection: Connection) -> None:
        executor, last = SingleThreadedExecutor(), connection.recv()
        executor.add_node(self)
        try:
            while True:
                executor.spin_once(timeout_sec=0)
                if connection.poll(SILENCE_S):
                    self._publish(last := connection.recv())
                else:
                    self._publish_fault(last)
        except (EOFError, OSError):
            self._publish_fault(last)

    def _publish_fault(self, last: Request) -> None:
        names = OVERLAY, OVERLAY + COMPRESSED
        self._publish(
            Request(names, last.header, last.size, Verdict(frozenset([Reason.STALE]), True))
        )

    def _publish(self, request: Request) -> None:
        for name in request.names:
            (height, width), view = request.size, name.removesuffix(COMPRESSED)
            if name == view:
                message: Any = serialised_image(self._drawn(view, request), request.header)
            else:
                small = round(height * min(1, JPEG_WIDTH / width)), min(width, JPEG_WIDTH)
                rgb = self._drawn(view, request._replace(size=small))
                message = jpeg_message(rgb, request.header, JPEG_QUALITY)
            self._views[name].publish(message)

    def _drawn(self, view: str, request: Request) -> np.ndarray:
        _, header, size, verdict, shown = request
        if shown is None:
            return draw_flag(np.zeros((*size, 3), np.uint8), verdict)
        rgb, result, classes, region = shown
        if view != OVERLAY:
            return explained_view(view, result, classes, size)
        caption = f"{self._camera} {clock_of(stamp_seconds(header))}".strip()
        is_recent = time.monotonic() - self._guides_at < GUIDES_KEPT_S
        guides = Guides(**json.loads(self._guides)) if is_recent else None
        return draw_overlay(rgb, result, classes, verdict, region, caption, size, guides)

    def _on_guides(self, message: String) -> None:
        self._guides, self._guides_at = message.data, time.monotonic()


def message_type(name: str) -> type:
    return CompressedImage if name.endswith(COMPRESSED) else Image


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with as_companion() as (setup, connection):
        (viewer := Viewer(setup)).serve(connection)
        leave(viewer)
