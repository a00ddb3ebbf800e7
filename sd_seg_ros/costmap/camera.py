"""Where a point of the world falls in the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sd_seg_ros.support.errors import InputError

PINHOLE, FISHEYE = ("", "plumb_bob", "rational_polynomial"), ("equidistant", "fisheye")
WIDEST_RAY = math.radians(85)  # off the axis
PINHOLE_TERMS = 14  # OpenCV's: 8 radial and tangential, 4 for a thin prism, 2 for a tilted sensor
MOST_ROLL_DEG, MOST_UPWARDS_DEG = 40, 45


@dataclass(frozen=True)
class Intrinsics:
    """As in a `CameraInfo`. `matrix` is K, row by row."""

    size: tuple[int, int]  # height, width
    matrix: tuple[float, ...]
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        numbers = np.isfinite([*self.matrix, *self.distortion]).all()
        if not (numbers and self.matrix[0] > 0 and self.matrix[4] > 0):
            raise InputError("camera_info has no focal length: calibrate the camera")
        most = 4 if self.model in FISHEYE else PINHOLE_TERMS
        if any(self.distortion[most if self.model in PINHOLE + FISHEYE else 0 :]):
            raise InputError(
                f"cannot undo the distortion {self.model!r} with {len(self.distortion)} terms: "
                "use plumb_bob, rational_polynomial or equidistant, or a rectified image"
            )

    @classmethod
    def ideal(cls, size: tuple[int, int], fov_deg: float) -> Intrinsics:
        """With this horizontal field of view, and no distortion."""
        height, width = size
        focal = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(size, (focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1))

    def project(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows, for rays (3, ...) in the optical frame. NaN outside the picture."""
        depth = np.where(rays[2] > 0, rays[2], np.nan)
        x, y = rays[0] / depth, rays[1] / depth
        radius = np.hypot(x, y).clip(1e-9)
        radius[radius > self._widest_radius] = np.nan
        gain = self._bent(radius) / radius
        terms, square = [0.0] * PINHOLE_TERMS if self.model in FISHEYE else self._terms(), radius**2
        (p1, p2), (s1, s2, s3, s4), tilt = terms[2:4], terms[8:12], terms[12:]
        x, y = (
            x * gain + 2 * p1 * x * y + p2 * (square + 2 * x * x) + square * (s1 + s2 * square),
            y * gain + 2 * p2 * x * y + p1 * (square + 2 * y * y) + square * (s3 + s4 * square),
        )
        if any(tilt):
            x, y = _on_tilted_sensor(x, y, *tilt)
        fx, skew, cx, _, fy, cy = self.matrix[:6]
        u, v = fx * x + skew * y + cx, fy * y + cy
        inside = (u > -0.5) & (u < self.size[1] - 0.5) & (v > -0.5) & (v < self.size[0] - 0.5)
        return np.where(inside, u, np.nan), np.where(inside, v, np.nan)

    def rays(self) -> np.ndarray:
        """Through each pixel, as (3, height, width) with a depth of 1."""
        pixels = np.indices(self.size)[::-1].reshape(2, -1, 1).transpose(1, 2, 0).astype(float, "C")
        matrix, terms = np.reshape(self.matrix, (3, 3)), np.array(self._terms())
        if self.model in FISHEYE:
            flat = cv2.fisheye.undistortPoints(pixels, matrix, terms[:4])
        else:
            flat = cv2.undistortPoints(pixels, matrix, terms)
        return np.vstack([flat[:, 0].T, np.ones(len(flat))]).reshape(3, *self.size)

    def sees_as(self, other: Intrinsics) -> bool:
        """Whether the two have one field of view, to a hundredth of the picture, at any size."""
        return bool(abs(self._field() - other._field()).max() < 0.01)

    def _field(self) -> np.ndarray:
        fx, _, cx, _, fy, cy = self.matrix[:6]
        return np.array([[fy, fx], [cy + 0.5, cx + 0.5]]) / self.size

    def _terms(self) -> list[float]:
        return [*self.distortion, *[0.0] * PINHOLE_TERMS][:PINHOLE_TERMS]

    def _bent(self, radius: np.ndarray) -> np.ndarray:
        if self.model in FISHEYE:
            angle = np.arctan(radius)
            return angle * np.polyval([*self._terms()[3::-1], 1], angle**2)
        k1, k2, _, _, k3, k4, k5, k6 = self._terms()[:8]
        square = radius**2
        return radius * np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)

    @cached_property
    def _widest_radius(self) -> float:
        """Past the field that it was fitted on, a polynomial folds rays back into the picture."""
        radii = np.tan(np.linspace(0, WIDEST_RAY, 1000))
        falling = np.flatnonzero(np.diff(self._bent(radii)) <= 0)
        return float(radii[falling[0] if len(falling) else -1])


def _on_tilted_sensor(
    x: np.ndarray, y: np.ndarray, about_x: float, about_y: float
) -> tuple[np.ndarray, np.ndarray]:
    turn = cv2.Rodrigues(np.array([0, -about_y, 0.0]))[0]
    turn = turn @ cv2.Rodrigues(np.array([-about_x, 0, 0.0]))[0]
    u, v, w = (row[0] * x + row[1] * y + row[2] for row in turn)
    return turn[2, 2] * u / w - turn[0, 2], turn[2, 2] * v / w - turn[1, 2]


@dataclass(frozen=True)
class Pose:
    """One frame in another: a point p of the first lies at `rotation @ p + position`."""

    rotation: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, position: tuple[float, ...], quaternion: tuple[float, ...]) -> Pose:
        """The quaternion is x, y, z, w. One of zeros gives a rotation that is not finite."""
        x, y, z, w = np.divide(quaternion, np.linalg.norm(quaternion) or math.nan)
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return cls(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(position, float))

    @classmethod
    def of_camera(cls, height_m: float, pitch_deg: float, forward_m: float = 0.0) -> Pose:
        """The optical frame (x right, y down, z ahead) of a camera that looks forwards and down."""
        sine, cosine = math.sin(math.radians(pitch_deg)), math.cos(math.radians(pitch_deg))
        rotation = np.array([[0, -sine, cosine], [-1, 0, 0], [0, -cosine, -sine]])
        return cls(rotation, np.array([forward_m, 0, height_m]))

    @classmethod
    def on_ground(cls, x: float, y: float, yaw: float, z: float = 0.0) -> Pose:
        sine, cosine = math.sin(yaw), math.cos(yaw)
        return cls(
            np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]), np.array([x, y, z])
        )

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def then(self, inner: Pose) -> Pose:
        """The pose of a third frame, given its pose in the first."""
        return Pose(self.rotation @ inner.rotation, self.rotation @ inner.position + self.position)

    def outward(self, points: np.ndarray) -> np.ndarray:
        """Points (N, 2) on the ground, from the first frame to the other."""
        return points @ self._flat_rotation.T + self.position[:2]

    def inward(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position[:2]) @ self._flat_rotation

    @cached_property
    def _flat_rotation(self) -> np.ndarray:
        sine, cosine = math.sin(self.yaw), math.cos(self.yaw)
        return np.array([[cosine, -sine], [sine, cosine]])

    def near(self, other: Pose) -> bool:
        """To a twentieth of a degree, and two millimetres."""
        turned, moved = self.rotation - other.rotation, self.position - other.position
        return bool(abs(turned).max() < 1e-3 and abs(moved).max() < 2e-3)


IDENTITY = Pose(np.eye(3), np.zeros(3))


def check_upright(camera: Pose) -> None:
    """The networks know upright pictures. A body frame, taken for an optical one, fails this."""
    if not np.isfinite(camera.rotation + camera.position).all():
        raise InputError("the camera's pose is not finite, or its quaternion is zero")
    right, down, ahead = np.degrees(np.arcsin(camera.rotation[2].clip(-1, 1)))  # over the horizon
    if abs(right) > MOST_ROLL_DEG or down > MOST_ROLL_DEG or ahead > MOST_UPWARDS_DEG:
        raise InputError(
            "by its pose the camera lies on its side, hangs upside down or looks at the sky. The "
            "images must name an optical frame (x right, y down, z ahead), not the camera's body "
            "(x ahead): correct their frame_id, or set camera_height_m and camera_pitch_deg"
        )
