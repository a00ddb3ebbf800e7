"""The costmap node's parameters."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.costs import parse_costs
from sd_seg_ros.support.cameras import CAMERAS_HELP, by_camera, camera_names
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, setting

MAX_CELLS_AHEAD = 500
NO_PITCH = -90.0  # straight up, where no ground is


@dataclass(frozen=True)
class CostmapOptions(Settings):
    range_m: float = setting(10.0, "How far from the camera the grid reaches.", 0.5, 100, live=True)
    min_range_m: float = setting(
        0.0, "Nearer ground is ignored. Set it if the camera sees the robot.", 0, 50, live=True
    )
    resolution_m: float = setting(0.1, "Side of a grid cell.", 0.01, 2, live=True)
    costs: str = setting(
        "",
        "A preset (road, pavement, off_road), costs like `grass=10`, or both. 100 is an obstacle.",
        live=True,
    )
    doubt_cost: int = setting(80, "Least cost of free ground that is in doubt.", 1, 99, live=True)
    full_uncertainty: float = setting(
        0.05, "Uncertainty at which a cell's cost reaches doubt_cost.", 1e-6, 1, live=True
    )
    camera_height_m: float = setting(
        0.0,
        "Camera height over the ground. Used when TF has no camera pose. 0: not given.",
        0,
        100,
        live=True,
    )
    camera_pitch_deg: float = setting(
        NO_PITCH,
        "Camera pitch, positive downwards. Used when TF has no camera pose. -90: not given.",
        NO_PITCH,
        90,
        live=True,
    )
    camera_forward_m: float = setting(
        0.0,
        "How far the camera is ahead of base_frame. Used when TF has no camera pose.",
        -50,
        50,
        live=True,
    )
    rectified: bool = setting(
        False,
        "The images are rectified, so P applies. Implied by `rect` in the image topic's name.",
        live=True,
    )
    base_frame: str = setting("base_link", "The robot's frame, parallel to the ground.")
    base_height_m: float = setting(
        0.0, "How far base_frame is over the ground.", -10, 10, live=True
    )
    odom_frame: str = setting("odom", "The odometry frame in TF. The grid is published in it.")
    point_height_m: float = setting(
        0.2, "Height over the ground of the points in the obstacle cloud.", 0, 10, live=True
    )
    max_rate_hz: float = setting(10.0, "The highest rate of the outputs.", 0.1, 1000, live=True)
    timeout_s: float = setting(
        0.5, "An input that is silent for this long is a fault.", 0.05, 60, live=True
    )
    max_stamp_age_s: float = setting(
        1.0,
        "A stamp further than this from the clock is a fault. 0: time inputs by their arrival.",
        0,
        3600,
        live=True,
    )
    cameras: str = setting("", CAMERAS_HELP)
    camera_poses: str = setting(
        "",
        "Like `rear=HEIGHT_M PITCH_DEG FORWARD_M YAW_DEG, ...`. Used when TF has no camera poses.",
        live=True,
    )
    robot_width_m: float = setting(
        0.6, "The robot's width with a margin: the corridor that must be free.", 0.05, 10, live=True
    )
    footprint_radius_m: float = setting(
        0.0,
        "An obstacle of unknown position is published outside this circle.",
        0,
        20,
        live=True,
    )
    min_free: float = setting(
        0.55, "Ground is free if the probability of that is at least this.", 0.01, 0.99, live=True
    )
    min_obstacle_m: float = setting(
        0.04, "What looks smaller than an upright square of this side is ignored.", 0, 2, live=True
    )
    pitch_uncertainty_deg: float = setting(
        0.5, "The clearance allows for the camera's pitch being off by this much.", 0, 10, live=True
    )
    doubt_speed_percent: float = setting(
        20.0, "Nav2's speed limit while `unsafe` is true.", 1, 100, live=True
    )
    speed_limit_topic: str = setting("speed_limit", "Where Nav2's controller takes that limit.")
    odom_topic: str = setting("/odom", "An Odometry topic. Used when TF does not have odom_frame.")
    memory_s: float = setting(
        10.0,
        "Free ground is forgotten this long after it left the view. 0: remember nothing at all.",
        0,
        600,
        live=True,
    )
    blind_cost: int = setting(
        -1, "Cost of ground that is too near to have been seen. -1: unknown.", -1, 99, live=True
    )
    depth_topic: str = setting("", "A depth image, raw or ending in /compressedDepth.")
    depth_scale: float = setting(
        1.0, "Multiplies depth, which is read as mm (16UC1) or m (32FC1).", 1e-6, 1e6, live=True
    )
    robot_height_m: float = setting(
        1.5, "With depth, the robot passes under anything higher than this.", 0.05, 10, live=True
    )
    max_step_m: float = setting(
        0.06, "With depth, a higher step up or down is an obstacle.", 0.01, 2, live=True
    )
    max_slope_deg: float = setting(
        15.0, "With depth, a steeper slope is an obstacle.", 1, 60, live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_costs(self.costs)
        self.mounts()
        for name in ("base_frame", "odom_frame"):  # as ROS 1 wrote them
            object.__setattr__(self, name, getattr(self, name).lstrip("/"))
        if self.cameras and self.depth_topic.startswith("/"):
            raise InputError(
                "with cameras, depth_topic lies under each one's name: leave out its /"
            )
        if self.min_range_m >= self.range_m:
            raise InputError(f"min_range_m must be under range_m, got {self.min_range_m}")
        if self.range_m > MAX_CELLS_AHEAD * self.resolution_m:
            raise InputError(f"range_m may be {MAX_CELLS_AHEAD} times resolution_m at most")

    @property
    def camera_names(self) -> tuple[str, ...]:
        return camera_names(self.cameras)

    @property
    def names_odometry(self) -> bool:
        """Whether the user has said where odometry is, and so expects it."""
        default = CostmapOptions
        return self.odom_frame != default.odom_frame or self.odom_topic not in (
            "",
            default.odom_topic,
        )

    def mounts(self) -> dict[str, Pose]:
        """The optical frames that these parameters give in full, by camera."""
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
            if height_m and pitch_deg != NO_PITCH:
                ahead = Pose.of_camera(height_m - self.base_height_m, pitch_deg, forward_m)
                turn = Pose.on_ground(0, 0, math.radians(yaw_deg)).rotation
                mounts[name] = Pose(turn @ ahead.rotation, ahead.position)
        return mounts
