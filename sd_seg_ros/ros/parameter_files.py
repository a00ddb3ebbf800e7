"""Reads a ROS parameter file, and finds sections that miss the node they are meant for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from sd_seg_ros.support.errors import InputError

ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
WILDCARDS = {"**": "(/[^/]+)*", "*": "/[^/]+"}


def missed_sections(args: Sequence[str], node: str) -> Iterator[str]:
    """A warning for each file in the node's arguments. `node` is its fully qualified name."""
    name = node.rpartition("/")[2]
    for flag, file in pairwise(args):
        if flag == "--params-file":
            sections = read_sections(Path(file))
            meant = [each for each in sections if each.rpartition("/")[2] == name]
            if meant and not any(_matches(each, node) for each in meant):
                yield (
                    f"{file} has parameters for {meant[0]}, but this node is {node}, so they are "
                    f"ignored: call that section /**/{name}"
                )


def read_sections(file: Path) -> dict[str, dict[str, Any]]:
    """The parameters as text, by their dotted names, under each node name or pattern."""
    try:
        return dict(_sections(yaml.load(file.read_bytes(), yaml.BaseLoader), ""))
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {file}: {' '.join(str(error).split())}") from error


def _sections(tree: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, below in tree.items() if isinstance(tree, Mapping) else ():
        if key == "ros__parameters":
            yield path, dict(_flattened(below, ""))
        else:
            yield from _sections(below, f"{path}/{key.strip('/')}")


def _flattened(tree: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, below in tree.items() if isinstance(tree, Mapping) else ():
        if isinstance(below, Mapping):
            yield from _flattened(below, f"{prefix}{key}.")
        else:
            yield prefix + key, below


def _matches(section: str, node: str) -> bool:
    parts = (WILDCARDS.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return bool(re.fullmatch("".join(parts), node))
