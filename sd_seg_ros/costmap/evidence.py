"""Decides where the ground is not free, from the probability that it is.

That probability is the mean over the network's passes. A weak sign must also have been there in
the frame before, and any sign must be large enough to be an obstacle.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.costmap.shapes import shapes_of
from sd_seg_ros.segmentation import THING

OUTSIDE = 255  # the label of a sample that the camera does not see, or of an unknown object
LONGEST_GAP_S = 0.5  # between two frames that are compared
_MISALIGNMENT = np.ones((5, 11), np.uint8)  # between two frames, in rays and samples


class Samples(NamedTuple):
    """The maps at some pixels."""

    labels: np.ndarray
    costs: np.ndarray
    risk: np.ndarray  # the probability that the robot cannot drive there
    uncertainty: np.ndarray | None

    @property
    def labelled_ground(self) -> np.ndarray:
        return (self.costs != OBSTACLE) & (self.costs != UNKNOWN)

    def costs_of(self, free: np.ndarray, doubt_cost: int) -> np.ndarray:
        """UNKNOWN but where it is free. Ground that is free in spite of its label is in doubt."""
        costs = np.where(self.labelled_ground, self.costs, np.int8(doubt_cost))
        return np.where(free, costs, np.int8(UNKNOWN))


@dataclass(frozen=True)
class Maps:
    """One frame's, at the size that its intrinsics have."""

    labels: np.ndarray
    uncertainty: np.ndarray | None = None
    unknown: np.ndarray | None = None
    # As in REP 117, -inf is too near and +inf too far. NaN and 0 are holes.
    depth: np.ndarray | None = None  # float32 metres along the optical axis
    free: np.ndarray | None = None  # float32, or uint8 where 255 is 1

    def at(self, pixels: np.ndarray, table: np.ndarray, classes: tuple[str, ...]) -> Samples:
        """`table` gives each label's cost. What `unknown` marks is an obstacle in any case."""
        labels = sample(self.labels, pixels, OUTSIDE)
        costs, drivable = cv2.LUT(labels, table), (table != OBSTACLE) & (table != UNKNOWN)
        in_free = shapes_of(classes).in_free
        # `free` says nothing of ground that only the user's costs allow.
        if self.free is None or (drivable > in_free).any():
            risk = cv2.LUT(labels, (~drivable).astype(np.float32))
        else:
            forbidden = cv2.LUT(labels, (in_free > drivable).astype(np.float32))
            free = sample(self.free, pixels, 0).astype(np.float32)
            free /= 255 if self.free.dtype == np.uint8 else 1
            risk = np.maximum(1 - cv2.patchNaNs(free, 0), forbidden)
        if self.unknown is not None:
            things = ~(sample(self.unknown, pixels, 0) <= THING)  # NaN too
            np.putmask(labels, things & (costs != OBSTACLE), OUTSIDE)
            costs[things], risk[things] = OBSTACLE, 1
        risk *= pixels[..., 0] >= 0
        if self.uncertainty is None:
            return Samples(labels, costs, risk, None)
        return Samples(labels, costs, risk, cv2.patchNaNs(sample(self.uncertainty, pixels, 0), 1))


class LastFrame:
    """One camera's risks of a moment ago, which temper those that have only just appeared."""

    def __init__(self) -> None:
        self._last: tuple[Projection, np.ndarray, Pose, float] | None = None

    def tempered(
        self, projection: Projection, risk: np.ndarray, robot: Pose | None, time_s: float
    ) -> np.ndarray:
        """The mean of both frames where that is lower. So a sure obstacle counts at once."""
        last, self._last = self._last, None
        if robot is None:
            return risk
        nearby = cv2.dilate(np.where(projection.seen, risk, np.float32(1)), _MISALIGNMENT)
        self._last = projection, nearby, robot, time_s
        if not (last and last[0] is projection and 0 < time_s - last[3] <= LONGEST_GAP_S):
            return risk
        most = 1 - projection.options.min_free
        rays, samples = np.nonzero((risk > most) & (risk <= min(2 * most, 0.99)))
        points = last[2].inward(robot.outward(projection.points(rays, projection.ranges[samples])))
        ray, range_m = projection.polar(points)
        seen = (ray >= 0) & (ray < len(risk)) & (range_m < projection.ranges[-1])
        before = last[1][ray[seen], (range_m[seen] / projection.step_m).astype(int)]
        places, risk = (rays[seen], samples[seen]), risk.copy()
        risk[places] = np.minimum(risk[places], (risk[places] + before) / 2)
        return risk


def smaller_than(
    size_m: float, marked: np.ndarray, range_m: np.ndarray, solid_angle: np.ndarray
) -> np.ndarray:
    """The patches of `marked` that would cover less than a square of this side, standing upright.

    The other arrays give each sample's range and solid angle, and are broadcast to its shape.
    """
    count, patches = cv2.connectedComponents(marked.view(np.uint8))
    which, foot_m = patches[marked], np.full(count, 1e3, np.float32)
    ranges, angles = (
        np.broadcast_to(each, marked.shape)[marked] for each in (range_m, solid_angle)
    )
    order = np.argsort(-ranges)
    foot_m[which[order]] = ranges[order]  # the nearest is written last
    small = np.bincount(which, angles, count) * foot_m**2 < size_m**2
    small[0] = False
    return small.take(np.asarray(patches, np.int32))
