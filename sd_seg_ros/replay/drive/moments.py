"""Each frame of a recording, with what the robot's other sensors say of that moment.

    drive = Drive(open_source(path), against="/points")
    for moment in drive.moments():
        moment.frame.rgb, moment.intrinsics, moment.mount, moment.path, moment.measurement

It streams, so its memory does not grow with the recording.
"""

from __future__ import annotations

import heapq
import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sd_seg_ros.costmap.camera import Intrinsics, Pose, check_upright
from sd_seg_ros.costmap.inputs.camera_info import CameraInfo, intrinsics_of, names_rectified
from sd_seg_ros.costmap.inputs.depth_images import NEAREST_S
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.bags import IMAGE_TYPES, TF, TF_STATIC, Bag, BagSource, info_topic
from sd_seg_ros.media.clouds import CLOUD_TYPE, SCAN_TYPE
from sd_seg_ros.media.encodings import stamp_ns_of
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.replay.drive.measurements import Measurement, range_topics
from sd_seg_ros.replay.drive.timeline import TRUSTED_S, Clock, History, Stream
from sd_seg_ros.replay.drive.track import ODOMETRY_TYPE, RobotPose, Track, odometry_of
from sd_seg_ros.replay.drive.transforms import TransformTree, inverse
from sd_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)

INFO_TYPE = "sensor_msgs/msg/CameraInfo"
LOOK_AHEAD_S = 0.5  # for a message that belongs to a frame, but was recorded after it
STEP_S = 0.5  # where there are no frames, the other topics are read in such steps


@dataclass(frozen=True)
class Moment:
    """What the recording lacks is None."""

    frame: Frame
    camera_info: CameraInfo | None = None
    rectified: bool = False
    mount: Pose | None = None  # the optical frame over the ground below `base_frame`
    robot: Pose | None = None  # `base_frame` in the odometry frame
    stretch: int = 0  # of odometry. It changes at a gap or a jump
    # (N, 4): where the robot drove in the next 30 s, as x, y and z in its own frame, and seconds
    path: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    measurement: Measurement | None = None

    @property
    def intrinsics(self) -> Intrinsics | None:
        """For the frame's own size. Raises InputError if the frame or its camera_info is bad."""
        info = self.camera_info
        return intrinsics_of(info, self.frame.rgb.shape[:2], self.rectified) if info else None


class SensorMessage(NamedTuple):
    recorded_s: float
    time_s: float
    fields: Any


Input = RobotPose | SensorMessage


class Drive:
    """`against` is the topic of the measurements. With `fov_deg`, the lens is taken as ideal."""

    def __init__(
        self,
        source: Source,
        options: CostmapOptions | None = None,
        against: str = "",
        fov_deg: float | None = None,
    ) -> None:
        self.source, self.options, self._fov_deg = source, options or CostmapOptions(), fov_deg
        self.bag = source.bag if isinstance(source, BagSource) else None
        self.topic = source.topic if isinstance(source, BagSource) else ""
        self.against = self._range_topic("--against", against, CLOUD_TYPE, SCAN_TYPE, *IMAGE_TYPES)
        self.depth_topic = self._range_topic("depth_topic", self.options.depth_topic, *IMAGE_TYPES)
        self.odom_topic = self._odometry_topic()
        self.info_topic = _in_bag(self.bag, info_topic(self.topic), INFO_TYPE)
        self.has_lens = bool(self.info_topic or fov_deg)
        self._rectified = self.options.rectified or names_rectified(self.topic)
        self._given_mount = self.options.mounts().get(self.options.camera_names[0])
        has_tf = self.bag and not {TF, TF_STATIC}.isdisjoint(self.bag.types)
        self.has_pose = bool(self._given_mount or has_tf)
        self._begin(Clock(0))

    def moments(self) -> Iterator[Moment]:
        return (event for event in self.events() if isinstance(event, Moment))

    def events(self) -> Iterator[Moment | Input]:
        """The frames, the odometry and the images of `depth_topic`, as they were recorded."""
        others = None
        for frame in self.source.frames():
            if self.bag is None or frame.time_s is None:
                yield self._moment(frame, 0.0, None)
                continue
            if others is None:
                others, read_s = self._open(self.bag, frame), -STEP_S
                started_s = frame.time_s - TRUSTED_S
            while read_s < frame.time_s:
                read_s = min(read_s + STEP_S, frame.time_s)
                yield from (e for e in self._advance(*others, read_s) if e.recorded_s >= started_s)
            yield self._moment(
                frame, self._clock.time_of(frame.stamp_ns or 0, frame.time_s), others[1]
            )
        if others and self.source.end_s is not None:
            yield from self._advance(*others, read_s + LOOK_AHEAD_S)

    def transform(self, outer: str, inner: str, stamp_s: float) -> Pose | None:
        """Like TF, for a stamp near the newest event."""
        return self._tree.pose(outer, inner, self._time_of(stamp_s))

    def mount(self, frame_id: str, stamp_s: float) -> Pose | None:
        """The camera in `base_frame`: from TF, or else from the parameters."""
        return self._mount(frame_id, self._time_of(stamp_s))

    def depth_info(self) -> CameraInfo | None:
        """The camera_info that is beside `depth_topic`, at the newest event."""
        return self._info(self.depth_topic, self._now_s)

    def _begin(self, clock: Clock) -> None:
        self._clock, self._tree, self._now_s = clock, TransformTree(clock), 0.0
        self._infos: dict[str, History[CameraInfo]] = defaultdict(History)
        self._depths: deque[SensorMessage] = deque()  # read, and not yet reported
        self._measured: deque[SensorMessage] = deque()

    def _open(self, bag: Bag, first: Frame) -> tuple[Stream[Any], Track]:
        other_clock = first.stamp_ns and abs(first.lag_s) > TRUSTED_S
        self._begin(Clock(bag.start_ns, round(1e9 * first.lag_s) if other_clock else 0))
        sensors = [each for each in (self.against, self.depth_topic) if each]
        infos = [_in_bag(bag, info_topic(each), INFO_TYPE) for each in (self.topic, *sensors)]
        messages = bag.messages({TF, TF_STATIC, *sensors, *infos})
        poses = odometry_of(bag, self._clock, self.options, self.odom_topic)
        stream = Stream(messages, lambda each: bag.seconds(each.recorded_ns))
        return stream, Track(poses, self.options)

    def _advance(self, messages: Stream[Any], track: Track, now_s: float) -> Iterator[Input]:
        self._now_s = now_s
        for message in messages.until(now_s + LOOK_AHEAD_S):
            self._take(message)
        while self._measured and self._measured[0].recorded_s < now_s - TRUSTED_S:
            self._measured.popleft()
        depths = []
        while self._depths and self._depths[0].recorded_s <= now_s:
            depths.append(self._depths.popleft())
        return heapq.merge(track.advance(now_s), depths, key=lambda each: each.recorded_s)

    def _take(self, message: Any) -> None:
        if message.topic in (TF, TF_STATIC):
            return self._tree.add(message)
        recorded_s, fields = 1e-9 * (message.recorded_ns - self._clock.start_ns), message.fields
        time_s = self._clock.time_of(stamp_ns_of(fields.header), recorded_s)
        if hasattr(fields, "distortion_model"):
            return self._infos[message.topic].add(time_s, CameraInfo.of_message(fields))
        for topic, kept in (self.depth_topic, self._depths), (self.against, self._measured):
            if message.topic == topic:
                kept.append(SensorMessage(recorded_s, time_s, fields))

    def _time_of(self, stamp_s: float) -> float:
        return self._clock.time_of(round(1e9 * stamp_s), self._now_s)

    def _info(self, image_topic: str, time_s: float) -> CameraInfo | None:
        history = self._infos.get(_in_bag(self.bag, info_topic(image_topic), INFO_TYPE))
        return history.at(time_s) if history and image_topic else None

    def _mount(self, frame_id: str, time_s: float) -> Pose | None:
        pose = self._tree.pose(self.options.base_frame, frame_id, time_s)
        with suppress(InputError):
            if pose:
                check_upright(pose)
                return pose
        return self._given_mount

    def _moment(self, frame: Frame, time_s: float, track: Track | None) -> Moment:
        info, mount = self._info(self.topic, time_s), self._mount(frame.frame_id, time_s)
        if self._fov_deg and isinstance(frame.picture, np.ndarray):
            ideal = Intrinsics.ideal(frame.picture.shape[:2], self._fov_deg)
            info = CameraInfo(ideal.size, ideal.matrix)
        raised = np.array([0, 0, self.options.base_height_m])
        moment = Moment(
            frame, info, self._rectified, mount and replace(mount, position=mount.position + raised)
        )
        if track is None:
            return moment
        if here := track.at(time_s):
            path = track.path_from(here)
            moment = replace(moment, robot=here.pose, stretch=here.stretch, path=path)
        return replace(moment, measurement=self._measurement(moment, time_s, mount, track))

    def _measurement(
        self, moment: Moment, time_s: float, mount: Pose | None, track: Track
    ) -> Measurement | None:
        nearest = min(self._measured, key=lambda each: abs(each.time_s - time_s), default=None)
        if nearest is None or abs(nearest.time_s - time_s) > NEAREST_S:
            return None
        camera, fields = moment.frame.frame_id, nearest.fields
        sensor = fields.header.frame_id.lstrip("/") or camera
        pose = self._tree.pose(camera, sensor, nearest.time_s)
        on_robot = self._tree.pose(self.options.base_frame, sensor, nearest.time_s)
        if mount and on_robot and (mount is self._given_mount and sensor != camera):
            pose = inverse(mount).then(on_robot)
        if pose is None:
            return None
        then = track.at(nearest.time_s)
        if mount and moment.robot and then and then.stretch == moment.stretch:
            pose = inverse(moment.robot.then(mount)).then(then.pose).then(mount).then(pose)
        info = self._info(self.against, nearest.time_s)
        rectified = self.options.rectified or names_rectified(self.against)
        if sensor == camera and (not (info and info.k[0] > 0) or info == moment.camera_info):
            info, rectified = moment.camera_info, self._rectified
        return Measurement(fields, pose, info, rectified, self.options.depth_scale)

    def _range_topic(self, setting: str, wanted: str, *types: str) -> str:
        if not wanted:
            return ""
        if self.bag is None:
            raise InputError(f"{setting} names a topic of a bag, and the source is no bag")
        topic = _in_bag(self.bag, wanted, *types)
        if not topic or topic == self.topic:
            known = [each for each in range_topics(self.bag) if self.bag.types[each] in types]
            raise InputError(
                f"{setting} is {wanted}, but {self.bag.path} has no such measurements. "
                + (f"It has {', '.join(known)}" if known else "It has none of that kind")
            )
        return topic

    def _odometry_topic(self) -> str:
        """The one that is set, or in place of a default that is not in the bag, its only one."""
        wanted = self.options.odom_topic
        if self.bag is None or not wanted:
            return ""
        present = self.bag.topics_of(ODOMETRY_TYPE)
        if topic := _in_bag(self.bag, wanted, ODOMETRY_TYPE):
            return topic
        if self.options.names_odometry or len(present) != 1:
            return ""
        log.info("odometry is on %s: unless TF has it too, give the node that odom_topic", *present)
        return present[0]


def _in_bag(bag: Bag | None, name: str, *types: str) -> str:
    """The bag's topic of that name. A relative name also matches the end of just one topic."""
    topics = bag.topics_of(*types) if bag else []
    same = [each for each in topics if each.lstrip("/") == name.lstrip("/")]
    found = same or [each for each in topics if each.endswith(f"/{name}")]
    return found[0] if len(found) == 1 else ""
