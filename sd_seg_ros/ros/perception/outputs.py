"""One camera's publishers. An image without subscribers is not computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32, Header

from sd_seg_ros.perception import Report
from sd_seg_ros.ros.link import Figures
from sd_seg_ros.ros.messages import image_message, scaled_camera_info, stamp_seconds, status_message
from sd_seg_ros.ros.serialised import serialised_image
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import Size, resize_map
from sd_seg_ros.support.cameras import topic_of
from sd_seg_ros.views.overlay import clock_of, draw_overlay, explained_view
from sd_seg_ros.views.rendering import UNKNOWN_VIEW, VIEWS, draw_flag

# Topic, and the field of `Segmentation` on it. The planner's comes first.
MAP_TOPICS = {
    "uncertainty": "epistemic",
    "unknown": "unknown",
    "labels": "labels",
    "confidence": "confidence",
    "entropy": "entropy",
}
OF_UNKNOWN = ("unknown", f"view/{UNKNOWN_VIEW}")
OF_EPISTEMIC = ("uncertainty", "view/uncertainty")


class Outputs:
    """All publishers are reliable, since a reliable one serves best-effort subscribers too."""

    def __init__(self, node: Node, camera: str, model_sized: bool) -> None:
        self._node, self._camera, self._model_sized = node, camera, model_sized
        self.name = f"{node.get_fully_qualified_name()}/{camera}".rstrip("/")
        self._risk = self._publisher(Float32, "risk")
        self._status = self._publisher(DiagnosticArray, "status", 10)
        topics = [*MAP_TOPICS, *(f"view/{view}" for view in VIEWS)]
        self._images = {t: self._publisher(Image, t) for t in topics if t not in OF_UNKNOWN}
        if model_sized:
            self._info = self._publisher(CameraInfo, "camera_info")
        self.camera_info: CameraInfo | None = None  # the camera's own
        self._classes: Sequence[str] = ()
        self._frame_id, self._size = "", (360, 480)

    def serve_model(self, classes: Sequence[str], has_unknown: bool) -> None:
        """Advertises `unknown` only if the model gives it, since the costmap then waits for it."""
        self._classes = classes
        for topic in OF_UNKNOWN:
            if has_unknown and topic not in self._images:
                self._images[topic] = self._publisher(Image, topic)
            elif not has_unknown and topic in self._images:
                self._node.destroy_publisher(self._images.pop(topic))

    def risk(self, risk: float) -> None:
        self._risk.publish(Float32(data=risk))

    def status(self, header: Header, verdict: Verdict, figures: Figures) -> None:
        if self._status.get_subscription_count():
            self._status.publish(status_message(header, self.name, verdict, figures))

    def images(self, header: Header, report: Report, verdict: Verdict, has_epistemic: bool) -> None:
        rgb = report.frame.rgb
        size: Size = report.checked().labels.shape if self._model_sized else rgb.shape[:2]
        self._frame_id, self._size = header.frame_id, size
        if self._model_sized and self.camera_info is not None:
            self._info.publish(scaled_camera_info(self.camera_info, header, rgb.shape[:2], size))
        for topic in (*MAP_TOPICS, *(f"view/{view}" for view in (*VIEWS, UNKNOWN_VIEW))):
            publisher = self._images.get(topic)
            silent = topic in OF_EPISTEMIC and not has_epistemic  # zeros would read as certainty
            if publisher and not silent and publisher.get_subscription_count():
                publisher.publish(
                    serialised_image(self._drawn(topic, header, report, verdict), header)
                )

    def overlay_without_picture(self, verdict: Verdict) -> None:
        """Publishes the flag on black. Otherwise RViz would keep showing the last frame as OK."""
        if (publisher := self._images["view/overlay"]).get_subscription_count():
            card = draw_flag(np.zeros((*self._size, 3), np.uint8), verdict)
            now = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame_id)
            publisher.publish(image_message(card, now))

    def _drawn(self, topic: str, header: Header, report: Report, verdict: Verdict) -> np.ndarray:
        result, size = report.checked(), self._size
        if topic in MAP_TOPICS:
            values = resize_map(getattr(result, MAP_TOPICS[topic]), size)
            return cv2.convertScaleAbs(values, alpha=255) if topic == "confidence" else values
        if topic == "view/overlay":
            caption = f"{self._camera} {clock_of(stamp_seconds(header))}".strip()
            return draw_overlay(
                report.frame.rgb, result, self._classes, verdict, report.region, caption, size
            )
        return explained_view(topic.removeprefix("view/"), result, self._classes, size)

    def _publisher(self, kind: type, name: str, depth: int = 1) -> Any:
        return self._node.create_publisher(kind, topic_of(self._camera, name), depth)
