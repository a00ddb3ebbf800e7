"""Nav2's speed limit in doubt. Nav2 keeps only the newest, so ours includes a speed zone's."""

from __future__ import annotations

import math
import time
from collections import deque
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from sd_seg_ros.costmap.options import CostmapOptions

REPEAT_S = 1.0  # for a controller that starts later
NO_LIMIT = True, 0.0  # whether it is a percentage, and its value


class SpeedLimits:
    """It does nothing where `nav2_msgs` is not installed."""

    def __init__(self, node: Node, options: CostmapOptions) -> None:
        self._node, self._publisher = node, None
        self._theirs = self._in_force = NO_LIMIT
        self._sent, self._sent_at = deque[Any](maxlen=10), -math.inf
        if find_spec("nav2_msgs"):
            from nav2_msgs.msg import SpeedLimit

            self._publisher = node.create_publisher(SpeedLimit, options.speed_limit_topic, 10)
            node.create_subscription(SpeedLimit, options.speed_limit_topic, self._hear, 10)

    def follow(self, in_doubt: bool, options: CostmapOptions) -> None:
        is_share, value = limit = self._theirs
        if in_doubt:
            share = options.doubt_speed_percent
            limit = (is_share, value * share / 100) if value else (True, share)
        is_due = in_doubt and time.monotonic() - self._sent_at > REPEAT_S
        if self._publisher and (limit != self._in_force or is_due):
            now = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=options.base_frame)
            message = self._publisher.msg_type(
                header=now, percentage=limit[0], speed_limit=limit[1]
            )
            self._sent.append(message)
            self._publisher.publish(message)
            self._in_force, self._sent_at = limit, time.monotonic()

    def _hear(self, message: Any) -> None:
        if message not in self._sent:
            self._theirs = self._in_force = message.percentage, message.speed_limit
