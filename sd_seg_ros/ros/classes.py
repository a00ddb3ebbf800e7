"""The model's classes, latched, so that whoever reads `labels` knows what they mean."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.util import find_spec

from rclpy.node import Node
from std_msgs.msg import String

from sd_seg_ros.media.views import Colours
from sd_seg_ros.ros.messages import LATCHED


def announce_classes(node: Node, names: Sequence[str], colours: Colours) -> None:
    listed = [{"name": name, "colour": rgb} for name, rgb in zip(names, colours, strict=True)]
    node.create_publisher(String, "classes", LATCHED).publish(String(data=json.dumps(listed)))
    if find_spec("vision_msgs"):
        from vision_msgs.msg import LabelInfo, VisionClass

        classes = [VisionClass(class_id=id_, class_name=name) for id_, name in enumerate(names)]
        info = LabelInfo(class_map=classes, threshold=0.0)  # every pixel gets its likeliest class
        info.header.stamp = node.get_clock().now().to_msg()
        node.create_publisher(LabelInfo, "label_info", LATCHED).publish(info)
