"""`sd-seg play`."""

from typing import Annotated

import typer

from sd_seg_ros.cli.common import (
    BitDepthFlag,
    FovFlag,
    FramesFlag,
    SourceArgument,
    TopicFlag,
    open_footage,
)
from sd_seg_ros.cli.nodes import ros_args, ros_module
from sd_seg_ros.media.sources import part

RateFlag = Annotated[
    float | None,
    typer.Option(min=0.01, max=1000, help="In Hz. Default: the footage's, or 10 for images."),
]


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
    footage, args = part(open_footage(source, topic, bit_depth), frames), ros_args(context)
    ros_module("ros.player").run(
        footage, args, rate, loop, wait, compressed, best_effort, fov, slower
    )
