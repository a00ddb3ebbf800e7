"""Where a point of the world falls in the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sd_seg_ros.errors import InputError

PINHOLE, FISHEYE = ("", "plumb_bob", "rational_polynomial"), ("equidistant", "fisheye")
WIDEST_RAY = math.radians(85)  # off the axis


@dataclass(frozen=True)
class Lens:
    """As in a `CameraInfo`. `matrix` is K, row by row."""

    size: tuple[int, int]  # height, width
    matrix: tuple[float, ...]
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        numbers = np.isfinite([*self.matrix, *self.distortion]).all()
        if not (numbers and self.matrix[0] > 0 and self.matrix[4] > 0):
            raise InputError("camera_info has no focal length: calibrate the camera")
        most = 4 if self.model in FISHEYE else 8
        if any(self.distortion[most if self.model in PINHOLE + FISHEYE else 0 :]):
            raise InputError(
                f"cannot undo the distortion {self.model!r} with {len(self.distortion)} terms: "
                "use plumb_bob, rational_polynomial or equidistant, or a rectified image"
            )

    @classmethod
    def ideal(cls, size: tuple[int, int], fov_deg: float) -> Lens:
        """With this horizontal field of view, and no distortion."""
        height, width = size
        focal = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(size, (focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1))

    def project(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows, for rays (3, ...) in the optical frame. NaN outside the picture."""
        depth = np.where(rays[2] > 0, rays[2], np.nan)
        x, y = rays[0] / depth, rays[1] / depth
        radius = np.hypot(x, y).clip(1e-9)
        radius[radius > self._widest_radius()] = np.nan
        gain = self._bent(radius) / radius
        p1, p2 = (0, 0) if self.model in FISHEYE else self._terms()[2:4]
        x, y = (
            x * gain + 2 * p1 * x * y + p2 * (radius**2 + 2 * x * x),
            y * gain + 2 * p2 * x * y + p1 * (radius**2 + 2 * y * y),
        )
        fx, skew, cx, _, fy, cy = self.matrix[:6]
        u, v = fx * x + skew * y + cx, fy * y + cy
        inside = (u > -0.5) & (u < self.size[1] - 0.5) & (v > -0.5) & (v < self.size[0] - 0.5)
        return np.where(inside, u, np.nan), np.where(inside, v, np.nan)

    def _terms(self) -> list[float]:
        return [*self.distortion, *[0.0] * 8][:8]

    def _bent(self, radius: np.ndarray) -> np.ndarray:
        if self.model in FISHEYE:
            angle = np.arctan(radius)
            return angle * np.polyval([*self._terms()[3::-1], 1], angle**2)
        k1, k2, _, _, k3, k4, k5, k6 = self._terms()
        square = radius**2
        return radius * np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)

    def _widest_radius(self) -> float:
        """Past the field that it was fitted on, a polynomial folds rays back into the picture."""
        radii = np.tan(np.linspace(0, WIDEST_RAY, 1000))
        falling = np.flatnonzero(np.diff(self._bent(radii)) <= 0)
        return float(radii[falling[0] if len(falling) else -1])


@dataclass(frozen=True)
class Pose:
    """One frame in another: a point p of the first lies at `rotation @ p + position`."""

    rotation: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, position: tuple[float, ...], quaternion: tuple[float, ...]) -> Pose:
        """The quaternion is x, y, z, w."""
        x, y, z, w = np.divide(quaternion, np.linalg.norm(quaternion))
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return cls(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(position, float))

    @classmethod
    def of_camera(cls, height_m: float, pitch_deg: float, forward_m: float = 0.0) -> Pose:
        """The optical frame (x right, y down, z ahead) of a camera that looks forwards and down."""
        sine, cosine = math.sin(math.radians(pitch_deg)), math.cos(math.radians(pitch_deg))
        rotation = np.array([[0, -sine, cosine], [-1, 0, 0], [0, -cosine, -sine]])
        return cls(rotation, np.array([forward_m, 0, height_m]))

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def near(self, other: Pose) -> bool:
        """To a twentieth of a degree, and two millimetres."""
        turned, moved = self.rotation - other.rotation, self.position - other.position
        return bool(abs(turned).max() < 1e-3 and abs(moved).max() < 2e-3)


IDENTITY = Pose(np.eye(3), np.zeros(3))
