"""The costmap node: what the perception node sees, on the ground and ready for a planner."""

from __future__ import annotations

import json
import logging
import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Bool, Header, String

from sd_seg_ros.errors import InputError
from sd_seg_ros.ground.camera import IDENTITY
from sd_seg_ros.ground.costs import OBSTACLE, UNKNOWN, cost_table
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.ground.projection import Projection, unknown_grid
from sd_seg_ros.ros.camera_input import info_topic
from sd_seg_ros.ros.ground_messages import cloud_message, grid_message, lens_of
from sd_seg_ros.ros.messages import LATCHED, image_pixels
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.poses import Poses
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin

log = logging.getLogger(__name__)

WATCH_S = 0.1
PATIENCE_S = 3.0  # before a missing input is worth a warning
STAMP = slice(4, 12)  # of a serialised message that starts with a Header
MAPS = ("uncertainty", "unknown", "labels")


class CostmapNode(Node):
    """The grid is latched, so whenever there is nothing to show, it must be told to be unknown."""

    def __init__(self) -> None:
        super().__init__(
            "costmap", namespace="seg", automatically_declare_parameters_from_overrides=True
        )
        RosLog.install(self)
        self._settings = Parameters(self, ("", CostmapOptions()))
        self._settings.on_change = self._check
        self._poses = Poses(self)
        self._grids = self.create_publisher(OccupancyGrid, "costmap", LATCHED)
        self._clouds = self.create_publisher(PointCloud2, "obstacles", 1)

        self._flags = {"fault": True, "unsafe": True}
        self._heard_at = dict.fromkeys(["fault", "unsafe", *MAPS], -math.inf)
        self._maps: dict[str, bytes] = {}  # still serialised: most frames are never projected
        self._classes: list[str] = []
        self._info: CameraInfo | None = None
        self._projection: Projection | None = None
        self._due, self._failing_since = 0.0, math.inf
        self._blank_at = -math.inf  # when the grid was last made unknown, if it still is
        self._said: dict[str, str] = {}

        for name in self._flags:  # first, so that a flag is heard before the frame that raised it
            self.create_subscription(Bool, name, partial(self._on_flag, name), 1)
        for name in MAPS:
            self.create_subscription(Image, name, partial(self._on_map, name), 1, raw=True)
        self.create_subscription(String, "classes", self._on_classes, LATCHED)
        self._info_topic = self.create_subscription(
            CameraInfo,
            info_topic(self.resolve_topic_name("image")),
            self._on_info,
            qos_profile_sensor_data,
        ).topic_name
        self.create_timer(WATCH_S, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def _options(self) -> CostmapOptions:
        return self._settings[CostmapOptions]

    def blank(self) -> None:
        """No cloud goes with it: an empty one would say that the way is clear."""
        options = self._options
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=options.base_frame)
        robot = self._poses.robot(header, options)
        header.frame_id = options.odom_frame if robot else options.base_frame
        grid = unknown_grid(options, (robot or IDENTITY).position[:2])
        self._grids.publish(grid_message(grid, header, -options.base_height_m))
        self._blank_at = time.monotonic()

    def _check(self, new: Mapping[type, Any]) -> None:
        if self._classes:
            cost_table(self._classes, new[CostmapOptions].costs)

    def _on_classes(self, message: String) -> None:
        self._classes = [entry["name"] for entry in json.loads(message.data)]

    def _on_info(self, message: CameraInfo) -> None:
        self._info = message

    def _on_flag(self, name: str, message: Bool) -> None:
        if message.data and not self._flags[name]:
            self._due = 0.0  # bad news does not wait its turn
        self._flags[name], self._heard_at[name] = message.data, time.monotonic()

    def _silent(self, *names: str) -> bool:
        oldest = min(self._heard_at[name] for name in names)
        return time.monotonic() - oldest > self._options.timeout_s

    def _needed(self) -> set[str]:
        """Labels alone can call a thing road, so they wait for `unknown` if the model gives it."""
        offered = self.count_publishers(self.resolve_topic_name("unknown"))
        return {"labels", "unknown"} if offered else {"labels"}

    def _usable(self) -> bool:
        return not (self._flags["fault"] or self._silent("fault", "unsafe", *self._needed()))

    def _watch(self) -> None:
        failing = not self._usable() or self._failing_since < math.inf
        if failing and time.monotonic() - self._blank_at > 1:
            self.blank()

    def _on_map(self, name: str, data: bytes) -> None:
        self._maps[name], self._heard_at[name] = data, (now := time.monotonic())
        # With one pass there is no uncertainty to wait for, and all is then in doubt.
        wanted = self._needed() | {each for each in MAPS if not self._silent(each)}
        if now < self._due or not self._usable() or not wanted <= self._maps.keys():
            return
        if len({self._maps[each][STAMP] for each in wanted}) > 1:
            return  # one of them is yet to come
        maps = {each: deserialize_message(self._maps.pop(each), Image) for each in wanted}
        period_s = 1 / self._options.max_rate_hz
        self._due = max(self._due + period_s, now + period_s / 2)
        try:
            self._publish(maps["labels"], maps.get("uncertainty"), maps.get("unknown"))
            self._failing_since, self._blank_at = math.inf, -math.inf
            self._said.pop("failure", None)
        except InputError as error:
            self._failing_since = min(self._failing_since, now)
            if now - self._failing_since > PATIENCE_S:
                self._say("failure", logging.ERROR, f"the grid stays unknown: {error}")

    def _publish(self, labels: Image, uncertainty: Image | None, unknown: Image | None) -> None:
        options, header = self._options, labels.header
        table, projection = self._table(), self._projection_for(labels)
        robot = self._poses.robot(header, options)
        trusted = uncertainty is not None and not self._flags["unsafe"]
        doubts = image_pixels(uncertainty) if trusted else None
        things = None if unknown is None else image_pixels(unknown)
        grid = projection.grid(image_pixels(labels), doubts, table, robot or IDENTITY, things)

        frame = options.odom_frame if robot else options.base_frame
        self._say("frame", logging.INFO, f"the grid is in {frame}")
        ground_z = (robot or IDENTITY).position[2] - options.base_height_m
        self._grids.publish(
            grid_message(grid, Header(stamp=header.stamp, frame_id=frame), ground_z)
        )
        if self._clouds.get_subscription_count():
            on_robot = Header(stamp=header.stamp, frame_id=options.base_frame)
            z = options.point_height_m - options.base_height_m
            self._clouds.publish(cloud_message(grid.contacts, z, on_robot))

    def _table(self) -> np.ndarray:
        if not self._classes:
            raise InputError("the perception node has not named its classes")
        table = cost_table(self._classes, self._options.costs)
        costs = dict(zip(self._classes, table.tolist(), strict=False))
        listed = ", ".join(f"{name}={cost}" for name, cost in costs.items())
        if set(costs.values()) <= {OBSTACLE, UNKNOWN}:
            self._say("costs", logging.WARNING, f"no class can be driven on: set costs ({listed})")
        else:
            self._say("costs", logging.INFO, f"costs: {listed}")
        return table

    def _projection_for(self, labels: Image) -> Projection:
        if self._info is None:
            raise InputError(f"no camera_info has come on {self._info_topic}")
        options, known = self._options, self._projection
        lens = lens_of(self._info, (labels.height, labels.width), options.rectified)
        camera, source = self._poses.camera(labels.header, options)
        self._say("pose", logging.INFO, f"the camera's pose is from {source}")
        if not (
            known and (known.lens, known.options) == (lens, options) and known.camera.near(camera)
        ):
            self._projection = known = Projection(lens, camera, options)
        return known

    def _say(self, about: str, level: int, text: str) -> None:
        """Once, until there is something else to say about it."""
        if self._said.get(about) != text:
            self._said[about] = text
            log.log(level, "%s", text)


def run(args: Sequence[str]) -> None:
    cv2.setNumThreads(1)  # leave the cores to the perception node
    with ros_context(args) as stop:
        node = CostmapNode()
        spin(node, until=lambda: stop.requested)
        node.blank()
        leave(node)
