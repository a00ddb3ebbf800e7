"""Why the costmap cannot say how far the way is free."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from sd_seg_ros.support.errors import InputError


class Cause(str, Enum):
    PERCEPTION_FAULT = "perception_fault"
    NO_PERCEPTION = "no_perception"
    NO_UNCERTAINTY = "no_uncertainty"
    LATE = "late"
    FROZEN_PICTURE = "frozen_picture"
    BAD_COSTS = "bad_costs"
    NO_CAMERA_INFO = "no_camera_info"
    BAD_CAMERA_INFO = "bad_camera_info"
    NO_CAMERA_POSE = "no_camera_pose"
    BAD_CAMERA_POSE = "bad_camera_pose"
    NO_ODOMETRY = "no_odometry"
    BAD_ODOMETRY = "bad_odometry"
    ODOMETRY_JUMPED = "odometry_jumped"
    NO_DEPTH = "no_depth"
    BAD_DEPTH = "bad_depth"
    SHUT_DOWN = "shut_down"


class Fault(InputError):
    """An input has failed. `detail` says what is wrong, and what the user can do about it."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(f"{cause.value}: {detail}")
        self.cause, self.detail = cause, detail


@contextmanager
def blamed_on(cause: Cause) -> Iterator[None]:
    """Turns an InputError that has no cause yet into a Fault."""
    try:
        yield
    except Fault:
        raise
    except InputError as error:
        raise Fault(cause, str(error)) from error
