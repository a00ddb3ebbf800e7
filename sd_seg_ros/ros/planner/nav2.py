"""Adds the camera to a robot's Nav2 parameters, and takes nothing of the robot's away.

ROS cannot do that with two files: a list in the second replaces the first's, scanner and all.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml, shipped

DISTRIBUTIONS = ("humble", "jazzy", "kilted")
OURS = "seg_"  # begins the names of our layer and our source
LAYER, CONTAINER, GLOBAL_LAYER = "seg_layer", "seg_container", "seg_obstacle_layer"
NAV2_LAYERS = {
    f"{kind.lower()}_layer": f"nav2_costmap_2d::{kind}Layer"
    for kind in ("Static", "Obstacle", "Inflation")
}
REQUIRED = ("rolling_window", "trinary_costmap", "track_unknown_space", "use_maximum")
GAP_M = 0.1  # that the gate keeps between the footprint and an obstacle ahead
DOCK_THRESHOLD_M = 0.45  # Nav2's own 0.3, and how much nearer our coarser cells may put a dock


def with_camera(parameters: Mapping[str, Any], distribution: str) -> dict[str, Any]:
    """The robot's own values stay, but for those that `REQUIRED` names and one for docking."""
    if distribution not in DISTRIBUTIONS:
        raise InputError(f"distro must be one of {', '.join(DISTRIBUTIONS)}, got {distribution!r}")
    if "local_costmap" not in parameters:
        raise InputError("Nav2's parameters must have `local_costmap` at their top level")
    ours = read_yaml(shipped("config") / "nav2" / f"{distribution}.yaml")
    theirs = parameters["local_costmap"].get("local_costmap", {}).get("ros__parameters", {})
    merged = _merged(parameters, _merged(_for_footprint(theirs), ours))
    _outlast_static_layers(
        merged["local_costmap"]["local_costmap"]["ros__parameters"], distribution
    )
    _add_to_global_costmap(merged, parameters)
    if "docking_server" in merged:  # whose collision check would take the dock for an obstacle
        controller = merged["docking_server"]["ros__parameters"].setdefault("controller", {})
        threshold_m = controller.get("dock_collision_threshold", 0)
        controller["dock_collision_threshold"] = max(threshold_m, DOCK_THRESHOLD_M)
    topic = merged["controller_server"]["ros__parameters"]["speed_limit_topic"]
    merged["/**/costmap"]["ros__parameters"]["speed_limit_topic"] = "/" + topic.lstrip("/")
    return merged


def _for_footprint(costmap: Mapping[str, Any]) -> dict[str, Any]:
    """Our nodes' parameters. A gate that keeps more room than Nav2 does would block its plans."""
    try:
        corners = np.array(yaml.safe_load(str(costmap.get("footprint") or [])), float).reshape(
            -1, 2
        )
        radius_m = float(costmap.get("robot_radius", 0))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"cannot read the local costmap's footprint or radius: {error}") from error
    if len(corners):
        (half_length_m, half_width_m), nose_m = abs(corners).max(0), corners[:, 0].max()
        radius_m = np.hypot(*corners.T).max()
    elif radius_m:  # the gate's rectangle must be able to turn wherever the circle can
        half_width_m, nose_m, half_length_m = radius_m, radius_m, GAP_M / 4
    else:
        return {}
    sizes = {
        "/**/costmap": {"robot_width_m": 2 * half_width_m, "footprint_radius_m": radius_m},
        "/**/planner": {"robot_length_m": 2 * half_length_m, "margin_m": nose_m + GAP_M},
    }
    return {
        node: {"ros__parameters": {name: round(float(x), 3) for name, x in values.items()}}
        for node, values in sizes.items()
    }


def _add_to_global_costmap(merged: dict[str, Any], theirs: Mapping[str, Any]) -> None:
    if "global_costmap" not in theirs:
        del merged["global_costmap"]
        return
    costmap = merged["global_costmap"]["global_costmap"]["ros__parameters"]
    layers = [name for name in costmap.get("plugins", NAV2_LAYERS) if name != GLOBAL_LAYER]
    kinds = [costmap.get(name, {}).get("plugin", name).lower() for name in layers]
    place = next((n for n, kind in enumerate(kinds) if "inflation" in kind), len(layers))
    for name in set(layers) & set(NAV2_LAYERS):  # Nav2 knows their types only for its own list
        costmap.setdefault(name, {}).setdefault("plugin", NAV2_LAYERS[name])
    costmap["plugins"] = [*layers[:place], GLOBAL_LAYER, *layers[place:]]


def _outlast_static_layers(costmap: dict[str, Any], distribution: str) -> None:
    """A StaticLayer of the robot's own would overwrite every cell of ours."""
    layers = [name for name in costmap["plugins"] if name not in (LAYER, CONTAINER)]
    static = [n for n in layers if costmap.get(n, {}).get("plugin", "").endswith("StaticLayer")]
    if not static:
        return
    if distribution == "humble":  # which has no container, and ranks unknown above lethal
        costmap |= {"use_maximum": True, "track_unknown_space": False}
        return
    costmap[CONTAINER] = {
        "plugin": "nav2_costmap_2d::PluginContainerLayer",
        "combination_method": 1,  # the maximum
        "plugins": [LAYER],
        LAYER: costmap.pop(LAYER),
    }
    layers.insert(layers.index(static[-1]) + 1, CONTAINER)
    costmap["plugins"] = layers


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
