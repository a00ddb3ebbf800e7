"""`sd-seg-train fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.support.errors import InputError
from sd_seg_training.cli import flags
from sd_seg_training.recipe import load_recipe

Rate = Annotated[float | None, typer.Option(min=0, help="The deepest rate, instead of the usual.")]


def fit(
    data: flags.Sets,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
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

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_ros.network.catalogue import find_model, version_with
    from sd_seg_ros.network.lineage import CAMVID
    from sd_seg_ros.network.presets import preset, with_unknown
    from sd_seg_ros.network.weights import load_model
    from sd_seg_training.data import Dataset
    from sd_seg_training.data.cutouts import Cutouts
    from sd_seg_training.data.mixture import load_mixture
    from sd_seg_training.train import fit as fitting
    from sd_seg_training.train.lineage import lineage_of
    from sd_seg_training.train.teacher import Teacher

    trained = load_model(find_model(version_with(init, fitting.start_of(output)))) if init else None
    architecture = trained.architecture if trained else preset(model or "sprint")
    if model and with_unknown(preset(model), False) != with_unknown(architecture, False):
        raise InputError(f"--init {init} brings its own network, which is no {model}")
    if cutouts or plan.samples != "crops":
        architecture = with_unknown(architecture, bool(cutouts))
    pasted = Cutouts.read(cutouts) if cutouts else None
    where, complete, labeller = choose_device(device), None, None
    first = Dataset(data[0], images, masks, classes, splits, unmarked=unmarked)
    if teacher:
        if len(data) == 1:
            raise InputError("--teacher labels further sets: name them, with another --data")
        labeller = load_model(find_model(teacher))
        labeller = replace(labeller, temperature=labeller.temperature * plan.teacher_temperature)
        complete = Teacher(labeller, first.classes.names, where).completed
    sources = [*data[first.is_camvid :], cutouts]
    lineage = lineage_of(architecture, [trained, labeller], sources, terms or ())
    lineage = {**(CAMVID if first.is_camvid else {}), **lineage}
    train, val = load_mixture(first, data[1:], hold_out or (), complete)
    extras = trained, pasted, calibrate, first.classes.by_id, lineage
    if fitting.fit(architecture, train, val, plan, output, seed, where, *extras):
        weights = output / fitting.WEIGHTS
        print(f"Wrote {weights}. Use it with model:={weights} or --model {weights}")
