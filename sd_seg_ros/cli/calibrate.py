"""`sd-seg calibrate`."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros import command_line
from sd_seg_ros.cli.footage import open_footage
from sd_seg_ros.errors import InputError
from sd_seg_ros.files import refuse_to_overwrite
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.sources import part
from sd_seg_ros.progress import track
from sd_seg_ros.safety.options import FALSE_ALARM_RATE, check_enough_frames
from sd_seg_ros.safety.region import Region
from sd_seg_ros.tables import markdown_table


def calibrate(
    source: command_line.SourceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The YAML file to write.")],
    false_alarm_rate: Annotated[float, typer.Option(help=FALSE_ALARM_RATE.help)] = float(
        FALSE_ALARM_RATE.default
    ),
    model: command_line.ModelFlag = DEFAULTS.model,
    passes: command_line.PassesFlag = DEFAULTS.passes,
    device: command_line.DeviceFlag = DEFAULTS.device,
    backend: command_line.BackendFlag = DEFAULTS.backend,
    seed: command_line.SeedFlag = DEFAULTS.seed,
    region: Annotated[
        tuple[float, float, float, float],
        typer.Option(help="LEFT TOP RIGHT BOTTOM of the region ahead, as shares of the picture."),
    ] = astuple(Region()),
    topic: command_line.TopicFlag = None,
    frames: command_line.FramesFlag = ":",
    overwrite: command_line.OverwriteFlag = False,
) -> None:
    """Learn what is normal at your site from footage of normal operation. It needs no labels."""
    footage, ahead = part(open_footage(source, topic), frames), Region(*region)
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
    from sd_seg_ros.perception import Perception
    from sd_seg_ros.safety.fitting import fit_calibration
    from sd_seg_ros.simulation.catches import faults_caught

    segmenter = Segmenter(model, passes, device, backend, seed=seed)
    pictures = (frame.rgb for frame in track(footage.frames(), "calibrating", footage.count))
    fit = fit_calibration(segmenter, pictures, false_alarm_rate, ahead)
    fit.calibration.save(output)
    print(fit, flush=True)
    calibrated = Perception(segmenter.with_calibration(fit.calibration))
    caught = markdown_table(faults_caught(calibrated, fit.samples[::2]))
    print(f"With faults drawn on some of the frames, it flags:\n\n{caught}\n")
    print(f"Wrote {output}. Use it with calibration:={output} or --calibration {output}")
