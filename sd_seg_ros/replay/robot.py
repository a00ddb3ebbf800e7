"""Takes a recording through the nodes' own cores, as a robot that was already running."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.inputs.clock import Now
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import Frame, Source
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.replay.corridor import CorridorStack, Published, published_maps
from sd_seg_ros.replay.drive.moments import Drive, Input, Moment
from sd_seg_ros.replay.parameters import DISCOVERY_S, RobotOptions, has_other_clock
from sd_seg_ros.replay.scoring.truth import Scene, driven_straight_m, scene_of, truth_of
from sd_seg_ros.replay.steps import Outage, Reading, Step
from sd_seg_ros.safety.monitor import Monitor
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track

log = logging.getLogger(__name__)

POLL_S = 0.04  # as the costmap node's timer
WAIT_S = 0.25  # for a frame's depth or odometry, after which it gets the clearance that stands
IDLE_S = 5.0  # into an outage, after which polling changes nothing
BEYOND_M = 0.5  # that the robot must drive past a clearance's end, to prove that ground free


class Replay:
    """`against` is a topic with the truth. `turn_deg` adds a corridor to each side."""

    def __init__(
        self,
        source: Source,
        options: RobotOptions | None = None,
        against: str = "",
        turn_deg: float = 0.0,
        fov_deg: float | None = None,
    ) -> None:
        self.source, self.options = source, options or RobotOptions()
        shown = replace(source, frames=lambda: track(source.frames(), "segmenting", source.count))
        self.drive = Drive(shown, self.options.costmap, against, fov_deg)
        self._turns: tuple[float, ...] = (0.0, turn_deg, -turn_deg) if turn_deg else (0.0,)
        if not (self.drive.has_lens and self.drive.has_pose):
            self._turns = ()
        if (against or turn_deg) and not self.drive.has_lens:
            raise InputError(
                "a clearance needs a camera_info topic beside the images: record one, or give "
                "the camera's horizontal field of view with --fov"
            )
        if (against or turn_deg) and not self.drive.has_pose:
            raise InputError(
                "a clearance needs the camera's pose: record TF, or --set both camera_height_m "
                "and camera_pitch_deg, which `sd-seg mount` finds"
            )

    def steps(self, segmenter: Segmenter) -> Iterator[Step | Outage]:
        """An unreadable frame gives a step with its error. An engine's failure is raised."""
        robot = None
        early: list[Input] = []  # the inputs of the last seconds before the first frame
        for event in self.drive.events():
            if not isinstance(event, Moment):
                if robot is None:
                    early.append(event)
                else:
                    yield from robot.hear(event)
                continue
            if robot is None or event.frame.time_s is None:  # a still is judged by itself
                robot = _Robot(self.drive, segmenter, self._suited(event.frame), self._turns)
                yield from robot.start(event.frame, early)
            yield from robot.see(event)
        if robot:
            yield from robot.finish()

    def _suited(self, first: Frame) -> RobotOptions:
        checks_age = self.options.safety.max_stamp_age_s and not self.source.simulated
        if checks_age and has_other_clock(first):
            log.warning(
                "the stamps are on another clock than the recording, so no frame is checked for "
                "age. A node would call such frames late, unless safety.max_stamp_age_s is 0"
            )
        return self.options.suited_to(self.source, first)


class _Robot:
    """The network takes no time. A frame's step waits until the costmap has answered it."""

    def __init__(
        self, drive: Drive, segmenter: Segmenter, options: RobotOptions, turns: tuple[float, ...]
    ) -> None:
        self._drive, self._options, self._segmenter = drive, options, segmenter
        self._perception = Perception(segmenter, options.safety)
        self._stacks = [CorridorStack(drive, segmenter, options, turn) for turn in turns]
        self._start_ns = drive.bag.start_ns if drive.bag else 0
        self._time_s = self._frame_s = 0.0
        self._waiting: tuple[Moment, Report] | None = None

    def start(self, first: Frame, inputs: list[Input]) -> Iterator[Outage]:
        self._time_s = self._frame_s = first.time_s or 0.0
        self._monitor = Monitor(self._options.safety, running_since=self._time_s)
        for event in inputs:
            for stack in self._stacks:
                stack.add_input(self._now(event.recorded_s), event)
        start_s = self._drive.source.start_s
        if start_s is not None and self._time_s > start_s + DISCOVERY_S + self._longest_gap_s:
            yield Outage(start_s, self._time_s)

    def hear(self, event: Input) -> Iterator[Step]:
        yield from self._wait_until(event.recorded_s)
        for stack in self._stacks:
            stack.add_input(self._now(), event)
        if self._waiting:
            yield from self._poll()

    def see(self, moment: Moment) -> Iterator[Step | Outage]:
        frame, time_s = moment.frame, moment.frame.time_s
        yield from self._wait_until(time_s or 0.0)
        yield from self._answer()
        if self._time_s - self._frame_s > self._longest_gap_s:
            yield Outage(self._frame_s + self._longest_gap_s, self._time_s)
        report, self._frame_s = self._perception.assess(frame, time_s), self._time_s
        if not isinstance(report.error, InputError):
            report.checked()
        if time_s is not None:
            self._monitor.frame(
                self._time_s, None if report.error else self._time_s, report.reasons
            )
            report = replace(report, verdict=self._monitor.verdict(self._time_s))
        maps = published_maps(report, self._segmenter.has_epistemic) if self._stacks else {}
        for stack in self._stacks:
            stack.add_frame(self._now(), moment, report, maps)
        self._waiting = moment, report
        yield from self._poll()
        if time_s is None:
            yield from self._answer()

    def finish(self) -> Iterator[Step | Outage]:
        yield from self._wait_until(self._frame_s + WAIT_S)
        yield from self._answer()
        end_s = self._drive.source.end_s
        if end_s is not None and end_s - self._frame_s > self._longest_gap_s:
            yield Outage(self._frame_s + self._longest_gap_s, end_s, recovered=False)

    @property
    def _longest_gap_s(self) -> float:
        return self._options.safety.max_age_s

    def _now(self, time_s: float | None = None) -> Now:
        time_s = self._time_s if time_s is None else time_s
        return Now(time_s, 1e-9 * (self._start_ns + round(1e9 * time_s)))

    def _wait_until(self, time_s: float) -> Iterator[Step]:
        """Runs the timers: the flags' heartbeat, and the costmap's poll."""
        last_s = min(time_s, self._frame_s + IDLE_S + self._longest_gap_s)
        while self._stacks and (tick_s := (self._time_s // POLL_S + 1.001) * POLL_S) < last_s:
            self._time_s = tick_s
            for stack in self._stacks:
                stack.add_flags(self._now(), self._monitor.verdict(tick_s))
            yield from self._poll()
        self._time_s = max(self._time_s, time_s)

    def _poll(self) -> Iterator[Step]:
        for stack in self._stacks:
            stack.poll(self._now())
        if self._waiting:
            answered = all(self._is_answer(stack.newest, *self._waiting) for stack in self._stacks)
            if answered or self._time_s - self._frame_s >= WAIT_S:
                yield from self._answer()

    def _is_answer(self, newest: Published | None, moment: Moment, report: Report) -> bool:
        if newest is None or (frame := newest.output.frame) is None:
            return report.verdict.fault
        is_new = newest.at_s >= self._frame_s and not frame.lacks_depth
        return is_new and frame.stamp_ns == (moment.frame.stamp_ns or 0)

    def _answer(self) -> Iterator[Step]:
        if self._waiting is None:
            return
        (moment, report), self._waiting = self._waiting, None
        step = Step(moment, report, compared=bool(self._drive.against))
        if not self._stacks:
            yield step
            return
        scene, unmeasured = self._scene(moment)
        readings = tuple(self._reading(stack, moment, scene) for stack in self._stacks)
        output = readings[0].output
        planner = self._stacks[0].decision(output, report)
        step = replace(step, readings=readings, planner=planner, unmeasured=unmeasured)
        if moment.robot:
            driven_m = driven_straight_m(moment.path, self._options.costmap)
            judged = not output.fault and output.clearance.ended_by != "end_of_view"
            driven_over = judged and output.clearance.metres + BEYOND_M <= driven_m
            step = replace(step, driven_m=driven_m, driven_over=driven_over)
        yield step

    def _scene(self, moment: Moment) -> tuple[Scene | None, str]:
        """What the range sensor saw, or why there is nothing to compare with."""
        if not (topic := self._drive.against):
            return None, ""
        if moment.mount is None:
            return None, "the camera has no pose"
        if moment.measurement is None:
            return None, f"{topic} has no message near the frame, or TF does not lead to its frame"
        try:
            length_m = self._options.planner.robot_length_m
            return scene_of(moment.measurement, moment.mount, self._options.costmap, length_m), ""
        except InputError as error:
            return None, f"{topic}: {error}"

    def _reading(self, stack: CorridorStack, moment: Moment, scene: Scene | None) -> Reading:
        assert stack.newest  # the pipeline names a fault if it has nothing else
        output, robot, _ = stack.newest
        if scene is None:
            return Reading(stack.turn_deg, output)
        corridor = stack.turn
        if robot and moment.robot and not output.fault:  # it may have moved since the frame
            x, y = moment.robot.inward(robot.position[:2])
            corridor = Pose.on_ground(x, y, robot.yaw - moment.robot.yaw)
        scene = scene.seen_from(corridor)
        return Reading(stack.turn_deg, output, truth_of(scene, self._options.costmap), scene)
