"""Starts the perception node, and on request the costmap, footage, a planner and RViz."""

from __future__ import annotations

import os
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.media.sources import is_drawn
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.transport import profile_environment
from sd_seg_ros.support import street
from sd_seg_ros.support.cameras import camera_names, topic_of
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import shipped

SETTINGS = SegmenterOptions.definitions() | NodeOptions.definitions() | CostmapOptions.definitions()

# These have no default here, so that one left alone does not override the parameter file.
PARAMETERS = (
    "model",
    "passes",
    "device",
    "backend",
    "calibration",
    "compressed",
    "output_size",
    "backbone_dir",
    "bit_depth",
    "cameras",
    "calibrations",
    "autostart",
    "incidents_dir",
)
COSTMAP_PARAMETERS = ("camera_height_m", "camera_pitch_deg", "depth_topic", "costs", "cameras")
COSTMAP_OUTPUTS = ("clearance", "free_space", "costmap_status")
PLANNER_INPUTS = ("uncertainty", "unsafe", "fault", "status", *COSTMAP_OUTPUTS)
STREET_CAMERA = {
    "source_fov": street.FOV_DEG,
    "camera_height_m": street.EYE_HEIGHT,
    "camera_pitch_deg": street.PITCH_DEG,
}
ARGUMENTS = {
    "image_topic": (
        "/camera/image_raw",
        "The camera's topic; with cameras, one for each, with commas.",
    ),
    "namespace": ("seg", "Where the node and its topics live."),
    "params_file": ("", "A YAML file of parameters, like config/perception.yaml."),
    "use_sim_time": ("", "true: follow /clock."),
    "source": ("", "Play this footage in a loop, in place of a camera. `street` is drawn."),
    "source_fov": ("", "The footage's field of view across, in degrees, for a camera_info."),
    "costmap": ("false", "true: also publish costmap, obstacles and clearance."),
    "planner": ("false", "true: also start the example planner."),
    "rviz": ("false", "true: also start RViz."),
    **{
        name: ("", f"{SETTINGS[name].help} (Unset: the parameter file's.)")
        for name in PARAMETERS + COSTMAP_PARAMETERS
    },
}


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    if is_drawn(given["source"]):
        given |= {name: given[name] or str(value) for name, value in STREET_CAMERA.items()}

    def switch(name: str) -> bool:
        return SETTINGS["compressed"].parse(name, given[name] or False)

    clock = {"use_sim_time": switch("use_sim_time")} if given["use_sim_time"] else {}
    files = [os.path.expanduser(given["params_file"])] if given["params_file"] else []
    if files and not os.path.isfile(files[0]):  # launch_ros would only warn, and go on without
        raise FileNotFoundError(f"params_file {files[0]} does not exist")

    def overrides(names: tuple[str, ...]) -> dict[str, ParameterValue]:
        values = {name: SETTINGS[name].parse(name, given[name]) for name in names if given[name]}
        return {name: ParameterValue(x, value_type=type(x)) for name, x in values.items()}

    namespace, cameras = given["namespace"].strip("/"), camera_names(given["cameras"])
    topics = [topic.strip() for topic in given["image_topic"].split(",")]
    if len(topics) != len(cameras):
        raise InputError(f"image_topic needs {len(cameras)} topics, one for each of cameras")
    images = [(topic_of(name, "image"), topic) for name, topic in zip(cameras, topics, strict=True)]

    def ours(name: str) -> str:
        """Of the first camera, where each has its own."""
        shared = name in ("unsafe", "fault", "view/costmap", "obstacles", *COSTMAP_OUTPUTS)
        return f"{namespace}/{name if shared else topic_of(cameras[0], name)}".lstrip("/")

    common: dict[str, Any] = {
        "additional_env": profile_environment(os.environ),
        "output": "screen",
    }

    nodes = [
        Node(
            package="sd_seg_ros",
            executable="perception_node",
            name="perception",
            namespace=given["namespace"] or "/",
            parameters=[*files, overrides(PARAMETERS) | clock],
            remappings=images,
            respawn=True,  # the node exits when its engine hangs or is beyond recovery
            respawn_delay=1.0,
            **common,
        )
    ]
    if switch("costmap"):
        nodes.append(
            Node(
                package="sd_seg_ros",
                executable="costmap_node",
                name="costmap",
                namespace=given["namespace"] or "/",
                parameters=[*files, overrides(COSTMAP_PARAMETERS) | clock],
                remappings=images,
                respawn=True,
                respawn_delay=1.0,
                **common,
            )
        )
    if given["source"]:
        flags = ["--loop", *["--compressed"] * switch("compressed")]
        flags += ["--bit-depth", given["bit_depth"]] if given["bit_depth"] else []
        flags += ["--fov", given["source_fov"]] if given["source_fov"] else []
        nodes.append(
            Node(
                package="sd_seg_ros",
                executable="player_node",
                namespace=given["namespace"] or "/",  # so that a relative image_topic is the same
                arguments=[given["source"], *flags],
                parameters=[clock],
                remappings=[("image_raw", topics[0])],
                **common,
            )
        )
    if switch("planner"):
        nodes.append(
            Node(
                package="sd_seg_ros",
                executable="planner_node",
                parameters=[
                    *files,
                    clock | ({"needs_clearance": True} if switch("costmap") else {}),
                ],
                remappings=[(f"seg/{name}", ours(name)) for name in PLANNER_INPUTS],
                respawn=True,
                **common,
            )
        )
    if switch("rviz"):
        pictures = "overlay", "labels", "entropy", "uncertainty", "unknown"
        views = [f"view/{name}/compressed" for name in pictures]
        views += ["view/costmap", "obstacles", "clearance"]
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(shipped("config") / "perception.rviz")],
                parameters=[clock],
                remappings=[(f"/seg/{view}", ours(view)) for view in views],
                **common,
            )
        )
    return nodes
