"""Subscribes reliably to the image topics that it is given, and takes one image a second."""

import sys
import time

import rclpy
from sensor_msgs.msg import Image


def take(message):
    print("took an image", flush=True)
    time.sleep(1)


rclpy.init()
node = rclpy.create_node("slow_reader")
for topic in sys.argv[1:]:
    node.create_subscription(Image, topic, take, 1)
rclpy.spin(node)
