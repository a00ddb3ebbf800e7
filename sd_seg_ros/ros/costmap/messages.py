"""The costmap node's conversions."""

from __future__ import annotations

import array
import math

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, PointCloud2, PointField, Range
from std_msgs.msg import Header

from sd_seg_ros.costmap.camera import Intrinsics
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.ros.messages import byte_array, scaled_camera_info
from sd_seg_ros.support.errors import InputError


def intrinsics_of(info: CameraInfo, size: tuple[int, int], rectified: bool) -> Intrinsics:
    """The camera behind maps of this (height, width), which may be smaller than its frames."""
    height = (info.roi.height or info.height) // max(1, info.binning_y)
    width = (info.roi.width or info.width) // max(1, info.binning_x)
    if not (height and width) or abs(size[1] * height / (size[0] * width) - 1) > 0.05:
        raise InputError(
            f"camera_info is for frames of {width}x{height}, but the labels have another shape: "
            f"{size[1]}x{size[0]}"
        )
    scaled = scaled_camera_info(info, info.header, (height, width), size)
    if rectified:
        return Intrinsics(size, tuple(np.reshape(scaled.p, (3, 4))[:, :3].flatten().tolist()))
    return Intrinsics(size, tuple(map(float, scaled.k)), info.distortion_model, tuple(info.d))


def grid_message(grid: Grid, header: Header, ground_z: float) -> OccupancyGrid:
    message = OccupancyGrid(header=header, data=array.array("b", grid.costs.tobytes()))
    info = message.info
    info.map_load_time, info.resolution = header.stamp, grid.resolution_m
    info.height, info.width = grid.costs.shape
    corner = info.origin.position
    corner.x, corner.y, corner.z = *grid.origin, float(ground_z)
    info.origin.orientation.w = 1.0
    return message


def clearance_message(clearance_m: float, options: CostmapOptions, header: Header) -> Range:
    return Range(
        header=header,
        radiation_type=Range.INFRARED,
        field_of_view=2 * math.atan2(options.robot_width_m / 2, options.range_m),
        min_range=0.0,
        max_range=options.range_m,
        range=clearance_m,
    )


def cloud_message(points: np.ndarray, z: float, header: Header) -> PointCloud2:
    """From (N, 2), all at one height."""
    xyz = np.column_stack([points, np.full(len(points), z)]).astype("<f4")
    return PointCloud2(
        header=header,
        height=1,
        width=len(xyz),
        fields=[
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate("xyz")
        ],
        point_step=12,
        row_step=xyz.nbytes,
        data=byte_array(xyz.ravel()),
        is_dense=True,
    )
