"""Starts Nav2's navigation with the camera added, and the planner as a gate before the base."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node, SetRemap

from sd_seg_ros.ros.planner.nav2 import with_camera
from sd_seg_ros.ros.transport import profile_environment
from sd_seg_ros.support.cameras import camera_names, topic_of
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml, shipped

ARGUMENTS = {
    "nav2_params": ("", "Your Nav2 parameters. Default: nav2_bringup's."),
    "params_file": ("", "Parameters of our nodes, like config/perception.yaml."),
    "distro": (os.environ.get("ROS_DISTRO", ""), "humble, jazzy or kilted."),
    "nav2_topic": ("cmd_vel", "Where Nav2's commands end."),
    "base_topic": ("cmd_vel_safe", "Where the base takes its commands. It must take no others."),
    "use_sim_time": ("false", "true: follow /clock."),
}


def generate_launch_description() -> LaunchDescription:
    """The arguments of perception.launch.py, such as image_topic, apply too."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_actions)])


def _actions(context: LaunchContext) -> list[Any]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    if given["nav2_topic"].strip("/") == given["base_topic"].strip("/"):
        raise InputError("base_topic must differ from nav2_topic, or Nav2 would bypass the gate")
    bringup = Path(get_package_share_directory("nav2_bringup"))
    parameters = read_yaml(
        Path(given["nav2_params"] or bringup / "params/nav2_params.yaml").expanduser()
    )
    if given["params_file"]:
        parameters |= read_yaml(Path(given["params_file"]).expanduser())
    with tempfile.NamedTemporaryFile(
        "w", prefix="sd_seg_nav2_", suffix=".yaml", delete=False
    ) as file:
        yaml.safe_dump(with_camera(parameters, given["distro"]), file)

    def include(path: Path, **arguments: str) -> GroupAction:
        arguments |= {"params_file": file.name, "use_sim_time": given["use_sim_time"]}
        source = PythonLaunchDescriptionSource(str(path))
        # A group keeps one file's arguments from the next.
        included = IncludeLaunchDescription(source, launch_arguments=arguments.items())
        return GroupAction([SetRemap("docking_server:cmd_vel", "cmd_vel_docking"), included])

    first = camera_names(context.launch_configurations.get("cameras", ""))[0]
    own = [
        (f"seg/{name}", f"seg/{topic_of(first, name)}")
        for name in ("uncertainty", "status")
        if first
    ]
    ours = shipped("launch") / "perception.launch.py"
    return [
        include(ours, namespace="seg", costmap="true", planner="false"),
        include(bringup / "launch/navigation_launch.py", namespace=""),
        Node(
            package="sd_seg_ros",
            executable="planner_node",
            parameters=[file.name, {"use_sim_time": given["use_sim_time"].lower() == "true"}],
            remappings=[
                ("cmd_vel_in", given["nav2_topic"]),
                ("cmd_vel", given["base_topic"]),
                *own,
            ],
            respawn=True,
            additional_env=profile_environment(os.environ),
            output="screen",
        ),
    ]
