"""The costmap node without ROS: messages in, and surroundings or a named fault out.

The node, the simulator and a replay all feed this one object, and give it the time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.clearance import Clearance
from sd_seg_ros.costmap.costmap import Costmap, Frame, Surroundings
from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.inputs.assembler import FrameAssembler, Transforms
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.odometry import Motion, Odometry
from sd_seg_ros.costmap.options import CostmapOptions

FAULT_PERIOD_S = 0.1  # a fault that lasts is repeated, so that it is not taken for silence


class Output(NamedTuple):
    surroundings: Surroundings | None  # None: everything is unknown
    fault: Fault | None = None
    frame: Frame | None = None  # the first camera's newest
    age_s: float = 0.0  # for how long the robot may have driven without the clearance knowing

    @property
    def clearance(self) -> Clearance:
        if self.fault:
            return Clearance(0.0, self.fault.cause.value)
        assert self.surroundings
        return self.surroundings.clearance or Clearance(0.0, "no_view_ahead")

    @property
    def min_range_m(self) -> float:
        return self.surroundings.min_range_m if self.surroundings else 0.0


class Snapshot(NamedTuple):
    """What must outlast a restart."""

    obstacles: np.ndarray
    motion: Motion | None  # None: assume that the odometry frame will stay as it is


class CostmapPipeline:
    """Of several cameras, the first sets the pace, and a fault of any is a fault of all."""

    def __init__(
        self, options: CostmapOptions, transforms: Transforms = lambda *link: None
    ) -> None:
        self.costmap = Costmap(options)
        self.odometry = Odometry(required=options.names_odometry)
        self.cameras = {
            name: FrameAssembler(options, name, self.odometry, transforms)
            for name in options.camera_names
        }
        starting = Fault(Cause.NO_PERCEPTION, "no frame has come yet")
        self._faults: dict[str, Fault] = dict.fromkeys(self.cameras, starting)
        self._frames: dict[str, Frame] = {}  # each camera's newest that had all its inputs
        self._last: Now | None = None
        self._said: Cause | None = None
        self._said_at = -math.inf

    @property
    def options(self) -> CostmapOptions:
        return self.costmap.options

    @options.setter
    def options(self, options: CostmapOptions) -> None:
        self.costmap.options = options
        for each in self.cameras.values():
            each.options = options

    def add_odometry(self, now: Now, stamp_s: float, robot: Pose) -> None:
        self._follow_clock(now)
        if jump := self.odometry.add(now, stamp_s, robot, self.options):
            self.costmap.follow_jump(jump)
            fault = Fault(Cause.ODOMETRY_JUMPED, "the pose changed more than the robot can have")
            self._faults = dict.fromkeys(self.cameras, fault)

    def poll(self, now: Now) -> Output | None:
        """What is to be published now, if anything. Call it after each input, and on a timer."""
        self._follow_clock(now)
        frame, *_ = [self._poll_camera(name, now) for name in self.cameras]
        if not self._faults:
            self._said = None
            return self._output(frame, now) if frame else None
        name, fault = next(iter(self._faults.items()))
        if fault.cause == self._said and now.steady_s - self._said_at < FAULT_PERIOD_S:
            return None
        self._said, self._said_at = fault.cause, now.steady_s
        return Output(None, Fault(fault.cause, f"{name}: {fault.detail}") if name else fault)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.costmap.obstacles.points, self.odometry.motion)

    def restore(self, snapshot: Snapshot) -> None:
        """Before any input. Remembered obstacles mean nothing without odometry, so it must come."""
        self.costmap.obstacles.points, self.odometry.motion = snapshot
        self.odometry.required |= len(snapshot.obstacles) > 0

    def clear_memory(self) -> int:
        """Returns how many remembered points it has dropped."""
        if self.odometry.predicted(0, self.options) is None:  # only a snapshot asked for it
            self.odometry.required = self.options.names_odometry
        return self.costmap.forget()

    def _follow_clock(self, now: Now) -> None:
        last, self._last = self._last or now, now
        if now.clock_s < last.clock_s:
            self.odometry.shift_time(now.clock_s - last.clock_s - (now.steady_s - last.steady_s))
            for each in self.cameras.values():
                each.restart_time()

    def _poll_camera(self, name: str, now: Now) -> Frame | None:
        """Steps the costmap with the camera's next frame, if it has one."""
        try:
            frame = self.cameras[name].poll(now)
            if frame is None or (frame.lacks_depth and name in self._faults):
                return None
            self.costmap.step(frame)
        except Fault as fault:
            self._faults[name] = fault
            self.costmap.drop_views(name)
            return None
        self._faults.pop(name, None)
        if not frame.lacks_depth:
            self._frames[name] = frame
        return frame

    def _output(self, frame: Frame, now: Now) -> Output:
        robot, frames = self.odometry.predicted(now.clock_s, self.options), self._frames.values()
        age_s = max(0.0 if each.robot else now.clock_s - each.time_s for each in frames)
        fault = None
        if any(each.lacks_uncertainty for each in frames):
            # The grid stays, in doubt. Spots of uncertainty can no longer end the clearance.
            fault = Fault(Cause.NO_UNCERTAINTY, "the perception node's `uncertainty` is silent")
        return Output(self.costmap.surroundings(robot), fault, frame, max(age_s, 0.0))
