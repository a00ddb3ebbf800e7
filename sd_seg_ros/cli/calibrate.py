"""`sd-seg calibrate`."""

from dataclasses import astuple
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.calibration.fitting import fit_calibration
from sd_seg_ros.cli import common
from sd_seg_ros.cli.common import open_footage
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import readable
from sd_seg_ros.media.sources import SOURCE_HELP, part
from sd_seg_ros.perception import Perception
from sd_seg_ros.safety.options import FALSE_ALARM_RATE, check_enough_frames
from sd_seg_ros.safety.region import Region
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import check_writable
from sd_seg_ros.support.progress import track
from sd_seg_ros.support.tables import markdown_table
from sd_seg_ros.tools.simulation.catches import faults_caught


def calibrate(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help=f"{SOURCE_HELP} One or more.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The YAML file to write.")],
    false_alarm_rate: Annotated[float, typer.Option(help=FALSE_ALARM_RATE.help)] = float(
        FALSE_ALARM_RATE.default
    ),
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    backend: common.BackendFlag = DEFAULTS.backend,
    seed: common.SeedFlag = DEFAULTS.seed,
    threads: common.ThreadsFlag = DEFAULTS.threads,
    region: Annotated[
        tuple[float, float, float, float],
        typer.Option(help="LEFT TOP RIGHT BOTTOM of the region ahead, as shares of the picture."),
    ] = astuple(Region()),
    topic: common.TopicFlag = None,
    frames: common.FramesFlag = ":",
    overwrite: common.OverwriteFlag = False,
    bit_depth: common.BitDepthFlag = 0,
) -> None:
    """Learn what is normal at your site from footage of normal operation. It needs no labels."""
    footage = [part(open_footage(each, topic, bit_depth), frames) for each in sources]
    ahead, counts = Region(*region), [each.count for each in footage]
    count = None if None in counts else sum(filter(None, counts))
    FALSE_ALARM_RATE.parse("--false-alarm-rate", false_alarm_rate)
    if any(each.live for each in footage) and frames.endswith(":"):
        raise InputError("a camera never ends: say how many frames to take, as in --frames :1000")
    if count is not None:
        check_enough_frames(count)
    common.check_new_file(output, "site.yaml", overwrite)
    check_writable(output.parent)

    segmenter = Segmenter(model, passes, device, backend, seed=seed, threads=threads)
    every_frame = chain.from_iterable(each.frames() for each in footage)
    pictures = readable(track(every_frame, "calibrating", count))
    fit = fit_calibration(segmenter, pictures, false_alarm_rate, ahead)
    fit.calibration.save(output)
    print(fit, flush=True)
    calibrated = Perception(segmenter.with_calibration(fit.calibration))
    caught = markdown_table(faults_caught(calibrated, fit.samples[::2]))
    print(f"With faults drawn on some of the frames, it flags:\n\n{caught}\n")
    print(f"Wrote {output}. Use it with calibration:={output} or --calibration {output}")
