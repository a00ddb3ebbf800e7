"""Where the camera is on the robot, and the robot in the world: from TF, or from parameters."""

from __future__ import annotations

from importlib.util import find_spec

from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from sd_seg_ros.errors import InputError
from sd_seg_ros.ground.camera import Pose
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.ros.messages import stamp_seconds

MAX_LAG_S = 0.5  # by which TF's newest pose may differ from a frame's stamp


class Poses:
    def __init__(self, node: Node) -> None:
        self._buffer = None
        if find_spec("tf2_ros"):
            import tf2_ros

            self._buffer, self._failure = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._buffer, node)

    def camera(self, header: Header, options: CostmapOptions) -> tuple[Pose, str]:
        """The optical frame in the robot's, and where that came from."""
        # A camera that names the robot's frame as its own has no optical frame in TF.
        if header.frame_id != options.base_frame and (
            pose := self._look_up(options.base_frame, header.frame_id, header)
        ):
            return pose, "TF"
        if not options.camera_height_m:
            cause = f"TF does not lead from {options.base_frame} to {header.frame_id!r}"
            raise InputError(
                f"the camera's pose is unknown, since "
                f"{cause if self._buffer else 'tf2_ros is not installed'}: "
                "set camera_height_m and camera_pitch_deg"
            )
        height_m = options.camera_height_m - options.base_height_m
        pose = Pose.of_camera(height_m, options.camera_pitch_deg, options.camera_forward_m)
        return pose, "parameters"

    def robot(self, header: Header, options: CostmapOptions) -> Pose | None:
        return self._look_up(options.odom_frame, options.base_frame, header)

    def _look_up(self, outer: str, inner: str, header: Header) -> Pose | None:
        """At the frame's stamp, or the newest pose if TF has not quite come that far."""
        if self._buffer is None:
            return None
        for when in (Time.from_msg(header.stamp), Time()):
            try:
                found = self._buffer.lookup_transform(outer, inner.lstrip("/"), when)
            except self._failure:
                continue
            stamps = stamp_seconds(found.header), stamp_seconds(header)
            if all(stamps) and abs(stamps[0] - stamps[1]) > MAX_LAG_S:  # a static one has none
                return None
            p, q = found.transform.translation, found.transform.rotation
            return Pose.of((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))
        return None
