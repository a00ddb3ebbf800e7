"""The ground in pairs of pictures, between which odometry says how far the robot drove.

Tracked corners give the camera's turn and its direction of travel, which lies in the ground's
plane. That leaves the plane's distance, and its angle about that direction. They are searched for
the pair of values at which the ground in one picture best matches the other.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.replay.drive.ground_plane import Plane
from sd_seg_ros.replay.drive.moments import Moment
from sd_seg_ros.replay.drive.transforms import inverse
from sd_seg_ros.replay.mount.from_points import AHEAD, BESIDE, HEIGHTS_M
from sd_seg_ros.segmentation import resize_frame
from sd_seg_ros.support.errors import InputError

MOST_FOCAL, MOST_WIDTH = 400.0, 640  # pixels, of the ideal lens that pictures are redrawn for
LEAST_STEP_M, MOST_TURN_RAD, MOST_CURVATURE = 0.02, 0.06, 0.2
LEAST_FLOW, LEAST_TRACKS = 0.04, 25  # as a share of the focal length; corners
TURN_ERROR_RAD = 0.025  # between the pictures' turn and odometry's
GROUND_PIXELS, MOST_TILT_RAD = 2500, 0.5
CLEAR_MATCH = 0.85  # of a typical wrong plane's mismatch


class _View(NamedTuple):
    grey: np.ndarray  # without distortion
    matrix: np.ndarray
    robot: Pose
    stretch: int


def planes_in_motion(moments: Iterable[Moment]) -> Iterator[Plane | None]:
    """One for each pair of pictures that was taken while driving nearly straight."""
    first = None
    for moment in moments:
        try:
            if not (moment.robot and (intrinsics := moment.intrinsics)):
                continue
        except InputError:
            continue
        if first is None or first.stretch != moment.stretch:
            first = _view(moment, intrinsics)
        step = inverse(first.robot).then(moment.robot)
        if (step_m := float(np.linalg.norm(step.position))) < LEAST_STEP_M:
            continue
        second, turn_rad = _view(moment, intrinsics), _angle(step.rotation)
        is_straight = abs(step.yaw) < min(MOST_TURN_RAD, MOST_CURVATURE * step_m)
        if is_straight and np.array_equal(first.matrix, second.matrix):
            before, after = _tracks(first.grey, second.grey)
            flow = np.linalg.norm(after - before, axis=1)
            if (
                len(flow) >= LEAST_TRACKS
                and np.quantile(flow, 0.9) < LEAST_FLOW * first.matrix[0, 0]
            ):
                continue
            motion = _motion(before, after, first.matrix, step_m, turn_rad)
            yield _best_plane(first, second, motion) if motion else None
        first = second


def _view(moment: Moment, intrinsics: Intrinsics) -> _View:
    assert moment.robot
    matrix, pixels, size = _undistortion(intrinsics)
    grey = cv2.cvtColor(resize_frame(moment.frame.rgb, size), cv2.COLOR_RGB2GRAY)
    ideal = cv2.remap(grey, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return _View(ideal, matrix, moment.robot, moment.stretch)


@lru_cache(2)
def _undistortion(intrinsics: Intrinsics) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """An ideal lens, each of its pixels in the shrunk picture, and that picture's size."""
    (height, width), (fx, _, cx, _, fy, cy) = intrinsics.size, intrinsics.matrix[:6]
    scale = min(1.0, MOST_FOCAL / fx, MOST_WIDTH / width)
    size = round(scale * height), round(scale * width)
    matrix = np.array([[scale * fx, 0, scale * cx], [0, scale * fy, scale * cy], [0, 0, 1]])
    rays = Intrinsics(size, tuple(matrix.flat)).rays()
    pixels = (np.dstack(intrinsics.project(rays)) + 0.5) * np.divide(size, (height, width))[::-1]
    return matrix, np.nan_to_num(pixels - 0.5, nan=0).astype(np.float32), size


def _tracks(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners (N, 2) in both pictures, which lead back to where they came from."""
    if (corners := cv2.goodFeaturesToTrack(first, 500, 0.003, 5)) is None:
        return np.zeros((0, 2)), np.zeros((0, 2))
    follow: Any = partial(cv2.calcOpticalFlowPyrLK, winSize=(13, 13), maxLevel=4)
    there, found, _ = follow(first, second, corners, None)
    back, returned, _ = follow(second, first, there, None)
    kept = (found & returned).ravel().astype(bool) & (abs(back - corners).max((1, 2)) < 0.5)
    return corners.reshape(-1, 2)[kept], there.reshape(-1, 2)[kept]


def _motion(
    before: np.ndarray, after: np.ndarray, matrix: np.ndarray, step_m: float, turn_rad: float
) -> Pose | None:
    """The first camera in the second's frame, unless the pictures contradict odometry."""
    if len(before) < LEAST_TRACKS:
        return None
    essential, inliers = cv2.findEssentialMat(before, after, matrix, cv2.USAC_ACCURATE, 0.999, 0.5)
    if essential is None or inliers.sum() < LEAST_TRACKS:
        return None
    _, rotation, direction, _ = cv2.recoverPose(essential[:3], before, after, matrix, mask=inliers)
    agrees = abs(_angle(rotation) - turn_rad) < TURN_ERROR_RAD
    return Pose(rotation, step_m * direction.ravel()) if agrees else None


def _best_plane(first: _View, second: _View, motion: Pose) -> Plane | None:
    """In the view that is further forward, all of whose ground the other sees too."""
    near, far, to_far = (
        (first, second, motion) if motion.position[2] > 0 else (second, first, inverse(motion))
    )
    travel = to_far.rotation.T @ to_far.position / np.linalg.norm(to_far.position)
    level = np.array([0, -1, 0]) + travel[1] * travel
    level /= np.linalg.norm(level)
    aside = np.cross(travel, level)
    if (rays := _ground_rays(near, level)) is None:
        return None
    wanted = _sampled(_texture(near.grey), near.matrix @ rays[None])
    texture = _texture(far.grey)

    def mismatch(tilts: np.ndarray, heights_m: np.ndarray) -> np.ndarray:
        ups = np.outer(np.cos(tilts), level) + np.outer(np.sin(tilts), aside)
        inverse_depths = -(ups @ rays)[:, None] / heights_m[:, None]  # (tilts, heights, pixels)
        shift = (far.matrix @ to_far.position)[:, None] * inverse_depths.reshape(
            -1, 1, rays.shape[1]
        ).astype("f4")
        seen = _sampled(texture, (far.matrix @ to_far.rotation @ rays).astype("f4") + shift)
        return abs(seen - wanted).clip(max=1).mean(1).reshape(len(tilts), -1)

    tilts, heights_m = np.linspace(-MOST_TILT_RAD, MOST_TILT_RAD, 13), np.geomspace(*HEIGHTS_M, 60)
    costs = mismatch(tilts, heights_m)
    typical = np.median(costs)
    for _ in range(2):
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        tilts = tilts[row] + np.linspace(-1, 1, 9) * (tilts[1] - tilts[0])
        heights_m = heights_m[column] * (heights_m[1] / heights_m[0]) ** np.linspace(-1, 1, 9)
        costs = mismatch(tilts, heights_m)
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    if costs.min() > CLEAR_MATCH * typical or not HEIGHTS_M[0] < heights_m[column] < HEIGHTS_M[1]:
        return None
    return Plane(math.cos(tilts[row]) * level + math.sin(tilts[row]) * aside, heights_m[column])


def _ground_rays(view: _View, up: np.ndarray) -> np.ndarray | None:
    """(3, N): through pixels that show the ground ahead, whatever the camera's height."""
    rays = Intrinsics(view.grey.shape[:2], tuple(view.matrix.flat)).rays().reshape(3, -1)
    down = -up @ rays
    ground = np.flatnonzero(
        (AHEAD * down > np.linalg.norm(rays, axis=0)) & (abs(rays[0]) < BESIDE * down)
    )
    if len(ground) < GROUND_PIXELS / 2:
        return None
    return rays[:, np.random.default_rng(0).choice(ground, GROUND_PIXELS)]


def _texture(grey: np.ndarray) -> np.ndarray:
    """Detail at one contrast everywhere, so that neither shadows nor exposure count."""
    detail = cv2.GaussianBlur(grey.astype("f4"), (0, 0), 1) - cv2.GaussianBlur(
        grey.astype("f4"), (0, 0), 4
    )
    return detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 6) + 1)


def _sampled(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """At homogeneous pixels (M, 3, N)."""
    columns, rows = (pixels[:, :2] / pixels[:, 2:].clip(1e-6)).astype("f4").transpose(1, 0, 2)
    return cv2.remap(picture, columns, rows, cv2.INTER_LINEAR)


def _angle(rotation: np.ndarray) -> float:
    return float(np.linalg.norm(cv2.Rodrigues(rotation)[0]))
