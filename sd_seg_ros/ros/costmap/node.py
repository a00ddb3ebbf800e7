"""The costmap node: what the perception node sees, on the ground and ready for a planner."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import cv2
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.merging import merged
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.costmap.camera import GroundCamera
from sd_seg_ros.ros.costmap.outputs import GroundOutputs
from sd_seg_ros.ros.costmap.perception_input import PerceptionInput, Result
from sd_seg_ros.ros.costmap.poses import Poses
from sd_seg_ros.ros.parameters import Parameters
from sd_seg_ros.ros.process import RosLog, leave, ros_context, spin
from sd_seg_ros.support.cameras import camera_names

WATCH_S = 0.1


class CostmapNode(Node):
    """The grid is latched, so whenever there is nothing to show, it must be told to be unknown.

    Of several cameras, the first sets the pace, and a fault of any is a fault of all.
    """

    def __init__(self) -> None:
        super().__init__(
            "costmap", namespace="seg", automatically_declare_parameters_from_overrides=True
        )
        RosLog.install(self)
        self._settings = Parameters(self, ("", CostmapOptions()))
        self._settings.on_change = self._check
        options, names = self._options, camera_names(self._options.cameras)
        self._outputs, self._poses = GroundOutputs(self, options), Poses(self, options)
        self._cameras = {name: GroundCamera(self, name, self._poses, options) for name in names}
        self._inputs = {
            name: PerceptionInput(
                self, name, lambda: self._options, partial(self._on_result, name), self.blank
            )
            for name in names
        }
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
        for each in self._inputs.values():
            if each.classes:
                cost_table(each.classes, new[CostmapOptions].costs)

    def _watch(self) -> None:
        self._poses.follow_clock(self._now_s())
        for name, camera in self._cameras.items():
            if camera.depth:
                camera.depth.check()
            if not self._inputs[name].usable:
                camera.found = None
        if not all(camera.found for camera in self._cameras.values()):
            self.blank()

    def _on_result(self, name: str, result: Result) -> None:
        options, cameras = self._options, list(self._cameras.values())
        self._cameras[name].see(result, self._inputs[name].classes, options)
        found = [each.found for each in cameras if each.found]
        if len(found) < len(cameras) or not all(each.usable for each in self._inputs.values()):
            self.blank()
        elif self._cameras[name] is cameras[0]:
            whole, odom_frame = merged(found[0], found[1:]), self._poses.odom_frame
            self._outputs.show(whole, result.header, odom_frame, options, cameras[0].has_odd_stamps)
            self._outputs.limit_speed(any(each.in_doubt for each in cameras), options)


def run(args: Sequence[str]) -> None:
    cv2.setNumThreads(1)  # leave the cores to the perception node
    with ros_context(args) as stop:
        node = CostmapNode()
        spin(node, until=lambda: stop.requested)
        node.blank()
        leave(node)
