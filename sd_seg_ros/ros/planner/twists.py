"""Velocity commands in and out, stamped or plain, as their other ends want them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

from sd_seg_ros.costmap.braking import PlannerOptions
from sd_seg_ros.ros.planner.dead_mans_brake import DeadMansBrake, as_sent

KINDS = {"plain": Twist, "stamped": TwistStamped}
INPUT, DOCKING, OUTPUT = "cmd_vel_in", "cmd_vel_docking", "cmd_vel"


class Twists:
    """A topic has one type, and ends that disagree on it hear nothing of each other."""

    def __init__(
        self, node: Node, options: PlannerOptions, on_command: Callable[[Twist, bool], None]
    ) -> None:
        """`on_command` is also told whether the command is a docking controller's."""
        self._node, self._options, self._on_command = node, options, on_command
        taken, sent = KINDS.get(options.input_twist, Twist), KINDS.get(options.output_twist, Twist)
        self._inputs = {topic: self._subscribe(taken, topic) for topic in (INPUT, DOCKING)}
        self._output = node.create_publisher(sent, OUTPUT, 1)
        self._frame_id, self._brake = "base_link", DeadMansBrake(node, self._output.topic_name)

    def follow(self) -> None:
        """Call this a few times a second."""
        node, options = self._node, self._options
        for topic, each in self._inputs.items() if options.input_twist == "auto" else ():
            senders = node.get_publishers_info_by_topic(each.topic_name)
            if (kind := _kind_of(senders, each.msg_type)) is not each.msg_type:
                node.destroy_subscription(each)
                self._inputs[topic] = self._subscribe(kind, topic)
        if options.output_twist == "auto":
            takers = node.get_subscriptions_info_by_topic(self._output.topic_name)
            kind = _kind_of(takers, self._inputs[INPUT].msg_type)
            if kind is not self._output.msg_type:
                node.destroy_publisher(self._output)
                self._output = node.create_publisher(kind, OUTPUT, 1)

    def send(self, twist: Twist) -> None:
        self._brake.release(stamped := self._output.msg_type is TwistStamped)
        self._output.publish(as_sent(self._node, twist, stamped, self._frame_id))

    def _subscribe(self, kind: type, topic: str) -> Any:
        return self._node.create_subscription(kind, topic, partial(self._hear, topic), 1)

    def _hear(self, topic: str, message: Twist | TwistStamped) -> None:
        if isinstance(message, TwistStamped):
            self._frame_id, message = message.header.frame_id or self._frame_id, message.twist
        self._on_command(message, topic == DOCKING)


def _kind_of(ends: Sequence[Any], otherwise: type) -> type:
    names = {end.topic_type.rpartition("/")[2] for end in ends}
    kinds = [kind for kind in KINDS.values() if kind.__name__ in names]
    return kinds[0] if len(kinds) == 1 else otherwise
