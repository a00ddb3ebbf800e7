"""`sd-seg-train fit`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_training.cli import flags
from sd_seg_training.recipe import load_recipe
from sd_seg_training.runs.config import RunConfig

Rate = Annotated[float | None, typer.Option(min=0, help="The deepest rate, instead of the usual.")]


def fit(
    data: flags.Sets,
    output: flags.Folder,
    model: Annotated[
        str | None,
        typer.Option(
            help="sprint (the default), vista, vista_fast, lite, medium, large or baseline."
        ),
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="A shipped model or a weights file, to fine-tune.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            help="fast, vista or vista_fast (the default goes by the model), finetune (the default "
            "with --init), paper, paper-long or a file."
        ),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(help="A model that labels what the further sets leave unlabelled.")
    ] = None,
    cutouts: flags.Cutouts = None,
    hold_out: flags.HoldOut = None,
    calibrate: Annotated[
        bool, typer.Option(help="Fit a temperature and a calibration. A teacher needs neither.")
    ] = True,
    steps: flags.Steps = None,
    stochastic_depth: Rate = None,
    dropout: Rate = None,
    images: flags.Images = None,
    masks: flags.Masks = None,
    classes: flags.Classes = None,
    splits: flags.Splits = None,
    unmarked: flags.Unmarked = None,
    terms: flags.Terms = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of the run.")] = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Check the set, train, calibrate, and write model.safetensors. Run it again to resume."""
    rates = {"stochastic_depth": stochastic_depth, "dropout": dropout}
    usual = "finetune" if init else model if model in ("vista", "vista_fast") else "fast"
    plan = load_recipe(recipe or usual).lasting(steps)
    plan = plan.updated({name: rate for name, rate in rates.items() if rate is not None})

    sets = flags.set_configs([*data, *filter(None, [cutouts])], terms, hold_out)
    config = RunConfig(
        sets=sets[: len(data)],
        stages=[plan],
        model=model,
        init=init,
        teacher=teacher,
        cutouts=sets[-1] if cutouts else None,
        calibrate=calibrate,
        seed=seed,
    )

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_training.data import Dataset
    from sd_seg_training.runs import run as runs

    first = Dataset(data[0], images, masks, classes, splits, unmarked=unmarked)
    if runs.run(config, Path(), output, choose_device(device), first):
        flags.say_written(output / runs.WEIGHTS)
