"""`sd-seg fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.support.errors import InputError


def fetch(
    model: Annotated[str, typer.Argument(help="A shipped model, or a weights file.")] = "vista",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder to put it in, for a robot with no network."),
    ] = None,
) -> None:
    """Download and check MODEL's backbone, so that the node can start without a network."""
    if output and output.expanduser().is_file():
        raise InputError(f"{output} is a file: name a folder")

    from sd_seg_ros.network.catalogue import find_model
    from sd_seg_ros.network.header import backbone_of

    if (backbone := backbone_of(find_model(model))) is None:
        print(f"{model} has no backbone, so there is nothing to fetch")
        return
    print(f"The backbone of {model} is in {backbone.fetch(str(output or ''))}")
    if output:
        print("Copy that folder to the robot, and name it there with backbone_dir:=DIR")
