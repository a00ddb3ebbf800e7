"""A closed loop's video: the camera's picture beside the costmap and the truth, from above."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.costs import OBSTACLE, UNKNOWN
from sd_seg_ros.media.images import write_image
from sd_seg_ros.media.video import video_writer
from sd_seg_ros.tools.simulation.closed_loop import HALF_WIDTH_M, NOSE_M, Moment
from sd_seg_ros.tools.simulation.courses import DRAWN_SIZE
from sd_seg_ros.views import rendering

PIXELS_A_METRE, BEHIND_M = 40, 1.0
SIDE, BANNER = DRAWN_SIZE[0], 32
WHITE, BLUE, GREEN = (255, 255, 255), (40, 110, 255), (0, 170, 70)

_COLOURS = np.repeat((235 - 1.3 * np.arange(256)).clip(0)[:, None], 3, 1).astype(np.uint8)
_COLOURS[OBSTACLE], _COLOURS[UNKNOWN] = (230, 30, 30), (55, 55, 65)


class DriveFilm:
    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._video = (
            path,
            video_writer(path, rate_hz, (SIDE + BANNER, DRAWN_SIZE[1] + SIDE)),
        )
        self.last: np.ndarray | None = None
        self.at_speed: np.ndarray | None = None  # the last frame at about the highest speed
        self.top_speed, self.state = 0.0, ""

    def add(self, moment: Moment) -> None:
        rgb = np.zeros((*DRAWN_SIZE, 3), np.uint8) if moment.rgb is None else moment.rgb
        if moment.rgb is not None and moment.reading.overlay is not None:
            rgb = moment.reading.overlay
        rgb = cv2.resize(rgb, DRAWN_SIZE[::-1], interpolation=cv2.INTER_NEAREST)
        frame = np.pad(np.hstack([rgb, _from_above(moment)]), ((BANNER, 0), (0, 0), (0, 0)))
        self.state = state = moment.reading.state
        colour = (
            rendering.RED
            if "stopped" in state
            else rendering.AMBER
            if ":" in state
            else rendering.GREEN
        )
        self.last = rendering.draw_banner(frame, describe(moment), colour, BANNER)
        self.top_speed = max(self.top_speed, moment.speed)
        if moment.speed >= 0.95 * self.top_speed:
            self.at_speed = self.last
        self._video.write(cv2.cvtColor(self.last, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        """Also leaves the last frame as a picture."""
        self._video.release()
        if self.last is not None:
            write_image(self._path.with_suffix(".png"), self.last)


def describe(moment: Moment) -> str:
    return (
        f"{moment.course.kind}  {moment.time_s:4.1f} s  {moment.speed:.2f} m/s  "
        f"clearance {moment.reading.clearance_m:.2f} m  {moment.reading.state}"
    )


def _from_above(moment: Moment) -> np.ndarray:
    """The robot faces upwards. Obstacles are outlined in blue, and the clearance in green."""
    view = np.full((SIDE, SIDE, 3), _COLOURS[UNKNOWN])
    if (grid := moment.reading.grid) is not None:
        rows, columns = np.mgrid[:SIDE, :SIDE]
        near = np.dstack([SIDE - rows, SIDE / 2 - columns]) / PIXELS_A_METRE - (BEHIND_M, 0)
        view = _COLOURS[grid.at(moment.odometry.outward(near.reshape(-1, 2)))].reshape(view.shape)

    def outline(colour: tuple[int, ...], pose: Pose, near: float, far: float, half: float) -> None:
        corners = np.array([[near, -half], [near, half], [far, half], [far, -half]])
        x, y = PIXELS_A_METRE * (pose.outward(corners) + np.array([BEHIND_M, 0])).T
        pixels = np.column_stack([SIDE / 2 - y, SIDE - x]).round().astype(np.int32)
        cv2.polylines(view, [pixels], True, colour, 2)

    outline(GREEN, IDENTITY, 0, moment.reading.clearance_m, HALF_WIDTH_M)
    outline(WHITE, IDENTITY, -NOSE_M, NOSE_M, HALF_WIDTH_M)
    for each in moment.obstacles:
        x, y = moment.robot.inward(each.pose.position[:2])
        pose = Pose.on_ground(x, y, each.yaw - moment.robot.yaw)
        outline(BLUE, pose, 0, each.size[0], each.size[1] / 2)
    return view
