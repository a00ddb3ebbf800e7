"""A `sensor_msgs/CameraInfo`, and the intrinsics that it gives for an image of any size."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics
from sd_seg_ros.segmentation import Size
from sd_seg_ros.support.errors import InputError

ASPECT_TOLERANCE = 0.05
# As shares of the image. A crop moves the principal point along one axis, a wrong size along both.
OFF_CENTRE_BOTH_WAYS, OFF_CENTRE_ACROSS = 0.1, 0.2


@dataclass(frozen=True)
class CameraInfo:
    size: Size  # of the sensor, as it was calibrated
    k: tuple[float, ...]
    model: str = "plumb_bob"
    d: tuple[float, ...] = ()
    p: tuple[float, ...] = (0.0,) * 12
    roi: tuple[int, ...] = (0, 0, 0, 0)  # top, left, height, width; zeros are the whole sensor

    @classmethod
    def of_message(cls, info: Any) -> CameraInfo:
        """Only the fields are used, so a message from a bag works as well as rclpy's."""
        k, d, p = (tuple(map(float, values)) for values in (info.k, info.d, info.p))
        roi = info.roi.y_offset, info.roi.x_offset, info.roi.height, info.roi.width
        return cls((info.height, info.width), k, info.distortion_model, d, p, roi)


@lru_cache(16)
def intrinsics_of(info: CameraInfo, size: Size, rectified: bool) -> Intrinsics:
    """For an image that shows the camera's whole frame, scaled or binned to `size`."""
    top, left, height, width = info.roi
    height, width = height or info.size[0], width or info.size[1]
    if not (height and width and same_aspect(size, (height, width))):
        raise InputError(
            f"camera_info is for frames of {width}x{height}, but the image has another shape: "
            f"{size[1]}x{size[0]}"
        )
    matrix = np.reshape(info.k, (3, 3))
    if rectified and info.p[0]:  # some drivers leave P empty
        matrix = np.reshape(info.p, (3, 4))[:, :3]
    across, down = size[1] / width, size[0] / height
    # Coordinates count from the first pixel's centre, and scaling keeps its corner in place.
    scaling = [[across, 0, (0.5 - left) * across - 0.5], [0, down, (0.5 - top) * down - 0.5]]
    scaled = tuple((np.vstack([scaling, [0, 0, 1]]) @ matrix).flatten().tolist())
    intrinsics = Intrinsics(size, scaled, info.model, () if rectified else info.d)
    _check_principal_point(matrix, info.size)
    return intrinsics


def names_rectified(topic: str) -> bool:
    """Drivers go on listing D beside a rectified topic, whose name image_proc has made usual."""
    return not {"rect", "rectified"}.isdisjoint(topic.replace("/", "_").split("_"))


def same_aspect(first: Size, second: Size) -> bool:
    return abs(first[1] * second[0] / (first[0] * second[1]) - 1) <= ASPECT_TOLERANCE


def _check_principal_point(matrix: np.ndarray, size: Size) -> None:
    off_centre = matrix[:2, 2] / np.maximum(size[::-1], 1) - 0.5
    both_ways = off_centre.prod() > 0 and abs(off_centre).min() > OFF_CENTRE_BOTH_WAYS
    if both_ways or abs(off_centre[0]) > OFF_CENTRE_ACROSS:
        raise InputError(
            f"camera_info says {size[1]}x{size[0]}, but its principal point "
            f"({matrix[0, 2]:.0f}, {matrix[1, 2]:.0f}) belongs to another size: calibrate at this "
            "resolution, or describe a crop in its roi"
        )
