"""Where the robot was at a given time, and whether odometry can still be believed."""

from __future__ import annotations

import math
from bisect import bisect_left
from cmath import rect
from collections import deque
from typing import NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.faults import Cause, Fault
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.obstacle_memory import Jump
from sd_seg_ros.costmap.options import CostmapOptions

KEPT_POSES = 2000
EXTRAPOLATED_S = 0.1  # a frame that is further past the newest pose waits for another
VELOCITY_WINDOW_S = 0.2
COASTING_S = 1.2  # how long the robot may keep its speed after odometry has gone silent
TOP_SPEED = 40.0  # m/s, which bounds a step while the velocity is not yet known
# A step may miss its prediction by a fixed amount, and by a change of speed during `CHANGE_S`.
NOISE_M, NOISE_RAD, SPEED_CHANGE, TURN_CHANGE, CHANGE_S = 0.1, 0.1, 0.8, 1.5, 0.25
CANDIDATES = 6  # poses along the path that the robot may have taken


class Motion(NamedTuple):
    """A pose in the odometry frame, and a velocity in the robot's frame."""

    x: float
    y: float
    yaw: float
    forward: float = 0.0  # m/s
    left: float = 0.0
    turn: float = 0.0  # rad/s

    def after(self, seconds: float) -> Motion:
        """Where this velocity leads."""
        half_turn = self.turn * seconds / 2
        shortening = math.sin(half_turn) / half_turn if half_turn else 1.0
        chord = complex(self.forward, self.left) * rect(seconds * shortening, self.yaw + half_turn)
        return Motion(self.x + chord.real, self.y + chord.imag, self.yaw + 2 * half_turn, *self[3:])

    def pose(self, z: float = 0.0) -> Pose:
        return Pose.on_ground(self.x, self.y, self.yaw, z)


class _Sample(NamedTuple):
    time_s: float
    x: float
    y: float
    z: float
    yaw: float


class Odometry:
    """Optional, until it has been configured or has spoken. From then on its loss is a fault."""

    def __init__(self, required: bool = False) -> None:
        self.required = required
        self.motion: Motion | None = None  # the newest
        self._samples: deque[_Sample] = deque(maxlen=KEPT_POSES)
        self._refusal: Fault | None = None
        self._heard_at = -math.inf
        self._jump_velocity: tuple[float, ...] | None = None

    def add(self, now: Now, stamp_s: float, pose: Pose, options: CostmapOptions) -> Jump | None:
        """Returns the jump, if the robot cannot be trusted to have driven to this pose."""
        x, y, z = pose.position.tolist()
        sample = _Sample(now.time_of(stamp_s, options), x, y, z, pose.yaw)
        if not math.isfinite(sum(sample)):
            detail = "the pose is not finite, or its quaternion is zero"
            self.refuse(Fault(Cause.BAD_ODOMETRY, detail))
        elif fault := now.stamp_fault(stamp_s, options, "odometry's", Cause.BAD_ODOMETRY):
            self.refuse(fault)
        elif not self._samples or sample.time_s > self._samples[-1].time_s:
            self.required, self._refusal, self._heard_at = True, None, now.steady_s
            return self._append(sample, pose)
        return None

    def refuse(self, fault: Fault) -> None:
        """Notes why a message could not be used, in case no better one comes."""
        self.required, self._refusal = True, fault

    def shift_time(self, seconds: float) -> None:
        """Follows a jump of the clock."""
        shifted = (each._replace(time_s=each.time_s + seconds) for each in self._samples)
        self._samples = deque(shifted, KEPT_POSES)

    def check(self, now: Now, options: CostmapOptions) -> None:
        if not self.required:
            return
        age_s = now.clock_s - self._samples[-1].time_s if self._samples else math.inf
        if max(age_s, now.steady_s - self._heard_at) > options.timeout_s:
            raise self._refusal or Fault(
                Cause.NO_ODOMETRY,
                f"neither TF ({options.odom_frame} to {options.base_frame}) nor "
                f"{options.odom_topic or 'a topic'} has a pose of the last {options.timeout_s:g} s",
            )

    def at(self, time_s: float, options: CostmapOptions) -> Pose | None:
        """None if the poses do not cover that moment."""
        samples = self._samples
        if not samples or not samples[0].time_s <= time_s <= samples[-1].time_s + EXTRAPOLATED_S:
            return None
        if time_s >= samples[-1].time_s:
            return self.predicted(time_s, options)
        after = max(bisect_left(samples, (time_s,)), 1)
        start, end = samples[after - 1], samples[after]
        if end.time_s - start.time_s > options.timeout_s and start.time_s < time_s < end.time_s:
            return None
        share = (time_s - start.time_s) / (end.time_s - start.time_s)
        end = end._replace(yaw=start.yaw + math.remainder(end.yaw - start.yaw, math.tau))
        _, x, y, z, yaw = (a + share * (b - a) for a, b in zip(start, end, strict=True))
        return Pose.on_ground(x, y, yaw, z)

    def predicted(self, time_s: float, options: CostmapOptions) -> Pose | None:
        """The newest pose, moved on by its velocity. None if there has been none."""
        if not (self._samples and self.motion):
            return None
        newest = self._samples[-1]
        ahead_s = min(max(time_s - newest.time_s, 0), options.timeout_s)
        return self.motion.after(ahead_s).pose(newest.z)

    def _append(self, sample: _Sample, pose: Pose) -> Jump | None:
        samples, before = self._samples, self.motion
        jump = None
        velocity: tuple[float, ...] = before[3:] if before else ()
        if before and not self._follows(before, sample):
            elapsed_s = sample.time_s - samples[-1].time_s if samples else math.inf
            times = np.linspace(0, min(elapsed_s, COASTING_S), CANDIDATES)
            jump = Jump([before.after(each).pose() for each in times], pose)
            self._jump_velocity = _velocity(samples[-1], sample) if samples else None
            samples.clear()
        elif samples:
            start = max(bisect_left(samples, (sample.time_s - VELOCITY_WINDOW_S,)) - 1, 0)
            velocity, self._jump_velocity = _velocity(samples[start], sample), None
        samples.append(sample)
        self.motion = Motion(sample.x, sample.y, sample.yaw, *velocity)
        return jump

    def _follows(self, before: Motion, sample: _Sample) -> bool:
        """Whether the robot can have driven from the newest pose to this one."""
        if not self._samples:  # `before` is from before a restart
            return _reaches(before, sample, math.inf)
        elapsed_s = sample.time_s - self._samples[-1].time_s
        if _reaches(before, sample, elapsed_s):
            return True
        if self._jump_velocity:  # two jumps alike are a sudden start
            return _reaches(Motion(*before[:3], *self._jump_velocity), sample, elapsed_s)
        is_second = len(self._samples) == 1 and elapsed_s <= CHANGE_S and not any(before[3:])
        return is_second and math.dist(before[:2], sample[1:3]) <= TOP_SPEED * elapsed_s


def _reaches(motion: Motion, sample: _Sample, elapsed_s: float) -> bool:
    """Whether the sample lies near the path that the velocity gives. The robot may have braked."""
    change_s, path_s = min(elapsed_s, CHANGE_S), min(elapsed_s, COASTING_S)
    spacing_s = path_s / (CANDIDATES - 1)
    most_m = NOISE_M + SPEED_CHANGE * change_s + math.hypot(*motion[3:5]) * spacing_s / 2
    most_rad = NOISE_RAD + TURN_CHANGE * change_s + abs(motion.turn) * spacing_s / 2
    return any(
        math.dist(pose[:2], sample[1:3]) <= most_m
        and abs(math.remainder(pose.yaw - sample.yaw, math.tau)) <= most_rad
        for pose in (motion.after(path_s - step * spacing_s) for step in range(CANDIDATES))
    )


def _velocity(start: _Sample, end: _Sample) -> tuple[float, ...]:
    elapsed_s, turned = end.time_s - start.time_s, math.remainder(end.yaw - start.yaw, math.tau)
    linear = complex(end.x - start.x, end.y - start.y) / rect(elapsed_s, start.yaw + turned / 2)
    return linear.real, linear.imag, turned / elapsed_s
