"""TF and odometry, handed to the pipeline."""

from __future__ import annotations

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.pipeline import CostmapPipeline
from sd_seg_ros.ros.messages import stamp_seconds

MOUNT_LAG_S = 0.1  # by which the newest pose of a camera that moves may miss a frame's stamp
ON_THE_ORIGIN = {"", "base_link", "base_footprint"}  # by REP 105 and 120, one is over the other


class Tf:
    """Without tf2_ros, it knows no transform."""

    def __init__(self, node: Node) -> None:
        self._buffer = None
        if find_spec("tf2_ros"):
            import tf2_ros

            self._buffer, self._failure = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._buffer, node)

    def pose(self, outer: str, inner: str, stamp_s: float) -> Pose | None:
        """The inner frame in the outer, at that stamp or very near it."""
        found = self.look_up(outer, inner, stamp_s) or self.look_up(outer, inner)
        stale = found and found[0] and stamp_s and abs(found[0] - stamp_s) > MOUNT_LAG_S
        return found[1] if found and not stale else None

    def look_up(self, outer: str, inner: str, stamp_s: float = 0.0) -> tuple[float, Pose] | None:
        """With its stamp, which is 0 if it is static. By default, the newest."""
        if self._buffer is None:
            return None
        try:
            when = Time(nanoseconds=round(1e9 * max(stamp_s, 0)))
            found = self._buffer.lookup_transform(outer, inner, when)
        except self._failure:
            return None
        link = found.transform
        return stamp_seconds(found.header), _pose(link.translation, link.rotation)

    def clear(self) -> None:
        """Static transforms stay."""
        if self._buffer is not None:
            self._buffer.clear()


class OdometryInput:
    """The robot's pose comes from TF, or until TF has a current one, from an Odometry topic."""

    def __init__(
        self, node: Node, tf: Tf, pipeline: CostmapPipeline, now: Callable[[], Now]
    ) -> None:
        self._node, self._tf, self._pipeline, self._now = node, tf, pipeline, now
        options, self._subscription = pipeline.options, None
        self.frame_id, self._tf_stamp_s, self._clock_s = options.odom_frame, 0.0, 0.0
        self._tf_changed_at = math.inf
        if options.odom_topic:
            qos = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._subscription = node.create_subscription(
                Odometry, options.odom_topic, self._on_odometry, qos
            )

    def read_tf(self, now: Now) -> None:
        options = self._pipeline.options
        is_stuck = now.steady_s - self._tf_changed_at > options.timeout_s
        if now.clock_s < self._clock_s or is_stuck:
            self._tf.clear()  # it may hold poses from the future, and so refuse new ones
            self._tf_changed_at = math.inf
        self._clock_s = now.clock_s
        stamp_s, pose = self._tf.look_up(options.odom_frame, options.base_frame) or (0, IDENTITY)
        if stamp_s in (0, self._tf_stamp_s):  # a static transform is no odometry
            return
        self._tf_stamp_s, self._tf_changed_at = stamp_s, now.steady_s
        if self._subscription and not now.stamp_fault(stamp_s, options, "", Cause.BAD_ODOMETRY):
            self._node.destroy_subscription(self._subscription)
            self._subscription, self.frame_id = None, options.odom_frame
        self._pipeline.add_odometry(now, stamp_s, pose)

    def _on_odometry(self, message: Odometry) -> None:
        base, child = self._pipeline.options.base_frame, message.child_frame_id.lstrip("/")
        offset = None if child == base else self._tf.pose(child, base, 0)
        if not (offset or child == base or child.rpartition("/")[2] in ON_THE_ORIGIN):
            detail = f"it is the pose of {child!r}, and TF does not lead from there to {base}"
            return self._pipeline.odometry.refuse(Fault(Cause.BAD_ODOMETRY, detail))
        self.frame_id = message.header.frame_id.lstrip("/") or self.frame_id
        pose = _pose(message.pose.pose.position, message.pose.pose.orientation)
        robot = pose.then(offset or IDENTITY)
        self._pipeline.add_odometry(self._now(), stamp_seconds(message.header), robot)


def _pose(p: Any, q: Any) -> Pose:
    return Pose.of((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))
