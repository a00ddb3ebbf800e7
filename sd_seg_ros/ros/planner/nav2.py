"""Adds the camera to a robot's Nav2 parameters, and takes nothing of the robot's away.

ROS cannot do that with two files: a list in the second replaces the first's, scanner and all.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml, shipped

DISTRIBUTIONS = ("humble", "jazzy", "kilted")
OURS = "seg_"  # begins the names of our layer and our source
REQUIRED = ("rolling_window", "trinary_costmap", "track_unknown_space", "use_maximum")


def with_camera(parameters: Mapping[str, Any], distribution: str) -> dict[str, Any]:
    """The robot's own values stay, but for those that `REQUIRED` names."""
    if distribution not in DISTRIBUTIONS:
        raise InputError(f"distro must be one of {', '.join(DISTRIBUTIONS)}, got {distribution!r}")
    if "local_costmap" not in parameters:
        raise InputError("Nav2's parameters must have `local_costmap` at their top level")
    merged = _merged(parameters, read_yaml(shipped("config") / "nav2" / f"{distribution}.yaml"))
    topic = merged["controller_server"]["ros__parameters"]["speed_limit_topic"]
    merged["/**/costmap"]["ros__parameters"]["speed_limit_topic"] = "/" + topic.lstrip("/")
    return merged


def _merged(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    merged = copy.deepcopy(dict(theirs))
    for name, value in ours.items():
        if name not in merged or name in REQUIRED:
            merged[name] = value
        elif isinstance(value, dict):
            merged[name] = _merged(merged[name], value)
        elif isinstance(value, list) and isinstance(merged[name], list):
            added = [each for each in value if each.startswith(OURS) and each not in merged[name]]
            merged[name] = added + merged[name]  # first, since later layers add to ours
    return merged
