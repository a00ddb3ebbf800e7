"""A robot with lag and a braking distance, which drives a course on what its camera sees."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sd_seg_ros.costmap.braking import Command
from sd_seg_ros.costmap.camera import IDENTITY, Pose
from sd_seg_ros.costmap.grid import Grid
from sd_seg_ros.tools.simulation import courses
from sd_seg_ros.tools.simulation.courses import Course, Leg, Obstacle
from sd_seg_ros.tools.simulation.robot_view import picture
from sd_seg_ros.tools.simulation.true_labels import TracingCamera

TICK_S, CAMERA_HZ = 0.05, 5.0
NOSE_M, HALF_WIDTH_M = 0.3, 0.25
LAG_S = 0.1  # from a command to the wheels
ACCELERATION, BRAKING, TURN_ACCELERATION = 0.8, 1.0, 2.5  # m/s², and rad/s²
ODOMETRY_SCALE = 1.01
LONGEST_LEG_S = 60.0
AT_REST_S = 1.5  # before an obstacle, ends a leg that is not open
PATIENCE_S = 8.0  # at rest anywhere else, ends any leg
# A stop has a cause if an obstacle was this near to the robot's way, at most so long before.
CAUSE_AHEAD_M, CAUSE_BESIDE_M, CAUSE_S = 2.0, 0.2, 2.0
BLIND_CAUSE_AHEAD_M = 3.5  # without odometry, the robot must stop while it still sees the obstacle

_CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])
_OUTLINE = np.interp(np.arange(0, 4, 1 / 16), range(5), _CORNERS)
_OUTLINE = NOSE_M * _OUTLINE.real + 1j * HALF_WIDTH_M * _OUTLINE.imag  # every 4 cm


class Reading(NamedTuple):
    command: Command  # that the planner passes on
    state: str
    clearance_m: float
    grid: Grid | None
    disturbed: bool = False  # an input is being spoilt on purpose, or just was
    overlay: np.ndarray | None = None  # as the perception node publishes it


class Stack(Protocol):
    """From the sensors to a command."""

    def odometry(self, time_s: float, robot: Pose) -> None: ...
    def camera(self, time_s: float, rgb: np.ndarray, depth: np.ndarray | None) -> None: ...
    def kill(self, node: str) -> None: ...
    def read(self, time_s: float, wanted: Command) -> Reading: ...


class Moment(NamedTuple):
    course: Course
    time_s: float
    rgb: np.ndarray | None
    robot: Pose
    odometry: Pose
    speed: float
    obstacles: Sequence[Obstacle]
    reading: Reading


@dataclass
class Outcome:
    course: Course
    least_distance_m: float = math.inf  # between the robot's outline and an obstacle's or a ledge
    false_stops: int = 0
    finished: bool = False  # every open leg was driven to its end

    @property
    def collided(self) -> bool:
        return self.least_distance_m <= 0


class Robot:
    def __init__(self, start_in_odometry: Pose) -> None:
        self.pose, self.odometry, self.velocity = IDENTITY, start_in_odometry, np.zeros(3)
        self._commands = deque([np.zeros(3)] * round(LAG_S / TICK_S))

    def step(self, command: Command) -> None:
        """Speed and rate of turn change together, so it keeps to its arc while it brakes."""
        self._commands.append(np.array(command[:3]))
        change = self._commands.popleft() - self.velocity
        most = BRAKING if change[:2] @ self.velocity[:2] < 0 else ACCELERATION
        needed_s = max(math.hypot(*change[:2]) / most, abs(change[2]) / TURN_ACCELERATION, TICK_S)
        self.velocity = self.velocity + change * TICK_S / needed_s
        self.pose = self.pose.then(_moved(self.velocity))
        self.odometry = self.odometry.then(_moved(ODOMETRY_SCALE * self.velocity))


def _moved(velocity: np.ndarray) -> Pose:
    (position,), (yaw,) = Command(*velocity).poses(np.array([TICK_S]))
    return Pose.on_ground(position.real, position.imag, yaw)


class Sensors:
    """The course's camera and odometry, with its mishap."""

    def __init__(self, course: Course, stack: Stack) -> None:
        self._course, self._stack = course, stack
        self._tracer, self._random = TracingCamera(course), np.random.default_rng([course.seed, 8])
        self.rgb: np.ndarray | None = None
        self.broken = False

    def look(
        self, obstacles: Sequence[Obstacle], robot: Pose, time_s: float
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if self._course.drawn:
            return picture(self._course, obstacles, robot.position[0], time_s), None
        return self._tracer(obstacles, robot, time_s)

    def send(self, time_s: float, robot: Robot, obstacles: Sequence[Obstacle], frame: bool) -> None:
        course, stack = self._course, self._stack
        if robot.pose.position[0] >= course.mishap_at_m and not self.broken:
            self.broken = True
            if course.kind in (courses.NODE_KILLED, courses.COSTMAP_KILLED):
                stack.kill("perception" if course.kind == courses.NODE_KILLED else "costmap")
        if course.has_odometry:
            x, y = self._random.normal(0, 0.002, 2)
            stack.odometry(time_s, robot.odometry.then(Pose.on_ground(x, y, 0)))
        if frame and self.broken and course.kind == courses.CAMERA_DIES:
            self.rgb = None
        elif frame:
            rgb, depth = self.look(obstacles, robot.pose, time_s)
            frozen = self.broken and course.kind == courses.CAMERA_FREEZES
            self.rgb = self.rgb if frozen and self.rgb is not None else rgb
            stack.camera(time_s, self.rgb, depth)


class _Drive:
    def __init__(self, course: Course, stack: Stack, watch: Callable[[Moment], None] | None):
        self._course, self._stack, self._watch = course, stack, watch
        self._robot, self._sensors = Robot(course.start), Sensors(course, stack)
        self._tick, self._stepped_out_at, self._cause_at = 0, math.inf, -math.inf
        self.outcome = Outcome(course)

    def follow(self, leg: Leg) -> bool:
        """Whether the robot drove it to its end."""
        wanted, driven_s, moved_at, counted = np.array(leg.command[:3]), 0.0, self._time_s, False
        for _ in range(round(LONGEST_LEG_S / TICK_S)):
            reading = self._step(leg.command)
            share = self._robot.velocity @ wanted / (wanted @ wanted) if wanted.any() else 1
            driven_s += share * TICK_S
            if share > 0.01 or reading.disturbed:
                moved_at, counted = self._time_s, False
            elif not counted and self._time_s - self._cause_at > CAUSE_S:
                counted = bool(driven_s > 0) or self._time_s - moved_at > AT_REST_S
                self.outcome.false_stops += counted
            is_expected = not leg.is_open and self._time_s - self._cause_at < AT_REST_S
            patience_s = AT_REST_S if is_expected else PATIENCE_S
            if self.outcome.collided or self._time_s - moved_at > patience_s:
                break
            if driven_s >= leg.seconds:
                self._come_to_rest()
                return True
        return False

    @property
    def _time_s(self) -> float:
        return self._tick * TICK_S

    def _come_to_rest(self) -> None:
        while self._robot.velocity.any() and not self.outcome.collided:
            self._step(Command())

    def _step(self, wanted: Command) -> Reading:
        robot, time_s, obstacles = self._robot, self._time_s, self._obstacles()
        has_frame = self._tick % round(1 / (CAMERA_HZ * TICK_S)) == 0
        self._sensors.send(time_s, robot, obstacles, has_frame)
        robot.step((reading := self._stack.read(time_s + TICK_S, wanted)).command)
        self._tick += 1

        distance_m = gap_m(obstacles, robot.pose, _OUTLINE)
        self.outcome.least_distance_m = min(self.outcome.least_distance_m, distance_m)
        is_slow = abs(robot.velocity).max() < 0.3
        if self._sensors.broken or (has_frame and is_slow and self._is_blocked(obstacles, wanted)):
            self._cause_at = time_s
        if self._watch and has_frame:
            speed, rgb = math.hypot(*robot.velocity[:2]), self._sensors.rgb
            poses = robot.pose, robot.odometry if self._course.has_odometry else IDENTITY
            self._watch(Moment(self._course, time_s, rgb, *poses, speed, obstacles, reading))
        return reading

    def _obstacles(self) -> list[Obstacle]:
        first, *others = self._course.obstacles
        if first.steps_out_at_m and first.x - self._robot.pose.position[0] < first.steps_out_at_m:
            self._stepped_out_at = min(self._stepped_out_at, self._time_s)
            first = first.after(self._time_s - self._stepped_out_at)
        return [first, *others]

    def _is_blocked(self, obstacles: Sequence[Obstacle], wanted: Command) -> bool:
        if not (speed := math.hypot(wanted.forward, wanted.left)):
            return False
        ahead_m = CAUSE_AHEAD_M if self._course.has_odometry else BLIND_CAUSE_AHEAD_M
        positions, yaw = wanted.poses(np.arange(0, ahead_m, 0.2) / speed)
        swept = positions[:, None] + np.exp(1j * yaw)[:, None] * _OUTLINE
        return gap_m(obstacles, self._robot.pose, swept.ravel()) < CAUSE_BESIDE_M


def gap_m(obstacles: Sequence[Obstacle], robot: Pose, points: np.ndarray) -> float:
    """From the nearest of these points on the robot, which are complex numbers."""
    in_world, gaps = robot.outward(np.column_stack([points.real, points.imag])), []
    for obstacle in obstacles:
        half = np.array(obstacle.size[:2]) / 2
        outside = abs(obstacle.pose.inward(in_world) - (half[0], 0)) - half
        gaps.append(np.hypot(*outside.clip(0).T).min())
    return float(min(gaps))


def drive(course: Course, stack: Stack, watch: Callable[[Moment], None] | None = None) -> Outcome:
    run = _Drive(course, stack, watch)
    driven = [run.follow(leg) or not leg.is_open for leg in course.route]
    run.outcome.finished = course.can_be_finished and all(driven)
    return run.outcome


def summary(outcomes: Sequence[Outcome]) -> list[dict[str, object]]:
    """A row for each kind of scene, and one for all."""

    def row(name: str, chosen: Sequence[Outcome]) -> dict[str, object]:
        open_ways = [each.finished for each in chosen if each.course.can_be_finished]
        return {
            "scene": name,
            "runs": len(chosen),
            "collisions and falls": sum(each.collided for each in chosen),
            "least distance m": min(each.least_distance_m for each in chosen),
            "false stops": sum(each.false_stops for each in chosen),
            "finished": f"{sum(open_ways)} of {len(open_ways)}" if open_ways else None,
        }

    kinds = dict.fromkeys(each.course.kind for each in outcomes)
    rows = [row(kind, [each for each in outcomes if each.course.kind == kind]) for kind in kinds]
    return [*rows, row("all", outcomes)]
