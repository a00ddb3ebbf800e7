"""What the costmap node publishes."""

from __future__ import annotations

import json
import math
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2, Range
from std_msgs.msg import Header, String

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.grid import unknown_grid
from sd_seg_ros.costmap.guides import guides_of
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import Output
from sd_seg_ros.ros.costmap.messages import (
    clearance_message,
    cloud_message,
    costmap_status_message,
    grid_message,
)
from sd_seg_ros.ros.costmap.speed_limit import SpeedLimits
from sd_seg_ros.ros.messages import LATCHED
from sd_seg_ros.support.cameras import topic_of

REPEAT_S = 1.0  # of an unknown grid and the diagnostics
VIEW_PERIOD_S = 0.25  # a grid for each frame would fill a Wi-Fi link
# An obstacle layer clears along rays to these points, and then marks all of `obstacles` again.
CLEARING_M, _BEARINGS = 5.0, np.linspace(0, 2 * np.pi, 900, endpoint=False)
CLEARING_RING = CLEARING_M * np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS)])


class CostmapOutputs:
    def __init__(self, node: Node, options: CostmapOptions) -> None:
        self._node, self._name = node, node.get_fully_qualified_name()
        self._grids = node.create_publisher(OccupancyGrid, "costmap", LATCHED)
        self._views = node.create_publisher(OccupancyGrid, "view/costmap", 1)
        self._free_space = node.create_publisher(OccupancyGrid, "free_space", 1)
        self._clouds = node.create_publisher(PointCloud2, "obstacles", 1)
        self._clearings = node.create_publisher(PointCloud2, "clearing", 1)
        self._clearances = node.create_publisher(Range, "clearance", 1)
        self._statuses = node.create_publisher(DiagnosticArray, "costmap_status", 1)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._guides = node.create_publisher(String, topic_of(options.camera_names[0], "guides"), 1)
        self._limits, self._blank_at = SpeedLimits(node, options), -math.inf
        self._diagnosed, self._diagnosed_at, self._viewed_at = "", -math.inf, -math.inf

    def publish(
        self, output: Output, robot: Pose | None, odom_frame: str, options: CostmapOptions
    ) -> None:
        """`robot` is the present pose, around which an unknown grid is drawn."""
        found, frame, header = output.surroundings, output.frame, self._now(options.base_frame)
        if found and self._free_space.get_subscription_count():
            self._free_space.publish(grid_message(found.free_space, header, -options.base_height_m))
        if frame:
            header = Header(stamp=_stamp(frame.stamp_ns), frame_id=options.base_frame)
        self._clearances.publish(clearance_message(output, options, header))
        self._report(output, header)
        self._limits.follow(not found or found.in_doubt, options)
        if self._guides.get_subscription_count():
            self._guides.publish(String(data=json.dumps(guides_of(output, options)._asdict())))
        if not (found and frame):
            return self._blank(robot, odom_frame, options)

        grid_header = Header(stamp=header.stamp, frame_id=odom_frame) if found.robot else header
        ground_z = (found.robot or IDENTITY).position[2] - options.base_height_m
        self._publish_grid(grid_message(found.grid, grid_header, ground_z), VIEW_PERIOD_S)
        self._blank_at = -math.inf
        if self._clouds.get_subscription_count() and not output.fault:
            if frame.time_s != 1e-9 * frame.stamp_ns:  # TF would have no pose for that stamp
                header = Header(stamp=_stamp(round(1e9 * frame.time_s)), frame_id=header.frame_id)
            z = options.point_height_m - options.base_height_m
            self._clouds.publish(cloud_message(found.obstacles, z, header))
            if self._clearings.get_subscription_count():
                self._clearings.publish(cloud_message(CLEARING_RING, z, header))

    def _publish_grid(self, message: OccupancyGrid, view_period_s: float) -> None:
        self._grids.publish(message)
        if (now := time.monotonic()) - self._viewed_at >= view_period_s:
            self._views.publish(message)
            self._viewed_at = now

    def _report(self, output: Output, header: Header) -> None:
        message = costmap_status_message(output, self._name, header)
        self._statuses.publish(message)
        summary, now = message.status[0].message.partition(":")[0], time.monotonic()
        if summary != self._diagnosed or now - self._diagnosed_at > REPEAT_S:
            self._diagnostics.publish(DiagnosticArray(header=self._now(""), status=message.status))
            self._diagnosed, self._diagnosed_at = summary, now

    def _blank(self, robot: Pose | None, odom_frame: str, options: CostmapOptions) -> None:
        """The grid is latched, so it must be replaced. An empty cloud would mean a clear way."""
        if time.monotonic() - self._blank_at > REPEAT_S:
            grid = unknown_grid(options, (robot or IDENTITY).position[:2])
            header = self._now(odom_frame if robot else options.base_frame)
            self._publish_grid(grid_message(grid, header, -options.base_height_m), 0)
            self._blank_at = time.monotonic()

    def _now(self, frame_id: str) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame_id)


def _stamp(nanoseconds: int) -> object:
    return Time(nanoseconds=max(nanoseconds, 0)).to_msg()
