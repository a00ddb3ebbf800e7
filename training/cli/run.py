"""`sd-seg-train run`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_training.cli import flags
from sd_seg_training.runs.config import load_run


def run(
    config: Annotated[str, typer.Argument(help="A run's config file, or a shipped model's name.")],
    output: flags.Folder,
    root: Annotated[Path, typer.Option(help="The folder that holds the config's sets.")] = Path(),
    teacher: Annotated[
        str | None, typer.Option(help="A trained teacher, instead of the config's.")
    ] = None,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Train a model from one config file, to the end. Run it again to resume."""
    settings = load_run(config)
    settings = settings.model_copy(update={"teacher": teacher or settings.teacher})

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_training.runs import run as runs

    if runs.run(settings, root, output, choose_device(device)):
        flags.say_written(output / runs.WEIGHTS)
