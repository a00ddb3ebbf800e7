"""A robot with lag and a braking distance, which drives a course on what its camera sees."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sd_seg_ros.costmap.camera import Pose
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.tools.simulation import courses
from sd_seg_ros.tools.simulation.courses import Course, Thing
from sd_seg_ros.tools.simulation.robot_view import picture

TICK_S = 0.05
NOSE_M, HALF_WIDTH_M = 0.3, 0.25
LAG_S = 0.1  # from a command to the wheels
ACCELERATION, BRAKING = 0.8, 1.0  # m/s²
ODOMETRY_SCALE = 1.01
LONGEST_S = 60.0
AT_REST_S = 2.0  # before a blocked way, ends the scene
# A stop has a cause if a thing was this near to the robot's way, at most so long before.
CAUSE_AHEAD_M, CAUSE_BESIDE_M, CAUSE_S = 2.0, 0.2, 2.0


class Reading(NamedTuple):
    speed: float  # that the planner commands
    state: str
    clearance_m: float
    grid: Grid | None


class Stack(Protocol):
    """From the camera and odometry to a command."""

    true_labels: bool
    camera_hz: float

    def odometry(self, time_s: float, robot: Pose) -> None: ...
    def camera(self, time_s: float, rgb: np.ndarray) -> None: ...
    def kill_a_node(self) -> None: ...
    def read(self, time_s: float) -> Reading: ...


class Moment(NamedTuple):
    course: Course
    time_s: float
    rgb: np.ndarray | None
    robot_m: float
    odometry: Pose
    speed: float
    things: Sequence[Thing]
    reading: Reading


@dataclass
class Outcome:
    course: Course
    least_distance_m: float = math.inf  # between the robot's outline and a thing's
    false_stops: int = 0
    finished: bool = False

    @property
    def collided(self) -> bool:
        return self.least_distance_m <= 0


def drive(course: Course, stack: Stack, watch: Callable[[Moment], None] | None = None) -> Outcome:
    outcome, random = Outcome(course), np.random.default_rng([course.seed, 8])
    start, commands = course.start, deque([0.0] * round(LAG_S / TICK_S))
    robot_m = speed = moved_at = 0.0
    stepped_out_at = cause_at = -math.inf
    rgb, broken, counted = None, False, False
    for tick in range(round(LONGEST_S / TICK_S)):
        time_s, things = tick * TICK_S, list(course.things)
        if (first := things[0]).steps_out_at_m and first.x - robot_m < first.steps_out_at_m:
            stepped_out_at = time_s if stepped_out_at < 0 else stepped_out_at
            things[0] = first.after(time_s - stepped_out_at)
        if course.kind in courses.MISHAPS and robot_m >= course.mishap_at_m and not broken:
            broken = True
            if course.kind == courses.NODE_KILLED:
                stack.kill_a_node()

        x, y = start.outward(np.array([ODOMETRY_SCALE * robot_m, 0])) + random.normal(0, 0.002, 2)
        stack.odometry(time_s, odometry := Pose.on_ground(x, y, start.yaw))
        if has_frame := tick % round(1 / (stack.camera_hz * TICK_S)) == 0:
            if not broken or course.kind == courses.NODE_KILLED:
                rgb = picture(course, things, robot_m, time_s, stack.true_labels)
            elif course.kind == courses.CAMERA_DIES:
                rgb = None
            if rgb is not None:
                stack.camera(time_s, rgb)
        commands.append((reading := stack.read(time_s + TICK_S)).speed)
        speed += min(max(commands.popleft() - speed, -BRAKING * TICK_S), ACCELERATION * TICK_S)
        robot_m += speed * TICK_S
        if watch and has_frame:
            watch(Moment(course, time_s, rgb, robot_m, odometry, speed, things, reading))

        gaps = [_gaps(thing, robot_m) for thing in things]
        outcome.least_distance_m = min(outcome.least_distance_m, *(math.hypot(*g) for g in gaps))
        if broken or any(
            ahead < CAUSE_AHEAD_M and beside < CAUSE_BESIDE_M for ahead, beside in gaps
        ):
            cause_at = time_s
        if speed > 0.01:
            moved_at, counted = time_s, False
        elif not counted and time_s - cause_at > CAUSE_S and (robot_m or time_s > 2 * AT_REST_S):
            outcome.false_stops, counted = outcome.false_stops + 1, True
        outcome.finished = robot_m >= courses.LENGTH_M
        patience_s = AT_REST_S * (4 if course.can_be_finished or not robot_m else 1)
        if outcome.collided or outcome.finished or time_s - moved_at > patience_s:
            break
    return outcome


def _gaps(thing: Thing, robot_m: float) -> tuple[float, float]:
    """Along the way and across it."""
    along = max(thing.x - robot_m - NOSE_M, robot_m - NOSE_M - thing.x - thing.size[0], 0)
    return along, max(abs(thing.y) - thing.size[1] / 2 - HALF_WIDTH_M, 0)


def summary(outcomes: Sequence[Outcome]) -> list[dict[str, object]]:
    """A row for each kind of scene, and one for all."""

    def row(name: str, chosen: Sequence[Outcome]) -> dict[str, object]:
        open_ways = [each.finished for each in chosen if each.course.can_be_finished]
        return {
            "scene": name,
            "runs": len(chosen),
            "collisions": sum(each.collided for each in chosen),
            "least distance m": min(each.least_distance_m for each in chosen),
            "false stops": sum(each.false_stops for each in chosen),
            "finished": f"{sum(open_ways)} of {len(open_ways)}" if open_ways else None,
        }

    kinds = dict.fromkeys(each.course.kind for each in outcomes)
    rows = [row(kind, [each for each in outcomes if each.course.kind == kind]) for kind in kinds]
    return [*rows, row("all", outcomes)]
