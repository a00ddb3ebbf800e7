"""The perception process's end of a camera's viewer."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Collection
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from sd_seg_ros.ros.companion import Companion
from sd_seg_ros.ros.perception import viewer
from sd_seg_ros.ros.perception.viewer import COMPRESSED, Request, Setup, Shown, message_type
from sd_seg_ros.ros.perception.worker import Worker
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.cameras import topic_of
from sd_seg_ros.views.rendering import UNKNOWN_VIEW, VIEWS

log = logging.getLogger(__name__)

COMPRESSED_PERIOD_S = 0.09  # at the least, so that they are light enough for Wi-Fi
NAMES = [view + suffix for view in (*VIEWS, UNKNOWN_VIEW) for suffix in ("", COMPRESSED)]


class Views:
    """Its own publishers never publish. They list the topics, and count the subscribers."""

    def __init__(self, node: Node, camera: str) -> None:
        self._node, self._listed = node, dict[str, Any]()
        topics = {}
        for name in NAMES:
            view = name.removesuffix(COMPRESSED)
            topics[name] = (
                node.resolve_topic_name(topic_of(camera, f"view/{view}")) + name[len(view) :]
            )
        node_name = "_".join(filter(None, [node.get_name(), camera, "viewer"]))
        guides = node.resolve_topic_name(topic_of(camera, "guides"))
        self._setup = Setup(node_name, node.get_namespace(), camera, topics, guides)
        self._viewer: Companion | None = None
        self._compressed_at = -math.inf
        self._sender: Worker[Request] = Worker("views", self._send)

    def offer(self, views: Collection[str]) -> None:
        for name, topic in self._setup.topics.items():
            if name.removesuffix(COMPRESSED) not in views:
                if name in self._listed:
                    self._node.destroy_publisher(self._listed.pop(name))
            elif name not in self._listed:
                self._listed[name] = self._node.create_publisher(message_type(name), topic, 1)

    def show(
        self,
        views: Collection[str],
        header: Header,
        size: Size,
        verdict: Verdict,
        shown: Shown | None = None,
    ) -> None:
        """Those of the views that have subscribers. A busy viewer gets only the newest."""
        listed = self._listed.copy().items()
        names = [name for name, each in listed if each.get_subscription_count()]
        if shown and time.monotonic() - self._compressed_at < COMPRESSED_PERIOD_S:
            names = [name for name in names if not name.endswith(COMPRESSED)]
        elif shown:
            self._compressed_at = time.monotonic()
        if names or self._viewer:
            names = [name for name in names if name.removesuffix(COMPRESSED) in views]
            request = Request(names, header, size, verdict, shown if names else None)
            self._sender.submit(request, lane="picture" if names else "")

    def _send(self, request: Request) -> None:
        self._viewer = self._viewer or Companion(viewer.__name__, self._setup)
        try:
            self._viewer.connection.send(request)
        except OSError:
            log.error("the viewer's process has ended (%d)", self._viewer.process.wait())
            self._viewer = None
