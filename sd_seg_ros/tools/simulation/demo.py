"""Runs the demo's camera, perception node and planner as processes on a private ROS domain."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.calibration.fitting import fit_calibration, lowest_supported_rate
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.images import read_image, write_image
from sd_seg_ros.ros.process import child, node_process, ros_context, spin
from sd_seg_ros.ros.transport import private_network
from sd_seg_ros.safety.options import MIN_FRAMES
from sd_seg_ros.support.errors import EngineError
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.simulation.closed_loop import CAMERA_HZ, drive
from sd_seg_ros.tools.simulation.courses import demo_course
from sd_seg_ros.tools.simulation.drive_film import DriveFilm
from sd_seg_ros.tools.simulation.live_stack import live_stack
from sd_seg_ros.tools.simulation.recorder import Recorder
from sd_seg_ros.tools.simulation.robot_view import usual_views

START_TIMEOUT_S = 120
LINES_ON_ERROR = 10


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Sends the logs of the nodes that are started meanwhile to a file.

    They inherit this process's standard error. After a failure, the log's last lines are shown.
    """
    terminal, last_lines = os.dup(2), []
    try:
        with path.open("w") as log:
            os.dup2(log.fileno(), 2)
        yield
    except EngineError:
        last_lines = path.read_text(errors="replace").splitlines(True)[-LINES_ON_ERROR:]
        raise
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        sys.stderr.writelines(last_lines)


def run(
    camera_args: Sequence[str],
    parameters: Mapping[str, object],
    folder: Path,
    say: Callable[[str], None],
) -> bool:
    """Returns False if the user interrupted it."""
    os.environ.update(private_network())
    cv2.setNumThreads(1)  # leave the cores to the node
    with (
        ros_context() as stop,
        node_process(parameters) as node,
        node_process({"timeout_s": parameters["safety.max_age_s"]}, "planner") as planner,
    ):
        recorder = Recorder(folder, say)

        def wait_until(done: Callable[[], object]) -> None:
            spin(recorder, lambda: done() or stop.requested or _ended(node) or _ended(planner))
            if not stop.requested and (_ended(node) or _ended(planner)):
                raise EngineError("a node of the demo ended early; its message is above")

        deadline = time.monotonic() + START_TIMEOUT_S
        try:
            wait_until(
                lambda: (
                    (recorder.heard_node and recorder.heard_planner) or time.monotonic() > deadline
                )
            )
            if time.monotonic() > deadline:
                raise EngineError("the demo's nodes cannot hear each other over DDS")
            with child("play", "--wait", *camera_args) as camera:
                wait_until(lambda: _ended(camera))
        finally:
            filmed = recorder.finish()
            recorder.destroy_node()
        if not stop.requested and (camera.returncode or not filmed):
            raise EngineError("the demo's camera failed, or none of its frames was segmented")
    return not stop.requested


def stop_for_a_car(
    segmenter: Segmenter, parameters: Mapping[str, object], folder: Path, say: Callable[[str], None]
) -> None:
    """Adds two moments of the drive to the top of the demo's picture."""
    course = demo_course()
    if parameters["calibration"] == str(folder / "site.yaml"):  # which is another camera's
        views = track(usual_views(course, MIN_FRAMES), "calibrating", MIN_FRAMES)
        fit = fit_calibration(segmenter, views, lowest_supported_rate(MIN_FRAMES), guard_frames=0)
        fit.calibration.save(calibration := folder / "robot.yaml")
        parameters = {**parameters, "calibration": str(calibration)}
    with (
        closing(DriveFilm(folder / "stop.mp4", CAMERA_HZ)) as film,
        live_stack(course, parameters) as stack,
    ):
        outcome = drive(course, stack, film.add)
    if outcome.collided:
        raise EngineError("the robot hit the car")
    distance_m = outcome.least_distance_m
    say(f"It drove at {film.top_speed:.2f} m/s, and stopped {distance_m:.2f} m before the car.")
    say(f"The planner's last state was `{film.state}`.")

    assert film.at_speed is not None and film.last is not None
    flags, moments = read_image(folder / "demo.png"), np.hstack([film.at_speed, film.last])
    size = flags.shape[1], len(moments) * flags.shape[1] // moments.shape[1]
    moments = cv2.resize(moments, size, interpolation=cv2.INTER_AREA)
    write_image(folder / "demo.png", np.vstack([moments, flags]))


def _ended(process: subprocess.Popen[bytes]) -> bool:
    return process.poll() is not None
