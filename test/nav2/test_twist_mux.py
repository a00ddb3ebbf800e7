"""The planner node before the real twist_mux, with our config for that."""

import time
from contextlib import ExitStack

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Bool, Header

from sd_seg_ros.ros.messages import image_message
from support.commands import ROOT, SD_SEG, prefix_of
from support.rig import PATIENCE_S, Process

PREFIX = prefix_of("twist_mux")


@pytest.mark.skipif(not PREFIX, reason="needs twist_mux in a sourced workspace, as for Nav2")
def test_with_the_gate_killed_only_teleoperation_moves_the_base():
    rclpy.init(context=(context := rclpy.Context()), signal_handler_options=SignalHandlerOptions.NO)
    node, heard = rclpy.create_node("robot", context=context), []
    node.create_subscription(Twist, "/cmd_vel_out", lambda twist: heard.append(twist.linear.x), 1)
    executor = rclpy.executors.SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def keep_sending(topic, message):
        publisher = node.create_publisher(type(message), topic, 1)
        node.create_timer(0.05, lambda: publisher.publish(message))

    def spin(seconds, until=bool):
        heard.clear()
        end = time.monotonic() + seconds
        while time.monotonic() < end and not until():
            executor.spin_once(timeout_sec=0.05)
        return heard

    for topic in ("/cmd_vel_in", "/cmd_vel", "/cmd_vel_checked"):
        keep_sending(topic, Twist(linear=Vector3(x=0.3)))
    for topic in ("/seg/unsafe", "/seg/fault"):
        keep_sending(topic, Bool(data=False))
    keep_sending("/seg/uncertainty", image_message(np.zeros((8, 8), np.float32), Header()))
    mux = f"{PREFIX}/lib/twist_mux/twist_mux", "--ros-args", "--params-file"
    with ExitStack() as started:
        started.callback(context.shutdown)
        started.enter_context(Process(*mux, ROOT / "config/twist_mux.yaml"))
        gate = Process(*SD_SEG, "planner", "--ros-args", "-r", "cmd_vel:=cmd_vel_safe")
        started.enter_context(gate)
        assert any(spin(PATIENCE_S, lambda: any(heard)))
        spin(2)  # for the brake's process to be discovered
        gate.popen.kill()
        assert spin(1)[-1] == 0 and not any(spin(2))
        keep_sending("/cmd_vel_teleop", Twist(linear=Vector3(x=-0.1)))
        assert -0.1 in spin(PATIENCE_S, lambda: heard)
