"""One camera's publishers. An image without subscribers is not computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32, Header

from sd_seg_ros.perception import Report
from sd_seg_ros.ros.link import Figures
from sd_seg_ros.ros.messages import scaled_camera_info, status_message
from sd_seg_ros.ros.perception.viewer import OVERLAY, Shown
from sd_seg_ros.ros.perception.views import Views
from sd_seg_ros.ros.serialised import serialised_image
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import Size, resize_map
from sd_seg_ros.support.cameras import topic_of
from sd_seg_ros.views.rendering import UNKNOWN_VIEW, VIEWS

# Topic, and the field of `Segmentation` on it. The planner's comes first.
MAP_TOPICS = {
    "uncertainty": "epistemic",
    "unknown": "unknown",
    "free": "free",
    "labels": "labels",
    "confidence": "confidence",
    "entropy": "entropy",
}
AS_BYTES = ("confidence", "free")


class Outputs:
    """All publishers are reliable, since a reliable one serves best-effort subscribers too."""

    def __init__(self, node: Node, camera: str, model_sized: bool) -> None:
        self._node, self._camera, self._model_sized = node, camera, model_sized
        self.name = f"{node.get_fully_qualified_name()}/{camera}".rstrip("/")
        self._risk = self._publisher(Float32, "risk")
        self._status = self._publisher(DiagnosticArray, "status", 10)
        always = [topic for topic in MAP_TOPICS if topic not in ("unknown", "free")]
        self._images = {topic: self._publisher(Image, topic) for topic in always}
        self._views = Views(node, camera)
        if model_sized:
            self._info = self._publisher(CameraInfo, "camera_info")
        self.camera_info: CameraInfo | None = None  # the camera's own
        self._classes: Sequence[str] = ()
        self._frame_id, self._size = "", (360, 480)

    def serve_model(self, classes: Sequence[str], has_unknown: bool, has_free: bool) -> None:
        """Advertises only the maps that the model gives, since the costmap waits for them."""
        self._classes = classes
        self._views.offer([*VIEWS, *[UNKNOWN_VIEW] * has_unknown])
        for topic, given in {"unknown": has_unknown, "free": has_free}.items():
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
        rgb, whole = report.frame.rgb, report.frame.size
        size: Size = report.checked().labels.shape if self._model_sized else whole
        self._frame_id, self._size = header.frame_id, size
        if self._model_sized and self.camera_info is not None:
            self._info.publish(scaled_camera_info(self.camera_info, header, whole, size))
        silent = () if has_epistemic else ("uncertainty",)  # zeros would read as certainty
        result = report.checked()
        for topic, field in MAP_TOPICS.items():
            publisher = self._images.get(topic)
            if publisher and topic not in silent and publisher.get_subscription_count():
                values = resize_map(getattr(result, field), size)
                values = cv2.convertScaleAbs(values, alpha=255) if topic in AS_BYTES else values
                publisher.publish(serialised_image(values, header))
        shown = Shown(rgb, result, self._classes, report.region)
        self._views.show({*VIEWS, UNKNOWN_VIEW} - {*silent}, header, size, verdict, shown)

    def between_frames(self, verdict: Verdict, has_picture: bool) -> None:
        """Call it often. Without a picture, the overlay shows a fault's flag on black."""
        now = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame_id)
        views = [OVERLAY] if verdict.fault and not has_picture else []
        self._views.show(views, now, self._size, verdict)

    def _publisher(self, kind: type, name: str, depth: int = 1) -> Any:
        return self._node.create_publisher(kind, topic_of(self._camera, name), depth)
