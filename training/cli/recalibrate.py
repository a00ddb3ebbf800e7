"""`sd-seg-train recalibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.safety.options import FLAGGED_SHARE
from sd_seg_ros.support.errors import InputError
from sd_seg_training.cli import flags
from sd_seg_training.recipe import Recipe
from sd_seg_training.runs.config import RunConfig


def recalibrate(
    model: Annotated[str, typer.Option(help="A shipped model or a weights file.")],
    data: flags.Sets,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new weights file.")],
    hold_out: flags.HoldOut = None,
    foreign: Annotated[
        list[Path] | None,
        typer.Option(help="A folder of frames that are to count as unfamiliar. Can be repeated."),
    ] = None,
    flagged_share: Annotated[
        float, typer.Option(min=0.05, max=0.5, help="Of the held-out frames, by the three scores.")
    ] = FLAGGED_SHARE,
    images: flags.Images = None,
    masks: flags.Masks = None,
    classes: flags.Classes = None,
    splits: flags.Splits = None,
    terms: flags.Terms = None,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Fit a model's own thresholds anew, on places that it was not trained on."""
    if output.exists():
        raise InputError(f"{output} exists: choose another name")
    sets = flags.set_configs([*data, *(foreign or ())], terms, hold_out)
    config = RunConfig(
        sets=sets[: len(data)],
        stages=[Recipe()],
        foreign=sets[len(data) :],
        flagged_share=flagged_share,
    )

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_ros.network.catalogue import find_model
    from sd_seg_ros.network.weights import load_model
    from sd_seg_training.data import Dataset
    from sd_seg_training.runs import run as runs

    trained, first = load_model(find_model(model)), Dataset(data[0], images, masks, classes, splits)
    runs.recalibrate(config, trained, output, choose_device(device), first)
    flags.say_written(output)
