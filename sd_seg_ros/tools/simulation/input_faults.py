"""Seeded faults of the nodes' inputs: loss, delay, jitter, jumps, bad depth and restarts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sd_seg_ros.support.street import with_grain
from sd_seg_ros.tools.simulation.courses import Course

# Jitter is longer than a message's period, so it also reorders messages.
IN_TRANSIT = ("outage", "loss", "delay", "jitter")
OF_STAMPS = ("stamps jump", "zero stamps")
KINDS = {
    "camera": (*IN_TRANSIT, *OF_STAMPS, "freeze", "lossy freeze"),
    "depth": (*IN_TRANSIT, *OF_STAMPS, "freeze", "scale", "holes"),
    "odometry": (*IN_TRANSIT, *OF_STAMPS, "jump", "reset"),
    "maps": IN_TRANSIT,  # each of the perception node's, by itself
    "flags": IN_TRANSIT[:2],
    "costmap outputs": IN_TRANSIT[:2],
    "clock": ("jump",),
    "perception": ("restart",),
    "costmap": ("restart",),
    "planner": ("restart",),
}
SCALES = 0.001, 0.1, 0.25, 0.5, 2, 4, 10, 1000
RECOVERY_S = 3.5  # after a fault, in which a stop is not held against the robot


class InputFault(NamedTuple):
    target: str
    kind: str
    start_s: float
    seconds: float
    strength: float  # 0 to 1


def random_faults(course: Course) -> list[InputFault]:
    """Two to six, which may overlap. The camera sees the scene before the first."""
    random = np.random.default_rng([course.seed, 5])
    absent = {"depth": not course.has_depth, "odometry": not course.has_odometry}
    choices = [(t, kind) for t, kinds in KINDS.items() if not absent.get(t) for kind in kinds]
    last_s, uniform = 5 + 2.5 * len(course.route), random.uniform
    return [
        InputFault(target, kind, uniform(1.5, last_s), uniform(0.2, 3), uniform(0, 1))
        for target, kind in random.choice(choices, random.integers(2, 7)).tolist()
    ]


class Disturbances:
    """What a list of faults does at a given time."""

    def __init__(self, faults: Sequence[InputFault], seed: int) -> None:
        self._faults, self._random = faults, np.random.default_rng([seed, 4])
        self._last_live: dict[str, np.ndarray] = {}
        self._targets = {each.target for each in faults}

    def active(self, target: str, kind: str, time_s: float) -> InputFault | None:
        if target not in self._targets:
            return None
        faults = self.begun(target, kind, time_s)
        return next((each for each in faults if time_s < each.start_s + each.seconds), None)

    def begun(self, target: str, kind: str, time_s: float) -> list[InputFault]:
        return [each for each in self._faults if each[:2] == (target, kind) and each[2] <= time_s]

    def any_near(self, time_s: float) -> bool:
        return any(0 <= time_s - each.start_s < each.seconds + RECOVERY_S for each in self._faults)

    def delay_s(self, target: str, time_s: float) -> float | None:
        """Of a message that is sent now. None if it is lost."""
        if target not in self._targets:
            return 0.0
        outage, loss, delay, jitter = (self.active(target, kind, time_s) for kind in IN_TRANSIT)
        if outage or (loss and self._random.random() < 0.1 + 0.8 * loss.strength):
            return None
        jitter_s = self._random.uniform(0, 0.05 + 0.5 * jitter.strength) if jitter else 0
        return jitter_s + (2.5 * delay.strength**2 if delay else 0)

    def clock_s(self, time_s: float) -> float:
        jumps = self.begun("clock", "jump", time_s)
        return 1000 + time_s + sum(_time_jump_s(each) for each in jumps)

    def stamp_s(self, target: str, time_s: float) -> float:
        if self.active(target, "zero stamps", time_s):
            return 0.0
        jump = self.active(target, "stamps jump", time_s)
        return self.clock_s(time_s) + (_time_jump_s(jump) if jump else 0)

    def picture(self, sensor: str, image: np.ndarray, time_s: float) -> np.ndarray:
        """The last live one, if the sensor is frozen."""
        if self.active(sensor, "lossy freeze", time_s):  # an encoder adds new noise
            return with_grain(self._last_live.get(sensor, image), time_s)
        if not self.active(sensor, "freeze", time_s):
            self._last_live[sensor] = image
        return self._last_live.get(sensor, image)

    def spoilt(self, depth: np.ndarray, time_s: float) -> np.ndarray:
        if fault := self.active("depth", "scale", time_s):
            depth = depth * np.float32(SCALES[int(fault.strength * len(SCALES))])
        if fault := self.active("depth", "holes", time_s):
            lost = self._random.random(depth.shape) < 0.6 + 0.5 * fault.strength
            depth = np.where(lost, np.float32(np.nan), depth)
        return depth


def _time_jump_s(fault: InputFault) -> float:
    """From a millisecond to a minute, and mostly backwards."""
    return 0.001 * 60_000**fault.strength * (1 if fault.seconds > 2.3 else -1)
