"""A simulated robot for a real Nav2: sensors, TF, a map and goals out, and velocity in."""

from __future__ import annotations

import array
import math
import time
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import PolygonStamped, PoseStamped, TransformStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import LaserScan, Range
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from sd_seg_ros.costmap.braking import Command
from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.replay.drive.transforms import inverse
from sd_seg_ros.ros.costmap.messages import grid_message
from sd_seg_ros.ros.messages import LATCHED
from sd_seg_ros.ros.player import Camera
from sd_seg_ros.ros.process import Stop
from sd_seg_ros.tools.simulation import room
from sd_seg_ros.tools.simulation.closed_loop import TICK_S, Robot, gap_m
from sd_seg_ros.tools.simulation.courses import Obstacle
from sd_seg_ros.tools.simulation.true_labels import TracingCamera

BASE_TOPIC = "/cmd_vel_safe"
LONGEST_CROSSING_S, ASK_AGAIN_S, TICKS_A_FRAME = 120.0, 3.0, 2
BEARINGS = np.linspace(-np.pi, np.pi, 360, endpoint=False)
ENDINGS = {
    GoalStatus.STATUS_SUCCEEDED: "reached",
    GoalStatus.STATUS_ABORTED: "aborted",
    GoalStatus.STATUS_CANCELED: "cancelled",
}


class Nav2Robot:
    """Its body is the footprint that Nav2 publishes. Its base holds the last command for ever."""

    def __init__(self, stop: Stop) -> None:
        self._stop, self._tracer = stop, TracingCamera(room.CAMERA)
        self.body, self._command = Robot(Pose.on_ground(2, -1, 0.5)), Command()
        self.body.pose = room.START
        self._outline: np.ndarray | None = None  # complex, in the robot's frame
        self._goals: list[Any] = []
        self._has_clearance, self._tick, self._due_at = False, 0, time.monotonic()

        self.node = node = Camera(fov_deg=room.CAMERA.fov_deg)
        self._tf = node.create_publisher(TFMessage, "/tf", 10)
        self._odometry = node.create_publisher(Odometry, "/odom", 10)
        self._scans = node.create_publisher(LaserScan, "/scan", 10)
        self._requests = node.create_publisher(PoseStamped, "/goal_pose", 1)
        fixed = {"camera": room.CAMERA.camera, "base_footprint": IDENTITY}
        links = [_link(self._header("base_link"), *each) for each in fixed.items()]
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=links))
        room_map = grid_message(room.room_map(), self._header("map"), 0.0)
        node.create_publisher(OccupancyGrid, "/map", LATCHED).publish(room_map)
        for kind, topic, hear in (
            (Twist, BASE_TOPIC, self._on_command),
            (Range, "/seg/clearance", self._on_clearance),
            (PolygonStamped, "/local_costmap/published_footprint", self._on_footprint),
            (GoalStatusArray, "/navigate_to_pose/_action/status", self._on_goals),
        ):
            node.create_subscription(kind, topic, hear, 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def wait_until_ready(self) -> np.ndarray:
        """For Nav2 and our nodes. Returns the robot's outline."""
        while self._outline is None or not self._has_clearance:
            self.step(room.WALLS)
        return self._outline

    def cross(self, seed: int) -> dict[str, Any]:
        """Sends a goal, and returns how that went."""
        outline = self.wait_until_ready()
        crossing, nose_m = room.Crossing.of(seed, self.body.pose), outline.real.max()
        self._face(crossing.goal)
        earlier, asked_at = self._goal_ids(), -ASK_AGAIN_S
        while not self._goal_ids() - earlier:  # Nav2 drops a goal until all its nodes are active
            if time.monotonic() - asked_at > ASK_AGAIN_S:
                goal = PoseStamped(header=self._header("map"))
                _fill(goal.pose.position, goal.pose.orientation, crossing.goal)
                self._requests.publish(goal)
                asked_at = time.monotonic()
            self.step(crossing.obstacles(self.body.pose, nose_m))

        least_m, start, ending = np.inf, self._tick, "timed out"
        while (self._tick - start) * TICK_S < LONGEST_CROSSING_S:
            self.step(obstacles := crossing.obstacles(self.body.pose, nose_m))
            least_m = min(least_m, gap_m(obstacles, self.body.pose, outline))
            newest = max(
                self._goals, key=lambda g: (g.goal_info.stamp.sec, g.goal_info.stamp.nanosec)
            )
            if newest.status in ENDINGS:
                ending = ENDINGS[newest.status]
                break
        return {
            "seed": seed,
            "goal": ending,
            "collided": bool(least_m <= 0),
            "least_distance_m": least_m,
            "seconds": (self._tick - start) * TICK_S,
        }

    def _face(self, goal: Pose) -> None:
        """By itself, so that the camera sees the box from the moment that it is put there."""
        while abs(turn := math.remainder(goal.yaw - self.body.pose.yaw, math.tau)) > 0.1:
            self.step(room.WALLS, Command(turn=float(np.clip(2 * turn, -1.5, 1.5))))
        while self.body.velocity.any():
            self.step(room.WALLS, Command())

    def step(self, obstacles: Sequence[Obstacle], command: Command | None = None) -> None:
        robot, base = self.body, self._header("base_link")
        robot.step(self._command if command is None else command)
        odom, in_map = (Header(stamp=base.stamp, frame_id=name) for name in ("odom", "map"))
        correction = robot.pose.then(inverse(robot.odometry))  # as a perfect localisation
        links = [_link(in_map, "odom", correction), _link(odom, "base_link", robot.odometry)]
        self._tf.publish(TFMessage(transforms=links))
        message = Odometry(header=odom, child_frame_id="base_link")
        _fill(message.pose.pose.position, message.pose.pose.orientation, robot.odometry)
        twist = message.twist.twist
        twist.linear.x, twist.linear.y, twist.angular.z = robot.velocity.tolist()
        self._odometry.publish(message)
        if self._tick % TICKS_A_FRAME == 0:
            rgb, _ = self._tracer(obstacles, robot.pose, self._tick * TICK_S)
            self.node.send(rgb, base.stamp)
            self._scans.publish(_scan_message(base, room.scan(robot.pose, BEARINGS)))

        self._tick, self._due_at = self._tick + 1, max(self._due_at + TICK_S, time.monotonic())
        self._executor.spin_once(timeout_sec=0)
        while (left_s := self._due_at - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)
        if self._stop.requested:
            raise KeyboardInterrupt

    def _header(self, frame_id: str) -> Header:
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame_id)

    def _goal_ids(self) -> set[bytes]:
        return {bytes(each.goal_info.goal_id.uuid) for each in self._goals}

    def _on_command(self, twist: Twist) -> None:
        self._command = Command(twist.linear.x, twist.linear.y, twist.angular.z)

    def _on_clearance(self, message: Range) -> None:
        self._has_clearance |= message.range > 0

    def _on_goals(self, message: GoalStatusArray) -> None:
        self._goals = list(message.status_list)

    def _on_footprint(self, message: PolygonStamped) -> None:
        """The first comes while the robot still stands."""
        if self._outline is None and (points := message.polygon.points):
            pose = self.body.pose if message.header.frame_id == "map" else self.body.odometry
            x, y = pose.inward(np.array([(p.x, p.y) for p in (*points, points[0])])).T
            self._outline = np.interp(np.arange(0, len(points), 0.1), range(len(x)), x + 1j * y)


def _fill(position: Any, turn: Any, pose: Pose) -> None:
    vector = cv2.Rodrigues(pose.rotation.astype(float))[0].ravel()
    angle = float(np.linalg.norm(vector))
    position.x, position.y, position.z = map(float, pose.position)
    turn.x, turn.y, turn.z = (vector * np.sinc(angle / (2 * np.pi)) / 2).tolist()
    turn.w = float(np.cos(angle / 2))


def _link(header: Header, child: str, pose: Pose) -> TransformStamped:
    link = TransformStamped(header=header, child_frame_id=child)
    _fill(link.transform.translation, link.transform.rotation, pose)
    return link


def _scan_message(header: Header, ranges: np.ndarray) -> LaserScan:
    first, second, *_, last = BEARINGS.tolist()
    message = LaserScan(header=header, range_min=0.05, range_max=12.0)
    message.angle_min, message.angle_max, message.angle_increment = first, last, second - first
    message.ranges = array.array("f", ranges.tolist())
    return message
