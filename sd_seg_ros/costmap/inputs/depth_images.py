"""Finds the depth image that goes with a frame, and registers it to the frame's camera."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Intrinsics, Pose
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo, intrinsics_of, same_aspect
from sd_seg_ros.support.errors import InputError

KEPT_S = 2.0  # images wait for the network
KEPT_IMAGES = 90
SAME_MOMENT_S = 0.05
NEAREST_S = 0.11  # if no nearer image is to come, as from a sensor that runs at its own rate
LONGEST_BASELINE_M = 0.08  # registration ignores parallax, so this is its error
REGISTER_IT = "use the driver's aligned depth, or register it with depth_image_proc"


class DepthImage(NamedTuple):
    stamp_s: float
    frame_id: str
    decode: Callable[[], np.ndarray]  # to float32 metres. Most images are never used


class DepthImages:
    def __init__(self) -> None:
        self.info: CameraInfo | None = None  # the depth camera's own
        self._images: deque[tuple[float, DepthImage]] = deque(maxlen=KEPT_IMAGES)

    def add(self, time_s: float, image: DepthImage) -> None:
        while self._images and abs(time_s - self._images[0][0]) > KEPT_S:
            self._images.popleft()
        self._images.append((time_s, image))

    def nearest(self, stamp_s: float, time_s: float) -> tuple[float, DepthImage | None]:
        """How much later than the frame the nearest image was taken, and that image."""
        offsets = [
            (image.stamp_s - stamp_s if image.stamp_s and stamp_s else at_s - time_s, image)
            for at_s, image in reversed(self._images)
        ]
        return min(offsets, key=lambda each: abs(each[0]), default=(math.inf, None))

    def registered(
        self,
        image: DepthImage,
        colour: Intrinsics,
        colour_frame_id: str,
        rectified: bool,
        extrinsics: Callable[[], Pose | None],
    ) -> np.ndarray:
        """As the colour camera would have measured it. `extrinsics` is its pose in the other's."""
        depth = image.decode()
        size = depth.shape[0], depth.shape[1]
        own_frame = image.frame_id not in ("", colour_frame_id)
        is_calibrated = self.info and self.info.k[0] > 0
        own = intrinsics_of(self.info, size, rectified) if is_calibrated else None
        pose = extrinsics() if own_frame else IDENTITY
        if own is None:
            if own_frame and not (pose and pose.near(IDENTITY)):
                raise InputError(
                    f"depth is in the frame {image.frame_id!r} and the images are in "
                    f"{colour_frame_id!r}, but depth has no camera_info: {REGISTER_IT}"
                )
            if not same_aspect(size, colour.size):
                raise InputError(
                    f"depth is {size[1]}x{size[0]}, which is not the shape of the images, and it "
                    f"has no camera_info: {REGISTER_IT}"
                )
        elif pose is None and not own.sees_as(colour):
            raise InputError(
                f"depth is not registered, and TF does not lead from {image.frame_id!r} to "
                f"{colour_frame_id!r}: {REGISTER_IT}"
            )
        elif pose is not None and not (own.sees_as(colour) and pose.near(IDENTITY)):
            return _reprojected(depth, own, colour, pose)
        return cv2.resize(depth, colour.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _reprojected(depth: np.ndarray, own: Intrinsics, colour: Intrinsics, pose: Pose) -> np.ndarray:
    if (baseline_m := np.linalg.norm(pose.position)) > LONGEST_BASELINE_M:
        raise InputError(f"depth is measured {baseline_m:.2f} m from the camera: {REGISTER_IT}")
    pixels, gain = _lookup_table(own, colour, tuple(pose.rotation.round(4).flatten().tolist()))
    sampled = cv2.remap(depth, pixels, None, cv2.INTER_NEAREST, borderValue=0)
    return np.where(sampled > 0, (sampled - np.float32(pose.position[2])) * gain, sampled)


@lru_cache(8)
def _lookup_table(
    own: Intrinsics, colour: Intrinsics, rotation: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """For each colour pixel, its pixel in the depth image, and the ratio of the two depths."""
    rays = np.einsum("ij,jhw->ihw", np.reshape(rotation, (3, 3)), colour.rays())
    pixels = np.nan_to_num(np.dstack(own.project(rays)), nan=-1).round().astype(np.int16)
    return pixels, (1 / rays[2].clip(1e-3)).astype(np.float32)
