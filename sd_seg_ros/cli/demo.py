"""`sd-seg demo`."""

import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.common import open_footage
from sd_seg_ros.cli.nodes import ros_module
from sd_seg_ros.cli.play import RateFlag
from sd_seg_ros.inference.choosing import LIGHTEST
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.media.frames import Source
from sd_seg_ros.media.sources import STREET, is_drawn
from sd_seg_ros.safety.options import MIN_FRAMES, SafetyOptions
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import refuse_to_overwrite
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.simulation.drive import RATE_HZ, clean_drive

CALIBRATION_FRAMES = 250  # at most, and at most half of the footage
CAMERA_FRAMES = 600  # a live camera would never end the demo
BUSY_SHARE = 0.7  # the camera is slowed if the network would take a larger share of the time


def demo(
    source: common.SourceArgument = STREET,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a new folder in demo/.")
    ] = None,
    model: common.ModelFlag = DEFAULTS.model,
    passes: common.PassesFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    calibration: common.CalibrationFlag = None,
    calibrate: Annotated[
        bool, typer.Option(help="First calibrate on the start of SOURCE, if it is long enough.")
    ] = True,
    topic: common.TopicFlag = None,
    rate: RateFlag = None,
    overwrite: common.OverwriteFlag = False,
    bit_depth: common.BitDepthFlag = 0,
) -> None:
    """Run a camera, the perception node and a planner over DDS, and record a video."""
    footage, demo_nodes = (
        open_footage(source, topic, bit_depth),
        ros_module("tools.simulation.demo"),
    )
    folder = output or Path("demo") / time.strftime("%Y%m%d-%H%M%S")
    if not overwrite:
        refuse_to_overwrite(folder)

    from sd_seg_ros.calibration.fitting import fit_calibration, lowest_supported_rate
    from sd_seg_ros.inference.segmenter import Segmenter

    say = partial(print, flush=True)
    if is_drawn(source) and model == "auto" and calibration is None:
        model = LIGHTEST  # since drawing the street takes much of the processor
    segmenter = Segmenter(model, passes, device, calibration=calibration)
    folder.mkdir(parents=True, exist_ok=True)
    if is_drawn(source):
        count, normal = CALIBRATION_FRAMES, clean_drive(CALIBRATION_FRAMES)
    else:
        count = min(CALIBRATION_FRAMES, (footage.count or 2 * CALIBRATION_FRAMES) // 2)
        normal = (f.picture for f in footage.frames() if not isinstance(f.picture, InputError))
    if calibrate and calibration is None and count >= MIN_FRAMES:
        say(f"Calibrating the safety flag on {count} frames, as `sd-seg calibrate` does.")
        frames = track(islice(normal, count), "calibrating", count)
        fit = fit_calibration(segmenter, frames, lowest_supported_rate(count))
        fit.calibration.save(calibration := folder / "site.yaml")
    normal.close()  # releases a live camera
    frame_s = _seconds_per_frame(segmenter, footage)
    slower = max(1.0, round(frame_s * RATE_HZ / BUSY_SHARE, 1))
    max_age_s = max(SafetyOptions().max_age_s, 4 * slower / RATE_HZ)
    if slower > 1:
        print(f"A frame takes {frame_s:.2f} s here, so the camera runs {slower:g} times slower.")

    parameters = {"model": segmenter.source, "passes": segmenter.passes, "device": device}
    parameters |= {"calibration": str(calibration or ""), "output_size": "model"}
    parameters["safety.max_age_s"] = min(max_age_s, 60.0)
    camera_args = ["--bit-depth", str(bit_depth), "--slower", str(slower)]
    camera_args += [] if rate is None else ["--rate", str(rate)]
    camera_args += [] if topic is None else ["--topic", topic]
    camera_args += ["--frames", f":{CAMERA_FRAMES if footage.live else ''}", "--", source]
    say(
        "Starting the nodes. Each change of the safety flag gives a line, with the planner's speed:"
    )
    with demo_nodes.logging_to(folder / "nodes.log"):
        if demo_nodes.run(camera_args, parameters, folder, say) and is_drawn(source):
            say("Now a simulated robot drives towards a parked car.")
            demo_nodes.stop_for_a_car(segmenter, parameters, folder, say)
    say(f"Wrote to {folder}: {', '.join(sorted(path.name for path in folder.iterdir()))}")


def _seconds_per_frame(segmenter: Any, footage: Source) -> float:
    """The first call builds the engine, which the node then finds in the cache."""
    frames = (f.picture for f in footage.frames() if not isinstance(f.picture, InputError))
    times = []
    with closing(frames):
        for rgb in islice(frames, 6):
            start = time.monotonic()
            segmenter.unscaled(rgb)
            times.append(time.monotonic() - start)
    return sum(times[1:]) / max(1, len(times) - 1)
