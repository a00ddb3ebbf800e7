"""What the costmap node publishes."""

from __future__ import annotations

import math
import time
from importlib.util import find_spec

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2, Range
from std_msgs.msg import Header

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.grid import unknown_grid
from sd_seg_ros.costmap.mapper import Surroundings
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.costmap.messages import clearance_message, cloud_message, grid_message
from sd_seg_ros.ros.messages import LATCHED

REPEAT_S = 1.0  # of an unknown grid, and of a speed limit
NO_LIMIT = 0.0  # to Nav2


class GroundOutputs:
    def __init__(self, node: Node, options: CostmapOptions) -> None:
        self._node = node
        self._grids = node.create_publisher(OccupancyGrid, "costmap", LATCHED)
        self._clouds = node.create_publisher(PointCloud2, "obstacles", 1)
        self._clearances = node.create_publisher(Range, "clearance", 1)
        self._limits = None
        if find_spec("nav2_msgs"):
            from nav2_msgs.msg import SpeedLimit

            self._limits = node.create_publisher(SpeedLimit, options.speed_limit_topic, 10)
        self._limit, self._limit_at, self._blank_at = NO_LIMIT, -math.inf, -math.inf

    def show(
        self,
        found: Surroundings,
        frame: Header,
        odom_frame: str,
        options: CostmapOptions,
        restamp_cloud: bool,
    ) -> None:
        robot, on_robot = found.robot, Header(stamp=frame.stamp, frame_id=options.base_frame)
        self._clearances.publish(clearance_message(found.clearance_m or 0.0, options, on_robot))
        header = Header(stamp=frame.stamp, frame_id=odom_frame) if robot else on_robot
        ground_z = (robot or IDENTITY).position[2] - options.base_height_m
        self._grids.publish(grid_message(found.grid, header, ground_z))
        self._blank_at = -math.inf
        if self._clouds.get_subscription_count():
            header = self._now(options.base_frame) if restamp_cloud else on_robot
            z = options.point_height_m - options.base_height_m
            self._clouds.publish(cloud_message(found.obstacles, z, header))

    def blank(self, robot: Pose | None, odom_frame: str, options: CostmapOptions) -> None:
        """No cloud goes with it: an empty one would say that the way is clear."""
        self._clearances.publish(clearance_message(0.0, options, self._now(options.base_frame)))
        self.limit_speed(True, options)
        if time.monotonic() - self._blank_at > REPEAT_S:
            grid = unknown_grid(options, (robot or IDENTITY).position[:2])
            header = self._now(odom_frame if robot else options.base_frame)
            self._grids.publish(grid_message(grid, header, -options.base_height_m))
            self._blank_at = time.monotonic()

    def limit_speed(self, in_doubt: bool, options: CostmapOptions) -> None:
        """The lifting of the limit is not repeated, since it also lifts that of a speed zone."""
        limit, now = options.doubt_speed_percent if in_doubt else NO_LIMIT, time.monotonic()
        if self._limits and (
            limit != self._limit or (in_doubt and now - self._limit_at > REPEAT_S)
        ):
            header = self._now(options.base_frame)
            self._limits.publish(
                self._limits.msg_type(header=header, percentage=True, speed_limit=limit)
            )
            self._limit, self._limit_at = limit, now

    def _now(self, frame_id: str) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame_id)
