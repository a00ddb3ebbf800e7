"""One camera's topics, handed to its FrameAssembler as they arrive."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Bool, String

from sd_seg_ros.costmap.inputs import camera_info
from sd_seg_ros.costmap.inputs.assembler import FrameAssembler
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.depth_images import DepthImage
from sd_seg_ros.costmap.inputs.pairing import Status
from sd_seg_ros.media.encodings import to_depth
from sd_seg_ros.ros.camera_input import MatchingSubscription, info_topic
from sd_seg_ros.ros.messages import LATCHED, image_pixels, read_status, stamp_seconds
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.support.cameras import topic_of

COMPRESSED = "/compressedDepth", "/compressed"
QUEUE = 2  # so that a busy node still gets all the maps of some frame


class CameraSubscriptions:
    def __init__(
        self,
        node: Node,
        camera: str,
        assembler: FrameAssembler,
        now: Callable[[], Now],
        on_input: Callable[[], None],
    ) -> None:
        self._node, self._assembler, self._now, self._on_input = node, assembler, now, on_input

        def topic(name: str) -> str:
            return node.resolve_topic_name(topic_of(camera, name))

        for name in ("fault", "unsafe"):  # first, so that a flag is heard before its frame
            node.create_subscription(Bool, topic(name), partial(self._on_flag, name), 1)
        for name in ("uncertainty", "unknown", "free", "labels"):
            node.create_subscription(Image, topic(name), partial(self._on_map, name), QUEUE)
        node.create_subscription(DiagnosticArray, topic("status"), self._on_status, QUEUE)
        node.create_subscription(String, "classes", self._on_classes, LATCHED)
        assembler.image_topic, self._optional = topic("image"), (topic("unknown"), topic("free"))
        infos = [(info_topic(topic("image")), self._on_camera_info)]
        self._matching = []
        if assembler.options.depth_topic:
            base = depth = topic(assembler.options.depth_topic)
            kind = Image
            if depth.endswith(COMPRESSED):
                kind, base = CompressedImage, depth.rpartition("/")[0]
            self._matching.append(MatchingSubscription(node, kind, depth, self._on_depth, 5))
            infos.append((info_topic(base), self._on_depth_info))
        self._matching += [MatchingSubscription(node, CameraInfo, *each, 1) for each in infos]

    def follow_publishers(self) -> None:
        """Call this a few times a second."""
        for each in self._matching:
            each.follow()

    def _on_classes(self, message: String) -> None:
        self._assembler.classes = [entry["name"] for entry in json.loads(message.data)]

    def _on_camera_info(self, message: CameraInfo) -> None:
        self._assembler.camera_info = camera_info.CameraInfo.of_message(message)

    def _on_depth_info(self, message: CameraInfo) -> None:
        self._assembler.depth.info = camera_info.CameraInfo.of_message(message)

    def _on_flag(self, name: str, message: Bool) -> None:
        self._assembler.add_flag(self._now(), name, message.data)
        if message.data:
            self._on_input()

    def _on_map(self, name: str, message: Image) -> None:
        offered = (self._node.count_publishers(topic) > 0 for topic in self._optional)
        self._assembler.offers_unknown, self._assembler.offers_free = offered
        self._add_part(name, message, image_pixels(message))

    def _on_status(self, message: DiagnosticArray) -> None:
        verdict, figures = read_status(message)
        latency_s = float(figures.get("latency_ms", 0)) / 1000
        model = f"{figures.get('model')} {figures.get('passes')}"
        status = Status(tuple(names(verdict.reasons)), verdict.fault, latency_s, model)
        self._add_part("status", message, status)

    def _add_part(self, name: str, message: Any, value: Any) -> None:
        header = message.header
        stamp_ns = header.stamp.sec * 10**9 + header.stamp.nanosec
        self._assembler.add_part(self._now(), name, stamp_ns, header.frame_id, value)
        self._on_input()

    def _on_depth(self, message: Image | CompressedImage) -> None:
        header, decode = message.header, cache(lambda: to_depth(message))
        image = DepthImage(stamp_seconds(header), header.frame_id, decode)
        self._assembler.add_depth(self._now(), image)
        self._on_input()
