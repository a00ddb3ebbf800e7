"""The model's classes, latched, so that whoever reads `labels` knows what they mean."""

from __future__ import annotations

import json
from collections.abc import Sequence

from rclpy.node import Node
from std_msgs.msg import String

from sd_seg_ros.ros.messages import LATCHED
from sd_seg_ros.support.optional import installed
from sd_seg_ros.views.rendering import Colours


class ClassAnnouncer:
    def __init__(self, node: Node) -> None:
        self._node, self._classes = node, node.create_publisher(String, "classes", LATCHED)
        self._label_info = None
        if installed("vision_msgs"):
            from vision_msgs.msg import LabelInfo

            self._label_info = node.create_publisher(LabelInfo, "label_info", LATCHED)

    def announce(self, names: Sequence[str], colours: Colours) -> None:
        listed = [{"name": name, "colour": rgb} for name, rgb in zip(names, colours, strict=True)]
        self._classes.publish(String(data=json.dumps(listed)))
        if self._label_info:
            from vision_msgs.msg import LabelInfo, VisionClass

            classes = [VisionClass(class_id=id_, class_name=name) for id_, name in enumerate(names)]
            info = LabelInfo(class_map=classes, threshold=0.0)  # every pixel gets a class
            info.header.stamp = self._node.get_clock().now().to_msg()
            self._label_info.publish(info)
