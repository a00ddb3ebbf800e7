"""`sd-seg-train teach`."""

from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.parameters import ParamsFileFlag, SetFlag, read_parameters
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import SOURCE_HELP
from sd_seg_training.cli import flags
from sd_seg_training.teach.options import DriveOptions, TeachOptions


def teach(
    output: Annotated[Path, typer.Option("--output", "-o", help="The output folder.")],
    drive: Annotated[
        list[str] | None,
        typer.Option(help="A bag whose depth, lidar or odometry labels it. Repeat it for more."),
    ] = None,
    footage: Annotated[
        list[str] | None, typer.Option(help=f"{SOURCE_HELP} Repeat it for more.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(help="Marks from `label`, or a data set."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="vista_fast (the default with labels), vista, or a file."),
    ] = None,
    student: Annotated[
        bool, typer.Option("--student", help="Also distil the result into a faster sprint.")
    ] = False,
    keep_classes: Annotated[
        bool,
        typer.Option("--keep-classes", help="Keep the model's classes beside the marked ones."),
    ] = False,
    from_backbone: Annotated[
        bool,
        typer.Option("--from-backbone", help="Use no shipped weights, to allow commercial use."),
    ] = False,
    against: Annotated[
        str, typer.Option(help="The drive's depth, cloud or scan topic, if it has several.")
    ] = "",
    test_share: Annotated[
        float, typer.Option(min=0, max=0.9, help="The end of each drive that is only tested on.")
    ] = 0.2,
    params_file: ParamsFileFlag = None,
    assignments: SetFlag = None,
    fov: common.FovFlag = None,
    cutouts: flags.Cutouts = None,
    steps: flags.Steps = None,
    topic: common.TopicFlag = None,
    bit_depth: common.BitDepthFlag = 0,
    classes: flags.Classes = None,
    unmarked: flags.Unmarked = None,
    terms: flags.Terms = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The random seed.")] = 0,
    device: common.DeviceFlag = DEFAULTS.device,
) -> None:
    """Adapt a model to your site, and write model.safetensors. Run it again to resume."""
    robot = read_parameters(params_file, assignments).robot
    options = TeachOptions(
        footage=footage or (),
        drives=drive or (),
        driving=DriveOptions(robot=robot, against=against, fov=fov, test_share=test_share),
        output=output,
        data=data,
        model=model,
        student=student,
        keep_classes=keep_classes,
        from_backbone=from_backbone,
        cutouts=cutouts,
        steps=steps,
        topic=topic,
        bit_depth=bit_depth,
        classes=classes,
        unmarked=unmarked,
        terms=terms or (),
        seed=seed,
        device=device,
    )

    from sd_seg_training.teach import pipeline

    pipeline.teach(options)
    weights = output / "model.safetensors"
    print(f"Wrote {weights}. Look at {output / 'report.md'}, and use it with model:={weights}")
    if student and options.has_labels:
        print(f"{output / 'student.safetensors'} is a faster model, for full frame rate on a CPU")
