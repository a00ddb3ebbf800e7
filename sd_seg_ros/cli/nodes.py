"""`sd-seg node`, `costmap`, `planner` and `play`."""

from importlib import import_module
from typing import Annotated, Any

import typer

from sd_seg_ros.cli.common import (
    BitDepthFlag,
    FovFlag,
    FramesFlag,
    SourceArgument,
    TopicFlag,
    open_footage,
)
from sd_seg_ros.media.sources import part
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import needed_for

RateFlag = Annotated[
    float | None,
    typer.Option(min=0.01, max=1000, help="In Hz. Default: the footage's, or 10 for images."),
]


def node(context: typer.Context) -> None:
    """The perception node, /seg/perception. It takes --ros-args."""
    args = _ros_args(context)
    ros_module("ros.supervisor.node").run(args)


def costmap(context: typer.Context) -> None:
    """The costmap node: /seg/labels to /seg/costmap and /seg/obstacles. It takes --ros-args."""
    ros_module("ros.costmap.node").run(_ros_args(context))


def planner(context: typer.Context) -> None:
    """The example planner: cmd_vel_in, scaled by /seg/*, to cmd_vel. It takes --ros-args."""
    ros_module("ros.planner.node").run(_ros_args(context))


def play(
    context: typer.Context,
    source: SourceArgument,
    rate: RateFlag = None,
    topic: TopicFlag = None,
    frames: FramesFlag = ":",
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for a subscriber first.")] = False,
    compressed: Annotated[
        bool, typer.Option("--compressed", help="Publish JPEG on image_raw/compressed.")
    ] = False,
    best_effort: Annotated[
        bool, typer.Option("--best-effort", help="Publish best effort, not reliably.")
    ] = False,
    fov: FovFlag = None,
    bit_depth: BitDepthFlag = 0,
    slower: Annotated[float, typer.Option(min=0.01, max=1000, help="Slow down N times.")] = 1.0,
) -> None:
    """Publish SOURCE on /camera/image_raw, with a bag's other sensors. It takes --ros-args."""
    footage, args = part(open_footage(source, topic, bit_depth), frames), _ros_args(context)
    ros_module("ros.player").run(
        footage, args, rate, loop, wait, compressed, best_effort, fov, slower
    )


def ros_module(name: str) -> Any:
    """Imports one of our modules that need ROS. Without ROS, the error says how to get it."""
    with needed_for("this command"):
        return import_module(f"sd_seg_ros.{name}")


def _ros_args(context: typer.Context) -> list[str]:
    if context.args and context.args[0] != "--ros-args":  # ROS would ignore them in silence
        raise InputError(
            f"cannot use {context.args[0]!r}: parameters are set with --ros-args -p NAME:=VALUE"
        )
    return context.args
