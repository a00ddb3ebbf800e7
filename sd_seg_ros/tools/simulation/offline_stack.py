"""The nodes' own cores in one process, on simulated time, with the nodes' delays."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from sd_seg_ros.costmap.braking import Governor, PlannerOptions
from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import cost_table
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.costmap.mapper import Mapper
from sd_seg_ros.costmap.odometry import Track
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.ray_scan import Maps
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.safety.monitor import Monitor
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.tools.simulation.closed_loop import Reading
from sd_seg_ros.tools.simulation.courses import Course
from sd_seg_ros.tools.simulation.robot_view import TrueLabels

CAMERA_HZ, LATENCY_S = 5.0, 0.2  # of a slow computer


class OfflineStack:
    camera_hz = CAMERA_HZ

    def __init__(self, course: Course, segmenter: Any) -> None:
        self.true_labels, self._course = isinstance(segmenter, TrueLabels), course
        self._perception = Perception(segmenter)
        self._monitor, self._governor = Monitor(self._perception.options), Governor()
        self._mapper = Mapper(course.intrinsics, course.camera, CostmapOptions())
        self._table, self._track = cost_table(segmenter.classes, ""), Track()
        self._options = PlannerOptions(needs_clearance=True)
        self._on_the_way: deque[tuple[float, Report]] = deque()
        self._has_costmap, self._clearance_m = True, 0.0
        self._grid: Grid | None = None

    def odometry(self, time_s: float, robot: Pose) -> None:
        self._track.add(time_s, robot.position[0], robot.position[1], 0, robot.yaw)

    def camera(self, time_s: float, rgb: np.ndarray) -> None:
        self._on_the_way.append((time_s, self._perception.assess(rgb, time_s)))

    def kill_a_node(self) -> None:
        self._has_costmap = False

    def read(self, time_s: float) -> Reading:
        while self._on_the_way and self._on_the_way[0][0] + LATENCY_S <= time_s + 1e-6:
            self._deliver(time_s, *self._on_the_way.popleft())
        verdict, governor = self._monitor.verdict(time_s), self._governor
        for name, value in ("fault", verdict.fault), ("unsafe", verdict.unsafe):
            governor.hear(name, value, time_s)
        governor.hear("command", self._course.speed, time_s)
        scale, state = governor.decide(self._options, time_s)
        return Reading(scale * self._course.speed, state, self._clearance_m, self._grid)

    def _deliver(self, now_s: float, taken_s: float, report: Report) -> None:
        result = report.checked()
        self._monitor.frame(now_s, taken_s, report.reasons)
        self._governor.hear("uncertainty", float(Region().of(result.epistemic).mean()), now_s)
        if (verdict := self._monitor.verdict(now_s)).fault or not self._has_costmap:
            return
        result = result.resized(self._course.intrinsics.size)
        maps, robot = Maps(result.labels, result.epistemic, result.unknown), self._track.at(taken_s)
        repeated = Reason.REPEATING in verdict.reasons
        try:
            found = self._mapper.step(maps, self._table, verdict.unsafe, robot, taken_s, repeated)
            self._clearance_m, self._grid = found.clearance_m or 0.0, found.grid
        except InputError:
            self._clearance_m, self._grid = 0.0, None
        self._governor.hear("clearance", self._clearance_m, now_s)
