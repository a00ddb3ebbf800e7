"""Where the robot was when a frame was taken."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import deque

from sd_seg_ros.costmap.camera import Pose

KEPT_POSES = 1000
MOST_AHEAD_S = 0.1  # past the newest pose, by its speed
LONGEST_GAP_S = 1.0  # between two poses


class Track:
    def __init__(self) -> None:
        self._poses: deque[tuple[float, ...]] = deque(maxlen=KEPT_POSES)

    def add(self, time_s: float, x: float, y: float, z: float, yaw: float) -> None:
        if not math.isfinite(x + y + z + yaw):
            return
        if self._poses and time_s <= self._poses[-1][0]:
            if time_s > self._poses[-1][0] - LONGEST_GAP_S:
                return
            self._poses.clear()  # a bag has looped, or a simulation was reset
        self._poses.append((time_s, x, y, z, yaw))

    def at(self, time_s: float) -> Pose | None:
        """None if the poses do not reach that moment."""
        poses = self._poses
        if not poses or not poses[0][0] <= time_s <= poses[-1][0] + MOST_AHEAD_S:
            return None
        after = min(max(bisect_left(poses, (time_s,)), 1), len(poses) - 1)
        (start_s, *start), (end_s, *end) = poses[after - 1], poses[after]
        if end_s - start_s > LONGEST_GAP_S and start_s < time_s < end_s:
            return None
        share = (time_s - start_s) / (end_s - start_s) if after else 0.0
        end[3] = start[3] + math.remainder(end[3] - start[3], math.tau)
        x, y, z, yaw = (a + share * (b - a) for a, b in zip(start, end, strict=True))
        return Pose.on_ground(x, y, yaw, z)
