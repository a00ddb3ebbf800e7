"""The robot's odometry in a bag: where it was at a frame, and where it drove next."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.odometry import EXTRAPOLATED_S, Odometry
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.bags import TF, TF_STATIC, Bag
from sd_seg_ros.media.encodings import stamp_ns_of
from sd_seg_ros.replay.drive.timeline import KEPT_S, Clock, Stream
from sd_seg_ros.replay.drive.transforms import TransformTree, inverse, moved, pose_of

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
AHEAD_S, PATH_STEP_S = 30.0, 0.095


class RobotPose(NamedTuple):
    time_s: float
    recorded_s: float
    stamp_ns: int
    pose: Pose  # in the odometry frame


def odometry_of(bag: Bag, clock: Clock, options: CostmapOptions, topic: str) -> Iterator[RobotPose]:
    """As in the node, the pose comes from TF, or until TF has one, from the topic."""
    tree, base, from_tf = TransformTree(clock), options.base_frame, None
    for message in bag.messages([TF, TF_STATIC, topic]):
        recorded_s, fields = bag.seconds(message.recorded_ns), message.fields
        if message.topic != topic:
            tree.add(message)
            if (newest := tree.newest(options.odom_frame, base)) and newest != from_tf:
                time_s, stamp_ns = from_tf = newest
                if pose := tree.pose(options.odom_frame, base, time_s):
                    yield RobotPose(time_s, recorded_s, stamp_ns, pose)
        elif not from_tf:
            offset = tree.pose(fields.child_frame_id.lstrip("/"), base) or IDENTITY
            pose = pose_of(fields.pose.pose.position, fields.pose.pose.orientation).then(offset)
            stamp_ns = stamp_ns_of(fields.header)
            yield RobotPose(clock.time_of(stamp_ns, recorded_s), recorded_s, stamp_ns, pose)


class _Sample(NamedTuple):
    time_s: float
    stretch: int  # a gap or a jump begins a new one, and poses of two cannot be compared
    pose: Pose


class Track:
    """It reads `AHEAD_S` ahead of the time that it is given."""

    def __init__(self, poses: Iterator[RobotPose], options: CostmapOptions) -> None:
        self._poses, self._options = Stream(poses, lambda each: each.recorded_s), options
        self._unreported: deque[RobotPose] = deque()
        self._samples: deque[_Sample] = deque()
        self._sparse: deque[tuple[float, ...]] = deque()  # time, stretch, x, y, z
        self._jumps, self._stretch = Odometry(), 0

    def advance(self, recorded_s: float) -> Iterator[RobotPose]:
        """Yields the poses that have been recorded by then."""
        for each in self._poses.until(recorded_s + AHEAD_S):
            self._unreported.append(each)
            self._add(each)
        for kept in (self._samples, self._sparse):
            while kept and kept[0][0] < recorded_s - KEPT_S:
                kept.popleft()
        while self._unreported and self._unreported[0].recorded_s <= recorded_s:
            yield self._unreported.popleft()

    def at(self, time_s: float) -> _Sample | None:
        samples = self._samples
        place = bisect_left(samples, (time_s,))
        near = [samples[n] for n in (place - 1, place) if 0 <= n < len(samples)]
        if len(near) == 2 and near[0].stretch == near[1].stretch:
            share = (time_s - near[0].time_s) / (near[1].time_s - near[0].time_s)
            return _Sample(time_s, near[0].stretch, _between(near[0].pose, near[1].pose, share))
        near = [each for each in near if abs(each.time_s - time_s) <= EXTRAPOLATED_S]
        return min(near, key=lambda each: abs(each.time_s - time_s), default=None)

    def path_from(self, start: _Sample) -> np.ndarray:
        """(N, 4): later positions in the robot's frame at the start, and the seconds to each."""
        rows = np.array(self._sparse).reshape(-1, 5)
        rows = rows[(rows[:, 0] > start.time_s) & (rows[:, 1] == start.stretch)]
        return np.column_stack([moved(inverse(start.pose), rows[:, 2:]), rows[:, 0] - start.time_s])

    def _add(self, robot: RobotPose) -> None:
        time_s, pose = robot.time_s, robot.pose
        elapsed_s = time_s - self._samples[-1].time_s if self._samples else np.inf
        if elapsed_s <= 0 or not np.isfinite(pose.rotation + pose.position).all():
            return
        jump = self._jumps.add(Now(time_s, time_s), 0.0, pose, self._options)
        self._stretch += bool(jump or elapsed_s > self._options.timeout_s)
        self._samples.append(_Sample(time_s, self._stretch, pose))
        if not self._sparse or time_s - self._sparse[-1][0] >= PATH_STEP_S:
            self._sparse.append((time_s, self._stretch, *pose.position))


def _between(start: Pose, end: Pose, share: float) -> Pose:
    turn = cv2.Rodrigues(share * cv2.Rodrigues(start.rotation.T @ end.rotation)[0])[0]
    return Pose(start.rotation @ turn, start.position + share * (end.position - start.position))
