"""Whether a depth image can be believed."""

from __future__ import annotations

import math

import numpy as np

from sd_seg_ros.costmap.depth import DepthProjection, DepthSamples
from sd_seg_ros.costmap.faults import Cause, Fault

EVERY_RAY = 4  # is checked
LEAST_GROUND = 0.02  # of the picture. With less, there is nothing to check depth against
BAND = 0.2  # of the ground's pixels; the two nearest bands are checked
LEAST_MEASURED = 0.2  # of those
LEAST_EXPLAINED = 0.3  # of their rays
IMPOSSIBLE_SCALE = 10.0


def agrees_with_pose(
    projection: DepthProjection, samples: DepthSamples, explained: np.ndarray
) -> bool:
    """Whether the nearest ground is measured, and lies where the camera's pose says.

    If it does not, that is a fault, unless a remembered ledge or step explains it on these rays.
    """
    some = np.s_[::EVERY_RAY]
    ground, range_m = (
        (samples.maps.labelled_ground & projection.can_measure)[some],
        samples.range_m[some],
    )
    counts = ground.sum(0).cumsum()
    if counts[-1] < LEAST_GROUND * ground.size:
        return True
    band = counts // math.ceil(BAND * counts[-1])
    nearest, measured = ground & (band < 2), np.isfinite(range_m) & (range_m > 0)
    is_explained = explained[some][nearest.any(1)].mean() >= LEAST_EXPLAINED
    if (share := (measured | (range_m == -np.inf))[nearest].mean()) < LEAST_MEASURED:
        if is_explained:
            return False
        raise Fault(Cause.BAD_DEPTH, f"{1 - share:.0%} of the nearest ground has no depth")

    bands = [ground & measured & (band == index) for index in (0, 1)]
    if not all(each.any() for each in bands):
        return True
    heights_m = projection.heights_m(np.where(measured, range_m, 0))
    points = [(np.median(range_m[each]), np.median(heights_m[each])) for each in bands]
    if (scale := _wrong_scale(projection, *points)) is None:
        return True
    if is_explained and 1 / IMPOSSIBLE_SCALE < scale < IMPOSSIBLE_SCALE:
        return False
    raise Fault(
        Cause.BAD_DEPTH,
        f"depth puts the ground {scale:.3g} times as far as the camera's height does. Check that "
        "height, and the unit: 16UC1 is read as millimetres and 32FC1 as metres, times depth_scale",
    )


def _wrong_scale(
    projection: DepthProjection, near: tuple[float, float], far: tuple[float, float]
) -> float | None:
    """From two points of the ground, as range and height. None if the robot can be standing on it.

    A wrong scale gives level ground at another height. A ramp or a wrong pitch gives a slope that
    meets the robot's own level.
    """
    run_m, rise_m = far[0] - near[0], far[1] - near[1]
    if abs(rise_m) >= projection.slope * run_m:
        return None  # too steep to be ground, so the scan makes it an obstacle
    options, camera_m = projection.flat.options, projection.flat.height_m
    under_camera_m = near[1] - rise_m / run_m * near[0]
    scale = 1 - near[1] / camera_m
    ramp_m = near[0] / (scale if scale > 1 else 2)  # what the scan allows for below the picture
    allowed_m = options.max_step_m + projection.slope * ramp_m
    heights_m = sorted([under_camera_m, near[1]])
    return scale if heights_m[0] > allowed_m or heights_m[1] < -allowed_m else None
