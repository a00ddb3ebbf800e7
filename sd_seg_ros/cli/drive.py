"""`sd-seg drive`."""

import json
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from sd_seg_ros.cli import common
from sd_seg_ros.cli.nodes import ros_module
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.ros.transport import is_confined, private_network
from sd_seg_ros.safety.options import MIN_FRAMES
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import refuse_to_overwrite, write_atomically
from sd_seg_ros.support.optional import needed_for
from sd_seg_ros.support.progress import track
from sd_seg_ros.support.tables import markdown_table

CALIBRATION_SEED = 10**6  # past every seed that can be driven


def drive(
    model: Annotated[
        str | None, typer.Option(help="A shipped model or a weights file. Default: true labels.")
    ] = None,
    scenes: Annotated[int, typer.Option(min=1, max=10**5, help="How many to drive.")] = 12,
    seed: Annotated[int, typer.Option(min=0, max=10**5, help="That of the first scene.")] = 0,
    offline: Annotated[
        bool, typer.Option("--offline", help="The nodes' cores on simulated time, without ROS.")
    ] = False,
    faults: Annotated[
        bool, typer.Option("--faults", help="With --offline: spoil the nodes' inputs at random.")
    ] = False,
    robot: Annotated[
        bool, typer.Option("--robot", help="Be a robot in a room, for your own Nav2 to drive.")
    ] = False,
    filmed: Annotated[int, typer.Option(min=0, help="How many scenes the video shows.")] = 12,
    passes: common.PassesFlag = None,
    device: common.DeviceFlag = DEFAULTS.device,
    calibration: common.CalibrationFlag = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: a new folder in demo/.")
    ] = None,
    overwrite: common.OverwriteFlag = False,
) -> None:
    """Drive a simulated robot through seeded scenes. It exits with 1 after a collision or fall."""
    if faults and not offline:
        raise InputError("--faults needs --offline")
    if robot and (offline or model):
        raise InputError("--robot has true labels and needs ROS: leave out --model and --offline")
    folder = output or Path("demo") / time.strftime("drive-%Y%m%d-%H%M%S")
    if not overwrite:
        refuse_to_overwrite(folder)
    if robot:
        return _be_a_robot(folder, range(seed, seed + scenes))
    live_stack = None if offline else ros_module("tools.simulation.live_stack").live_stack

    from sd_seg_ros.tools.simulation import closed_loop
    from sd_seg_ros.tools.simulation.courses import course
    from sd_seg_ros.tools.simulation.drive_film import DriveFilm
    from sd_seg_ros.tools.simulation.input_faults import random_faults
    from sd_seg_ros.tools.simulation.offline_stack import OfflineStack
    from sd_seg_ros.tools.simulation.true_labels import TrueLabels

    segmenter: Any = TrueLabels()
    parameters = None
    if model:
        from sd_seg_ros.calibration.fitting import fit_calibration, lowest_supported_rate
        from sd_seg_ros.inference.segmenter import Segmenter

        if calibration is None:  # no model has seen a drawn street
            frames = track(_empty_streets(), "calibrating", MIN_FRAMES)
            rate = lowest_supported_rate(MIN_FRAMES)
            fit = fit_calibration(Segmenter(model, passes, device), frames, rate, guard_frames=0)
            fit.calibration.save(calibration := folder / "site.yaml")
        segmenter = Segmenter(model, passes, device, calibration=calibration)
        parameters = {"model": segmenter.source, "passes": segmenter.passes, "device": device}
        parameters["calibration"] = str(calibration)

    outcomes: list[closed_loop.Outcome] = []
    with closing(DriveFilm(folder / "drive.mp4", closed_loop.CAMERA_HZ)) as film:
        for number in track(range(seed, seed + scenes), "driving", scenes):
            scene = course(number, drawn=bool(model))
            with (
                live_stack(scene, parameters)
                if live_stack
                else nullcontext(
                    OfflineStack(scene, segmenter, random_faults(scene) if faults else ())
                )
            ) as stack:
                watch = film.add if len(outcomes) < filmed else None
                outcomes.append(closed_loop.drive(scene, stack, watch))
    rows = [
        {"seed": each.course.seed, "scene": each.course.kind, "collided": bool(each.collided)}
        | {name: value for name, value in vars(each).items() if name != "course"}
        for each in outcomes
    ]
    write_atomically(folder / "drive.json", json.dumps(rows, indent=1).encode())
    print(markdown_table(closed_loop.summary(outcomes)))
    print(f"Wrote {folder / 'drive.mp4'} and {folder / 'drive.json'}")
    if any(each.collided for each in outcomes):
        raise typer.Exit(1)


def _be_a_robot(folder: Path, seeds: range) -> None:
    simulated, process = ros_module("tools.simulation.nav2_robot"), ros_module("ros.process")
    with needed_for("--robot"):
        from sd_seg_ros.tools.simulation.label_reader import label_reader
    write_atomically(model := (folder / "true_labels.onnx").resolve(), label_reader())
    network = {} if is_confined(os.environ) else private_network()
    os.environ.update(network)
    words = [f"{name}={value}" for name, value in network.items()]
    words += ["ros2", "launch", "sd_seg_ros", "nav2.launch.py", f"model:={model}"]
    print(f"Now start this, with your nav2_params:= if you like:\n{shlex.join(words)}", flush=True)
    rows = []
    with process.ros_context() as stop:
        robot = simulated.Nav2Robot(stop)
        for seed in track(seeds, "driving", len(seeds)):
            rows.append(robot.cross(seed))
            write_atomically(folder / "drive.json", json.dumps(rows, indent=1).encode())
    print(f"{markdown_table(rows)}\nWrote {folder / 'drive.json'}")
    if any(row["collided"] or row["goal"] != "reached" for row in rows):
        raise typer.Exit(1)


def _empty_streets() -> Iterator[np.ndarray]:
    from sd_seg_ros.tools.simulation.courses import course
    from sd_seg_ros.tools.simulation.robot_view import picture

    for index in range(MIN_FRAMES):
        yield picture(course(CALIBRATION_SEED + 500 + index, drawn=True), [], 0, index)
