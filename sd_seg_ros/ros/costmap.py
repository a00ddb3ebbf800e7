"""The costmap node: what the perception node sees, on the ground and ready for a planner."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from sd_seg_ros.errors import InputError
from sd_seg_ros.ground.camera import Lens, Pose
from sd_seg_ros.ground.costs import OBSTACLE, UNKNOWN, cost_table
from sd_seg_ros.ground.mapper import Mapper
from sd_seg_ros.ground.options import CostmapOptions
from sd_seg_ros.ground.sight import Maps
from sd_seg_ros.ros.camera_input import info_topic
from sd_seg_ros.ros.depth_input import DepthInput
from sd_seg_ros.ros.ground_messages import lens_of
from sd_seg_ros.ros.ground_outputs import GroundOutputs
from sd_seg_ros.ros.messages import stamp_seconds
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.perception_input import PerceptionInput, Result
from sd_seg_ros.ros.poses import Poses
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.ros.serialised import STAMP

log = logging.getLogger(__name__)

WATCH_S = 0.1
PATIENCE_S = 3.0  # before a missing input is worth a warning
ODD_STAMP_S = 0.5  # from when the perception node got the frame


class CostmapNode(Node):
    """The grid is latched, so whenever there is nothing to show, it must be told to be unknown."""

    def __init__(self) -> None:
        super().__init__(
            "costmap", namespace="seg", automatically_declare_parameters_from_overrides=True
        )
        RosLog.install(self)
        self._settings = Parameters(self, ("", CostmapOptions()))
        self._settings.on_change = self._check
        options = self._options
        self._outputs, self._poses = GroundOutputs(self, options), Poses(self, options)
        self._depth = DepthInput(self, options.depth_topic) if options.depth_topic else None
        self._input = PerceptionInput(self, lambda: self._options, self._on_result, self.blank)
        self._info = b""
        self._info_topic = info_topic(self.resolve_topic_name("image"))
        self.create_subscription(
            CameraInfo, self._info_topic, self._on_info, qos_profile_sensor_data, raw=True
        )
        self._mapper: Mapper | None = None
        self._failing_since = math.inf
        self._said: dict[str, str] = {}
        self.create_timer(WATCH_S, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def _options(self) -> CostmapOptions:
        return self._settings[CostmapOptions]

    def blank(self) -> None:
        robot = self._poses.robot(self._now_s(), self._options)
        self._outputs.blank(robot, self._poses.odom_frame, self._options)

    def _now_s(self) -> float:
        return 1e-9 * self.get_clock().now().nanoseconds

    def _check(self, new: Mapping[type, Any]) -> None:
        if self._input.classes:
            cost_table(self._input.classes, new[CostmapOptions].costs)

    def _on_info(self, data: bytes) -> None:
        self._info = data[: STAMP.start] + bytes(8) + data[STAMP.stop :]  # so that it stays equal

    def _watch(self) -> None:
        self._poses.follow_clock(self._now_s())
        if self._depth:
            self._depth.check()
        if not self._input.usable or self._failing_since < math.inf:
            self.blank()

    def _on_result(self, result: Result) -> None:
        try:
            self._publish(result)
            self._failing_since = math.inf
            self._said.pop("failure", None)
        except InputError as error:
            self._failing_since = min(self._failing_since, time.monotonic())
            self.blank()
            if time.monotonic() - self._failing_since > PATIENCE_S:
                self._say("failure", logging.ERROR, f"the grid stays unknown: {error}")

    def _publish(self, result: Result) -> None:
        options = self._options
        table, mapper = _table(self._input.classes, options.costs), self._mapper_for(result)
        robot, time_s, odd_stamp = self._robot_at(result)
        maps = self._with_depth(result)
        found = mapper.step(maps, table, result.in_doubt, robot, time_s, result.repeated)
        self._outputs.show(found, result.header, robot, self._poses.odom_frame, options, odd_stamp)
        self._outputs.limit_speed(result.in_doubt, options)

        blind_m = mapper.projection.blind_m
        if not mapper.projection.reach_m:
            text = "the camera does not see the robot's whole width ahead, so the clearance is 0"
            self._say("frame", logging.WARNING, text)
        elif robot:
            text = f"the grid is in {self._poses.odom_frame}; the view begins {blind_m:.1f} m ahead"
            self._say("frame", logging.INFO, text)
        else:
            self._say(
                "frame",
                logging.WARNING,
                f"the grid is in {options.base_frame}, with no memory, since there is no odometry "
                f"for the frame's stamp: a low thing nearer than {blind_m:.1f} m goes unseen",
            )

    def _mapper_for(self, result: Result) -> Mapper:
        if not self._info:
            raise InputError(f"no camera_info has come on {self._info_topic}")
        options = self._options
        lens = _lens(self._info, result.maps.labels.shape, options.rectified)
        camera, source = self._poses.camera(result.header, options)
        self._say("pose", logging.INFO, f"the camera's pose is from {source}")
        self._mapper = self._mapper or Mapper(lens, camera, options)
        self._mapper.aim(lens, camera, options)
        return self._mapper

    def _robot_at(self, result: Result) -> tuple[Pose | None, float, bool]:
        """Its pose when the frame was taken, that time, and whether the stamp was of no use."""
        stamp_s, came_s = stamp_seconds(result.header), self._now_s() - result.latency_s
        robot = self._poses.robot(stamp_s, self._options) if stamp_s else None
        odd = abs(came_s - stamp_s) > ODD_STAMP_S
        if odd:
            self._say(
                "stamps",
                logging.WARNING,
                "the camera's stamps are far from this node's clock. Where odometry has no pose "
                "for them, frames count from their arrival; elsewhere Nav2 may refuse the "
                "obstacles, and stop. Check the driver's clock and use_sim_time",
            )
        if odd and not robot:
            return self._poses.robot(came_s, self._options), came_s, True
        return robot, stamp_s, False

    def _with_depth(self, result: Result) -> Maps:
        if self._depth is None:
            return result.maps
        try:
            depth = self._depth.at(stamp_seconds(result.header), result.maps.labels.shape)
        except InputError as error:
            self._say("depth", logging.WARNING, f"taking the ground for flat: {error}")
            return result.maps
        self._say("depth", logging.INFO, f"pixels are placed by the depth on {self._depth.topic}")
        return replace(result.maps, depth=depth)

    def _say(self, about: str, level: int, text: str) -> None:
        """Once, until there is something else to say about it."""
        if self._said.get(about) != text:
            self._said[about] = text
            log.log(level, "%s", text)


@lru_cache(1)
def _lens(info: bytes, size: tuple[int, int], rectified: bool) -> Lens:
    return lens_of(deserialize_message(info, CameraInfo), size, rectified)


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


def run(args: Sequence[str]) -> None:
    cv2.setNumThreads(1)  # leave the cores to the perception node
    with ros_context(args) as stop:
        node = CostmapNode()
        spin(node, until=lambda: stop.requested)
        node.blank()
        leave(node)
