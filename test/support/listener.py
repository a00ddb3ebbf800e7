"""Subscribes to the flags in the namespace that it is given, and on request to a map."""

import sys

import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Bool

rclpy.init()
node = rclpy.create_node("listener", namespace=sys.argv[1])
for topic in ("unsafe", "fault", *sys.argv[2:]):
    kind = Bool if topic in ("unsafe", "fault") else Image
    node.create_subscription(kind, topic, lambda message: None, 1, raw=True)
rclpy.spin(node)
