"""What one frame shows along a projection's rays, if the ground is flat."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import OBSTACLE
from sd_seg_ros.costmap.evidence import Samples, smaller_than
from sd_seg_ros.costmap.projection import ARCH_STRETCH, Projection
from sd_seg_ros.costmap.shapes import Shapes

_GAP = np.ones((1, 7), np.uint8)
ARCH_WIDTH_M = 1.5  # how far aside its legs may stand
ARCH_DEPTH_M = 0.15
OUTLINE = 0.12  # of an obstacle's range: its outline, where labels are mixed
ROOM_M = 1.0  # that is assumed between the camera and a fixed obstacle at the side of its view
MOST_OVERHANG = 0.6  # of its range


@dataclass(frozen=True)
class RayScan:
    slack_m: np.ndarray  # for each sample: how much nearer an obstacle there may be
    # For each ray and sample:
    costs: np.ndarray  # of the class, where it is free ground; else UNKNOWN
    uncertainty: np.ndarray | None
    contacts: np.ndarray  # where an obstacle begins
    blocked: np.ndarray  # in view and not free: an obstacle, the ground that it hides, or a doubt
    # For each ray, of the first obstacle or doubt on it:
    nearest_m: np.ndarray  # inf if there is none
    solid: np.ndarray  # an obstacle, and not just sky or doubtful ground
    labels: np.ndarray
    overhang_m: np.ndarray  # how far it may reach out beyond where it is seen
    drop: np.ndarray  # a ledge
    shadow_m: np.ndarray  # where the ground behind it comes into view
    lift_m: np.ndarray  # how far over the ground it begins
    arched: np.ndarray  # it was placed by where it touches the ground on both sides
    at_edge: np.ndarray  # it reaches out of the picture's lower edge
    unplaced: np.ndarray  # and so may stand anywhere nearer
    beside: np.ndarray  # but not in the corridor
    too_near: np.ndarray  # for the depth sensor, by its own word
    # Points (N, 2) of what looks out of range, and how much nearer each may be
    beyond: tuple[np.ndarray, np.ndarray] = np.zeros((0, 2)), np.zeros(0)

    def fronts(self, projection: Projection, rays: np.ndarray) -> np.ndarray:
        """The points (N, 2) to which these rays' obstacles may reach out.

        That is along the camera's axis, so a car beside the way does not grow into it.
        """
        axis = np.cos(projection.heading), np.sin(projection.heading)
        return projection.points(rays, self.nearest_m[rays]) - np.outer(self.overhang_m[rays], axis)


def flat_scan(
    projection: Projection, samples: Samples, beyond: Samples, shapes: Shapes, pitch_deg: float
) -> RayScan:
    """The camera may look `pitch_deg` further down than its pose says."""
    options = projection.options
    marked = samples.risk > 1 - options.min_free
    marked &= ~smaller_than(
        options.min_obstacle_m, marked, projection.ranges, projection.solid_angles
    )
    upright, labels = _obstacles(projection, samples, marked, shapes)
    far_m, far_labels = _out_of_range(projection, beyond)
    arched = _fill_arches(upright, labels, projection, (far_m, far_labels), shapes)
    contacts = upright.copy()
    contacts[:, 1:] &= ~upright[:, :-1]
    blocked = (marked | upright) & projection.seen

    rays, ranges, first = projection.rays, projection.ranges, blocked.argmax(1)
    met = blocked[rays, first]
    ends = blocked[:, :-1] > blocked[:, 1:]
    last = ends.argmax(1)
    at_edge = met & (first == projection.first)
    solid, near_m = upright[rays, first], ranges[first]
    # How near an obstacle may stand whose foot is below the picture.
    lies_flat = np.where(solid, shapes.low[labels], samples.labelled_ground[rays, first])
    least_m = np.select([lies_flat, shapes.fixed[labels]], [near_m, near_m.clip(max=ROOM_M)], 0)
    aside_m = abs(projection.points(rays, least_m)[:, 1])
    beside = (least_m > 0) & (aside_m > options.robot_width_m / 2)
    pitch_deg += projection.label_error_deg
    far = np.flatnonzero(far_m < np.inf)
    nearer_m = projection.slack_m(far_m[far], pitch_deg)
    nearer_m += _overhang_m(projection, shapes, far_labels[far], far_m[far])
    return RayScan(
        projection.slack_m(ranges, pitch_deg),
        samples.costs_of(projection.seen & ~blocked, options.doubt_cost),
        samples.uncertainty,
        contacts,
        blocked,
        nearest_m=np.where(met, near_m, np.inf),
        solid=solid,
        labels=labels,
        overhang_m=_overhang_m(projection, shapes, labels, near_m) * solid,
        drop=np.zeros_like(met),
        shadow_m=np.where(ends[rays, last], ranges[last], ranges[-1]),
        lift_m=np.zeros(len(rays)),
        arched=arched,
        at_edge=at_edge,
        unplaced=at_edge & ~(lies_flat & beside),
        beside=beside,
        too_near=np.zeros_like(met),
        beyond=(projection.points(far, far_m[far]), nearer_m),
    )


def _overhang_m(
    projection: Projection, shapes: Shapes, labels: np.ndarray, range_m: np.ndarray
) -> np.ndarray:
    hidden = np.minimum(shapes.gap_m[labels] / projection.height_m, MOST_OVERHANG)
    return np.minimum(hidden * range_m, shapes.overhang_m[labels])


def _out_of_range(projection: Projection, beyond: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's range, or inf, and label of what hides most of the ground behind it there."""
    obstacle, seen = beyond.costs == OBSTACLE, projection.beyond[..., 0] >= 0
    lead = (2 * obstacle - seen)[:, ::-1].cumsum(1)[:, ::-1]  # over other samples, from there on
    tall = obstacle & (lead > 0)
    foot = tall.argmax(1)
    range_m = np.where(tall.any(1), projection.beyond_m[np.maximum(foot - 1, 0)], np.inf)
    return range_m, beyond.labels[projection.rays, foot]


def _obstacles(
    projection: Projection, samples: Samples, marked: np.ndarray, shapes: Shapes
) -> tuple[np.ndarray, np.ndarray]:
    """The marked samples that show an obstacle, and the label of each ray's first."""
    rays, ranges = projection.rays, projection.ranges
    # A ray that grazes an upright edge flickers between the obstacle and the ground behind it.
    upright = (marked & (samples.costs == OBSTACLE)).view(np.uint8)
    upright = cv2.morphologyEx(upright, cv2.MORPH_CLOSE, _GAP, borderValue=0).view(bool)
    first = upright.argmax(1)
    outline = (ranges >= (1 - OUTLINE) * ranges[first, None]) & (ranges < ranges[first, None])
    upright |= marked & outline

    inside = (first * (1 + OUTLINE)).astype(int).clip(max=len(ranges) - 1)
    lowest, above = samples.labels[rays, first], samples.labels[rays, inside]
    juts_out = upright[rays, inside] & (shapes.overhang_m[above] > shapes.overhang_m[lowest])
    return upright, np.where(juts_out, above, lowest)


def _fill_arches(
    upright: np.ndarray,
    labels: np.ndarray,
    projection: Projection,
    beyond: tuple[np.ndarray, np.ndarray],
    shapes: Shapes,
) -> np.ndarray:
    """Between a car's wheels, a ray runs on beneath it, and would put it too far away.

    So in the corridor, an obstacle begins where it touches the ground on both sides of the ray.
    That changes `upright`, and `labels` where the ray had met nothing within range.
    Returns the rays on which it is much nearer. Two walls that meet in a corner are no arch.
    """
    rays, first, (far_m, far_labels) = projection.rays, upright.argmax(1), beyond
    in_range = upright[rays, first]
    first = np.where(in_range, first, far_m.clip(max=1e3) / projection.step_m).astype(int)
    kinds = np.where(in_range, labels, far_labels)
    standing = (in_range | (far_m < np.inf)) & shapes.may_arch[kinds]
    met = np.flatnonzero(standing & (first > projection.first))
    near_m = ((first[met] + 0.5) * projection.step_m).astype(np.float32)
    ahead = abs(projection.points(met, near_m)[:, 1]) <= projection.options.robot_width_m / 2
    if not ahead.any():
        return np.zeros(len(first), bool)
    label, own_m = kinds[met], near_m[ahead, None]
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
    begins = upright.argmax(1)
    np.copyto(labels, kinds, where=(closed := upright[rays, begins]))
    return closed & ((first - begins) * projection.step_m > ARCH_DEPTH_M)
