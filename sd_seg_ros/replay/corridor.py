"""The cores of the costmap node and the planner, fed from a recording."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sd_seg_ros.costmap.braking import Command, Corridor, CostmapStatus, Decision, Governor
from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.inputs.assembler import PARTS
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.costmap.inputs.depth_images import DepthImage
from sd_seg_ros.costmap.inputs.pairing import Status
from sd_seg_ros.costmap.pipeline import CostmapPipeline, Output
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.encodings import stamp_ns_of, to_depth
from sd_seg_ros.perception import Report
from sd_seg_ros.replay.drive.moments import Drive, Input, Moment
from sd_seg_ros.replay.drive.track import RobotPose
from sd_seg_ros.replay.drive.transforms import inverse
from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.reasons import names

TURNED_FRAME = "turned base"  # which no bag can hold
COMMAND = Command(forward=1.0)


class Published(NamedTuple):
    output: Output
    robot: Pose | None  # from where its clearance counts, in the odometry frame
    at_s: float


class CorridorStack:
    """With `turn_deg`, it works as if `base_frame` were turned that far to the left."""

    def __init__(
        self, drive: Drive, segmenter: Segmenter, options: RobotOptions, turn_deg: float = 0.0
    ) -> None:
        self._drive, self._options = drive, options
        self.turn_deg, self.turn = turn_deg, Pose.on_ground(0, 0, math.radians(turn_deg))
        costmap = replace(options.costmap, base_frame=TURNED_FRAME) if turn_deg else options.costmap
        self._pipeline = CostmapPipeline(costmap, self._transform)
        (self._assembler,) = self._pipeline.cameras.values()
        self._assembler.classes = segmenter.classes
        self._assembler.image_topic = drive.topic
        self.newest: Published | None = None

    def add_input(self, now: Now, event: Input) -> None:
        if isinstance(event, RobotPose):
            self._pipeline.add_odometry(now, 1e-9 * event.stamp_ns, event.pose.then(self.turn))
            return
        header, decode = event.fields.header, cache(lambda: to_depth(event.fields))
        image = DepthImage(1e-9 * stamp_ns_of(header), header.frame_id, decode)
        self._assembler.add_depth(now, image)

    def add_flags(self, now: Now, verdict: Verdict) -> None:
        self._assembler.add_flag(now, "fault", verdict.fault)
        self._assembler.add_flag(now, "unsafe", verdict.unsafe)

    def add_frame(self, now: Now, moment: Moment, report: Report, maps: dict[str, Any]) -> None:
        assembler, verdict, frame = self._assembler, report.verdict, moment.frame
        assembler.camera_info, assembler.depth.info = moment.camera_info, self._drive.depth_info()
        self.add_flags(now, verdict)
        status = Status(tuple(names(verdict.reasons)), verdict.fault)
        for name, value in {"status": status, **maps}.items():
            assembler.add_part(now, name, frame.stamp_ns or 0, frame.frame_id, value)

    def poll(self, now: Now) -> None:
        if output := self._pipeline.poll(now):
            robot = self._pipeline.odometry.predicted(now.clock_s, self._pipeline.options)
            self.newest = Published(output, robot, now.steady_s)

    def decision(self, output: Output, report: Report) -> Decision:
        """What the example planner makes of a command to drive straight on at 1 m/s."""
        found, governor = output.surroundings, Governor()
        width_m = self._options.costmap.robot_width_m
        inputs = {
            "command": COMMAND,
            "fault": report.verdict.fault,
            "unsafe": report.verdict.unsafe,
            "reasons": ", ".join(names(report.verdict.reasons)),
            "uncertainty": report.scores.get("epistemic", 0.0),
            "clearance": Corridor(output.clearance.metres, width_m, output.min_range_m),
            "costmap_status": CostmapStatus(str(output.fault or ""), output.age_s),
            **({"free_space": found.free_space} if found else {}),
        }
        for name, value in inputs.items():
            governor.hear(name, value, 0.0)
        return governor.decide(self._options.planner, 0.0)

    def _transform(self, outer: str, inner: str, stamp_s: float) -> Pose | None:
        if outer != TURNED_FRAME:
            return self._drive.transform(outer, inner, stamp_s)
        mount = self._drive.mount(inner, stamp_s)
        return mount and inverse(self.turn).then(mount)


def published_maps(report: Report, has_epistemic: bool) -> dict[str, Any]:
    """The maps that the perception node sends to the costmap for this frame."""
    if (result := report.segmentation) is None:
        return {}
    result = result.resized(report.frame.rgb.shape[:2])
    named = vars(result) | {"uncertainty": result.epistemic if has_epistemic else None}
    last_of_all = sorted(PARTS, key=lambda name: name == "labels")  # which completes the frame
    return {name: named[name] for name in last_of_all if named.get(name) is not None}
