"""The costmap node's messages, and how the planner reads them."""

from __future__ import annotations

import array
import math

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2, PointField, Range
from std_msgs.msg import Header

from sd_seg_ros.costmap.braking import Corridor, CostmapStatus
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.costmap.pipeline import Output
from sd_seg_ros.ros.messages import byte_array

MONITOR_POINTS, NEAR_M = 6, 2.5  # Nav2's collision monitor ignores fewer points


def grid_message(grid: Grid, header: Header, ground_z: float) -> OccupancyGrid:
    message = OccupancyGrid(header=header, data=array.array("b", grid.costs.tobytes()))
    info = message.info
    info.map_load_time, info.resolution = header.stamp, grid.resolution_m
    info.height, info.width = grid.costs.shape
    corner = info.origin.position
    corner.x, corner.y, corner.z = *grid.origin, float(ground_z)
    info.origin.orientation.w = 1.0
    return message


def read_grid(message: OccupancyGrid) -> Grid:
    info, corner = message.info, message.info.origin.position
    costs = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
    return Grid(costs, (corner.x, corner.y), info.resolution)


def clearance_message(output: Output, options: CostmapOptions, header: Header) -> Range:
    """Its cone is as wide as the corridor where it ends."""
    return Range(
        header=header,
        radiation_type=Range.INFRARED,
        field_of_view=2 * math.atan2(options.robot_width_m / 2, options.range_m),
        min_range=output.min_range_m,
        max_range=options.range_m,
        range=output.clearance.metres,
    )


def read_clearance(message: Range) -> Corridor:
    width_m = 2 * message.max_range * math.tan(message.field_of_view / 2)
    return Corridor(message.range, width_m, message.min_range)


def summary_of(output: Output) -> str:
    """A name for the costmap's state, and after a colon what it means."""
    if output.fault:
        return str(output.fault)
    if output.surroundings and output.surroundings.clearance is None:
        return "no_view_ahead: no camera sees the robot's whole width ahead, so the clearance is 0"
    if output.surroundings and output.surroundings.pose_warning:
        return f"camera_pose: {output.surroundings.pose_warning}"
    if output.min_range_m:
        return (
            f"no_memory: without odometry or memory_s, a low obstacle nearer than "
            f"{output.min_range_m:.1f} m would be lost, so the planner stops before that"
        )
    return "ok"


def costmap_status_message(output: Output, node_name: str, header: Header) -> DiagnosticArray:
    values = {
        "fault": str(bool(output.fault)).lower(),
        "reasons": output.fault.cause.value if output.fault else "",
        "clearance_m": f"{output.clearance.metres:.2f}",
        "ended_by": output.clearance.ended_by,
        "age_s": f"{output.age_s:.3f}",
    }
    summary = summary_of(output)
    level = DiagnosticStatus.OK if summary == "ok" else DiagnosticStatus.WARN
    status = DiagnosticStatus(
        level=DiagnosticStatus.ERROR if output.fault else level,
        name=node_name,
        message=summary,
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )
    return DiagnosticArray(header=header, status=[status])


def read_costmap_status(message: DiagnosticArray) -> CostmapStatus:
    status = message.status[0]
    values = {pair.key: pair.value for pair in status.values}
    return CostmapStatus(status.message if values["reasons"] else "", float(values["age_s"]))


def cloud_message(points: np.ndarray, z: float, header: Header) -> PointCloud2:
    """From (N, 2), all at one height. Near points are repeated, so that a small obstacle counts."""
    points = np.repeat(points, np.where(np.hypot(*points.T) < NEAR_M, MONITOR_POINTS, 1), 0)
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
