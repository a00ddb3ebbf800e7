"""`sd-seg demo`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.nodes import RateFlag, ros_module
from sd_seg_ros.errors import InputError
from sd_seg_ros.files import refuse_to_overwrite
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.drive import clean_drive
from sd_seg_ros.media.sources import STREET, open_source, part
from sd_seg_ros.progress import track
from sd_seg_ros.safety.options import MIN_FRAMES

CALIBRATION_FRAMES = 150
FALSE_ALARM_RATE = 0.05  # the lowest that so few frames can support
CAMERA_FRAMES = 600  # a live camera would never end the demo


def demo(
    source: common.SourceArgument = STREET,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a new folder in demo/.")
    ] = None,
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = DEFAULTS.passes,
    device: common.DeviceFlag = DEFAULTS.device,
    calibration: common.CalibrationFlag = None,
    calibrate: Annotated[
        bool, typer.Option(help=f"First calibrate on {CALIBRATION_FRAMES} frames of SOURCE.")
    ] = True,
    rate: RateFlag = None,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Run a camera, the node and a planner over DDS, and leave a video and a picture."""
    footage, run_nodes = open_source(source), ros_module("demo").run
    folder = output or Path("demo") / time.strftime("%Y%m%d-%H%M%S")
    if not overwrite:
        refuse_to_overwrite(folder)

    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.safety.fitting import fit_calibration

    segmenter = Segmenter(model, passes, device, calibration=calibration)
    folder.mkdir(parents=True, exist_ok=True)
    start = part(footage, f":{CALIBRATION_FRAMES}")
    pictures = (f.picture for f in start.frames() if not isinstance(f.picture, InputError))
    if calibrate and calibration is None and (start.count or MIN_FRAMES) >= MIN_FRAMES:
        clean = clean_drive(CALIBRATION_FRAMES) if source == STREET else pictures
        print("Learning what is normal here, as `sd-seg calibrate` does.", flush=True)
        fit = fit_calibration(segmenter, track(clean, "calibrating", start.count), FALSE_ALARM_RATE)
        fit.calibration.save(calibration := folder / "site.yaml")
        print(fit, flush=True)
    elif (first := next(pictures, None)) is not None:
        segmenter.prepare(first.shape[:2])  # the node then finds its graph in the cache
    pictures.close()  # lets go of a live camera

    parameters = {"model": segmenter.source, "passes": passes, "device": device}
    parameters |= {"calibration": str(calibration or ""), "output_size": "model"}
    camera_args = [] if rate is None else ["--rate", str(rate)]
    camera_args += ["--frames", f":{CAMERA_FRAMES if footage.live else ''}", "--", source]
    run_nodes(camera_args, parameters, folder, lambda line: print(line, flush=True))
    if (folder / "demo.png").exists():
        print(f"Wrote {folder / 'demo.mp4'} and {folder / 'demo.png'}")
