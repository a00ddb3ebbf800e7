"""`sd-seg node`, `costmap` and `planner`."""

from importlib import import_module
from typing import Any

import typer

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.optional import needed_for

# For a command that hands `--ros-args ...` on to ROS
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def node(context: typer.Context) -> None:
    """The perception node, /seg/perception. It takes --ros-args."""
    args = ros_args(context)
    ros_module("ros.supervisor.node").run(args)


def costmap(context: typer.Context) -> None:
    """The costmap node: /seg/labels to /seg/costmap and /seg/obstacles. It takes --ros-args."""
    ros_module("ros.costmap.node").run(ros_args(context))


def planner(context: typer.Context) -> None:
    """The example planner: cmd_vel_in, scaled by /seg/*, to cmd_vel. It takes --ros-args."""
    ros_module("ros.planner.node").run(ros_args(context))


def ros_module(name: str) -> Any:
    """Imports one of our modules that need ROS. Without ROS, the error says how to get it."""
    with needed_for("this command"):
        return import_module(f"sd_seg_ros.{name}")


def ros_args(context: typer.Context) -> list[str]:
    if context.args and context.args[0] != "--ros-args":  # ROS would ignore them in silence
        raise InputError(
            f"cannot use {context.args[0]!r}: parameters are set with --ros-args -p NAME:=VALUE"
        )
    return context.args
