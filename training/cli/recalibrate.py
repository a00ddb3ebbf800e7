"""`sd-seg-train recalibrate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.safety.options import FLAGGED_SHARE, MIN_FRAMES
from sd_seg_ros.support.errors import InputError
from sd_seg_training.cli import flags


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

    from sd_seg_ros.network.catalogue import find_model
    from sd_seg_ros.network.weights import load_model, save_model
    from sd_seg_training.data import Dataset
    from sd_seg_training.data.formats.folders import find_places
    from sd_seg_training.data.mixture import load_mixture, read_footage
    from sd_seg_training.train.finishing import pictures_of, segmenter_for
    from sd_seg_training.train.lineage import lineage_of
    from sd_seg_training.train.other_places import MOST_FRAMES, fit_for_other_places

    trained, first = load_model(find_model(model)), Dataset(data[0], images, masks, classes, splits)
    sources = [*data[first.is_camvid :], *(foreign or ())]
    lineage = lineage_of(trained.architecture, [trained], sources, terms or ())
    strange = [
        read_footage(place, trained.training_size, MOST_FRAMES)
        for root in foreign or ()
        for place in find_places(root)
    ]
    # No label is used, so none needs completing.
    train, val = load_mixture(first, data[1:], hold_out or (), lambda rgb, mask, *_: mask)
    if len(out_of_domain := pictures_of(val, ~val.in_first_set)) < MIN_FRAMES:
        raise InputError(
            f"{len(out_of_domain)} frames of further sets are held out, but it takes {MIN_FRAMES}: "
            "name more with --data and --hold-out"
        )
    segmenter = segmenter_for(trained, device, train, val)
    fitted = fit_for_other_places(
        segmenter, pictures_of(train), out_of_domain, strange, flagged_share
    )
    calibration = replace(fitted, model="this model").as_dict()
    save_model(replace(trained, calibration=calibration, lineage=lineage), output)
    print(f"Wrote {output}. Use it with model:={output} or --model {output}")
