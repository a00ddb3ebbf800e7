"""`PointCloud2` and `LaserScan` messages as points. Only their fields are used."""

from __future__ import annotations

from typing import Any

import numpy as np

from sd_seg_ros.support.errors import InputError

CLOUD_TYPE, SCAN_TYPE = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/LaserScan"
FIELD_TYPES = {7: "f4", 8: "f8"}


def cloud_points(message: Any) -> np.ndarray:
    """float32 (N, 3), without the beams that had no return."""
    fields = {each.name: each for each in message.fields if each.datatype in FIELD_TYPES}
    if not fields.keys() >= {"x", "y", "z"}:
        raise InputError("the cloud needs the fields x, y and z, as float32 or float64")
    shape, order = (message.height, message.width), "<>"[bool(message.is_bigendian)]
    if not all(shape):
        return np.zeros((0, 3), np.float32)
    # Some drivers leave `row_step` at 0.
    strides = max(message.row_step, message.width * message.point_step), message.point_step
    try:
        columns = [
            np.ndarray(
                shape, order + FIELD_TYPES[each.datatype], message.data, each.offset, strides
            )
            for each in map(fields.__getitem__, "xyz")
        ]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the cloud has too little data for {shape[1]}x{shape[0]} points"
        ) from error
    points = np.stack(columns, -1).reshape(-1, 3).astype(np.float32)
    return points[np.isfinite(points).all(1) & points.any(1)]


def scan_points(message: Any, open_m: float) -> np.ndarray:
    """float32 (N, 3). A beam that met nothing in range ends at `open_m`, or else is left out."""
    ranges = np.asarray(message.ranges, np.float32)
    angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
    is_open = ranges >= message.range_max  # REP 117 says +inf, and some drivers the maximum
    kept = is_open if open_m else ~is_open & (ranges > 0) & (ranges >= message.range_min)
    lengths = np.full(kept.sum(), open_m) if open_m else ranges[kept]
    flat = np.column_stack([np.cos(angles[kept]), np.sin(angles[kept]), np.zeros(len(lengths))])
    return (flat * lengths[:, None]).astype(np.float32)
