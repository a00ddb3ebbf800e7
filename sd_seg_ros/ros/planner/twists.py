"""Velocity commands in and out, stamped or plain, as their other ends want them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

from sd_seg_ros.costmap.braking import PlannerOptions

KINDS = {"plain": Twist, "stamped": TwistStamped}
INPUT, OUTPUT = "cmd_vel_in", "cmd_vel"


class Twists:
    """A topic has one type, and ends that disagree on it hear nothing of each other."""

    def __init__(
        self, node: Node, options: PlannerOptions, on_command: Callable[[Twist], None]
    ) -> None:
        self._node, self._options, self._on_command = node, options, on_command
        taken, sent = KINDS.get(options.input_twist, Twist), KINDS.get(options.output_twist, Twist)
        self._input = node.create_subscription(taken, INPUT, self._hear, 1)
        self._output = node.create_publisher(sent, OUTPUT, 1)
        self._frame_id = "base_link"

    def follow(self) -> None:
        """Call this a few times a second."""
        node, options = self._node, self._options
        if options.input_twist == "auto":
            senders = node.get_publishers_info_by_topic(self._input.topic_name)
            if (kind := _kind_of(senders, self._input.msg_type)) is not self._input.msg_type:
                node.destroy_subscription(self._input)
                self._input = node.create_subscription(kind, INPUT, self._hear, 1)
        if options.output_twist == "auto":
            takers = node.get_subscriptions_info_by_topic(self._output.topic_name)
            if (kind := _kind_of(takers, self._input.msg_type)) is not self._output.msg_type:
                node.destroy_publisher(self._output)
                self._output = node.create_publisher(kind, OUTPUT, 1)

    def send(self, twist: Twist) -> None:
        if self._output.msg_type is Twist:
            return self._output.publish(twist)
        message = TwistStamped(twist=twist)
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.header.frame_id = self._frame_id
        self._output.publish(message)

    def _hear(self, message: Twist | TwistStamped) -> None:
        if isinstance(message, TwistStamped):
            self._frame_id, message = message.header.frame_id or self._frame_id, message.twist
        self._on_command(message)


def _kind_of(ends: Sequence[Any], otherwise: type) -> type:
    names = {end.topic_type.rpartition("/")[2] for end in ends}
    kinds = [kind for kind in KINDS.values() if kind.__name__ in names]
    return kinds[0] if len(kinds) == 1 else otherwise
