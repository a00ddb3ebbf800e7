"""A process that sends zeros to the base when the planner node is killed or hangs."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from sd_seg_ros.ros.companion import Companion, as_companion
from sd_seg_ros.ros.process import leave

SILENCE_S, PERIOD_S, LAST_ZEROS = 0.3, 0.05, 10


class Setup(NamedTuple):
    node_name: str
    namespace: str
    topic: str
    simulated: bool


class DeadMansBrake:
    def __init__(self, node: Node, topic: str) -> None:
        simulated = node.get_parameter("use_sim_time").value
        setup = Setup(f"{node.get_name()}_brake", node.get_namespace(), topic, simulated)
        self._companion = Companion(__name__, setup)
        os.set_blocking(self._companion.connection.fileno(), False)

    def release(self, stamped: bool) -> None:
        """For a moment. It never waits."""
        with suppress(OSError):
            os.write(self._companion.connection.fileno(), bytes([stamped]))


def as_sent(node: Node, twist: Twist, stamped: bool, frame_id: str) -> Twist | TwistStamped:
    if not stamped:
        return twist
    message = TwistStamped(twist=twist)
    message.header.stamp, message.header.frame_id = node.get_clock().now().to_msg(), frame_id
    return message


def _watch(node: Node, topic: str, connection: Connection) -> None:
    """Until the planner has ended."""
    executor, publisher, stamped = SingleThreadedExecutor(), None, False
    executor.add_node(node)

    def send_zeros() -> None:
        if publisher:
            executor.spin_once(timeout_sec=0)  # for /clock
            publisher.publish(as_sent(node, Twist(), stamped, "base_link"))

    while True:
        patience_s = SILENCE_S
        while not connection.poll(patience_s):
            send_zeros()
            patience_s = PERIOD_S
        if not (heard := os.read(connection.fileno(), 4096)):
            break
        if publisher is None or stamped != bool(heard[-1]):
            if publisher:
                node.destroy_publisher(publisher)
            stamped = bool(heard[-1])
            publisher = node.create_publisher(TwistStamped if stamped else Twist, topic, 1)
    for _ in range(LAST_ZEROS):
        send_zeros()
        time.sleep(PERIOD_S)


if __name__ == "__main__":
    with as_companion() as (setup, connection):
        brake = Node(
            setup.node_name,
            namespace=setup.namespace,
            start_parameter_services=False,
            parameter_overrides=[Parameter("use_sim_time", value=setup.simulated)],
        )
        _watch(brake, setup.topic, connection)
        leave(brake)
