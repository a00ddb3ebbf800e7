"""The costmap node's parameters."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import parse_costs
from sd_seg_ros.support.cameras import CAMERAS_HELP, by_camera
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, setting

MAX_CELLS_AHEAD = 500


@dataclass(frozen=True)
class CostmapOptions(Settings):
    range_m: float = setting(10.0, "How far from the camera the grid reaches.", 0.5, 100, live=True)
    min_range_m: float = setting(
        0.0, "Nearer ground is unknown: the robot hides it.", 0, 50, live=True
    )
    resolution_m: float = setting(0.1, "Side of a cell.", 0.01, 2, live=True)
    costs: str = setting(
        "",
        "A preset (road, pavement, off_road), costs like `grass=10`, or both. 100 is an obstacle.",
        live=True,
    )
    doubt_cost: int = setting(80, "Cost of free ground that is in doubt.", 1, 99, live=True)
    full_uncertainty: float = setting(
        0.05, "Uncertainty at which a cell is in full doubt.", 1e-6, 1, live=True
    )
    camera_height_m: float = setting(
        0.0, "Over the ground, for want of TF. 0: not given.", 0, 100, live=True
    )
    camera_pitch_deg: float = setting(0.0, "Downwards, for want of TF.", -45, 90, live=True)
    camera_forward_m: float = setting(
        0.0, "Ahead of base_frame, for want of TF.", -50, 50, live=True
    )
    rectified: bool = setting(False, "The images are rectified: use P, not K and D.", live=True)
    base_frame: str = setting("base_link", "The robot's frame, parallel to the ground.")
    base_height_m: float = setting(
        0.0, "How far base_frame is over the ground.", -10, 10, live=True
    )
    odom_frame: str = setting("odom", "The grid's frame, while TF has it.")
    point_height_m: float = setting(
        0.2, "Of the obstacles' points, over the ground.", 0, 10, live=True
    )
    max_rate_hz: float = setting(10.0, "Most grids a second.", 0.1, 1000, live=True)
    timeout_s: float = setting(
        0.5, "Without input for this long, all is unknown.", 0.05, 60, live=True
    )
    cameras: str = setting("", CAMERAS_HELP)
    camera_poses: str = setting(
        "", "For want of TF, like `rear=HEIGHT_M PITCH_DEG FORWARD_M YAW_DEG, ...`.", live=True
    )
    robot_width_m: float = setting(
        0.6, "Of the corridor that clearance is measured in.", 0.05, 10, live=True
    )
    spot_uncertainty: float = setting(
        0.03, "A compact spot of higher uncertainty ends the clearance. 1: off.", 1e-6, 1, live=True
    )
    doubt_speed_percent: float = setting(
        20.0, "Nav2's speed limit while the flag is up.", 1, 100, live=True
    )
    speed_limit_topic: str = setting("speed_limit", "Where Nav2's controller takes that limit.")
    odom_topic: str = setting("/odom", "Odometry, for where TF does not have odom_frame.")
    memory_s: float = setting(
        10.0, "What is out of view is forgotten after this long. 0: no memory.", 0, 600, live=True
    )
    blind_cost: int = setting(
        -1, "Of unseen ground that is too near to be seen. -1: unknown.", -1, 99, live=True
    )
    depth_topic: str = setting("", "A depth image that is registered to the camera's.")
    robot_height_m: float = setting(
        1.5, "With depth: the robot passes under what is higher.", 0.05, 10, live=True
    )
    max_step_m: float = setting(
        0.06, "With depth: a higher step, up or down, is an obstacle.", 0.01, 2, live=True
    )
    max_slope_deg: float = setting(
        15.0, "With depth: a steeper slope is an obstacle.", 1, 60, live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_costs(self.costs)
        self.mounts()
        if self.cameras and self.depth_topic.startswith("/"):
            raise InputError(
                "with cameras, depth_topic lies under each one's name: leave out its /"
            )
        if self.min_range_m >= self.range_m:
            raise InputError(f"min_range_m must be under range_m, got {self.min_range_m}")
        if self.range_m > MAX_CELLS_AHEAD * self.resolution_m:
            raise InputError(f"range_m may be {MAX_CELLS_AHEAD} times resolution_m at most")

    def mounts(self) -> dict[str, Pose]:
        """The optical frames that these parameters give, by camera."""
        given = {"": [self.camera_height_m, self.camera_pitch_deg, self.camera_forward_m, 0.0]}
        for name, text in by_camera("camera_poses", self.camera_poses, self.cameras).items():
            try:
                height_m, pitch_deg, forward_m, yaw_deg = map(float, text.split())
            except ValueError:
                raise InputError(
                    f"camera_poses needs four numbers for {name}, got {text!r}"
                ) from None
            given[name] = [height_m, pitch_deg, forward_m, yaw_deg]
        mounts = {}
        for name, (height_m, pitch_deg, forward_m, yaw_deg) in given.items():
            if height_m:
                ahead = Pose.of_camera(height_m - self.base_height_m, pitch_deg, forward_m)
                turn = Pose.on_ground(0, 0, math.radians(yaw_deg)).rotation
                mounts[name] = Pose(turn @ ahead.rotation, ahead.position)
        return mounts
