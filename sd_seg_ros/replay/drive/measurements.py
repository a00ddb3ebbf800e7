"""A depth image, a cloud or a scan, as points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo, intrinsics_of
from sd_seg_ros.media.bags import IMAGE_TYPES, OUR_MAPS, Bag
from sd_seg_ros.media.clouds import CLOUD_TYPE, SCAN_TYPE, cloud_points, scan_points
from sd_seg_ros.media.encodings import to_depth
from sd_seg_ros.replay.drive.transforms import moved
from sd_seg_ros.support.errors import InputError

DEPTH_PIXELS = 320 * 240  # a larger image is thinned, so that a count of points means the same
SPECKLE, SPECKLE_STEP = 0.002, 40  # a share of the image, and a step between pixels in 1/km
MOST_RANGE_M = 1e3

_rays = lru_cache(4)(lambda intrinsics: Intrinsics.rays(intrinsics).transpose(1, 2, 0).astype("f4"))


@dataclass(frozen=True)
class Measurement:
    """What a range sensor saw with a frame. It is decoded on demand, which may raise InputError."""

    message: Any
    pose: Pose  # the sensor in the camera's optical frame, allowing for the robot's motion between
    info: CameraInfo | None = None  # for a depth image
    rectified: bool = True
    depth_scale: float = 1.0

    @property
    def is_scan(self) -> bool:
        return hasattr(self.message, "ranges")

    @cached_property
    def points(self) -> np.ndarray:
        """float32 (N, 3), in the optical frame of the camera."""
        if self.is_scan:
            return moved(self.pose, scan_points(self.message, 0))
        if hasattr(self.message, "point_step"):
            return moved(self.pose, cloud_points(self.message))
        return moved(self.pose, self._depth_points())

    @property
    def open_ends(self) -> np.ndarray:
        """Likewise, the ends of a scan's beams that met nothing."""
        if not self.is_scan:
            return self.points[:0]
        return moved(
            self.pose, scan_points(self.message, min(self.message.range_max, MOST_RANGE_M))
        )

    def _depth_points(self) -> np.ndarray:
        if self.info is None:
            raise InputError("the depth image has no camera_info")
        depth = to_depth(self.message)
        if (scale := (DEPTH_PIXELS / depth.size) ** 0.5) < 1:
            depth = cv2.resize(
                depth, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT
            )
        rays = _rays(intrinsics_of(self.info, depth.shape, self.rectified))
        depth = depth * np.float32(self.depth_scale)
        valid = _without_speckles(depth)
        return rays[valid] * depth[valid, None]


def _without_speckles(depth: np.ndarray) -> np.ndarray:
    """The pixels with depth, but for small patches that hang in the air, as stereo makes them."""
    inverse = np.divide(1000, depth, out=np.zeros_like(depth), where=depth > 0.05).astype(np.int16)
    return cv2.filterSpeckles(inverse, 0, round(SPECKLE * depth.size), SPECKLE_STEP)[0] > 0


def range_topics(bag: Bag) -> list[str]:
    """The bag's depth images, then its clouds, then its scans."""
    depths = [each for each in bag.topics_of(*IMAGE_TYPES) if bag.is_depth(each)]
    depths = [each for each in depths if each.rpartition("/")[2] not in OUR_MAPS]
    return [*depths, *bag.topics_of(CLOUD_TYPE), *bag.topics_of(SCAN_TYPE)]
