"""`sd-seg-train reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.support.files import write_atomically
from sd_seg_training.cli import flags
from sd_seg_training.recipe import load_recipe

log = logging.getLogger(__name__)


def reproduce(
    study: Annotated[
        str, typer.Argument(help="decoders, modifications, scaling, sizes or bayesian.")
    ],
    data: flags.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The runs' folder. Studies can share one.")
    ] = Path("runs/paper"),
    splits: flags.Splits = None,
    only: Annotated[list[str] | None, typer.Option(help="A run's name. Can be repeated.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="A recipe to use instead of the paper's.")
    ] = None,
    steps: flags.Steps = None,
    seed: Annotated[
        list[int] | None, typer.Option(min=0, help="A random seed. Can be repeated. Default: 0.")
    ] = None,
    passes: common.CountedPassesFlag = DEFAULTS.passes,
    every: Annotated[int, typer.Option(min=1, help="Score on every Nth test frame.")] = 1,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only print how long it would take.")
    ] = False,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Train, score and tabulate one of the paper's studies. Run it again to resume."""
    passes = DEFAULTS.updated({"passes": passes}).passes

    from sd_seg_ros.inference.devices import choose_device
    from sd_seg_training.data import Dataset
    from sd_seg_training.reproduction.reproduce import Job, Setup, run_jobs, tabulate
    from sd_seg_training.reproduction.studies import load_study

    chosen = load_study(study)
    plans = [(run, recipe or run.recipe) for run in chosen.only(only or ())]
    recipes = {name: load_recipe(name).lasting(steps) for _, name in plans}
    dataset = Dataset(data, splits=splits)
    if splits is None:
        log.warning("the paper's figures are on its authors' split: add --splits authors_split")
    test = dataset.stream("test")
    setup = Setup(
        dataset.load("train"),
        dataset.load("val"),
        test,
        splits.resolve().name if splits else "standard split",
        range(0, len(test), every),
        passes if chosen.stochastic else 1,
        choose_device(device),
    )
    jobs = [
        Job(run, Path(name).stem, recipes[name], number, setup, output)
        for number in dict.fromkeys(seed or [0])
        for run, name in plans
    ]
    logging.getLogger("sd_seg_ros").setLevel(logging.WARNING)  # no line for each segmenter
    run_jobs(jobs, estimate)
    if estimate:
        return
    table = tabulate(chosen, output)
    write_atomically(output / f"{study}.md", table.encode())
    print(table)
