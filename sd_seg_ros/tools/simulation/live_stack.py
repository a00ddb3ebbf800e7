"""The real nodes, each in its own process, and a robot that talks to them over DDS."""

from __future__ import annotations

import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from subprocess import Popen
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, Header, String

from sd_seg_ros.costmap.braking import Command
from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.media.encodings import to_rgb
from sd_seg_ros.perception import Perception
from sd_seg_ros.ros.classes import ClassAnnouncer
from sd_seg_ros.ros.costmap.messages import read_grid
from sd_seg_ros.ros.messages import LATCHED, image_message
from sd_seg_ros.ros.perception.outputs import Outputs
from sd_seg_ros.ros.player import Camera
from sd_seg_ros.ros.process import Stop, node_process, ros_context
from sd_seg_ros.ros.transport import private_network
from sd_seg_ros.safety.monitor import Monitor
from sd_seg_ros.support.errors import EngineError
from sd_seg_ros.tools.simulation.closed_loop import CAMERA_HZ, Reading, Sensors
from sd_seg_ros.tools.simulation.courses import Course
from sd_seg_ros.tools.simulation.true_labels import CLASSES, TrueLabels

START_TIMEOUT_S = 300


@contextmanager
def live_stack(course: Course, perception: Mapping[str, object] | None) -> Iterator[LiveStack]:
    """`perception` has that node's parameters. Without them, true labels take its place."""
    os.environ.update(private_network())
    cv2.setNumThreads(1)  # leave the cores to the nodes
    with ros_context() as stop, ExitStack() as started:
        # A new folder, or the costmap node would remember the last scene's obstacles.
        os.environ["XDG_RUNTIME_DIR"] = started.enter_context(tempfile.TemporaryDirectory())
        patience = {"timeout_s": (perception or {}).get("safety.max_age_s", 0.5)}
        wanted: dict[str, Mapping[str, object]] = {
            "costmap": course.costmap_parameters | patience,
            "planner": {"needs_clearance": True, **patience},
            **({} if perception is None else {"node": perception}),
        }
        nodes = {name: started.enter_context(node_process(wanted[name], name)) for name in wanted}
        stack = LiveStack(course, nodes, stop)
        started.callback(stack.close)
        stack.wait_for_nodes()
        yield stack


class LiveStack:
    def __init__(self, course: Course, nodes: dict[str, Popen[bytes]], stop: Stop) -> None:
        self._course, self._nodes, self._stop = course, nodes, stop
        self._camera = node = Camera(fov_deg=course.fov_deg)
        self._truth = _TrueLabelsNode() if "node" not in nodes else None
        self._odometry = node.create_publisher(Odometry, "/odom", 10)
        self._depth = node.create_publisher(Image, "/camera/depth/image_raw", 1)
        self._commands = node.create_publisher(Twist, "/cmd_vel_in", 1)
        self._heard: dict[str, Any] = {}
        for kind, topic, qos in (
            (Twist, "/cmd_vel", 1),
            (Range, "/seg/clearance", 1),
            (OccupancyGrid, "/seg/costmap", 1),
            (Image, "/seg/view/overlay", 1),
            (String, "/planner/state", LATCHED),
        ):
            node.create_subscription(kind, topic, self._keeper(topic), qos)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._started_at = time.monotonic()

    def wait_for_nodes(self) -> None:
        """The robot stands until a clearance comes."""
        course, deadline = self._course, time.monotonic() + START_TIMEOUT_S
        sensors = Sensors(course, self)
        while not ((reading := self._reading()).clearance_m and reading.state):
            if (now := time.monotonic()) > deadline:
                raise EngineError("the nodes gave no clearance; their messages are above")
            if course.has_odometry:
                self.odometry(now - self._started_at, course.start)
            self.camera(now - self._started_at, *sensors.look(course.obstacles, IDENTITY, now))
            self._spin_until(now + 1 / CAMERA_HZ)
        self._started_at = time.monotonic()

    def odometry(self, time_s: float, robot: Pose) -> None:
        header = Header(stamp=self._stamp(time_s), frame_id="odom")
        message = Odometry(header=header, child_frame_id="base_link")
        position, turn = message.pose.pose.position, message.pose.pose.orientation
        position.x, position.y = robot.position[:2].tolist()
        turn.z, turn.w = math.sin(robot.yaw / 2), math.cos(robot.yaw / 2)
        self._odometry.publish(message)

    def camera(self, time_s: float, rgb: np.ndarray, depth: np.ndarray | None) -> None:
        header = Header(stamp=self._stamp(time_s), frame_id="camera")
        if depth is not None:
            self._depth.publish(image_message(depth, header))
        self._camera.describe(header, rgb.shape[:2])
        if self._truth:
            self._truth.serve(header, rgb)
        else:
            self._camera.publisher.publish(image_message(rgb, header))

    def kill(self, node: str) -> None:
        if node == "perception" and self._truth:
            self._truth.killed = True
        else:
            self._nodes.pop("node" if node == "perception" else node).kill()

    def read(self, time_s: float, wanted: Command) -> Reading:
        command = Twist()
        command.linear.x, command.linear.y, command.angular.z = map(float, wanted[:3])
        self._commands.publish(command)
        self._spin_until(self._started_at + time_s)
        return self._reading()

    def close(self) -> None:
        self._executor.remove_node(self._camera)
        self._camera.destroy_node()
        if self._truth:
            self._truth.destroy_node()

    def _stamp(self, time_s: float) -> Any:
        """When that moment of the scene was due, which a busy machine may have let pass."""
        late = Duration(seconds=max(time.monotonic() - self._started_at - time_s, 0))
        return (self._camera.get_clock().now() - late).to_msg()

    def _keeper(self, topic: str) -> Any:
        return lambda message: self._heard.update({topic: message})

    def _spin_until(self, end: float) -> None:
        if self._truth and not self._truth.killed:
            self._truth.beat()
        self._executor.spin_once(timeout_sec=0)
        while (left_s := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)
        if self._stop.requested:
            raise KeyboardInterrupt
        if any(process.poll() is not None for process in self._nodes.values()):
            raise EngineError("a node ended early; its message is above")

    def _reading(self) -> Reading:
        heard = self._heard
        twist, grid = heard.get("/cmd_vel", Twist()), heard.get("/seg/costmap")
        overlay = heard.get("/seg/view/overlay")
        return Reading(
            Command(twist.linear.x, twist.linear.y, twist.angular.z),
            heard.get("/planner/state", String()).data,
            heard.get("/seg/clearance", Range()).range,
            read_grid(grid) if grid else None,
            overlay=to_rgb(overlay) if overlay else None,
        )


class _TrueLabelsNode(Node):
    """It has the perception node's topics and judgement, and no network."""

    def __init__(self) -> None:
        super().__init__("true_labels", namespace="seg")
        segmenter: Any = TrueLabels()
        ClassAnnouncer(self).announce(CLASSES, [(0, 0, 0)] * len(CLASSES))
        self._perception, self._outputs = Perception(segmenter), Outputs(self, "", False)
        self._outputs.serve_model(CLASSES, has_unknown=True, has_free=False)
        self._monitor = Monitor(self._perception.options)
        self._flags = {name: self.create_publisher(Bool, name, 1) for name in ("fault", "unsafe")}
        self.killed = False

    def serve(self, header: Header, rgb: np.ndarray) -> None:
        if self.killed:
            return
        report = self._perception.assess(rgb, now := time.monotonic())
        self._monitor.frame(now, now, report.reasons)
        verdict = self._monitor.verdict(now)
        self._outputs.images(header, report, verdict, has_epistemic=True)
        self._outputs.status(header, verdict, {})

    def beat(self) -> None:
        verdict = self._monitor.verdict(time.monotonic())
        for name, publisher in self._flags.items():
            publisher.publish(Bool(data=getattr(verdict, name)))
