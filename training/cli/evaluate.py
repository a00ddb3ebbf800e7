"""`sd-seg-train evaluate`."""

import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.images import list_images, read_image
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import refuse_to_overwrite, write_atomically
from sd_seg_training.cli import flags
from sd_seg_training.evaluation.report import as_json, as_markdown

log = logging.getLogger(__name__)

OWN_SAMPLES, FOREIGN_SAMPLES = 4, 3


def evaluate(
    data: flags.Data,
    model: common.ModelFlag = DEFAULTS.model,
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. Default: test, or else val.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for a report with plots.")
    ] = None,
    passes: common.PassesFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    sampling: common.SamplingFlag = DEFAULTS.sampling,
    seed: common.SeedFlag = DEFAULTS.seed,
    calibration: common.CalibrationFlag = None,
    temperature: Annotated[
        float | None, typer.Option(help="Instead of the model's; 1 is none.")
    ] = None,
    cameras: Annotated[
        bool, typer.Option("--cameras", help="Also mIoU after JPEG, demosaicing and the like.")
    ] = False,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also the flag on clean and on faulty frames.")
    ] = False,
    foreign: Annotated[
        Path | None, typer.Option(help="A folder of foreign frames; implies --robustness.")
    ] = None,
    other: Annotated[
        list[Path] | None,
        typer.Option(help="Another town's set, scored whole. Repeat it for more."),
    ] = None,
    odd_objects: Annotated[
        Path | None, typer.Option(help="A set whose masks are 1 on odd objects, and else 0 or 255.")
    ] = None,
    cutouts: flags.Cutouts = None,
    trials: Annotated[int, typer.Option(min=1, help="Frames for each pasted hazard.")] = 20,
    every: Annotated[int, typer.Option(min=1, help="Try the faults on every Nth frame.")] = 1,
    sweep_frames: Annotated[int, typer.Option(min=1, help="Frames in the report's sweep.")] = 16,
    repeats: Annotated[int, typer.Option(min=1, help="Trials at each T of the sweep.")] = 3,
    images: flags.Images = None,
    masks: flags.Masks = None,
    classes: flags.Classes = None,
    splits: flags.Splits = None,
    unmarked: flags.Unmarked = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Accuracy, calibration and the flag on a labelled split, in percent.

    With --cutouts, it also pastes hazards 3 and 6 m ahead.
    """
    strangers = list_images(foreign) if foreign else []
    if output and not overwrite:
        refuse_to_overwrite(output)
    if output and find_spec("matplotlib") is None:
        raise InputError("a report's plots need: pip install matplotlib")

    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_training.data import Dataset
    from sd_seg_training.data.cutouts import Cutouts
    from sd_seg_training.evaluation import evaluate as measures
    from sd_seg_training.evaluation import odd_objects as odd
    from sd_seg_training.evaluation.clearance import clearances
    from sd_seg_training.evaluation.hazards import hazards_ahead
    from sd_seg_training.evaluation.robustness import robustness as robustness_report

    dataset = Dataset(data, images, masks, classes, splits, unmarked=unmarked)
    if split is None and "test" not in dataset.pairs:
        log.info("scoring val alone. For a set that the model never saw, use --split all")
    split = split or ("test" if "test" in dataset.pairs else "val")
    frames = dataset.stream(split)
    towns = {
        str(root): Dataset(root, like=dataset.classes, may_differ=True).stream("all")
        for root in other or ()
    }
    odd_set = odd.open_odd_objects(odd_objects) if odd_objects else None
    unseen = Cutouts.read(cutouts, held_out=True) if cutouts else None
    options = passes, device, backend, sampling, seed
    segmenter = Segmenter(model, *options, calibration, probabilities=True)
    if temperature is not None:
        changed, site = replace(segmenter.model, temperature=temperature), segmenter.calibration
        segmenter = Segmenter(changed, *options, probabilities=True)
        segmenter.calibration = site
    report: dict[str, Any] = {
        "model": segmenter.model.name,
        "split": split,
        "passes": segmenter.passes,
        "sampling": sampling,
        "temperature": segmenter.model.temperature,
        **measures.evaluate(segmenter, frames),
        **measures.costs(segmenter),
    }
    if towns:
        report["other_towns"] = {k: measures.evaluate(segmenter, v) for k, v in towns.items()}
    if odd_set:
        report["odd_objects"] = odd.odd_objects(segmenter, odd_set)
    if unseen:
        report["hazards"] = hazards_ahead(segmenter, frames, unseen, trials)
        report["clearance"] = clearances(segmenter, frames, unseen, 2 * trials)
    if cameras:
        report["miou_by_camera"] = measures.miou_by_camera(segmenter, frames)
    if robustness or foreign:
        report["robustness"] = robustness_report(segmenter, frames, strangers, every)
    if output:
        from sd_seg_training.evaluation import plots

        chosen = measures.spread_over(frames, sweep_frames)
        rows = measures.sweep(segmenter, frames, chosen, repeats)
        report["sweep"] = {"frames": len(chosen), "repeats": repeats, "rows": rows}
        write_atomically(output / "report.json", as_json(report, 1).encode())
        write_atomically(output / "report.md", as_markdown(report, pictures=True).encode())
        plots.plot_reliability(report["reliability"], output / "reliability.png")
        plots.plot_flag({split: report, **report.get("other_towns", {})}, output / "flag.png")
        plots.plot_sweep(rows, output / "sweep.png")
        samples: list[plots.Sample] = [
            (dataset.pairs_of(split)[i].name, frames.images[i].numpy(), frames.labels[i].numpy())
            for i in measures.spread_over(frames, OWN_SAMPLES)
        ]
        for path in strangers[:: max(1, len(strangers) // FOREIGN_SAMPLES)][:FOREIGN_SAMPLES]:
            samples.append((f"foreign: {path.stem}", read_image(path), None))
        plots.plot_samples(segmenter, samples, frames.colours, output / "samples.png")
    print(as_json(report) if json else as_markdown(report))
