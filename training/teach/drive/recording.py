"""Reads a drive: frames to learn from with their geometric labels, and a stretch to test on."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.bags import BagSource
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.media.sources import open_source, part
from sd_seg_ros.replay.drive.measurements import range_topics
from sd_seg_ros.replay.drive.moments import Drive, Moment
from sd_seg_ros.replay.mount.estimate import Mount, find_mount
from sd_seg_ros.safety.blindness import contrast
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.segmentation import resize_frame, resize_map
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID
from sd_seg_training.data.split import spread
from sd_seg_training.teach.drive import geometry
from sd_seg_training.teach.drive.geometry import GROUND, OBSTACLE
from sd_seg_training.teach.footage import at_training_size
from sd_seg_training.teach.options import DriveOptions

log = logging.getLogger(__name__)

CELL = 2  # pixels along the side of a label, so that a depth image's points leave no gaps
SPARE = 3  # times as many frames are read as are needed, since the robot may stand still
LEAST_FRAMES, SCORED_FRAMES = 2, 40
POSE_WITHIN = 5  # sampled frames, since TF may start after the camera
VERDICT_FRAMES, VERDICT_HZ = 150, 5.0
THUMBNAIL, SAME_VIEW = (24, 32), 2.0  # grey levels by which thumbnails of one view differ


class Example(NamedTuple):
    frame: Frame  # at the training size
    labels: np.ndarray  # uint8 (H, W): GROUND, OBSTACLE or VOID


@dataclass(frozen=True)
class Recording:
    name: str
    sensor: str  # the topic of its range measurements, if it has any
    learnt: list[Example]
    held_out: list[Example]  # labelled only below the horizon, where a mistake matters
    stretch: Source | None  # held-out frames in a row, for a replay
    first_held_out: int


def read_recording(
    name: str, topic: str | None, bit_depth: int, options: DriveOptions, count: int
) -> Recording:
    """Keeps `count` frames at most to learn from, so memory does not grow with the bag."""
    source, costmap = open_source(name, topic, bit_depth), options.robot.costmap
    if not isinstance(source, BagSource):
        raise InputError(f"--drive needs a bag with depth, lidar or odometry, and {name} is no bag")
    total, sensor = source.count or 0, options.against or costmap.depth_topic or _sensor_of(source)
    first_held_out = total - round(options.test_share * total)
    every = math.ceil(first_held_out / (SPARE * count)) or 1
    drive = Drive(part(source, ":", every), replace(costmap, depth_topic=""), sensor, options.fov)
    if not drive.has_lens:
        raise InputError(
            f"{name} has no camera_info beside {source.topic}: record one, or give the camera's "
            "horizontal field of view with --fov"
        )
    log.info("labelling %s from %s", name, " and ".join([*filter(None, [sensor]), "any odometry"]))

    learnt: list[Example] = []
    held_out: list[Example] = []
    problems: Counter[str] = Counter()
    first = math.ceil(first_held_out / every)
    scored = {first + n for n in spread((drive.source.count or 0) - first, SCORED_FRAMES)}
    for index, moment in enumerate(_with_mounts(drive, source)):
        if index < first or index in scored:
            try:
                example = _labelled(moment, costmap, below_horizon=index >= first)
            except InputError as error:
                problems[str(error).rpartition(f"of {source.topic}: ")[2]] += 1
                continue
            if sensor and moment.measurement is None:
                problems[f"{sensor} has no message near the frame, or no TF to the camera"] += 1
            if index >= first:
                held_out.append(example)
            elif not (learnt and _same_view(learnt[-1].frame, example.frame)):
                learnt.append(example)
    for problem, frames in problems.most_common(3):
        log.warning("%d frames of %s lack labels: %s", frames, name, problem)
    _check_enough(name, sensor, learnt, problems)
    learnt = [learnt[index] for index in spread(len(learnt), count)]
    stretch = _stretch(source, first_held_out) if first_held_out < total else None
    return Recording(name, sensor, learnt, held_out, stretch, first_held_out)


def _sensor_of(source: BagSource) -> str:
    """Of the best kind that the bag has, the topic whose name is most like the camera's."""
    bag, topics = source.bag, range_topics(source.bag)
    alike = [t for t in topics if bag.is_depth(t)] or topics[:1]
    return max(alike, key=lambda t: SequenceMatcher(None, t, source.topic).ratio(), default="")


def _with_mounts(drive: Drive, source: BagSource) -> Iterator[Moment]:
    """If the recording and the parameters give no pose, it is found as by `sd-seg mount`."""
    found = None
    if not any(each.mount for each in islice(drive.moments(), POSE_WITHIN)):
        found = _pose_of(mount := find_mount(source, drive.options).mount)
        log.warning(
            "there is no camera pose, so it is taken from the recording: %.2f m high, with a "
            "pitch of %.1f° and a roll of %.1f°",
            *mount,
        )
    for moment in track(drive.moments(), f"reading {source.bag.path.name}", drive.source.count):
        yield replace(moment, mount=moment.mount or found)


def _pose_of(mount: Mount) -> Pose:
    roll = cv2.Rodrigues(np.array([0, 0, math.radians(mount.roll_deg)]))[0]
    return Pose.of_camera(mount.height_m, mount.pitch_deg).then(Pose(roll, np.zeros(3)))


def _labelled(moment: Moment, options: CostmapOptions, below_horizon: bool) -> Example:
    if contrast(moment.frame.rgb) < SafetyOptions().min_contrast:
        raise InputError("the frame is blank")
    if (lens := moment.intrinsics) is None or moment.mount is None:
        raise InputError(f"the frame has no {'pose' if lens else 'camera_info'}")
    frame = at_training_size(moment.frame)
    height, width = frame.rgb.shape[:2]
    lens = geometry.scaled(lens, (height // CELL, width // CELL))
    labels = geometry.geometric_labels(lens, moment.mount, moment.measurement, moment.path, options)
    if below_horizon:
        labels[geometry.elevation_deg(lens, moment.mount) > 0] = VOID
    return Example(frame, resize_map(labels, (height, width)))


def _same_view(one: Frame, other: Frame) -> bool:
    first, second = (resize_frame(each.rgb, THUMBNAIL) for each in (one, other))
    return bool(cv2.absdiff(first, second).mean() < SAME_VIEW)


def _check_enough(name: str, sensor: str, learnt: list[Example], problems: Counter[str]) -> None:
    if sum((each.labels == GROUND).any() for each in learnt) < LEAST_FRAMES:
        cause = (
            f"{sensor} shows no flat ground below the camera. Check its pose with `sd-seg mount`"
            if sensor
            else "it has no depth or lidar, and no odometry that leads over ground in the picture"
        )
        cause = problems.most_common(1)[0][0] if problems.total() > LEAST_FRAMES else cause
        cause = "all of its frames show the same view" if len(learnt) == 1 else cause
        raise InputError(f"{name} gives no ground to learn from: {cause}")
    if not sensor:
        over_horizon = any((each.labels == OBSTACLE).any() for each in learnt)
        log.warning(
            "%s has no depth or lidar, so %s. Low obstacles may be learnt as ground: mark some "
            "with `label`, and add them with --data",
            name,
            "its only obstacles are over the horizon" if over_horizon else "it shows no obstacles",
        )


def _stretch(source: BagSource, start: int) -> Source:
    rate_hz = (source.count or 0) / max(source.end_s or 0, 1e-3)
    every = max(1, math.floor(rate_hz / VERDICT_HZ))
    return part(source, f"{start}:{start + every * VERDICT_FRAMES}", every)
