"""One camera's publishers. An image without subscribers is not computed."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32, Header, String

from sd_seg_ros.costmap.guides import Guides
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
    "free": "free",
    "labels": "labels",
    "confidence": "confidence",
    "entropy": "entropy",
}
OF_UNKNOWN = ("unknown", f"view/{UNKNOWN_VIEW}")
OF_EPISTEMIC = ("uncertainty", "view/uncertainty")
AS_BYTES = ("confidence", "free")
GUIDES_KEPT_S = 1.0


class Outputs:
    """All publishers are reliable, since a reliable one serves best-effort subscribers too."""

    def __init__(self, node: Node, camera: str, model_sized: bool) -> None:
        self._node, self._camera, self._model_sized = node, camera, model_sized
        self.name = f"{node.get_fully_qualified_name()}/{camera}".rstrip("/")
        self._risk = self._publisher(Float32, "risk")
        self._status = self._publisher(DiagnosticArray, "status", 10)
        topics = [*MAP_TOPICS, *(f"view/{view}" for view in VIEWS)]
        always = [topic for topic in topics if topic not in (*OF_UNKNOWN, "free")]
        self._images = {topic: self._publisher(Image, topic) for topic in always}
        self._guides, self._guides_at = "", -GUIDES_KEPT_S
        node.create_subscription(String, topic_of(camera, "guides"), self._on_guides, 1)
        if model_sized:
            self._info = self._publisher(CameraInfo, "camera_info")
        self.camera_info: CameraInfo | None = None  # the camera's own
        self._classes: Sequence[str] = ()
        self._frame_id, self._size = "", (360, 480)

    def serve_model(self, classes: Sequence[str], has_unknown: bool, has_free: bool) -> None:
        """Advertises only the maps that the model gives, since the costmap waits for them."""
        self._classes = classes
        for topic, given in {**dict.fromkeys(OF_UNKNOWN, has_unknown), "free": has_free}.items():
            if given and topic not in self._images:
                self._images[topic] = self._publisher(Image, topic)
            elif not given and topic in self._images:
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

    def _on_guides(self, message: String) -> None:
        self._guides, self._guides_at = message.data, time.monotonic()

    def _drawn(self, topic: str, header: Header, report: Report, verdict: Verdict) -> np.ndarray:
        result, size = report.checked(), self._size
        if topic in MAP_TOPICS:
            values = resize_map(getattr(result, MAP_TOPICS[topic]), size)
            return cv2.convertScaleAbs(values, alpha=255) if topic in AS_BYTES else values
        if topic == "view/overlay":
            caption = f"{self._camera} {clock_of(stamp_seconds(header))}".strip()
            is_recent = time.monotonic() - self._guides_at < GUIDES_KEPT_S
            guides = Guides(**json.loads(self._guides)) if is_recent else None
            shown = report.frame.rgb, result, self._classes, verdict, report.region
            return draw_overlay(*shown, caption, size, guides)
        return explained_view(topic.removeprefix("view/"), result, self._classes, size)

    def _publisher(self, kind: type, name: str, depth: int = 1) -> Any:
        return self._node.create_publisher(kind, topic_of(self._camera, name), depth)
