"""What the perception node publishes. An image that nobody subscribes to is not made."""

from __future__ import annotations

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32, Header

from sd_seg_ros.media.views import UNKNOWN_VIEW, VIEWS, Colours, draw_flag, draw_view
from sd_seg_ros.ros.link import Figures
from sd_seg_ros.ros.messages import image_message, scaled_camera_info, status_message
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import Segmentation, Size, resize_map

# Topic, and the field of `Segmentation` on it. The planner's comes first.
MAP_TOPICS = {
    "uncertainty": "epistemic",
    "unknown": "unknown",
    "labels": "labels",
    "confidence": "confidence",
    "entropy": "entropy",
}


class Outputs:
    """All publishers are reliable, since a reliable one serves best-effort subscribers too."""

    def __init__(
        self, node: Node, colours: Colours, model_sized: bool, has_unknown: bool = False
    ) -> None:
        self._node, self._colours, self._model_sized = node, colours, model_sized
        self._name = node.get_fully_qualified_name()
        self._risk = node.create_publisher(Float32, "risk", 1)
        self._status = node.create_publisher(DiagnosticArray, "status", 10)
        # The costmap waits for `unknown` if it has a publisher.
        topics = [topic for topic in MAP_TOPICS if has_unknown or topic != "unknown"]
        views = [*VIEWS, *[UNKNOWN_VIEW] * has_unknown]
        self._maps = {topic: node.create_publisher(Image, topic, 1) for topic in topics}
        self._views = {view: node.create_publisher(Image, f"view/{view}", 1) for view in views}
        if model_sized:
            self._info = node.create_publisher(CameraInfo, "camera_info", 1)
        self.camera_info: CameraInfo | None = None  # the camera's own
        self._frame_id, self._size = "", (360, 480)

    def risk(self, risk: float) -> None:
        self._risk.publish(Float32(data=risk))

    def status(self, header: Header, verdict: Verdict, figures: Figures) -> None:
        if self._status.get_subscription_count():
            self._status.publish(status_message(header, self._name, verdict, figures))

    def images(
        self,
        header: Header,
        rgb: np.ndarray,
        result: Segmentation,
        verdict: Verdict,
        has_epistemic: bool,
    ) -> None:
        size: Size = result.labels.shape if self._model_sized else rgb.shape[:2]
        self._frame_id, self._size = header.frame_id, size
        if self._model_sized and self.camera_info is not None:
            self._info.publish(scaled_camera_info(self.camera_info, header, rgb.shape[:2], size))
        silent = "" if has_epistemic else "uncertainty"  # zeros would read as certainty
        for topic, publisher in self._maps.items():
            if topic != silent and publisher.get_subscription_count():
                values = resize_map(getattr(result, MAP_TOPICS[topic]), size)
                if topic == "confidence":
                    values = cv2.convertScaleAbs(values, alpha=255)
                publisher.publish(image_message(values, header))
        for view, publisher in self._views.items():
            if view != silent and publisher.get_subscription_count():
                picture = draw_view(view, rgb, result, self._colours, verdict, size)
                publisher.publish(image_message(picture, header))

    def overlay_without_picture(self, verdict: Verdict) -> None:
        """Otherwise RViz would go on showing the last frame, with its OK."""
        if self._views["overlay"].get_subscription_count():
            card = draw_flag(np.zeros((*self._size, 3), np.uint8), verdict)
            self._views["overlay"].publish(image_message(card, self._now()))

    def _now(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame_id)
