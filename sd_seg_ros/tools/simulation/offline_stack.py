"""The nodes' own cores in one process, on simulated time, with the nodes' delays."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sd_seg_ros.costmap.braking import (
    Command,
    Corridor,
    CostmapStatus,
    Decision,
    Governor,
    PlannerOptions,
)
from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.depth_images import DepthImage
from sd_seg_ros.costmap.inputs.pairing import Status
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import CostmapPipeline
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.safety.monitor import Monitor
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.tools.simulation.closed_loop import Reading
from sd_seg_ros.tools.simulation.courses import Course
from sd_seg_ros.tools.simulation.input_faults import Disturbances, InputFault

LATENCY_S = 0.2  # of a slow computer
SNAPSHOT_S = 0.25  # as the costmap node writes its memory
NODES = "perception", "costmap", "planner"
PLANNER = PlannerOptions(needs_clearance=True)


class OfflineStack:
    def __init__(self, course: Course, segmenter: Any, faults: Sequence[InputFault] = ()) -> None:
        self._course, self._segmenter = course, segmenter
        self._faults = Disturbances(faults, course.seed)
        self._queue: list[tuple[float, int, str, Callable[[], None]]] = []  # what is on its way
        self._order, self._time_s = itertools.count(), 0.0
        self._killed: set[str] = set()
        self._down: set[str] = set()
        self._odometry_frame, self._jumps = IDENTITY, 0
        self._clearance_m, self._saved_at = 0.0, 0.0
        self._grid: Grid | None = None
        for node in NODES:
            self._start(node)
        self._snapshot = self._pipeline.snapshot()

    def odometry(self, time_s: float, robot: Pose) -> None:
        self._time_s, begun = time_s, self._faults.begun
        jumps = sorted(
            begun("odometry", "jump", time_s) + begun("odometry", "reset", time_s),
            key=lambda each: each.start_s,
        )
        for fault in jumps[self._jumps :]:
            self._odometry_frame = _after_jump(self._odometry_frame, robot, fault)
        self._jumps, stamp_s = len(jumps), self._faults.stamp_s("odometry", time_s)
        pose = self._odometry_frame.then(robot)
        self._send(
            "odometry", "costmap", lambda: self._pipeline.add_odometry(self._now, stamp_s, pose)
        )

    def camera(self, time_s: float, rgb: np.ndarray, depth: np.ndarray | None) -> None:
        self._time_s, stamp_s = time_s, self._faults.stamp_s("camera", time_s)
        self._send(
            "camera",
            "perception",
            partial(self._segment, self._faults.picture("camera", rgb, time_s), stamp_s),
        )
        if depth is not None:
            sent = self._faults.spoilt(self._faults.picture("depth", depth, time_s), time_s)
            image = DepthImage(self._faults.stamp_s("depth", time_s), "camera", lambda: sent)
            self._send("depth", "costmap", lambda: self._assembler.add_depth(self._now, image))

    def kill(self, node: str) -> None:
        self._killed.add(node)

    def read(self, time_s: float, wanted: Command) -> Reading:
        self._restart_nodes()
        self._run_until(time_s)
        if "perception" not in self._down:
            verdict = self._monitor.verdict(time_s)
            for name, raised in ("fault", verdict.fault), ("unsafe", verdict.unsafe):
                self._send("flags", "costmap", partial(self._hear_flag, name, raised))
                self._tell_planner("flags", name, raised)
        self._send("", "costmap", self._save_memory)
        self._run_until(time_s)
        self._governor.hear("command", wanted, time_s)
        decision = self._governor.decide(PLANNER, time_s)
        if "planner" in self._down:
            decision = Decision(0.0, "stopped: the planner is not running")
        command, state = decision.applied_to(wanted), decision.state
        return Reading(command, state, self._clearance_m, self._grid, self._faults.any_near(time_s))

    @property
    def _now(self) -> Now:
        return Now(self._time_s, self._faults.clock_s(self._time_s))

    def _start(self, node: str) -> None:
        if node == "perception":
            self._perception = Perception(self._segmenter)
            self._monitor = Monitor(self._perception.options)
        elif node == "planner":
            self._governor = Governor()
        else:
            options = CostmapOptions().updated(self._course.costmap_parameters)
            self._pipeline, intrinsics = CostmapPipeline(options), self._course.intrinsics
            self._assembler = assembler = self._pipeline.cameras[""]
            assembler.classes = self._segmenter.classes
            assembler.offers_unknown = self._segmenter.has_unknown
            assembler.offers_free = self._segmenter.has_free
            assembler.camera_info = CameraInfo(intrinsics.size, intrinsics.matrix)

    def _restart_nodes(self) -> None:
        restarting = {node for node in NODES if self._faults.active(node, "restart", self._time_s)}
        for node in self._down - restarting - self._killed:
            self._start(node)
            if node == "costmap":
                self._pipeline.restore(self._snapshot)
        self._down = restarting | self._killed

    def _send(self, link: str, to: str, deliver: Callable[[], None], after_s: float = 0.0) -> None:
        if (delay_s := self._faults.delay_s(link, self._time_s)) is not None:
            due_s = self._time_s + after_s + delay_s
            heapq.heappush(self._queue, (due_s, next(self._order), to, deliver))

    def _run_until(self, time_s: float) -> None:
        while self._queue and self._queue[0][0] <= time_s + 1e-6:
            due_s, _, to, deliver = heapq.heappop(self._queue)
            self._time_s = max(self._time_s, due_s)
            if to not in self._down:
                deliver()
            if not (self._queue and self._queue[0][0] <= due_s) and "costmap" not in self._down:
                self._poll_costmap()
        self._time_s = max(self._time_s, time_s)

    def _segment(self, rgb: np.ndarray, stamp_s: float) -> None:
        now = self._now
        frame = Frame("", now.steady_s, rgb, round(1e9 * stamp_s), now.clock_s - stamp_s)
        report = self._perception.assess(frame, now.steady_s)
        self._send("", "perception", partial(self._publish, report, now.steady_s), LATENCY_S)

    def _publish(self, report: Report, received_at: float) -> None:
        self._monitor.frame(self._time_s, received_at, report.reasons)
        verdict = self._monitor.verdict(self._time_s)
        result = report.checked().resized(self._course.intrinsics.size)
        status = Status(tuple(names(verdict.reasons)), verdict.fault, LATENCY_S)
        parts = {"uncertainty": result.epistemic, "unknown": result.unknown, "free": result.free}
        for name, value in {**parts, "labels": result.labels, "status": status}.items():
            if value is not None:
                hear = partial(self._hear_part, name, report.frame.stamp_ns or 0, value)
                self._send("maps", "costmap", hear)
        self._tell_planner("maps", "uncertainty", report.scores["epistemic"])

    def _hear_flag(self, name: str, raised: bool) -> None:
        self._assembler.add_flag(self._now, name, raised)

    def _hear_part(self, name: str, stamp_ns: int, value: Any) -> None:
        self._assembler.add_part(self._now, name, stamp_ns, "camera", value)

    def _save_memory(self) -> None:
        if self._time_s - self._saved_at >= SNAPSHOT_S:
            self._snapshot, self._saved_at = self._pipeline.snapshot(), self._time_s

    def _poll_costmap(self) -> None:
        if not (output := self._pipeline.poll(self._now)):
            return
        found, width_m = output.surroundings, self._pipeline.options.robot_width_m
        self._clearance_m, self._grid = output.clearance.metres, found.grid if found else None
        messages = {
            **({"free_space": found.free_space} if found else {}),
            "clearance": Corridor(self._clearance_m, width_m, output.min_range_m),
            "costmap_status": CostmapStatus(str(output.fault or ""), output.age_s),
        }
        for name, value in messages.items():
            self._tell_planner("costmap outputs", name, value)

    def _tell_planner(self, link: str, name: str, value: Any) -> None:
        self._send(link, "planner", lambda: self._governor.hear(name, value, self._time_s))


def _after_jump(frame: Pose, robot: Pose, fault: InputFault) -> Pose:
    """The transform from true odometry to what is reported, which is `frame` until now."""
    angle, reported = 40 * fault.seconds, IDENTITY  # any direction
    if fault.kind == "jump":
        x, y = (0.3 + 3 * fault.strength**2) * np.array([np.cos(angle), np.sin(angle)])
        reported = frame.then(robot).then(Pose.on_ground(x, y, fault.strength * np.sin(7 * angle)))
    x, y = robot.inward(np.zeros(2))
    return reported.then(Pose.on_ground(x, y, -robot.yaw))
