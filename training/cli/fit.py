"""`sd-seg-train fit`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_training.cli import flags
from sd_seg_training.recipe import load_recipe

Rate = Annotated[float | None, typer.Option(min=0, help="The deepest rate, instead of the usual.")]


def fit(
    data: flags.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    model: Annotated[
        str | None, typer.Option(help="sprint (the default), lite, medium, large or baseline.")
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="A shipped model or a weights file, to fine-tune.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            help="fast (the default), finetune (with --init), paper, paper-long or a file."
        ),
    ] = None,
    steps: flags.Steps = None,
    stochastic_depth: Rate = None,
    dropout: Rate = None,
    images: flags.Images = None,
    masks: flags.Masks = None,
    classes: flags.Classes = None,
    splits: flags.Splits = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of the run.")] = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Check the set, train, calibrate, and write model.safetensors. Run it again to resume."""
    rates = {"stochastic_depth": stochastic_depth, "dropout": dropout}
    plan = load_recipe(recipe or ("finetune" if init else "fast")).lasting(steps)
    plan = plan.updated({name: rate for name, rate in rates.items() if rate is not None})

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_ros.network.catalogue import find_model
    from sd_seg_ros.network.presets import preset
    from sd_seg_ros.network.weights import load_model
    from sd_seg_training import fit as fitting
    from sd_seg_training.data import Dataset

    trained = load_model(find_model(init)) if init else None
    architecture = trained.architecture if trained else preset(model or "sprint")
    if model and preset(model) != architecture:
        raise InputError(f"--init {init} brings its own network, which is no {model}")
    where, dataset = choose_device(device), Dataset(data, images, masks, classes, splits)
    train, val = dataset.load("train"), dataset.load("val")
    if fitting.fit(architecture, train, val, plan, output, seed, where, trained):
        weights = output / fitting.WEIGHTS
        print(f"Wrote {weights}. Use it with model:={weights} or --model {weights}")
