"""`sd-seg mount`, which finds the camera's pose over the ground."""

import json
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.parameters import ParamsFileFlag, SetFlag, read_parameters
from sd_seg_ros.media.bags import BagSource
from sd_seg_ros.media.sources import open_source, part
from sd_seg_ros.replay.mount.advice import advice
from sd_seg_ros.replay.mount.estimate import PICTURES, Mount, find_mount
from sd_seg_ros.support.errors import InputError


def mount(
    bag: Annotated[str, typer.Argument(help="A bag of a drive on flat ground.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    using: Annotated[
        str, typer.Option(help=f"A topic with depth or a cloud, or `{PICTURES}` for odometry.")
    ] = "",
    topic: common.TopicFlag = None,
    frames: common.FramesFlag = ":",
    params_file: ParamsFileFlag = None,
    assignments: SetFlag = None,
) -> None:
    """Find the camera's height, pitch and roll from depth, lidar, or pictures and odometry."""
    parameters = read_parameters(params_file, assignments)
    source = part(open_source(bag, topic, parameters.node.bit_depth), frames)
    if not isinstance(source, BagSource):
        raise InputError(f"{bag} is no bag: this needs camera_info, and depth, lidar or odometry")
    try:
        estimate = find_mount(source, parameters.robot.costmap, using)
    except InputError as error:
        if as_json:
            print(json.dumps({**dict.fromkeys(Mount._fields), "reason": str(error)}, indent=2))
        raise
    if as_json:
        print(json.dumps(estimate.summary(), indent=2))
    else:
        print(advice(estimate, parameters.robot.costmap))
