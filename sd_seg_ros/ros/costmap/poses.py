"""Where the camera is on the robot, and the robot in the world."""

from __future__ import annotations

from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from std_msgs.msg import Header

from sd_seg_ros.costmap.camera import Pose, check_upright
from sd_seg_ros.costmap.odometry import Track
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.messages import stamp_seconds
from sd_seg_ros.support.errors import InputError

MOUNT_LAG_S = 0.1  # by which the newest pose of a camera that moves may miss a frame's stamp

_mounts = lru_cache(1)(CostmapOptions.mounts)


class Poses:
    """The robot's comes from TF, or else from an odometry topic."""

    def __init__(self, node: Node, options: CostmapOptions) -> None:
        self._node, self._track, self.odom_frame = node, Track(), options.odom_frame
        self._buffer = self._odometry = None
        if find_spec("tf2_ros"):
            import tf2_ros

            self._buffer, self._failure = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._buffer, node)
        if options.odom_topic:
            qos = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._odometry = node.create_subscription(
                Odometry, options.odom_topic, self._on_odometry, qos
            )
        self._now_s = 0.0

    def camera(self, name: str, header: Header, options: CostmapOptions) -> tuple[Pose, str]:
        """The optical frame in the robot's, and where that came from."""
        given = _mounts(options).get(name)
        # A camera that names the robot's frame as its own has no optical frame in TF.
        if header.frame_id != options.base_frame and (pose := self._mount(header, options)):
            try:
                check_upright(pose)
                return pose, "TF"
            except InputError:
                if given is None:
                    raise
        if given is None:
            cause = f"TF does not lead from {options.base_frame} to {header.frame_id!r}"
            raise InputError(
                f"the camera's pose is unknown, since "
                f"{cause if self._buffer else 'tf2_ros is not installed'}: "
                f"set {'camera_poses' if name else 'camera_height_m and camera_pitch_deg'}"
            )
        return given, "parameters"

    def robot(self, time_s: float, options: CostmapOptions) -> Pose | None:
        """In `odom_frame`, at just that moment."""
        link = options.odom_frame, options.base_frame
        if newest := self._look_up(*link, 0):
            self._leave_it_to_tf(options)
            if not newest[0]:
                return newest[1]
            self._note(*newest)  # for a frame that TF has not quite reached
            if time_s > 0 and (exact := self._look_up(*link, time_s)):
                return exact[1]
        return self._track.at(time_s)

    def follow_clock(self, now_s: float) -> None:
        """TF keeps poses from the future when simulated time jumps back, and refuses new ones."""
        if self._buffer and now_s < self._now_s - 1:
            self._buffer.clear()
        self._now_s = now_s

    def _mount(self, header: Header, options: CostmapOptions) -> Pose | None:
        link, stamp_s = (options.base_frame, header.frame_id), stamp_seconds(header)
        found = self._look_up(*link, stamp_s) or self._look_up(*link, 0)
        stale = found and found[0] and stamp_s and abs(found[0] - stamp_s) > MOUNT_LAG_S
        return found[1] if found and not stale else None

    def _leave_it_to_tf(self, options: CostmapOptions) -> None:
        if self._odometry is not None:
            self._node.destroy_subscription(self._odometry)
            self._odometry, self._track, self.odom_frame = None, Track(), options.odom_frame

    def _on_odometry(self, message: Odometry) -> None:
        self.odom_frame = message.header.frame_id or self.odom_frame
        pose = message.pose.pose
        self._note(stamp_seconds(message.header), _pose(pose.position, pose.orientation))

    def _note(self, time_s: float, pose: Pose) -> None:
        x, y, z = pose.position.tolist()
        self._track.add(time_s, x, y, z, pose.yaw)

    def _look_up(self, outer: str, inner: str, time_s: float) -> tuple[float, Pose] | None:
        """At time 0, the newest. A static pose has the stamp 0."""
        if self._buffer is None:
            return None
        try:
            when = Time(nanoseconds=round(1e9 * time_s))
            found = self._buffer.lookup_transform(outer, inner.lstrip("/"), when)
        except self._failure:
            return None
        link = found.transform
        return stamp_seconds(found.header), _pose(link.translation, link.rotation)


def _pose(p: Any, q: Any) -> Pose:
    return Pose.of((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))
