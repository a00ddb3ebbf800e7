"""A camera that sees true labels and depth, by tracing rays to the ground and to boxes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support import street
from sd_seg_ros.tools.simulation.courses import STREET_KINDS, TRACED_SIZE, Course, Obstacle

# A true label is a picture's level of red. The last is an unknown object that is labelled road.
CLASSES, SHADE = ("sky", "road", "building", "car", "pedestrian"), 40
SKY, ROAD, BUILDING, CAR, PEDESTRIAN, ODD = range(6)
LABELS = {"wall": BUILDING, "car": CAR, "person": PEDESTRIAN, "lying": PEDESTRIAN}
DEPTH_RANGE_M = 0.3, 12.0
# In green and blue, since plain labels would pass for a covered lens.
_PATTERN = ((np.indices(TRACED_SIZE) // 8).sum(0)[..., None] % 2 * (0, 30, 30)).astype(np.uint8)


class TracingCamera:
    def __init__(self, course: Course) -> None:
        self._course, self._rays = course, course.intrinsics.rays().astype(np.float32)
        self._random = np.random.default_rng([course.seed, 6])
        sides = street.WALLS if course.kind in STREET_KINDS else ()
        self._walls = [Obstacle("wall", -5, -right_m, (100, 0.01, 6)) for right_m in sides]

    def __call__(
        self, obstacles: Sequence[Obstacle], robot: Pose, time_s: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A picture for `TrueLabels`, and depth in metres if the course has it."""
        camera = robot.then(self._course.camera)
        down = -np.tensordot(camera.rotation[2].astype(np.float32), self._rays, 1)
        depth = np.where(down > 1e-6, np.float32(camera.position[2]) / down.clip(1e-6), np.inf)
        labels = np.where(down > 1e-6, ROAD, SKY).astype(np.uint8)
        for obstacle in (*obstacles, *self._walls):
            into = obstacle.pose.rotation.T
            eye = (into @ (camera.position - obstacle.pose.position)).astype(np.float32)
            turn = (into @ camera.rotation).astype(np.float32)
            if obstacle.shape == "ledge":
                past = eye[0] + depth.clip(max=1e6) * np.tensordot(turn[0], self._rays, 1) > 0
                depth[past] *= 1 - obstacle.size[2] / eye[2]
            for corners in _boxes(obstacle):
                window = self._window((np.array([*product(*corners.T)]) - eye) @ turn)
                rays = np.tensordot(turn, self._rays[:, window[0], window[1]], 1) + np.float32(1e-9)
                first, second = (corners - eye)[:, :, None, None] / rays
                near, far = np.minimum(first, second).max(0), np.maximum(first, second).min(0)
                hit = (near < far) & (near > 0) & (near < depth[window])
                labels[window][hit], depth[window][hit] = LABELS.get(obstacle.shape, ODD), near[hit]
        rgb = cv2.add(cv2.cvtColor(labels * SHADE + SHADE // 2, cv2.COLOR_GRAY2RGB), _PATTERN)
        return street.with_grain(rgb, time_s), self._measured(depth)

    def _window(self, corners: np.ndarray) -> tuple[slice, slice]:
        """The part of the picture that holds a box, given its corners in the optical frame."""
        if corners[:, 2].min() < 0.01:
            return (np.s_[:], np.s_[:]) if corners[:, 2].max() > 0 else (np.s_[:0], np.s_[:0])
        pixels = corners / corners[:, 2:] @ np.reshape(self._course.intrinsics.matrix, (3, 3)).T
        (left, top, _), (right, bottom, _) = pixels.min(0).clip(0), (pixels.max(0) + 2).clip(0)
        return np.s_[int(top) : int(bottom), int(left) : int(right)]

    def _measured(self, depth: np.ndarray) -> np.ndarray | None:
        """With a stereo camera's range, noise and specks."""
        if not self._course.has_depth:
            return None
        noise = self._random.standard_normal(depth.shape, np.float32)
        seen = (depth > DEPTH_RANGE_M[0]) & (depth < DEPTH_RANGE_M[1]) & (abs(noise) > 0.05)
        depth = np.where(seen, depth, 0).astype(np.float32)
        return depth + np.float32(0.002) * depth**2 * noise


def _boxes(obstacle: Obstacle) -> Iterator[np.ndarray]:
    """Each as its two opposite corners (2, 3), in the obstacle's frame."""
    depth, width, height = obstacle.size
    # As shares of its size: from near to far, from right to left, and upwards.
    parts: dict[str, list[list[tuple[float, float]]]] = {
        "ledge": [],
        "car": [
            [(0, 1), (-0.5, 0.5), (0.15, 1)],
            *([(0.05, 0.2), side, (0, 0.3)] for side in ((-0.47, -0.32), (0.32, 0.47))),
            *([(0.72, 0.88), side, (0, 0.3)] for side in ((-0.47, -0.32), (0.32, 0.47))),
        ],
        "person": [
            [(0, 1), (-0.5, 0.5), (0.48, 1)],
            *([(0, 1), side, (0, 0.5)] for side in ((-0.35, -0.05), (0.05, 0.35))),
        ],
        "cone": [[(0, 1), (-0.5, 0.5), (0, 0.05)], [(0.3, 0.7), (-0.2, 0.2), (0, 1)]],
    }
    for part in parts.get(obstacle.shape, [[(0, 1), (-0.5, 0.5), (0, 1)]]):
        yield (np.transpose(part) * (depth, width, height)).astype(np.float32)


class TrueLabels:
    """In a `Segmenter`'s place, it reads the labels that `TracingCamera` drew."""

    classes, passes, calibration = CLASSES, 10, None
    has_unknown, has_free = True, False

    def __init__(self) -> None:
        self._zeros, self._ones = np.zeros(TRACED_SIZE, "f4"), np.ones(TRACED_SIZE, "f4")
        drawn = np.arange(256) // SHADE
        self._labels = np.where(drawn == ODD, ROAD, drawn).astype(np.uint8)
        self._unknown = (drawn == ODD).astype(np.float32)

    def unscaled(self, rgb: np.ndarray) -> Segmentation:
        grey = cv2.extractChannel(rgb, 0)
        return Segmentation(
            labels=cv2.LUT(grey, self._labels),
            confidence=self._ones,
            entropy=self._zeros,
            epistemic=self._zeros,
            novelty=0.0,
            features=np.zeros(0, np.float32),
            unknown=cv2.LUT(grey, self._unknown),
        )
