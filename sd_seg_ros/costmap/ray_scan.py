"""What one frame shows along a projection's rays, if the ground is flat."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.costmap.projection import Projection, sample
from sd_seg_ros.segmentation import THING
from sd_seg_ros.support.errors import InputError

OUTSIDE = 255  # the label of a sample that the camera does not see
_GAP = np.ones((1, 7), np.uint8)
ARCH_WIDTH_M, ARCH_STRETCH = 1.5, 1.5  # how far aside its legs, and how much too far its middle
ARCH_DEPTH_M = 0.15
SPOT_WIDTHS_M = 0.1, 2.5
SPOT_FILL = 0.3  # of its bounding box. A kerb's line of uncertainty fills less
LEAST_ABOVE_HORIZON, GROUND_ABOVE_HORIZON = 18, 0.8  # samples; a share of them


@dataclass(frozen=True)
class Maps:
    """One frame's, at the size that its intrinsics have."""

    labels: np.ndarray
    uncertainty: np.ndarray | None = None
    unknown: np.ndarray | None = None
    # As in REP 117, -inf is too near and +inf too far. NaN and 0 are holes.
    depth: np.ndarray | None = None  # float32 metres along the optical axis

    def at(self, pixels: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Costs and uncertainty. What `unknown` marks is an obstacle, whatever its label."""
        costs = cv2.LUT(sample(self.labels, pixels, OUTSIDE), table)
        if self.unknown is not None:
            np.putmask(costs, ~(sample(self.unknown, pixels, 0) <= THING), OBSTACLE)  # NaN too
        if self.uncertainty is None:
            return costs, None
        return costs, cv2.patchNaNs(sample(self.uncertainty, pixels, 0), 1)


@dataclass(frozen=True)
class RayScan:
    # For each ray and sample:
    costs: np.ndarray  # of the class, where it is free ground; else UNKNOWN
    uncertainty: np.ndarray | None
    contacts: np.ndarray  # where an obstacle begins
    blocked: np.ndarray  # in view and not free: an obstacle, the ground that it hides, or a doubt
    # For each ray, of the first obstacle or doubt on it:
    nearest_m: np.ndarray  # inf if there is none
    solid: np.ndarray  # an obstacle, and not just sky on the ground or a spot of uncertainty
    drop: np.ndarray  # a ledge
    shadow_m: np.ndarray  # where the ground behind it comes into view
    lift_m: np.ndarray  # how far over the ground it begins
    arched: np.ndarray  # it was placed by where it touches the ground on both sides
    at_edge: np.ndarray  # it reaches out of the picture's lower edge
    unplaced: np.ndarray  # and so may stand anywhere nearer
    too_near: np.ndarray  # for the depth sensor, by its own word


def flat_scan(projection: Projection, maps: Maps, table: np.ndarray) -> RayScan:
    """`table` gives each label's cost."""
    costs, uncertainty = maps.at(projection.pixels, table)
    upright = costs == OBSTACLE
    # A ray that grazes an upright edge flickers between the obstacle and the ground behind it.
    closed = cv2.morphologyEx(upright.view(np.uint8), cv2.MORPH_CLOSE, _GAP, borderValue=0)
    upright |= closed.view(bool)
    arched = _fill_arches(upright, projection, maps.labels)
    contacts = upright.copy()
    contacts[:, 1:] &= ~upright[:, :-1]
    np.putmask(costs, upright, UNKNOWN)
    blocked = (costs == UNKNOWN) & projection.seen
    block_spots(blocked, uncertainty, projection)

    rays, ranges, first = projection.rays, projection.ranges, blocked.argmax(1)
    met = blocked[rays, first]
    ends = blocked[:, :-1] > blocked[:, 1:]
    last = ends.argmax(1)
    at_edge = met & (first == projection.first)
    return RayScan(
        costs,
        uncertainty,
        contacts,
        blocked,
        nearest_m=np.where(met, ranges[first], np.inf),
        solid=upright[rays, first],
        drop=np.zeros_like(met),
        shadow_m=np.where(ends[rays, last], ranges[last], ranges[-1]),
        lift_m=np.zeros(len(rays)),
        arched=arched,
        at_edge=at_edge,
        unplaced=at_edge,
        too_near=np.zeros_like(met),
    )


def _fill_arches(upright: np.ndarray, projection: Projection, labels: np.ndarray) -> np.ndarray:
    """Between a car's wheels, a ray runs on beneath it, and would put it too far away.

    So in the corridor, an obstacle begins where it touches the ground on both sides of the ray.
    Returns the rays on which that is much nearer.
    """
    first = upright.argmax(1)
    met = np.flatnonzero(upright[projection.rays, first] & (first > projection.first))
    near_m = projection.ranges[first[met]]
    ahead = abs(projection.points(met, near_m)[:, 1]) <= projection.options.robot_width_m / 2
    if not ahead.any():
        return np.zeros(len(first), bool)
    columns, rows = projection.pixels[met, first[met]].T
    label, own_m = labels[rows, columns], near_m[ahead, None]
    aside_m = (met - met[ahead, None]) * np.float32(projection.turn) * near_m
    legs = (
        (label == label[ahead, None])
        & (abs(aside_m) < ARCH_WIDTH_M)
        & (near_m * ARCH_STRETCH > own_m)
    )
    left, right = (
        np.where(legs & side, first[met], upright.shape[1]).min(1)
        for side in (aside_m > 0, aside_m < 0)
    )
    for ray, start in zip(met[ahead], np.maximum(left, right), strict=True):
        upright[ray, max(start, projection.first[ray] + 1) : first[ray]] = True
    return (first - upright.argmax(1)) * projection.step_m > ARCH_DEPTH_M


def block_spots(
    blocked: np.ndarray, uncertainty: np.ndarray | None, projection: Projection
) -> None:
    """Adds compact spots of high uncertainty. A haze of it is the flag's business."""
    if uncertainty is None:
        return
    high = ((uncertainty > projection.options.spot_uncertainty) > blocked).view(np.uint8)
    for outline in cv2.findContours(high, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        start, ray, length, rays = cv2.boundingRect(outline)
        width_m = rays * projection.turn * projection.ranges[start]
        if SPOT_WIDTHS_M[0] <= width_m <= SPOT_WIDTHS_M[1] and rays < 0.8 * len(projection.rays):
            box = np.s_[ray : ray + rays, start : start + length]
            # The hull, since an obstacle's outline is often more uncertain than its middle.
            if cv2.contourArea(cv2.convexHull(outline)) >= SPOT_FILL * length * rays:
                blocked[box] |= high[box].view(bool)


def check_horizon(projection: Projection, labels: np.ndarray, table: np.ndarray) -> None:
    columns, rows = projection.above_horizon.T
    costs = table[labels[rows, columns]]
    ground = np.count_nonzero((costs != UNKNOWN) & (costs != OBSTACLE))
    if len(costs) >= LEAST_ABOVE_HORIZON and ground >= GROUND_ABOVE_HORIZON * len(costs):
        raise InputError(
            "the picture shows ground far above the horizon of the camera's pose: check the "
            "camera's pitch, and that the picture is upright"
        )
