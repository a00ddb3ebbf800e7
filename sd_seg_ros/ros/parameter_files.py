"""Finds sections of a parameter file that are meant for a node but do not match its name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

WILDCARDS = {"**": "(/[^/]+)*", "*": "/[^/]+"}


def missed_sections(args: Sequence[str], node: str) -> Iterator[str]:
    """A warning for each file in the node's arguments. `node` is its fully qualified name."""
    name = node.rpartition("/")[2]
    for flag, file in pairwise(args):
        if flag == "--params-file":
            sections = _sections(yaml.load(Path(file).read_bytes(), yaml.BaseLoader), "")
            meant = [each for each in sections if each.rpartition("/")[2] == name]
            if meant and not any(_matches(each, node) for each in meant):
                yield (
                    f"{file} has parameters for {meant[0]}, but this node is {node}, so they are "
                    f"ignored: call that section /**/{name}"
                )


def _sections(tree: Any, path: str) -> Iterator[str]:
    for key, below in tree.items() if isinstance(tree, Mapping) else ():
        if key == "ros__parameters":
            yield path
        else:
            yield from _sections(below, f"{path}/{key.strip('/')}")


def _matches(section: str, node: str) -> bool:
    parts = (WILDCARDS.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return bool(re.fullmatch("".join(parts), node))
