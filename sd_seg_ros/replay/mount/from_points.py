"""The ground in each depth image or cloud."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from sd_seg_ros.costmap.camera import MOST_ROLL_DEG
from sd_seg_ros.replay.drive.ground_plane import Plane, fit_plane
from sd_seg_ros.replay.drive.moments import Moment
from sd_seg_ros.support.errors import InputError

PITCHES_DEG, HEIGHTS_M = (-20, 65), (0.05, 5.0)  # so that a wall ahead is not taken for the ground
AHEAD, BESIDE = 10.0, 1.5  # heights of the camera, within which the ground is fitted
SLICE, LEAST_GROUND = 0.08, 0.15  # shares of the camera's height, and of those points
FEW_FRAMES = 5


def planes_in_points(moments: Iterable[Moment], count: int) -> Iterator[Plane | None]:
    """One for each measurement. If there are few, also for its halves, to give a spread."""
    refusal: InputError | None = InputError("it has no message near a frame, with TF to the camera")
    for moment in moments:
        try:
            points = moment.measurement.points if moment.measurement else None
        except InputError as error:
            points, refusal = None, refusal and error
        if points is None:
            continue
        refusal = None
        yield ground_in(points := points[points[:, 2] > 0])
        if count < FEW_FRAMES:
            yield from (ground_in(points[side * points[:, 0] > 0]) for side in (1, -1))
    if refusal:
        raise refusal


def ground_in(points: np.ndarray) -> Plane | None:
    """It is fitted again to the ground near the robot, which is what the robot stands on."""
    if (rough := fit_plane(points, _is_below)) is None:
        return None
    near = np.linalg.norm(points, axis=1) < AHEAD * rough.height_m
    points = points[near & (abs(points[:, 0]) < BESIDE * rough.height_m)]
    if (plane := fit_plane(points, _is_below)) is None:
        return None
    # Any plane cuts a slice out of a room's walls, but then the next slice holds as many points.
    slices = np.round(plane.heights(points) / (SLICE * plane.height_m))
    on_it, over_it = (slices == 0).mean(), (slices == 1).mean()
    return plane if on_it >= max(LEAST_GROUND, 3 * over_it) else None


def _is_below(ups: np.ndarray, heights_m: np.ndarray) -> np.ndarray:
    pitch_deg, roll_deg = Plane(ups.T, 0).angles_deg
    upright = (abs(roll_deg) < MOST_ROLL_DEG) & (pitch_deg.clip(*PITCHES_DEG) == pitch_deg)
    return upright & (heights_m.clip(*HEIGHTS_M) == heights_m)
