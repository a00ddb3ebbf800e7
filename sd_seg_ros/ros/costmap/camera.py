"""One camera of the costmap node: its lens, pose and depth, and what it last saw."""

from __future__ import annotations

import logging
import math
import time
from dataclasses import replace
from functools import lru_cache

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN, cost_table
from sd_seg_ros.costmap.mapper import Mapper, Surroundings
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.ray_scan import Maps
from sd_seg_ros.ros.camera_input import info_topic
from sd_seg_ros.ros.costmap.depth_input import DepthInput
from sd_seg_ros.ros.costmap.messages import intrinsics_of
from sd_seg_ros.ros.costmap.perception_input import Result
from sd_seg_ros.ros.costmap.poses import Poses
from sd_seg_ros.ros.messages import stamp_seconds
from sd_seg_ros.ros.serialised import STAMP
from sd_seg_ros.support.cameras import MOST_CAMERAS, topic_of
from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)

PATIENCE_S = 3.0  # before a missing input is worth a warning
ODD_STAMP_S = 0.5  # from when the perception node got the frame


class GroundCamera:
    def __init__(self, node: Node, name: str, poses: Poses, options: CostmapOptions) -> None:
        self._node, self._name, self._poses = node, name, poses
        self.depth = None
        if options.depth_topic:
            self.depth = DepthInput(node, topic_of(name, options.depth_topic))
        self._info, self._info_topic = (
            b"",
            info_topic(node.resolve_topic_name(topic_of(name, "image"))),
        )
        node.create_subscription(
            CameraInfo, self._info_topic, self._on_info, qos_profile_sensor_data, raw=True
        )
        self._mapper: Mapper | None = None
        self._failing_since = math.inf
        self._said: dict[str, str] = {}
        self.found: Surroundings | None = None  # None while it fails
        self.in_doubt = self.has_odd_stamps = False

    def see(self, result: Result, classes: tuple[str, ...], options: CostmapOptions) -> None:
        try:
            table, mapper = _table(classes, options.costs), self._mapper_for(result, options)
            (robot, time_s), maps = self._robot_at(result, options), self._with_depth(result)
            self.found = mapper.step(maps, table, result.in_doubt, robot, time_s, result.repeated)
        except InputError as error:
            self.found, self._failing_since = None, min(self._failing_since, time.monotonic())
            if time.monotonic() - self._failing_since > PATIENCE_S:
                self._say("failure", logging.ERROR, f"the grid stays unknown: {error}")
            return
        self.in_doubt, self._failing_since = result.in_doubt, math.inf
        self._said.pop("failure", None)
        self._describe(mapper, robot is not None, options)

    def _on_info(self, data: bytes) -> None:
        self._info = data[: STAMP.start] + bytes(8) + data[STAMP.stop :]  # so that it stays equal

    def _mapper_for(self, result: Result, options: CostmapOptions) -> Mapper:
        if not self._info:
            raise InputError(f"no camera_info has come on {self._info_topic}")
        intrinsics = _intrinsics(self._info, result.maps.labels.shape, options.rectified)
        camera, source = self._poses.camera(self._name, result.header, options)
        self._say("pose", logging.INFO, f"the camera's pose is from {source}")
        self._mapper = self._mapper or Mapper(intrinsics, camera, options)
        self._mapper.aim(intrinsics, camera, options)
        return self._mapper

    def _robot_at(self, result: Result, options: CostmapOptions) -> tuple[Pose | None, float]:
        """Its pose when the frame was taken, and that time."""
        stamp_s = stamp_seconds(result.header)
        came_s = 1e-9 * self._node.get_clock().now().nanoseconds - result.latency_s
        robot = self._poses.robot(stamp_s, options) if stamp_s else None
        if odd := abs(came_s - stamp_s) > ODD_STAMP_S:
            self._say(
                "stamps",
                logging.WARNING,
                "the camera's stamps are far from this node's clock. Where odometry has no pose "
                "for them, frames count from their arrival; elsewhere Nav2 may refuse the "
                "obstacles, and stop. Check the driver's clock and use_sim_time",
            )
        self.has_odd_stamps = odd and not robot
        return (
            (self._poses.robot(came_s, options), came_s)
            if self.has_odd_stamps
            else (robot, stamp_s)
        )

    def _with_depth(self, result: Result) -> Maps:
        if self.depth is None:
            return result.maps
        try:
            depth = self.depth.at(stamp_seconds(result.header), result.maps.labels.shape)
        except InputError as error:
            self._say("depth", logging.WARNING, f"taking the ground for flat: {error}")
            return result.maps
        self._say("depth", logging.INFO, f"pixels are placed by the depth on {self.depth.topic}")
        return replace(result.maps, depth=depth)

    def _describe(self, mapper: Mapper, has_odometry: bool, options: CostmapOptions) -> None:
        blind_m, level = mapper.projection.blind_m, logging.WARNING
        if not mapper.projection.reach_m:
            text = "the camera does not see the robot's whole width ahead, so it gives no clearance"
        elif has_odometry:
            level = logging.INFO
            text = f"the grid is in {self._poses.odom_frame}; the view begins {blind_m:.1f} m ahead"
        else:
            text = (
                f"the grid is in {options.base_frame}, with no memory, since there is no odometry "
                f"for the frame's stamp: a low thing nearer than {blind_m:.1f} m goes unseen"
            )
        self._say("frame", level, text)

    def _say(self, about: str, level: int, text: str) -> None:
        """Once, until there is something else to say about it."""
        if self._said.get(about) != text:
            self._said[about] = text
            log.log(level, "%s%s", self._name and f"{self._name}: ", text)


@lru_cache(MOST_CAMERAS)
def _intrinsics(info: bytes, size: tuple[int, int], rectified: bool) -> Intrinsics:
    return intrinsics_of(deserialize_message(info, CameraInfo), size, rectified)


@lru_cache(1)
def _table(classes: tuple[str, ...], costs: str) -> np.ndarray:
    if not classes:
        raise InputError("the perception node has not named its classes")
    table = cost_table(classes, costs)
    listed = ", ".join(f"{name}={cost}" for name, cost in zip(classes, table, strict=False))
    if set(table.tolist()) <= {OBSTACLE, UNKNOWN}:
        log.warning("no class can be driven on: set costs (%s)", listed)
    else:
        log.info("costs: %s", listed)
    return table
