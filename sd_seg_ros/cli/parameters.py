"""`--set` and `--params-file`, which give a command the nodes' parameters."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from sd_seg_ros.costmap.braking import PlannerOptions
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.inference.options import SegmenterOptions
from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.parameter_files import ROS_OWN, read_sections
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.support.cameras import by_camera, camera_names
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Settings, unknown_name

log = logging.getLogger(__name__)

SetFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A parameter of any node. It can be repeated."
    ),
]
ParamsFileFlag = Annotated[Path | None, typer.Option(help="The nodes' parameters file.")]

# Each group of settings, its node, and the prefix of its parameters there
GROUPS: dict[type[Settings], tuple[str, str]] = {
    SegmenterOptions: ("perception", ""),
    NodeOptions: ("perception", ""),
    SafetyOptions: ("perception", "safety."),
    CostmapOptions: ("costmap", ""),
    PlannerOptions: ("planner", ""),
}
HOMES = {
    (node, prefix + field): (kind, field)
    for kind, (node, prefix) in GROUPS.items()
    for field in kind.definitions()
}
NODES = {node for node, _ in HOMES}


class Parameters(NamedTuple):
    segmenter: SegmenterOptions
    node: NodeOptions
    robot: RobotOptions
    passes: int | None = None  # if the user has named a number


def read_parameters(
    file: Path | None, assignments: Sequence[str] | None, flags: Mapping[str, Any] | None = None
) -> Parameters:
    """The file's values, then the perception node's `flags`, then those of `--set`."""
    values = _of_file(file) if file else {}
    values |= {("perception", name): value for name, value in (flags or {}).items()}
    for assignment in assignments or ():
        values |= _of_assignment(assignment)
    changes: dict[type, dict[str, Any]] = {kind: {} for kind in GROUPS}
    for (node, name), value in values.items():
        kind, field = HOMES[node, name]
        changes[kind][field] = kind.definitions()[field].parse(name, value)
    groups: list[Any] = [kind().updated(changes[kind]) for kind in GROUPS]
    passes = changes[SegmenterOptions].get("passes")
    return _of_one_camera(Parameters(groups[0], groups[1], RobotOptions(*groups[2:]), passes))


def _of_file(file: Path) -> dict[tuple[str, str], Any]:
    """A section counts in any namespace, since a replay has none."""
    values: dict[tuple[str, str], Any] = {}
    is_for_us = False
    for section, given in read_sections(file).items():
        last = section.rpartition("/")[2]
        nodes = NODES if last in ("*", "**") else NODES & {last}
        is_for_us |= bool(nodes)
        for name, value in given.items():
            homes = [(node, name) for node in nodes if (node, name) in HOMES]
            values |= dict.fromkeys(homes, value)
            if last in NODES and not homes and not name.startswith(ROS_OWN):
                known = [each for node, each in HOMES if node == last]
                log.warning("%s: %s (it is ignored)", file, unknown_name(name, known))
    if not is_for_us:
        raise InputError(
            f"{file} has no ros__parameters for /**/perception, /**/costmap or /**/planner"
        )
    return values


def _of_assignment(assignment: str) -> dict[tuple[str, str], Any]:
    """It sets that name in every node that has it, or in one, as in `planner.timeout_s`."""
    name, equals, value = (each.strip() for each in assignment.replace(":=", "=", 1).partition("="))
    if not equals:
        raise InputError(f"--set must be NAME=VALUE, such as range_m=5, got {assignment!r}")
    homes = [home for home in HOMES if name in (home[1], ".".join(home))]
    if not (homes or name.startswith(ROS_OWN)):
        raise InputError(f"--set: {unknown_name(name, [name for _, name in HOMES])}")
    return dict.fromkeys(homes, value)


def _of_one_camera(parameters: Parameters) -> Parameters:
    """A replay reads one image topic, and takes it for the first of `cameras`."""
    segmenter, node, robot, passes = parameters
    costmap = robot.costmap
    first, *others = camera_names(costmap.cameras or node.cameras)
    if others:
        log.warning("the images are replayed as those of %s, the first of `cameras`", first)
    if costmap.cameras:
        pose = by_camera("camera_poses", costmap.camera_poses, costmap.cameras).get(first)
        costmap = replace(costmap, cameras=first, camera_poses=f"{first}={pose}" if pose else "")
    if calibration := by_camera("calibrations", node.calibrations, node.cameras).get(first):
        segmenter = replace(segmenter, calibration=calibration)
    return Parameters(segmenter, node, replace(robot, costmap=costmap), passes)
