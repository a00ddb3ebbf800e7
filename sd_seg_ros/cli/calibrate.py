"""`sd-seg calibrate`."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.errors import InputError
from sd_seg_ros.files import refuse_to_overwrite
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.inference.region import Region
from sd_seg_ros.media.sources import open_source, part
from sd_seg_ros.progress import track
from sd_seg_ros.safety.options import FALSE_ALARM_RATE, check_enough_frames


def calibrate(
    source: common.SourceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The YAML file to write.")],
    false_alarm_rate: Annotated[float, typer.Option(help=FALSE_ALARM_RATE.help)] = float(
        FALSE_ALARM_RATE.default
    ),
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = DEFAULTS.passes,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    seed: common.SeedFlag = DEFAULTS.seed,
    region: Annotated[
        tuple[float, float, float, float],
        typer.Option(help="LEFT TOP RIGHT BOTTOM of the region ahead, as shares of the picture."),
    ] = astuple(Region()),
    topic: common.TopicFlag = None,
    frames: common.FramesFlag = ":",
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Learn what is normal at your site from footage of normal operation. It needs no labels."""
    footage, ahead = part(open_source(source, topic), frames), Region(*region)
    FALSE_ALARM_RATE.parse("--false-alarm-rate", false_alarm_rate)
    if footage.live and frames.endswith(":"):
        raise InputError("a camera never ends: say how many frames to take, as in --frames :1000")
    if footage.count is not None:
        check_enough_frames(footage.count)
    if output.is_dir():
        raise InputError(f"{output} is a folder: name a file, such as site.yaml")
    if not overwrite:
        refuse_to_overwrite(output)

    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.safety.fitting import fit_calibration

    segmenter = Segmenter(model, passes, device, backend, seed=seed)
    pictures = (frame.rgb for frame in track(footage.frames(), "calibrating", footage.count))
    fit = fit_calibration(segmenter, pictures, false_alarm_rate, ahead)
    fit.calibration.save(output)
    print(f"{fit}\nWrote {output}. Use it with calibration:={output} or --calibration {output}")
